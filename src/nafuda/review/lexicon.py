"""What the comparison of notes knows about English, and about the tools that programmers choose between."""

from pathlib import Path

from nafuda.base.stemmer import stem
from nafuda.memory.recall import word_forms

# They turn a clause into its opposite.
_NEGATORS = """
not no never none nobody nothing neither nor cannot cant dont doesnt didnt isnt arent wasnt werent wont
wouldnt shouldnt mustnt neednt hasnt havent without avoid forbid forbidden ban prohibit disallow deny reject
disable deactivate off optional exclude omit skip ignore stop unsafe dangerous unnecessary unsupported
deprecate obsolete discourage dislike hate lack false
"""

# They carry a sentence, and say little about what it is about.
_LIGHT = """
always must may might shall need require mandatory necessary use run keep kept store live located go goes get
got make made take put set hold held come give given want prefer like allow permit enable activate support
include safe fine ok okay true please remember ensure sure note every everything anything something whenever
still even already usually currently now instead rather via per one single way thing time new happen occur done
start begin kick listen host serve sit found find available expose handle manage work turn let us try ask
contact talk reach choose pick follow provide contain consist occupy leave stay remain become mean tell told
arrive last call name write written expect accept apply perform execute invoke e g etc move switch migrate
roughly approximately around across finish complete able belong only just level number
"""

# In these tables a bar or a line's end closes a group. Here, a group's words mean the same.
_SYNONYMS = """
database db | configuration config conf setting configure | repository repo | directory folder dir | environment env
variable var | dependency dep package library lib | documentation doc docs | application app
authentication auth authenticate login signin | deploy deployment ship rollout release
delete remove drop discard purge erase wipe clear | change edit modify alter update touch amend bump
create generate produce build compile regenerate rebuild | check verify validate confirm | fix repair resolve
error failure fail exception crash break broken | bug defect | job task | test spec | restart reboot bounce
short brief concise terse succinct | long length lengthy verbose detailed | big large huge | small tiny little
fast quick rapid | slow sluggish | secret credential | customer client user | message msg
money monetary currency price amount | integer int whole | float floating decimal | character char
manual manually hand | automatic automatically auto | notify inform alert warn | own owner maintain maintainer
approve approval signoff | fetch pull download retrieve | send sent deliver emit publish post | show display
fill populate seed | sample example demo dummy fake | limit cap quota maximum max | timeout deadline | log logging
expire expiry expiration ttl lifetime valid | retain retention preserve survive | retry attempt reattempt
backup snapshot | server machine box | endpoint route | column field attribute | identifier id
parameter param argument arg | image imagery picture photo | email mail | kubernetes k8s | javascript js | typescript ts
postgres postgresql pg | production prod | development dev | staging stage | local locally laptop | minimum min
info information | admin administrator | script command | reply answer response | colour color | catalogue catalog
save persist record | rotate renew refresh | reset reinitialise reinitialize | function helper method
millimetre millimeter mm | centimetre centimeter cm
"""

# A thing is one of a group at a time. Spellings of one choice are joined by a slash.
_ALTERNATIVES = """
monday tuesday wednesday thursday friday saturday sunday weekend weekday
january february march april june july august september october november december
hourly daily/nightly weekly fortnightly monthly quarterly yearly/annually | morning afternoon evening midnight noon
before/prior/ahead after | ascending descending | public private | tabs spaces | sync/synchronous async/asynchronous
uppercase lowercase camelcase snakecase pascalcase kebabcase | increase/raise decrease/reduce/lower
manual automatic | short long | fast slow | big small | mutable immutable | stateless stateful | eager lazy
internal external | parallel/concurrently serial/sequential/sequentially | inclusive exclusive | soft hard
oldest newest/latest | integer float string uuid | singular plural | absolute relative | left right
light dark | delete retain | up down | stable/reliable/accurate flaky/unreliable | open closed | high low
strict lenient | formal informal/casual | main master trunk develop | squash rebase | utc gmt cet jst pst est
cents dollars euros yen | npm yarn pnpm bun | pip uv poetry pipenv conda pdm hatch
pytest unittest nose/nose2 tox nox | jest vitest mocha jasmine ava | playwright cypress selenium puppeteer
black ruff yapf autopep8 flake8 pylint | eslint biome oxlint prettier | mypy pyright
webpack vite rollup esbuild parcel turbopack | maven gradle bazel cmake meson
postgres mysql mariadb sqlite mongodb/mongo oracle dynamodb cassandra | redis memcached valkey
kafka rabbitmq sqs nats pulsar | elasticsearch opensearch solr meilisearch algolia | snowflake bigquery redshift
react vue angular svelte | django flask fastapi rails express | nginx apache caddy traefik haproxy
aws gcp azure heroku vercel netlify cloudflare | docker podman | terraform pulumi cloudformation ansible
jenkins circleci buildkite travis | github gitlab bitbucket | jira linear trello asana | slack discord
datadog grafana prometheus splunk | stripe paypal adyen braintree | rest graphql grpc soap
json yaml toml xml csv protobuf parquet avro plaintext | gzip zstd brotli bzip2 | bcrypt argon2 scrypt pbkdf2 md5
http https | tcp udp | debian ubuntu alpine fedora | bash zsh fish | english japanese german french spanish
"""

# Two notes that name different ones of a group are about different things, however alike they look.
_SETTINGS = """
production staging development local preview sandbox ci | linux macos windows ios android
frontend backend | limit minimum | primary replica | mobile desktop | inbound outbound | input output
unit integration e2e | request reply | upload fetch
"""

