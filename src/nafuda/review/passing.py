"""Whether a text sounds as though it will soon stop being true."""

import re
from math import prod

from nafuda.review import symptoms

_TROUBLE = (
    "down|broken|failing|flaky|flaking|red|unreachable|unavailable|offline|stuck|blocked|degraded|frozen|paused"
    "|crashing|hanging|timing out|acting up|misbehaving|overloaded|out of (?:disk|space|order|service)"
    "|not (?:working|responding)|on (?:leave|holiday|vacation)|out sick|away"
    "|under maintenance|on hold|(?:switched|turned) off"
)
_DAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_MENDED = (
    "replace|fix|land|merge|ship|release|resolve|patch|repair|restore|back|recover|sort|finish|upgrade|over|renew"
    "|redeploy|rebuilt|reopen"
)

# Each pattern, and how sure it makes us by itself.
_CUES = {
    r"for now|for the (?:time being|moment)|at the moment|right now|in the meantime|until further notice": 0.75,
    r"temporarily|(?:is|as) temporary|temporary (?:fix|hack|workaround|measure|outage|issue)": 0.75,
    r"(?:temp|temporary|tmp|fixme|hack)(?=[:\])])|^temporary(?! (?:file|dir|folder|table|cred|token|url))": 0.75,
    r"today|tonight|tomorrow|yesterday|(?:this|next) (?:morning|afternoon|evening|week|weekend|sprint|month)": 0.7,
    rf"(?:until|till|through|since) (?:the )?(?:{_DAY}|{_MONTH} \d|\d|next|end of)": 0.7,
    r"since (?:the|our|last) (?:\w+ ){0,2}\w+(?=$|[,.;])": 0.45,
    rf"(?:until|till|once|while|pending)\b[^.;]{{0,60}}\b(?:{_MENDED})(?:e?s|e?d|ing)?": 0.6,
    rf"(?:is|are|been|went|keeps?|seems?|still)(?: \w+ly| still)? (?:{_TROUBLE})": 0.6,
    r"(?:is|are) being (?:\w+ed|cut|built|rebuilt|redone|rewritten)": 0.45,
    r"(?:has|have) been \w+ing|in progress|ongoing|under ?way": 0.45,
    r"waiting (?:for|on)|blocked (?:on|by)|work-?around|stop-?gap|hot-?fix|wip|todo|investigating": 0.5,
    rf"(?:should|will|to) be (?:{_MENDED})\w*": 0.6,
    r"(?:revert|re-?enable|remove (?:this|it)|undo|put \w+ back) (?:\w+ )?(?:after|once|later)": 0.6,
    r"until (?:we|that|this|someone)|while (?:we|they|i)": 0.55,
    r"until (?:it|they)": 0.3,
    r"placeholder|interim": 0.3,
    r"(?:code|feature|merge|deploy|release|change) freeze": 0.4,
    r"still \w{3,}ing|(?<=\w )not \w{3,}ing|stuck (?:at|in|on)": 0.4,
    r"in the (?:middle|process) of|(?:half|mid|part)way through|last (?:night|week)": 0.55,
    r"(?:is|are) (?:slow|locked|full|empty|disabled|missing|stale|out)|died|crashed|broke|went wrong": 0.3,
    r"currently|at present|not yet|lately|for a (?:few|couple of) (?:hours|days|weeks)": 0.45,
    r"outage|incident|flaky|intermittent(?:ly)?|broken|regression|(?:returning|throwing) \w+": 0.3,
    r"(?:is|are|keeps?) (?!working|\w*thing|string|missing)\w+ing|soon|pending": 0.3,
    r"expired|commented out|ran out|problems|issues|known (?:bug|issue)|upstream": 0.3,
    r"skip|ignore|disabled|retry|pinned|hold off|until|again|still": 0.2,
    r"とりあえず|当面|一時的|暫定|今日|本日|今週|障害中|停止中|暂时|临时|今天|本周|임시|당분간|오늘": 0.7,
    r"現在|今は|目前|현재": 0.45,
}
_PATTERNS = [(re.compile(rf"\b(?:{p})(?![a-z])" if p[0].isascii() else p), sure) for p, sure in _CUES.items()]
# "If the queue is stuck, drain it" is lasting advice.
_CONDITION = re.compile(r"\b(?:if|when|whenever|unless|in case|(?:who|that|which) (?:is|are))\b[^,.;]*")
_HABITUAL = re.compile(
    r"\b(?:always|never|every|each|usually|by default|by design|(?:are|is) \w+ (?:when|before))\b"
)


def cues(text: str) -> tuple[float, str]:
    """How sure it is, from 0 to 1, and the words that tell most."""
    whole = text[:1000].lower()
    plain = _CONDITION.sub("", whole)
    found = [(sure, match[0]) for pattern, sure in _PATTERNS if (match := pattern.search(plain))]
    if found and max(found)[0] < 0.7 and _HABITUAL.search(whole):
        found = []
    worded = 1 - prod(1 - sure for sure, _ in found), max(found, default=(0, ""))[1]
    # The two overlap in their words, so they do not add up.
    sure, words = max(worded, symptoms.reported(whole))
    return round(sure, 3), words
