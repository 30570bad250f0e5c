"""What is known of words before any skill is read: how common they are in coding prompts, and their aliases.

How rare a word is among the skills says little, and nothing when there are three: "file" may be in one
description only, and is still in every other prompt. The lists are model-written from general usage. A word
that is in none of them is taken to be rare, and so to be worth the most.
"""

from __future__ import annotations

import os
from functools import lru_cache

from nafuda.base.stemmer import stem
from nafuda.base.words import STOP_WORDS, is_unspaced, parts
from nafuda.skills.tokens import singles

# Said in a request about anything.
_FILLER = """
able according across actual actually add additional advice afterwards ago ahead allow almost alone along
already alternative although always among another anymore anyone anything anyway anywhere apart apply
appropriate around arrive ask assume attempt available avoid aware away bad based basic basis become begin
behind believe belong best better beyond big bigger bit briefly bring build call came care case certain chance
change check choose chosen clear come common complete comprehensive concrete consider consideration continue
convenient correct couple cover create current day decide desired determine different difficult done due
earlier early easier easily easy effective eg eight either else elsewhere enable end enough ensure entire
especially essentially etc even ever every everyone everything everywhere exactly example exist expect expert
explicitly fact fairly far feel feels final find fine finish first five fix follow forth found four full fully
general genuinely get give given go goes going gone good got great greater guess guidance guide half handle
happen hard hear hello help hence hey hi high higher honest hour however idea ideally ie implement
implementation important improve include indicate inside instead intended issue keep kept kind kinds know
known lack large larger last later latest least leave less let like likely little long longer look lot lots
low lower made main make many master matter may maybe mean meaningful meant mention might minute moment month
morning mostly much multiple must myself necessary need neither never new newer next nice night nine nobody
non none normal nothing now obtain obvious often ok okay old older one ones onto open ordinary others
otherwise part particular past people per perhaps place please possible potentially practice precise prefer
pretty previous primarily prior proactively probably problem proper provide purpose put quick quite rather
ready real realistic really reason recent recommend regardless related relevant remember require right roughly
run said saw say second see seem seems seen sense sent set setup seven several shall short show shown similar
simple simply since single sit situation six skill slightly small smaller solve someone something sometimes
somewhat somewhere soon sorry special specific specify spend stand start stay step still stop straight stuff
successfully sufficient suitable support suppose sure suspect take taken talk task tell ten thank therefore
thing think third though three thus time today together told tomorrow tonight took top toward truly try turn
twice two typically unable understand unfortunately unless unlike update upon us use useful user using usually
various vary versus via vs want way week well went whatever whenever whether whole wish within without work
worse worst worth write written wrong year yes yesterday yet
これ それ お願い ください ほしい 方法 場合 使用 利用 作成 追加 変更 修正 確認 実行 必要 問題 今日
対応 内容 一下 这个 那个 如何 怎么 可以 需要 我们 请问 添加 修改 创建 问题 帮我 时候 用于 进行
"""