# Phrases, as patterns, and the plain words that they come to.
PHRASES = {
    r"pull[- ]requests?|merge[- ]requests?": "pr",
    r"continuous integration": "ci",
    r"out of memory": "oom",
    r"end[- ]to[- ]end": "e2e",
    r"no longer|instead of|rather than": ", not",
    r"(?:do not|don['’]t|never) forget|not only|no (?:more|later|less|fewer) than|kicks? off": "",
    r"to (?:avoid|prevent|keep from|stop)|without (?:a )?(?:warning|notice)": "",
    r"sign(?:s|ed)?[- ]off": "approve",
    r"rolls? back|rolled back": "rollback",
    r"(?:back|backs|backed) up": "backup",
    r"responsible for|in charge of|looks? after|belongs? to": "owns",
    r"(?:every|each|once an?) (?:day|night)": "daily",
    r"(?:every|each|once an?) hour": "hourly",
    r"(?:every|each|once a) week": "weekly",
    r"(?:every|each|once a) month": "monthly",
    r"half (?:an )?hour": "30 minutes",
    r"half a minute": "30 seconds",
    r"half a second": "500 ms",
    r"at most|up to": "maximum",
    r"at least": "minimum",
    r"(?:an?|one)(?= (?:second|minute|hour|day|week|month|year)\b)": "1",
    r"(?:stops? working|runs? out)(?= after)|(?:is|are) good(?= for \d)": "expire",
    r"(?:is|are) (?:backed|powered|driven) by": "use",
    r"falls? back": "fallback",
    r"(?:turn|switch)(?:s|ed)? on": "enable",
    r"(?:sign|log)(?:s|g?ed|g?ing)?[- ]in(?:to)?": "login",
    r"(?:sign|log)(?:s|g?ed|g?ing)?[- ]out": "logout",
    r"sign(?:s|ed|ing)?[- ]ups?": "signup",
    r"check(?:s|ed|ing)? in(?:to)?(?= git| the repo| source| version)": "commit",
    r"(?:source|version) control": "git",
    r"start[- ]up": "startup",
    r"e-mail": "email",
    r"plain[- ]text": "plaintext",
    r"local time": "localtime",
    r"(?:set|clean|look|spin|pick|speed|warm|use|using)s? up": "use",
    r"ない|ません|禁止|無効|不要|不可|[不别勿]|않|금지": " not ",
    **{
        f"{japanese}曜日?|(?:星期|周){chinese}|{korean}요일": f" {day} "
        for japanese, chinese, korean, day in zip(
            "月火水木金土日", "一二三四五六日", "월화수목금토일", _ALTERNATIVES.split()[:7], strict=True
        )
    },
}

# Not "one", which is as often a pronoun.
_NUMBERS = """
zero 0 | two 2 | twice 2 | three 3 | four 4 | five 5 | six 6 | seven 7 | eight 8 | nine 9 | ten 10 | eleven 11
twelve 12 | fourteen 14 | fifteen 15 | twenty 20 | thirty 30 | forty 40 | fifty 50 | sixty 60 | seventy 70 | eighty 80
ninety 90 | hundred 100 | thousand 1000
"""

_SECONDS = {
    "ms millisecond": 0.001, "s sec second": 1, "m min minute": 60, "h hr hour": 3600, "d day": 86400,
    "w week": 604800, "month": 2592000, "y year": 31536000,
}  # fmt: skip
SECONDS = {
    unit + s: length for units, length in _SECONDS.items() for unit in units.split() for s in ("", "s")
}
SECONDS["ms"] = 0.001


def _lines(table: str) -> list[list[str]]:
    lines = table.replace("|", "\n").splitlines()
    return [line.split() for line in lines if line.strip() and not line.startswith("#")]


def root(word: str) -> str:
    """One spelling for a folded word's forms: pays, paying and paid."""
    return word_forms.irregular_forms(stem(word))[0]


_STANDS_FOR = {root(word): root(line[0]) for line in _lines(_SYNONYMS) for word in line}
_STANDS_FOR |= {
    root(word): root(choice.split("/")[0])
    for line in _lines(_ALTERNATIVES)
    for choice in line
    for word in choice.split("/")[1:]
}
# Stemming would join these to "product", "local" and "develop".
_UNSTEMMED = {"production": "production", "prod": "production", "product": "product", "products": "product"}
_UNSTEMMED |= {"locale": "locale", "developer": "developer", "developers": "developer", "news": "news"}


def meaning(word: str) -> str:
    """One spelling for a folded word's forms and its synonyms."""
    if word in _UNSTEMMED:
        return _UNSTEMMED[word]
    plain = root(word)
    # A linter lints.
    return _STANDS_FOR.get(plain) or (plain.removesuffix("er") if len(plain) > 5 else plain)


def _groups(table: str) -> dict[str, str]:
    return {meaning(choice.split("/")[0]): line[0] for line in _lines(table) for choice in line}


def _related() -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for number, group in enumerate(_lines(Path(__file__).with_name("related.txt").read_text("utf-8"))):
        for word in group:
            groups.setdefault(root(word), []).append(f"group {number}")
    return groups


RELATED = _related()
NUMBER_WORDS = {line[0]: line[1] for line in _lines(_NUMBERS)}
NEGATORS = frozenset(map(stem, _NEGATORS.split()))
LIGHT = frozenset(map(stem, _LIGHT.split()))
CHOICE_OF = _groups(_ALTERNATIVES)
CHOICE_OF["localtim"] = CHOICE_OF["utc"]
# "The database" and "Postgres" may well be one thing.
KIND_OF = {
    group: meaning(kind)
    for group, kind in (("postgres", "database"), ("redis", "cache"), ("kafka", "queue"), ("jenkins", "ci"))
}
# Data is kept in one of these, though they are not the same kind of thing.
RIVALS = {"postgres", "redis"}
SETTING_OF = _groups(_SETTINGS)
