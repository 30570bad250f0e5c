"""What is known of words before any skill is read: how common they are in coding prompts, and their aliases.

How rare a word is among the skills says little, and nothing when there are three: "file" may be in one
description only, and is still in every other prompt. The lists are model-written from general usage. A word
that is in none of them is taken to be rare, and so to be worth the most.
"""

from __future__ import annotations

import os

from nafuda.base.stemmer import stem
from nafuda.base.words import STOP_WORDS, is_unspaced, parts
from nafuda.skills.tokens import singles

# Said in a request about anything.
_FILLER = """
able according across actual actually add additional ago ahead allow almost alone along already alternative
although always among another anymore anyone anything anyway anywhere apply appropriate around ask assume
attempt available avoid away bad based basic become begin behind best better beyond big bit bring build call
came care case certain chance change check choose clear come common complete comprehensive consider continue
correct cover create current day decide desired determine different done due earlier early easier easily
easy effective eg eight either else elsewhere enable end enough ensure entire especially essentially etc
even ever every everything everywhere exactly example exist expect expert explicitly fact fairly far feel
feels final find fine finish first five fix follow found four full fully general genuinely get give given go
goes going gone good got great greater guess guidance guide half handle happen hard hello help hey hi high
higher hour however idea ideally ie implement implementation important improve include indicate inside
instead intended issue keep kept kind kinds know known large larger last later latest least leave less let
like likely little long longer look lot lots low lower made main make many master may maybe mean meant
mention might minute moment month morning mostly much multiple must myself necessary need neither never new
next nice night nine non none normal nothing now obvious often ok okay old one ones onto open others
otherwise part particular past people per perhaps place please possible potentially practice prefer pretty
previous primarily prior proactively probably problem proper provide purpose put quick quite rather ready
real really reason recent recommend regardless related relevant require right roughly run said saw say
second see seem seems seen sense set setup seven several shall short show shown similar simple simply since
single sit situation six skill slightly small smaller someone something sometimes somewhat somewhere soon
sorry special specific specify spend start stay step still stop stuff successfully support suppose sure take
taken talk task tell ten thank therefore thing think third though three thus time today together told
tomorrow tonight took top truly try turn twice two typically unable understand unless unlike update upon us
use useful user using usually various via want way week well went whatever whenever whether whole wish
within without work write written wrong year yes yesterday yet
これ それ お願い ください ほしい 方法 場合 使用 利用 作成 追加 変更 修正 確認 実行 必要 問題 今日
対応 内容 一下 这个 那个 如何 怎么 可以 需要 我们 请问 添加 修改 创建 问题 帮我 时候 用于 进行
"""

# The stuff of everyday programming, and plain English that any subject may need.
_EVERYDAY = """
ability absolute abstract accept access account achieve action active address adjust advanced affect alias
align amount answer api app appear append application approach area args argument array aspect assign assist
attach attribute author auto automatic average back background banner bar base batch behavior behaviour
binary bind blank block body bool boolean bottom bound box branch break broken browser buffer bug built
button byte calculate callback caller cancel capability capture carry catch cause cell center chain
character checkbox child choice claim class clean cleanup cli click client clone close code codebase collect
collection color colour column combine comma command comment commit compare comparison compatibility compile
complex component compute concept condition config configuration configure confirm conflict connect
connection consistent console const constant construct constructor contact contain content context control
convention convert copy copyright core count crash creation cross css csv custom cut cycle daily dark data
database date datetime db deal debug decimal declare decode decorator deep def default define definition
delay delete deliver depend deprecated describe description design detail dev develop developer development
dialog dict dictionary diff difference digit directly directory disable discover disk display doc docstring
document documentation dot double down download drive driven drop dropdown dump duplicate duration dynamic
edge edit editor efficient element elif empty encoding encounter endpoint enforce engineer enhance enter
entry enum env environment equal error escape establish event exception exclude execute execution existing
exit expand expensive explain export expose expression extend extension external extra extract face factor
fail failure fall fallback false fast faster feature fetch field figure file filename fill filter fit flag
flexible float flow fn focus folder font footer force forget form format forward frame framework free fresh
front func function future gather generate generic global goal grade group grow guard hand handler hash head
header height helper hide hint hit hold horizontal host hourly hover html http human icon id identify ignore
image immediately import incorrect increase indent independent index individual info information inherit
initial inline input insert inspect install instance instruction int integer integrate integration interface
internal interval introduce invalid invoke involve item job join js json key keyword knowledge label
language late latest layer lead left length letter level leverage library light limit line link list listen
literal live load local location log logger logic logo lookup loop lose lost machine magic maintain
maintainable major manage management manual map mark match max maximum md member memory menu merge message
metadata method min minimal minimum miss missing modal mode model modern modify module monthly move multi
name native natural navbar near negative nest nightly nil node note notice null number object occur offer
offset operation optimization optimize option order organize oriented original outcome output outside
overlap override overwrite package padding page pair paragraph param parameter parent parse partial pass
patch path pattern payload percent perform person phase phone pick piece pipe placeholder plain plan plugin
plus point popup port position post pre prefix prepare present preserve prevent principle print private
process produce product program progress project prop property public pull push py query question quote
raise random range rank raw re reach read readable reader readme ready receive record recursive redirect
reduce refactor refer reference refresh register regular reject reload rely remain remote remove rename
render repeat replace repo report repository represent reproduce request reset resize resolve resource
response rest restore restrict result retrieve return reusable reuse reverse revert rewrite rich robust root
round route row rule runtime safe sample save scalable scale scope score screen script scroll search section
select self send sentence separate sequence serve server service session settings shape share sheet side
sidebar sign signature silently simplify site size skip sleep slow software solution sort source space speed
spinner split src stack standard state statement static status stdout store str strategy strict string strip
strong struct structure style subclass subject submit suffix suggest sum summary surface switch syntax
system tab table tag target team technique template temporary term terminal test text throw tidy timestamp
title todo toggle tool toolkit tooltip topic total touch trace traceback track transform treat tree trick
trigger trim true ts tuple txt type typo ui undefined unexpected union unique unit unknown unused upload url
username util utility valid validate validation value var variable variant verify version vertical view
visible void wait walk warning web weekly whitespace wide widget width window word workflow world wrap
wrapper yield zero zip
ファイル コード テスト エラー データ 関数 変数 設定 削除 表示 更新 実装 処理 取得 説明 名前 画面
クラス メソッド ページ ユーザー ボタン リスト ログ バグ コメント フォルダ 文件 代码 测试 错误 数据
函数 变量 设置 删除 显示 实现
"""

