"""Moving a whole AIPass project or Hermes home in."""

import json
import shutil

import pytest

from nafuda.base.errors import StoreError
from nafuda.transfer.importer import notes
from tests.support.project import Project
from tests.transfer.support import SAMPLES, counts, edit_json, is_anywhere_in, sample, states, texts, tree

AIPASS, HERMES = SAMPLES / "aipass-2.8/webshop", SAMPLES / "hermes"
CHECKOUT = "src/webshop/checkout"


def names(project):
    return [agent["name"] for agent in project.json("agent", "list")]


def briefing(project, agent):
    return project.json("brief", "--agent", agent)["text"]


@pytest.mark.parametrize(("version", "todos", "unread"), [("2.2", 0, 0), ("2.5", 2, 0), ("2.8", 2, 1)])
def test_every_aipass_agent_arrives_with_all_that_it_had(project, version, todos, unread):
    source = SAMPLES / f"aipass-{version}/webshop"
    before = tree(source)

    report = project.json("import", source)

    assert (report["format"], report["agents"]) == ("aipass", ["catalog", "checkout", "support"])
    brief = briefing(project, "checkout")
    for words in (
        "Checkout and payments engineer", "Discount codes", "Deploy on Fridays", "A payment is never retried",
        "Run the checkout tests", "Every change needs a test", "[pool_size", "Mara reads diffs",
        "Guest orders get a signed tracking link", "Refunds for guest orders", "Gift card balance is hidden",
    ):  # fmt: skip
        assert words in brief
    kinds = [n["kind"] for n in project.json("notes", "--all", "--agent", "checkout") if n["at"] == "agent"]
    assert [kinds.count(kind) for kind in ("journal", "fact", "observation")] == [15 + 1, 6, 3]
    plans = {plan["goal"]: plan["steps"] for plan in project.json("plan", "list", "--agent", "checkout")}
    assert [step["done"] for step in plans["Guest checkout"]] == [True, True, False, False]
    assert len(plans.get("To do", [])) == todos
    mail = project.json("inbox", by="checkout")
    assert [message["from"] for message in mail] == ["catalog", "support"]
    assert mail[1]["text"] == "Three customers could not find their remaining balance."
    assert len(project.json("inbox", by="support")) == unread
    assert project.json("recall", "keep the basket in the session", by="checkout")[0]["key"] == "fplan-0001"
    assert project.run("approve").code == 0
    assert tree(source) == before


def test_an_aipass_project_becomes_a_project_where_it_stands(tmp_path, store):
    source = sample("aipass-2.8/webshop", tmp_path)
    before = tree(source)
    there = Project(source)
    there.json("import", source, "--dry-run", cwd="src")
    assert tree(source) == before and there.run("notes").code == 1

    there.json("import", source, cwd="src")

    assert there.json("whoami", cwd=CHECKOUT)["agent"] == "checkout"
    assert {path.parts[0] for path in tree(source).keys() - before.keys()} == {".nafuda"}
    assert before.items() <= tree(source).items()


def test_only_whole_agents_make_a_project_and_never_of_the_home(tmp_path, home, store):
    notes = Project(tmp_path).write("notes.jsonl", '{"text": "One"}')

    assert "nafuda init" in Project(tmp_path).run("import", notes).err
    assert "no place for a project" in Project(home).run("import", HERMES).err
    assert Project(tmp_path).run("import", HERMES, env={"CLAUDECODE": "1"}).code == 4
    assert not (home / ".nafuda").exists() and not (tmp_path / ".nafuda").exists()


def test_long_passports_and_prompts_raise_their_ceilings(project, tmp_path):
    source = sample("aipass-2.8/webshop", tmp_path)
    duties = [f"Duty number {n} of the checkout" for n in range(90)]
    edit_json(source / CHECKOUT / ".trinity/passport.json", lambda p: p["identity"].update(what_i_do=duties))
    (source / ".aipass/tier0_kernel.md").write_text("A rule for all.\n" * 200 + "The last for all.")
    (source / CHECKOUT / ".aipass/aipass_local_prompt.md").write_text("My rule.\n" * 900 + "My last.")

    report = project.json("import", source)

    raised = {(each["agent"], each["name"]) for each in report["ceilings"]}
    assert raised == {(None, "rules"), ("checkout", "rules"), ("checkout", "identity")}
    assert all(
        words in briefing(project, "checkout") for words in (duties[-1], "The last for all.", "My last.")
    )
    project.add_agent("newcomer")


