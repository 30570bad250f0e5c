"""The English words and phrases by which the hand-over reads a turn. The patterns are regular expressions."""

# Words that say nothing about the subject of the work, besides the stop words.
FILLER = """
ok okay yes yeah yep sure please pls go ahead continue proceed carry keep going finish rest resume stop let lets
good great nice perfect fine cool awesome sounds looks lgtm right alright now done work works thing thats well much lot
hi hello hey thanks thank thx cheers bye goodbye morning evening night day today tomorrow see
still yet need left next remaining
"""
# Verbs that could describe any task.
GENERIC_VERBS = "add build built create fix implement make made ran run update write wrote written"

# In a prompt

QUESTION = r"(?i)[?？؟]\W*$|^\W*(?:what|why|how|which|where|who)\b"
POLITE_ORDER = r"(?i)\b(?:can|could|would|will) (?:you|we) (?!explain|tell|remind|show)"
PERSONAL = (
    r"(?i)\W*(?:\w+ )?(?:I'm|I am|I'll|I (?:need|have) to|gotta|that's|that was|you're)\b|.*\b(?:me|my)\b"
)
CORRECTION = r"(?i)(?:no|actually)\b"
CANCELLATION = r"""(?ix)^(?:(?:actually|and|but|just|let's|no|ok|please|so|then|we|you)[ ](?:can[ ])?)*(?:
    skip | scrap | drop | cancel | abandon | forget | revert | undo | leave[ ]out | no[ ]need | never(?:[ ]mind)?
    | (?:don't|do[ ]not)(?![ ](?:forget|skip))(?:[ ](?:bother|worry|touch|want))?
)\b"""
UNDOING = r"(?i)scrap|cancel|abandon|revert|undo"  # these cancel a whole piece of work

# Courtesies

PARTING = r"""(?ix)\W*(?:
    you(?:['’]re|[ ]are)[ ](?:\w+[ ])?welcome | my[ ]pleasure | any[ ]?time\b(?![ ])
    | (?:glad|happy)[ ](?:I|it|that) | (?:that's[ ])?(?:glad|happy|great|good)[ ]to[ ]hear
    | enjoy | good[ ](?:luck|night) | have[ ]a[ ](?:good|great|nice) | see[ ]you | take[ ]care
)\b"""
GREETING = r"""(?ix)\W*(?:
    hello | hi | hey | thanks | thank[ ]you | (?:glad|happy)[ ]to | no[ ](?:problem|worries) | good[ ]morning
    | (?:I[ ])?hope | (?:how|what)[ ](?:else[ ])?(?:can[ ]I|would[ ]you)
)\b"""
INTERJECTION = r"""(?ix)^(?:
    you're[ ](?:\w+[ ])?right | (?:that's[ ]an?[ ])?(?:great|good|excellent|perfect)(?:[ ](?:question|catch|point))?
    | sure | certainly | absolutely | of[ ]course | understood | sounds[ ]good
)[ ]?[,!.—–]+[ ]?"""
OFFER = r"""(?ix)
    \b(?:just[ ])?let[ ]me\b | \bfeel[ ]free | \banything[ ]else
    | \bif[ ]you(?:'d|[ ]would)?[ ](?:like|want|need|have[ ]any)
    | \b(?:would[ ]you[ ]like|want[ ]me[ ]to)\b(?!.*\b(?:or|next)\b)
"""

# In an answer

COMPLETED = r"(?i)\W*(?:I(?:'ve| have)? )?(?:done|\w+[^e\W]ed)\b"
ADDRESS = r"(?i)\byou\b"
NOT_COMPLETED = r"(?i)n't\b|\b(?:not|cannot|never|unable|fail\w*|would|could|should|will)\b"
LEFT_TITLE = r"""(?ix)\b(?:
    (?<!the[ ])remain\w* | left | next(?!\.) | to[- ]?dos? | outstanding | pending | follow[- ]?ups? | unfinished
    | not[ ](?:yet[ ])?(?:done|started|finished) | open[ ](?:items|questions|issues) | still | blocke(?:d|rs?)
)\b"""
LEFT_LABEL = r"(?i)^\W*(?:what's |still )?(?:left|remaining|next|to[- ]?do)(?: (?:to do|steps?|work|up))?: *"
# A bare "I have not…" is no such phrase: it is as often said of what must not be done.
LEFT_PHRASE = r"""(?ix)
    (?:n't|\bnot)[ ](?:\S+[ ]){0,8}yet\b | \byet[ ]to\b | (?:n't|\bnot)[ ](?:g[eo]t(?:ten)?[ ]to|finish(?:ed)?)\b
    | \bstill[ ](?:need|ha(?:ve|s)(?:[ ]to|n't)|to\b|fail|missing|open|broken|pending|outstanding|left)
    | \bstill[ ](?:red|un[a-z]+ed)\b
    | \b(?:is|are|'s|what|work|things?|steps?)[ ]left\b(?![ ]in\b) | \bleft[ ](?:to[ ]do|for)\b
    | \bremains?(?:[ ](?:to|is|are|open)\b|\W*$) | ^\W*(?:the[ ])?remaining\b | \bremaining[ ]\w+[ ](?:is|are)\b
    | \bnext[ ](?:steps?|session|time[ ]we)\b | ^\W*next(?:[ ]up|:|,?[ ](?:I|we)(?:'ll|[ ]will|[ ]need))
    | ^\W*(?:to-?do\b|to[ ]do:|left:) | \b(?:I|we)(?:'ll|[ ]will|[ ]can)[ ].*\b(?:next|tomorrow|later)\b
    | \byou(?:'ll|[ ]will)[ ]need[ ]to\b | \bblocked[ ](?:on|by)\b | \bran[ ]out[ ]of[ ]time
"""
ON_PURPOSE = r"""(?ix)
    \b(?:as|per|since|because)[ ](?:you[ ])?(?:asked|requested|instructed|agreed|said|told) | \bper[ ]your\b
    | \byou[ ](?:\w+[ ]){1,2}not[ ]to\b | \bon[ ]purpose | \bdeliberately | \bintentionally | \bout[ ]of[ ]scope
    | \b(?:won't|will[ ]not|(?:must|should)[ ]?n[o']t)\b(?![ ](?:work|pass|build|start))
    | \bleft[ ](?:as|un(?:chang|touch)ed|alone|intact)\b | ^\W*(?:do[ ]not|don't|never)\b(?![ ]forget)
"""
OPEN_CELL = r"(?i)\|\W*(?:to[- ]?do|pending|not (?:yet|done|started)|in progress)\W*(?:\||$)"
EXCEPTION = r"\b(?:except|but|apart|not)\b"  # to NOTHING_LEFT
NOTHING_LEFT = r"""(?ix)
    \bnothing[ ](?:\w+[ ]){0,2}(?:left|remain|to[ ]do|outstanding) | :[ ](?:none|nothing)\W*$
    | \bno[ ](?:\w+[ ])?(?:remaining|work|steps?|items?|tasks?)[ ](?:\w+[ ])?(?:left|remain|work|steps|items)
    | \b(?:all|both|everything)[ ](?:\w+[ ]){0,4}(?:done|finished|complete)\b
    | \bthat[ ](?:completes|finishes|was[ ]the[ ]last)
"""

# Where a sentence splits into parts

CONJUNCTION = r",? (?:and|or) |, "
REASON = r",? (?:because|since|which|so|before|once|[-–—]) | \("
PREPOSITION = r" (?:in|on|of|for|to|with|from|about) "
