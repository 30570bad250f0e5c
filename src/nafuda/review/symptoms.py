"""Whether a text reports a fault, though no word in it says that the fault will pass.

"The runner has a full disk" is worded like "the runner has four cores". What gives it away is a symptom, and the
company that the symptom keeps: a part of the workshop that gets mended, the tense of an event, a way round. A
symptom alone is as often a design ("the parser fails on unknown tags"), so it takes two signs or more to be believed.
"""

import re
from math import prod

_STATES = (
    r"down|broken|busted|borked|dead|red|flaky|unstable|unreliable|patchy|un(?:reachable|available|responsive|healthy|usable)"
    r"|offline|stuck|wedged|hung|jammed|blocked|degraded|frozen|paused|suspended|overloaded|saturated|exhausted|full"
    r"|corrupt(?:ed)?|misconfigured|expired|revoked|delayed|backed up|behind schedule|throttled|rate[- ]limited|slow"
    r"|stale|missing|empty|gone|wrong|locked|closed|disabled|skipped|muted|quarantined|read-only"
    r"|maxed out|used up|out|off|away"
)
_HAPPENINGS = (
    r"fail(?:s|ed|ing)?|br(?:eaks?|oke|eaking)|crash(?:es|ed|ing)?|hang(?:s|ing)?|flak(?:es|ed|ing)|di(?:es|ed|ying)"
    r"|tim(?:es?|ed|ing) out|(?:runs?|ran|running) (?:out|low|slow\w*)|lag(?:s|ging)|leak(?:s|ing)|stall(?:s|ed|ing)"
    r"|segfault\w*|panic(?:s|king)|oom\w*|error(?:s|ing) out|erroring|flapping|throttling|rate[- ]limiting|bouncing"
    r"|lost|expired|lapsed|suspended|regressed|rolled back|reverted|filled up|fell over"
    r"|went (?:down|away|missing)|stopped \w+ing|dropping|refus(?:es|ing)"
    r"|(?:rejects|drops|loses) (?:all|every|our)|rejecting|(?:hit|over|exceeded|used up) (?:\w+ ){0,3}(?:limit|quota)"
)
_SYMPTOM = re.compile(
    rf"\b(?:(?:is|are|was|were|been|['’](?:s|re)|seems?|looks?|got|went|comes? back)(?: \w+ly| still| all| very| \d+%)?"
    rf" (?:{_STATES})"
    # Jottings leave the verb out: "scanner not reading", "sensor stuck at 0".
    r"|(?<=\w )not \w{3,}ing|(?<=\w )(?<!\ba )(?<!\bthe )(?:stuck|offline|broken|unreachable)|(?:nearly|almost) full"
    # After an article, or at the start, such a word only describes a kind of thing: "a failed job is retried".
    rf"|(?<=\w )(?<!\ba )(?<!\bthe )(?<!\bof )(?:{_HAPPENINGS})"
    r"|(?:can['’]?t|cannot|won['’]t|does(?:n['’]t| not)|unable to|no longer) (?!be\b|need|have|use|support|allow)\w+"
    r"|(?:is|are)(?:n['’]t| not) (?:being )?\w+ing|(?:has|have|did)(?:n['’]t| not) \w+|(?:the )?wrong \w+|bad \w+"
    r"|outage|incident|backlog|regression|(?:memory|connection) leak|(?:a|known|upstream) bug|bug in|downtime"
    r"|(?:full|no) disk|disk (?:is )?full|no space|out of (?:disk|space|memory|sync|date|credits?|quota|order)"
    r"|(?:return|throw|giv|get|answer|respond)\w* (?:with |an? |http )*(?:5\d\d|429)s?|(?:5\d\d|429)s"
    r"|(?:having|has|have|seeing) (?:\w+ )?(?:problems|issues|trouble)"
    r"|no (?:data|results|power|network|access)"
    r"|connection refused|mix-?up|glitch|hiccup|commented out|freeze|maintenance"
    r"|(?:i|we) (?:disabled|skipped|turned off))\b"
)
_WORKSHOP = re.compile(
    r"\b(?:ci|staging|sandbox|runners?|registry|mirror|vpn|dns|proxy|builds?|pipeline|tests?|test_\w+|specs?|suite"
    r"|nightly|servers?|cluster|nodes?|replica|box|laptop|disk|cert(?:ificate)?s?|quota|licen[cs]e|trial|credentials"
    r"|api key|token|our \w+|provider|vendor|upstream|third-party|previews?|environment|main|master|deploys?|merges?"
    r"|workers?|jobs?|service|database|db|queue|cache|index|feed|gateway|api|dashboard|container|webhooks?"
    r"|github|docker|npm|pypi|aws|s3|jenkins)\b"
)
# A lasting fact is in the simple present. These tell of something that has happened, or is happening.
_EVENT = re.compile(
    r"\b(?:(?:has|have)(?:n['’]t| not)? (?:been|\w{2,}ed|gone|run|come)|(?:i|we|someone|somebody) \w{2,}ed"
    r"|(?:is|are|am|[’']m|keeps?)(?:n['’]t| not)? (?!\w*thing|string|warning)\w{2,}ing"
    r"|was|were|did|went|got|broke|died|ran"
    r"|stopped|started|began|since|again|still|latest|recent(?:ly)?|now|yet|than usual|because of|due to"
    r"|the (?:new|old)"
    r"|after (?:the|an?|\w+['’]s) (?:\w+ ){0,2}\w+(?=$|[,.;]))\b"
)
_REMEDY = re.compile(
    r"(?:\bso|\bjust|[;,:—]| -) ?(?:please )?(?:use|skip|ignore|re-?run|retry|restart|avoid|wait|expect|send|ask|run"
    r"|install|point|mock|stay|stick|don['’]t|do not)\b|^(?:skip|ignore|hold)\b"
    r"|\b(?:instead|by hand|manually|work-?around|pinned|downgraded|ticket|[a-z]{2,}-\d{2,}|look(?:ing)? (?:into|for)"
    r"|needs (?:\w+ing|to be)|fix|eta|commented out)\b"
)
# What a thing does on purpose, or whenever some case arises.
_INTENDED = re.compile(
    r"\b(?:by design|on purpose|deliberately|intentionally|loudly|fast|always|never|must|will|by default|decided"
    r"|after \w+ (?:seconds?|minutes?|hours?|days?|attempts|tries|retries))\b"
    r"|^[^,;]*\b(?:if|when|whenever|unless|once|before)\b"
)
_SIGNS = {_SYMPTOM: 0.3, _EVENT: 0.25, _REMEDY: 0.22, _WORKSHOP: 0.22}


def reported(text: str) -> tuple[float, str]:
    """How sure it is, from 0 to 1, and the words that tell most. The text is in lower case."""
    telling = _SYMPTOM.search(text) or _EVENT.search(text)
    if not telling or _INTENDED.search(text):
        return 0.0, ""
    return 1 - prod(1 - sure for sign, sure in _SIGNS.items() if sign.search(text)), telling[0]