def test_aipass_files_edited_by_hand_are_read_by_their_shape(project, tmp_path):
    source = sample("aipass-2.8/webshop", tmp_path)
    trinity = source / CHECKOUT / ".trinity"
    learnings = [{"key": "bug", "value": "Second"}, {"key": "bug", "value": "First"}, "Bare"]
    edit_json(trinity / "local.json", lambda local: local.update(key_learnings=learnings, sessions=None))
    edit_json(trinity / "passport.json", lambda p: p["identity"].update(role="", traits="calm", motto="Slow"))
    edit_json(
        source / "WEBSHOP_REGISTRY.json", lambda r: r["branches"][1].update(path="/moved/away/checkout")
    )
    (trinity / "observations.json").write_text((trinity / "observations.json").read_text(), "utf-16")

    project.json("import", source)

    brief = briefing(project, "checkout")
    assert all(
        words in brief for words in ("] First", "] Second", "] Bare", "calm", "Slow", "Mara reads diffs")
    )


def test_one_damaged_file_imports_nothing(project, tmp_path):
    source = sample("aipass-2.8/webshop", tmp_path)
    (source / "src/webshop/support/.trinity/local.json").write_text('{\n"sessions": [,]}')
    before = tree(project.root)

    result = project.run("import", source)

    assert result.code == 2 and "src/webshop/support/.trinity/local.json, line 2" in result.err
    assert tree(project.root) == before and names(project) == ["main"]


def test_a_failure_at_the_last_moment_takes_the_files_back_too(project, monkeypatch):
    def fail(*_):
        raise StoreError("The disk is full.")

    monkeypatch.setattr(notes, "fill_shelves", fail)
    before = tree(project.root)

    assert project.run("import", HERMES).code == 1
    assert tree(project.root) == before and names(project) == ["main"]
    assert sorted(path.name for path in (project.root / ".nafuda/agents").iterdir()) == ["main"]


@pytest.mark.slow
def test_a_second_import_undoes_nothing_that_was_done_here(project):
    project.json("import", AIPASS)
    project.json("agent", "rename", "checkout", "payments")
    project.json("agent", "retire", "support")
    project.json("agent", "edit", "catalog", "--role", "Librarian")
    project.json("read", project.json("inbox", by="payments")[0]["id"], by="payments")
    project.json("plan", "close", by="payments")
    (project.root / ".nafuda/rules.md").unlink()
    project.json("approve", "--yes")
    files, brief = tree(project.root), briefing(project, "payments")

    report = project.json("import", AIPASS)

    assert (counts(report), report["agents"], report["messages"], report["plans"]) == ((0, 0, 0), [], 0, 0)
    assert (tree(project.root), briefing(project, "payments")) == (files, brief)


@pytest.mark.slow
def test_an_import_approves_only_its_own_change(project):
    config = project.root / ".nafuda/config.toml"
    config.write_text(config.read_text() + "\n[ceilings]\nfacts = 99999\n")
    project.write(".nafuda/rules.md", "An agent wrote this rule.\n")

    project.json("import", HERMES)
    project.json("import", AIPASS)

    brief = project.json("brief", "--agent", "main")
    assert "An agent wrote" not in brief["text"] and brief["ceiling"] == 9400
    assert (
        "99999" in config.read_text() and "An agent wrote" in (project.root / ".nafuda/rules.md").read_text()
    )


@pytest.mark.slow
def test_a_passport_that_is_here_is_kept(project):
    project.add_agent("checkout")

    report = project.json("import", AIPASS)

    assert any("has a passport here already" in item["why"] for item in report["skipped"])
    assert "checkout engineer" in briefing(project, "checkout") and "[pool_size" in briefing(
        project, "checkout"
    )