# Subjects that often come up in passing.
_FAMILIAR = """
admin age agent ai air alert algorithm analysis analyze architecture article assess async asynchronous
attention audio auth automate automation await backend bank bash blog book bucket budget bump bundle
business cache car card cart cash channel chart chat checkout chrome chunk city clock cloud communication
community company complexity concurrent container contract cookie cost country course credential culture
customer dashboard dataset decision dependency deploy deployment detect device discount distributed docker
dockerfile domain door drag draw economy education effort email energy enterprise entity estimate evaluate
experience expire eye factory family fee feedback firefox fixture flip food friend frontend game git github
google governance government graph grid guideline health history home hook house industry infer inject
insight interest inventory invoice iso isolation java javascript jpeg jpg kid kill kotlin land launch law
layout leak legacy license life lifecycle liner lint linux lock login love mac market material measure media
meet metric middleware migrate migration mind mobile mock money monitor music namespace network notification
npm office orchestrate owner pagination paper parallel party password paste pay payment performance
permission php pipeline pixel platform player png policy pool power pr pressure price prioritize priority
prod production profile prompt protect protocol proxy publish purge python quality queue race rate react
recommendation recover regex region release reliable requirement research resolution restart retry review
risk roadmap role roll room rotate ruby rust safari scan schedule schema school sdk season secret secure
security segment sell shell shift ship shop signal snapshot social socket sound speak spec sport sql stage
stale star storage story stream student study subscription success suite summarize svg swap swift sync tax
theme thread timeout token traffic train transaction transition translate travel trend trust typescript undo
unicode upgrade usage utc utf vendor video virtual visual voice water weather website weight win windows
wipe worker workload workspace xml yaml
ビルド コミット ブランチ サーバー データベース バージョン 環境 数据库 服务器 版本 本番
"""

# Subjects in their own right, though their stems are those of common words.
_FALSE_FRIENDS = """
accessibility responsive generative productivity modernization positioning activation
transformer operator executive
"""

# Each line holds the names of one thing, of one word or two.
_ALIASES = """
kubernetes, k8s, kubectl
postgresql, postgres, psql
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
analyze, analyse, analysis
optimize, optimise, optimisation
organize, organise
color, colour
license, licence
verify, verification
"""

FAMILIAR, EVERYDAY, FILLER = 0.6, 0.3, 0.08
_WORTH = {
    term: worth
    for listed, worth in ((_FAMILIAR, FAMILIAR), (_EVERYDAY, EVERYDAY), (_FILLER, FILLER))
    for term in singles(listed)
}


def worth(term: str) -> float:
    """How much it says that a prompt has this term, from 0 to 1."""
    if term in STOP_WORDS or (term.isascii() and len(term) <= (2 if term.isdigit() else 1)):
        return FILLER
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


FALSE_FRIENDS = frozenset(_FALSE_FRIENDS.split())
ALIASES, RELATED = _aliases(), _related()