# The stuff of everyday programming, and plain English that any subject may need.
_EVERYDAY = """
ability abort absent absolute abstract accept access account accumulate achieve act action active adapt
address adjust advanced affect alias align alter ambiguous amount annotation answer api app appear append
application approach approximate arbitrary area args argument array ascii aspect assert assign assist
associate attach attr attribute author auto automatic average back background backward banner bar bare base
batch behavior behaviour bin binary bind blank block blue body bold bool boolean bottom bound box bracket
branch break broken browser buffer bug built builtin button byte calculate callback caller cancel capability
capitalize capture carry cast catch category caught cause cell center chain char character checkbox child
choice claim class clean cleanup cli click client clone close cls code codebase collapse collect collection
colon color colour column combine comma command comment commit compact compare comparison compatibility
compile complex component compute concatenate concept condition config configuration configure confirm
conflict connect connection consecutive consistent console const constant construct constructor consume
contact contain content context control convention convert copy copyright core correspond count counter crash
creation criteria cross css csv custom cut cycle daily dark dash data database date datetime db deal debug
decimal declare decode decorator deep def default defer define definition delay delete delimiter deliver
depend deprecated depth derive describe description design detail dev develop developer development dialog
dict dictionary diff difference digit dir directly directory disable discard discover disk display distinct
divide doc docstring document documentation dot double down download drive driven drop dropdown dummy dump
duplicate duration dynamic echo edge edit editor efficient elapsed element elif emit empty encoding encounter
endpoint enforce engineer enhance enter entry enum enumerate env environment equal equivalent err error escape
establish event exceed exception exclude exec execute execution existing exit expand expensive explain export
expose expression extend extension external extra extract face factor fail failure fall fallback false fast
faster feature fetch field figure file filename fill filter fit flag flat flatten flexible float flow fn focus
fold folder font footer force forget form format forward fraction frame framework free fresh front func
function future gap gather generate generic global goal grade green group grow guarantee guard hand handler
hash head header height helper hidden hide highlight hint hit hold horizontal host hourly hover html http
human icon id identify ignore image immediately implicit import incoming incomplete incorrect increase
increment indent independent index individual infinite info information inherit init initial inline inner
input insert inspect install instance instantiate instruction int integer integrate integration intent
interact interface internal interpret interval introduce invalid invert invoke involve item iterate job join
js json key keyword knowledge kwargs label language late latest layer lead left len length letter level
leverage lib library light limit line link list listen literal live load local location log logger logic logo
lookup loop lose lost lowercase machine magic maintain maintainable major manage management manual map mark
match math max maximum md member memory menu merge message metadata method middle min minimal minimum minor
mismatch miss missing mix modal mode model modern modify module monthly move msg multi mutable name native
natural navbar near negative nest newline nightly nil node note notice null number numeric obj object occur
offer offset omit operation optimization optimize option order organize oriented original os outcome outer
output outside overflow overlap override overwrite package padding page pair paragraph param parameter parent
parse parser partial pass patch path pattern payload pending percent perform period persist person phase phone
pick piece pin pipe placeholder plain plan plugin plus point pop populate popup port position post pre prefix
prepare prepend present preserve prevent primary principle print private process produce product program
progress project prop property public pull push py query question quiet quote raise random range rank raw re
reach read readable reader readme ready receive record recursive red redirect reduce redundant refactor refer
reference reflect refresh register regular reject reload rely remain remote remove rename render reorder
repeat replace repo report repository represent reproduce request reset resize resolve resource respect
respond response rest restore restrict result retrieve return reusable reuse reverse revert rewrite rich
robust root round route row rule runtime safe sample save scalable scale scope score scratch screen script
scroll search section select self send sentence separate sequence serve server service session settings shape
share sheet shorten side sidebar sign signature silently simplify site size skip slash sleep slice slot slow
snippet software solution sort source space speed spinner split spot spread square src stack standard state
statement static status stderr stdin stdout stick store str strategy strict string strip strong struct
structure stuck style sub subclass subject submit subset substitute succeed suffix suggest sum summarize
summary suppress surface switch symbol syntax sys system tab table tag target team technique temp template
temporary term terminal test text throw tidy tight timestamp title tmp todo toggle tool toolkit tooltip topic
total touch trace traceback track trailing transform treat tree trick trigger trim true truncate ts tuple txt
type typeerror typo ui unchanged undefined underscore unexpected union unique unit unknown unused upload upper
uppercase url username util utility uuid valid validate validation value valueerror var variable variant
verbose verify version vertical view visible visit void wait walk warning watch web weekly welcome white
whitespace wide widget width window wire word workflow world wrap wrapper yield zero zip
ファイル コード テスト エラー データ 関数 変数 設定 削除 表示 更新 実装 処理 取得 説明 名前 画面
クラス メソッド ページ ユーザー ボタン リスト ログ バグ コメント フォルダ 文件 代码 测试 错误 数据
函数 变量 设置 删除 显示 实现
"""

# Subjects that often come up in passing.
_FAMILIAR = """
admin adopt age agent aggregate agree ai air alert algorithm analysis analyze anchor angle annual approve
architecture archive article artifact assess asset assumption async asynchronous attention audio auth automate
automation await backend balance bank baseline bash beat beginner benefit blog book boot border boundary brain
breakdown brief bucket budget bump bundle burn business buy cache calendar calm cap car card cart cash chair
challenge channel charge chart chat checklist checkout chrome chunk circuit circular city classic classify
clock cloud cold communication community company complexity compose compress concern concise concurrent
confident confuse constraint consult container contract cookie coordinate cost country course credential crew
critical culture cursor curve customer damage dangerous dashboard dataset dead decision deduplicate delegate
deliberate demand demo deny dependency deploy deployment detect device dimension discipline discount discuss
dispatch distributed docker dockerfile dollar domain door downstream draft drag draw drill driver economy
education effort email energy engage english enterprise entity estimate evaluate evidence evolve examine
exchange experience expire explore eye factory fake family fee feed feedback fire firefox fixture flip floor
flush food formal formula foundation freeze friday friend frontend game gate gentle git github google
governance government graph grid ground guideline habit health hierarchy history hole holiday home hook hot
house hub idle immutable impact industry infer inject insight intelligence interest interrupt intro inventory
investigate invoice iso isolation java javascript jpeg jpg judgment kid kill kit kotlin land lane launch law
layout lazy leak learn legacy license life lifecycle liner lint linux lock login loss love mac market material
matrix measure mechanics media meet mess metric middleware migrate migration mind mirror mistake mobile mock
monday money monitor motivate music namespace narrow navigate net network news notification npm observe office
official online opinion orchestrate outline owner pace pack pagination pain panel paper parallel party
password paste pay payment performance permission perspective pet php phrase physics pile pipeline pixel
platform play player png policy polite poll pool power pr pressure price prioritize priority prod production
profile promise promote prompt propose protect protocol prove proxy publish purge python quality queue race
rate react rebuild recognize recommendation recover refine refuse regex region relationship release reliable
reminder repair reply requirement research reserve resolution restart retain retry review risk roadmap role
roll room rotate routine ruby rust safari safety scan scenario schedule schema scheme school sdk season secret
secure security segment sell senior sensitive settle sharp shell shift ship shop shortcut shuffle shutdown
signal smart snapshot social socket soft sound span speak spec sport sql stable stage stale star storage story
stream stress student study subscription substring success suite supply surprise svg swap sweep swift symptom
sync tax technical theme thread threshold tie timeout timezone tip token traffic train transaction transfer
transition translate trap travel trend trust truth tune typescript undo unicode upgrade urgent usage utc utf
vendor verdict video virtual visual voice volume warm waste water weak weather website weight win windows wipe
worker workload workspace xml yaml zone
ビルド コミット ブランチ サーバー データベース バージョン 環境 数据库 服务器 版本 本番
"""