def test_aipass_fields_that_nafuda_does_not_know_go_out_again(project, tmp_path):
    source = sample("aipass-2.8/webshop", tmp_path)
    trinity = source / CHECKOUT / ".trinity"
    edit_json(
        trinity / "passport.json", lambda p: p.update(hat={"size": 7}) or p["identity"].update(motto=["a"])
    )
    edit_json(
        trinity / "local.json", lambda local: local.update(mood=1) or local["sessions"][0].update(cost=2)
    )
    project.json("import", source)

    project.json("export", tmp_path / "out", "--format", "aipass")

    was, now = (
        {
            name: json.loads((root / CHECKOUT / f".trinity/{name}.json").read_text())
            for name in ("passport", "local")
        }
        for root in (source, tmp_path / "out")
    )
    assert (now["passport"]["identity"], now["passport"]["hat"]) == (was["passport"]["identity"], {"size": 7})
    assert now["local"]["key_learnings"] == was["local"]["key_learnings"]
    assert (now["local"]["mood"], now["local"]["sessions"][0]["cost"]) == (1, 2)
    assert [todo.get("priority") for todo in now["local"]["todos"]] == [None, "high"]


def test_every_hermes_profile_arrives_with_all_that_it_injected_live(project):
    result = project.run("import", HERMES)

    assert "76 live, 0 archived" in result.out and "shop-backend: facts from 2,200 to" in result.out
    expected = {"default": (5, 2), "shop-backend": (30, 2), "support-desk": (28, 1), "tenpo": (6, 2)}
    for agent, numbers in expected.items():
        kinds = [note["kind"] for note in project.json("notes", by=agent)]
        assert (kinds.count("fact"), kinds.count("observation")) == numbers
    assert "Refund wording must quote § 355 BGB for German customers." in texts(project, "--agent", "default")
    assert "決済のコードには触らない" in briefing(project, "tenpo")
    (skill,) = project.json("skill", "list", by="default")
    assert skill["path"] == str(HERMES / "skills/devops/release-shop/SKILL.md")
    project.json("remember", "There is room for one more", by="support-desk")


def test_agent_picks_one_profile_or_names_an_only_one(project):
    project.json("import", HERMES, "--agent", "tenpo")
    project.json("import", HERMES / "profiles/shop-backend", "--agent", "main")

    assert names(project) == ["main", "tenpo"]
    assert "Never change prices" in briefing(project, "main") and len(texts(project)) == 32
    assert "support-desk" in project.run("import", HERMES, "--agent", "nobody").err


def test_a_hermes_memory_file_can_come_alone(project):
    assert counts(project.json("import", HERMES / "profiles/shop-backend/memories/MEMORY.md")) == (30, 0, 0)
    assert names(project) == ["main"]


def test_what_hermes_kept_secret_or_switched_off_stays_so(project, tmp_path, home):
    source = sample("hermes", tmp_path)
    shutil.move(source / "profiles/tenpo", source / "profiles/human")
    (source / ".env").write_text("SHOP_KEY=plum-Otter-4471")
    (source / "SOUL.md").write_text("The password for staging is plum-Otter-4471")
    (source / "config.yaml").write_text("memory:\n  user_profile_enabled: false\n")
    (source / "memories/MEMORY.md").unlink()
    (source / "memories/MEMORY.md").symlink_to(project.write("../private.txt", "plum-Otter-4471"))

    report = project.json("import", source)

    assert {".env", "memories/MEMORY.md"} <= {item["where"] for item in report["skipped"]}
    assert not is_anywhere_in(home, "plum-Otter") and not is_anywhere_in(project.root, "plum-Otter")
    assert set(states(project, "--agent", "default").values()) == {"archived"}
    assert "human-agent" in names(project)


@pytest.mark.parametrize(
    ("source", "format", "agent"), [(AIPASS, "aipass", "catalog"), (HERMES, "hermes", "tenpo")]
)
@pytest.mark.slow
def test_an_agent_that_goes_out_and_in_again_is_told_the_same(
    project, other, tmp_path, source, format, agent
):
    project.json("import", source)
    project.json("export", tmp_path / "out", "--format", format)

    other.json("import", tmp_path / "out")

    assert briefing(other, agent) == briefing(project, agent)


