import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def team(checkout):
    checkout.add("rollback", "Roll back a bad deploy. Use when a release breaks production.")
    checkout.add("refund-order", "Refund an order in full or by line. Use when a customer is owed money.")
    checkout.add(
        "stock", "Compare the shelves with the books.", more="triggers: [inventory count, 棚卸, C++]"
    )
    return checkout


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("roll back the deploy", ["rollback"]),
        ("the last deploy broke prod, revert it", ["rollback"]),
        ("give this customer a refund", ["refund-order"]),
        ("she wants her money back", ["refund-order"]),
        ("sort the orders by date", []),
        ("go back to the first line of the file", []),
        ("open inventory.py", []),
        ("", []),
        ("\ud800 \0 *** ", []),
    ],
)
def test_three_skills_are_suggested_only_for_their_own_prompts(team, prompt, expected):
    assert team.matches(prompt) == expected


@pytest.mark.parametrize(
    "prompt",
    [
        "INVENTORY COUNT",
        "do the inventory-counts.",
        "inventories counted?",
        "月末の棚卸をお願い",
        "in c++, why?",
    ],
)
def test_a_trigger_fires_in_any_case_or_inflection(team, prompt):
    [match] = team.library().match(prompt)

    assert (match.name, match.sure) == ("stock", True)


def test_a_trigger_does_not_fire_inside_another_word(checkout):
    checkout.add("pictures", "Draw things.", more="triggers: [art]")

    assert checkout.matches("restart the party in the artifact") == []


def test_a_trigger_fires_on_its_plural_but_not_on_a_word_of_the_same_root(checkout):
    checkout.add("careful", "Ask first.", more="triggers: [production]")

    assert checkout.library().match("both productions")[0].sure
    assert not any(match.sure for match in checkout.library().match("add a product"))


def test_triggers_come_first_and_there_are_three_at_most(team):
    for number in range(4):
        team.add(f"undo{number}", "Roll back a bad deploy.")

    matches = team.library().match("roll back the bad deploy after the inventory count")

    assert [match.name for match in matches] == ["stock", "rollback", "undo0"]


def test_a_weak_match_is_not_sure_and_a_named_skill_is(team):
    assert not team.library().match("this needs a refund")[0].sure
    assert team.library().match("use /refund-order here")[0].sure


@pytest.mark.parametrize(
    ("prompt", "is_sure"),
    [
        ("don't roll back, fix it forward", False),
        ("Do NOT roll back the bad deploy to production", False),
        ("fix it forward instead of rolling back", False),
        ("a roll back isn’t needed", False),
        ("I never said that we should roll back", False),
        ("hold off on the roll back", False),
        ("bitte kein roll back", False),
        ("切り戻しはしないで", False),
        ("no, roll back", True),
        ("don't patch it but roll back", True),
        ("roll back without downtime", True),
        ("roll back the release that doesn't start", True),
        ("Don't roll back the database. Roll back the app.", True),
        ("the site won't load", True),
        ("stop the rollout", True),
        ("don't stop the rollout", False),
        ("do not, under any circumstances, roll back", False),
        ("don't restart, scale down or roll back", False),
        ("don't restart, roll back", True),
        ("cancel the roll back", False),
        ("roll back? no, not yet", False),
        ("Should we roll back? Not now.", False),
        ("patch it? no, roll back", True),
        ("Roll back. Patch it? No.", True),
        ("can you roll back? don't touch the database", True),
        ("can you roll back? no rush", True),
    ],
)
def test_a_skill_for_what_the_prompt_negates_is_only_pointed_to(checkout, prompt, is_sure):
    triggers = "triggers: [roll back, 切り戻し, won't load, stop the rollout]"
    checkout.add("undo", "Revert a bad deploy to production.", more=triggers)

    assert [match.sure for match in checkout.library().match(prompt)] == [is_sure]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("launch the dev server", []),
        ("launch the debugger on this test", []),
        ("review the timeout handling in this loop", []),
        ("help me with the launch", ["launch"]),
        ("write the announcement for our launch", ["launch"]),
        ("deploy the api to the staging server", ["deploy"]),
    ],
)
def test_one_common_word_among_others_brings_no_skill(checkout, prompt, expected):
    checkout.add("launch", "Plan a product's marketing and its announcement.")
    checkout.add("review", "Write an employee's yearly appraisal.")
    checkout.add("deploy", "Put a version online.")

    assert checkout.matches(prompt) == expected


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Bitte ändere die Farbe für eine Schaltfläche", []),
        ("Kannst du eine Funktion erstellen, die Listen sortiert?", []),
        ("corrige les liens pour la page contact", []),
        ("cambia el color de los botones para un cliente", []),
        ("会議の時間を表示して", []),
        ("配送の時間を変えたい", ["haiso"]),
        ("Schick dem Kunden die Rechnung", ["rechnung"]),
        ("hay que devolver el dinero del pedido", ["reembolsos"]),
        ("der Pod hängt in CrashLoopBackOff", ["kubernetes"]),
    ],
)
def test_other_languages_match_by_their_subject_and_not_by_an_everyday_word(checkout, prompt, expected):
    checkout.add("rechnung", "Eine Rechnung für die Kunden erstellen und verschicken.")
    checkout.add("reembolsos", "Devolver el dinero de los pedidos a un cliente.")
    checkout.add("tea", "Brew and pour sencha.")
    checkout.add("haiso", "配送の時間を指定する。")
    checkout.add("kubernetes", "Find out why a workload is unhealthy.")

    assert checkout.matches(prompt) == expected