# The mark of a small change to the code at hand, which needs no procedure whatever it touches.
_CHORES = """
argument array boolean button callback caller checkbox class column comma comment constant constructor decimal
default dict dictionary docstring dropdown element empty enum field folder footer function getter helper import
indent integer label line list loop lowercase method module navbar null object parameter print property regex
rename return script setter snippet sort string struct syntax tooltip traceback tuple typeerror typo undefined
unused uppercase value variable whitespace
"""

# Subjects in their own right, though their stems are those of common words.
_FALSE_FRIENDS = """
accessibility accountant accounting activation authorization compiler designer digital disability engagement
executive expense expenses generative localization modernization operator organizational personalization
positioning presentation productivity responsive retrieval severance transformer
"""

# Each line holds the names of one thing, of one word or two.
_ALIASES = """
kubernetes, k8s, kubectl
postgresql, postgres, psql
mongodb, mongo
javascript, js
typescript, ts
golang, goroutine
dotnet, csharp, aspnet
database, db
repository, repo
configuration, config
documentation, docs
environment, env
production, prod
dependency, deps
specification, spec
authentication, auth, authorization
accessibility, a11y
internationalization, i18n, localization, l10n
performance, perf
vulnerability, vuln, cve
certificate, cert
tls, ssl
pull request, merge request, pr
continuous integration, ci
machine learning, ml
language model, llm
user interface, ui
multi factor, mfa, 2fa
infrastructure, infra
infrastructure code, iac
test driven, tdd
domain driven, ddd
e2e, end end
penetration testing, pentest
openapi, swagger
changelog, release notes
runbook, playbook
retrospective, retro
handoff, handover
incident, outage
rollback, revert
signup, registration
docker, dockerfile
shell, bash
gcp, google cloud
spreadsheet, excel, xlsx
slides, powerpoint, pptx, deck
photo, picture, image
ios, iphone, ipad
technical, tech
analyze, analysis
color, colour
behavior, behaviour
license, licence
verify, verification
"""

FAMILIAR, EVERYDAY, FILLER = 0.6, 0.3, 0.08
_WORTH = {
    term: worth
    for listed, worth in ((_FAMILIAR, FAMILIAR), (_EVERYDAY, EVERYDAY), (_FILLER, FILLER))
    for term in singles(listed)
}


@lru_cache(maxsize=20_000)
def worth(term: str) -> float:
    """How much it says that a prompt has this term, from 0 to 1."""
    if term in STOP_WORDS or (term.isascii() and len(term) <= (2 if term.isdigit() else 1)):
        return FILLER
    if term.removeprefix("v").isdigit():  # a count, a year or a version far more often than a standard
        return EVERYDAY
    return _WORTH.get(term, 1.0) * (_pair_worth(term) if len(term) < 3 and is_unspaced(term) else 1.0)


def _pair_worth(pair: str) -> float:
    """Hiragana is mostly grammar, and a word in katakana counts as a whole."""
    hiragana = sum("ぁ" <= character <= "ゟ" for character in pair)
    katakana = sum("ァ" <= character <= "ヿ" for character in pair)
    if hiragana:
        return 0.05 if hiragana == len(pair) or katakana else 0.15
    return 0.12 if katakana else 0.8


def _term(entry: str) -> str:
    """The term for one word, or for two run together."""
    return "".join(map(stem, parts(entry)))


def _aliases() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for line in _ALIASES.strip().split("\n"):
        names = [_term(name) for name in line.split(", ")]
        found |= {name: [other for other in names if other != name] for name in names}
    return found


def _related() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    with open(os.path.join(os.path.dirname(__file__), "subjects.txt"), encoding="utf-8") as lines:
        for line in lines:
            if line.strip() and not line.startswith("#"):
                subjects, _, entries = line.strip().partition(": ")
                for subject in subjects.split(", "):
                    key = subject if subject in FALSE_FRIENDS else _term(subject)
                    found.setdefault(key, []).extend(map(_term, entries.split(", ")))
    return found


CHORES = frozenset(singles(_CHORES))
FALSE_FRIENDS = frozenset(_FALSE_FRIENDS.split())
ALIASES, RELATED = _aliases(), _related()