def test_the_shapes_of_aipass_s_installer_and_first_versions_are_read(project, tmp_path):
    source = sample("aipass-2.2/webshop", tmp_path)
    home = source / "src/checkout"
    edit_json(
        source / "WEBSHOP_REGISTRY.json",
        lambda registry: registry.update(branches={each.pop("name"): each for each in registry["branches"]}),
    )
    tasks = {
        "today_focus": "Vouchers",
        "pending": ["Price the gift wrap"],
        "key_learnings": {"tax": "Round up"},
    }
    sessions = [{"date": "2026-09-01", "activities": ["Fixed the cart", "Wrote its test"]}]
    edit_json(home / ".trinity/local.json", lambda local: local.update(active_tasks=tasks, sessions=sessions))
    observed = [
        {"session": 1, "entries": [{"title": "Tone", "detail": "Likes it short"}]},
        {"insight": "Asks why"},
    ]
    (home / ".trinity/observations.json").write_text(json.dumps({"observations": observed}))
    (home / ".ai_mail.local/inbox.json").write_text('{"inbox": [{"from": "@catalog", "message": "Hello"}]}')

    project.json("import", source)

    brief = briefing(project, "checkout")
    for words in ("Round up", "Fixed the cart | Wrote its test", "Likes it short", "Asks why", "Hello"):
        assert words in brief
    assert "Price the gift wrap" in project.run("plan", "list", "--json", by="checkout").out
    assert project.json("recall", "vouchers", by="checkout")


def test_an_agent_that_aipass_retired_stays_out(project, tmp_path):
    source = sample("aipass-2.8/webshop", tmp_path)
    edit_json(source / "WEBSHOP_REGISTRY.json", lambda r: r["branches"][1].update(status="retired"))

    report = project.json("import", source)

    assert report["agents"] == ["catalog", "support"]
    assert {"where": CHECKOUT, "why": "this agent is retired in the registry"} in report["skipped"]


def test_aipass_plans_are_found_in_subfolders_and_without_their_templates_ticks(project, tmp_path):
    source = sample("aipass-2.8/webshop", tmp_path)
    there = Project(source)
    plan = (
        "# DPLAN-000{}: {}\n\n## Work\n- [ ] Pick a provider\n- [ ] Item 2\n\n"
        "## Status\n- [x] Planning\n- [{}] Abandoned\n"
    )
    there.write(f"{CHECKOUT}/docs/DPLAN-0001_wallets_2027-01-02.md", plan.format(1, "Wallets", " "))
    there.write(f"{CHECKOUT}/docs/DPLAN-0002_cheques_2027-01-03.md", plan.format(2, "Cheques", "x"))
    there.write(f"{CHECKOUT}/.archive/DPLAN-0003_coins_2027-01-04.md", plan.format(3, "Coins", " "))
    there.write("DPLAN-0004_all_2027-01-05.md", plan.format(4, "All", " "))

    report = project.json("import", source)

    current = project.json("plan", "show", by="checkout")
    assert (current["goal"], [step["text"] for step in current["steps"]]) == ("Wallets", ["Pick a provider"])
    assert {"where": "DPLAN-0004_all_2027-01-05.md", "why": "is no agent's plan"} in report["skipped"]


def test_hermes_s_configured_prompt_and_skill_folders_come_too(project, tmp_path, home):
    source = sample("hermes", tmp_path)
    (home / "runbooks").mkdir()
    (source / "config.yaml").write_text(
        "memory: true\nagent:\n  system_prompt: Answer in Dutch.\nskills:\n  external_dirs: ['${HOME}/runbooks']\n"
    )

    project.json("import", source)

    assert "Answer in Dutch." in briefing(project, "default")
    assert str(home / "runbooks") in (project.root / ".nafuda/config.toml").read_text()


def test_memory_files_outside_their_place_in_a_hermes_home_are_read_or_reported(project):
    for name in ("SOUL.md", "MEMORY.md", "USER.md", "memories/USER.md", "memories/topics/a.md"):
        home = project.write(f"../backup/{name}", f"From {name}").parents[name.count("/")]

    report = project.json("import", home)

    assert set(texts(project, "--agent", "default")) == {"From MEMORY.md", "From memories/USER.md"}
    assert [each["where"] for each in report["skipped"]] == ["USER.md", "memories/topics/a.md"]