def test_tags_quoted_examples_and_when_to_use_all_count(checkout):
    checkout.add("photos", "Prepare pictures.", more="tags: [thumbnails, watermark]")
    checkout.add("finder", "'Fix lookups. Triggers: \"no results\".'")
    checkout.add(
        "carrier", "Update rates.", body="## When to use\n- A courier adds a surcharge\n## Steps\nZebra"
    )

    assert checkout.matches("watermark the thumbnails") == ["photos"]
    assert checkout.matches("there are no results for tea") == ["finder"]
    assert checkout.matches("the courier has a new surcharge") == ["carrier"]
    assert checkout.matches("print the results for zebra") == []


def test_a_subject_is_known_by_its_jargon(checkout):
    checkout.add("kubernetes-triage", "Find out why a workload is unhealthy.")

    assert checkout.matches("the pod is in CrashLoopBackOff") == ["kubernetes-triage"]


@pytest.mark.parametrize(("written", "asked"), [("Anonymize", "anonymising"), ("Anonymise", "anonymizing")])
def test_british_and_american_spellings_meet(checkout, written, asked):
    checkout.add("scrub", f"{written} a dump.")

    assert checkout.matches(f"try {asked} it") == ["scrub"]


def test_a_small_edit_brings_no_skill_for_a_word_in_passing_unless_the_skill_is_for_such_edits(checkout):
    checkout.add("gifts", "Wrap a parcel, and issue a voucher.")
    assert checkout.matches("she lost her voucher") == ["gifts"]

    [verdict] = checkout.library().explain("rename the voucher variable")
    assert not verdict.suggested
    assert "small edit: rename, variable" in verdict.why

    checkout.add("variable-renaming", "Change a name everywhere.")
    assert checkout.matches("rename the voucher variable") == ["variable-renaming"]


def test_what_a_skill_is_not_for_does_not_bring_it(checkout):
    checkout.add("invoices", "Send invoices. Not for payroll or pensions.", more="not_for: credit note")

    assert checkout.matches("run payroll and pensions") == []
    assert checkout.matches("send the invoice") == ["invoices"]
    assert checkout.matches("send a credit note for the invoice") == []


def test_every_skill_can_say_why_it_did_or_did_not_fire(team):
    team.add("wipe", "Empty the shop.", more="triggers: [inventory count]\ndisable-model-invocation: true")

    verdicts = {match.name: match for match in team.library().explain("an inventory count for a customer")}

    assert [name for name, match in verdicts.items() if match.suggested] == ["stock"]
    assert "trigger 'inventory count'" in verdicts["stock"].why
    assert "disable-model-invocation" in verdicts["wipe"].why
    assert "needed, for: customer" in verdicts["refund-order"].why
    assert "none of its" in verdicts["rollback"].why


def test_a_paste_brings_no_skill_by_its_bulk_but_a_request_or_trigger_in_it_does(team):
    log = "".join(f"12:00:{number % 60:02} INFO worker {number} finished\n" for number in range(500))
    paste = f"{log}customer refund owed; production deploy breaks\n{log}"

    assert team.matches(f"Why is this noisy?\n{paste}") == []
    assert team.matches(f"Roll back the deploy.\n{paste}") == ["rollback"]
    assert team.matches(f"{paste * 300}\nRoll back the deploy.") == ["rollback"]
    assert team.matches(f"{log}ERROR inventory count is off\n{log}") == ["stock"]


def test_fenced_source_code_brings_a_skill_only_by_a_trigger_but_fenced_output_is_read(team):
    assert team.matches("Tidy this:\n```python\nrefund = customer.owed()\n```") == []
    assert team.matches("Tidy this:\n```python\ninventory_count = 0\n```") == ["stock"]
    assert team.matches("I get:\n```\nrefund failed for customer 7\n```") == ["refund-order"]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("ギフト包装をお願いします", ["noshi"]),
        ("本番で障害が出たので切り戻して", ["kirimodoshi"]),
        ("DBのバックアップを取って", ["hozon"]),
        ("この関数の名前を変更してください", []),
        ("テストが失敗するときに使うログを追加して", []),
        ("バックエンドのアップロード処理を直して", []),
    ],
)
def test_japanese_is_matched_by_its_words_and_not_its_grammar(checkout, prompt, expected):
    checkout.add("noshi", "贈答用の「のし」を注文に付ける。ギフト包装を頼まれたときに使う。")
    checkout.add("kirimodoshi", "本番のデプロイを前のバージョンに切り戻す。障害が起きたときに使う。")
    checkout.add("hozon", "データベースのバックアップを取得し、復元できることを確認する。")

    assert checkout.matches(prompt) == expected


def test_a_new_edited_or_deleted_skill_is_seen_at_once(team):
    assert team.matches("brew sencha") == []
    path = team.add("tea", "Brew sencha.", under=".nafuda/skills/deep/down")
    assert team.matches("brew sencha") == ["tea"]

    before = path.stat()
    path.write_text(path.read_text().replace("Brew sencha", "Sift matcha"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))  # the same size and date
    assert team.matches("sift matcha") == ["tea"]

    shutil.rmtree(path.parent)
    assert team.matches("sift matcha") == []


def test_a_trusted_cache_misses_a_new_skill_but_never_offers_one_that_has_gone(team):
    team.library().skills()
    team.add("tea", "Brew sencha.")
    assert team.matches("brew sencha", refresh=False) == []

    shutil.rmtree(team.root / ".nafuda/skills/rollback")
    assert team.matches("roll back the deploy", refresh=False) == []


def test_a_damaged_or_unwritable_cache_changes_no_answer(team, monkeypatch):
    team.library().skills()
    [cache] = Path(os.environ["NAFUDA_HOME"], "cache", "skills").iterdir()
    whole = cache.read_bytes()
    for damaged in (b"", whole[:200], b"not a cache", whole[:-1]):
        cache.write_bytes(damaged)
        assert team.matches("roll back the deploy", refresh=False) == ["rollback"]

    monkeypatch.setenv("NAFUDA_HOME", str(cache))
    assert team.matches("roll back the deploy") == ["rollback"]


def test_a_cache_left_by_other_code_is_rebuilt(team, monkeypatch, tmp_path):
    team.library().skills()
    team.add("tea", "Brew sencha.")
    assert team.matches("brew sencha", refresh=False) == []

    monkeypatch.setattr("Stemmer.__file__", str(tmp_path / "another-stemmer"))

    assert team.matches("brew sencha", refresh=False) == ["tea"]


def test_a_project_with_no_skills_gets_no_cache(checkout):
    assert checkout.matches("roll back the deploy") == []
    assert not Path(os.environ["NAFUDA_HOME"]).exists()


def test_matching_unchanged_skills_imports_nothing_costly(team):
    time.sleep(0.03)  # a file this new is read again, in case it changed within one tick of the clock
    team.library().skills()
    script = f"""
import sys
before = set(sys.modules)
from nafuda.skills import library
assert library.Library({str(team.root)!r}, None, []).match("roll back the deploy")
print(*set(sys.modules) - before)
"""
    imported = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)

    assert not {"yaml", "tomllib", "nafuda.skills.vocabulary"} & set(imported.stdout.split())
