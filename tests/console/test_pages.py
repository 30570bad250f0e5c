"""What the pages show, to a client that runs no script."""

import re

import pytest

from tests.console import shop
from tests.turns.talking import DECISION, say

OWN_TAGS = set(
    "html head meta title link script body a header img nav span button kbd main div aside h1 h2 dl dt dd label "  # noqa: SIM905
    "input p code form b section ul ol li bdi svg g rect time details summary strong pre select option textarea "
    "fieldset legend small table thead tbody tfoot tr th td".split()
)


def words(page):
    return " ".join(page.text.split())


def test_a_new_project_has_every_page_and_each_says_what_will_be_there(visitor):
    pages = list(visitor.crawl())
    assert {page.status for page in pages} == {200}
    everything = " ".join(map(words, pages))
    for empty in (
        "Nothing to review",
        "No mail",
        "No runs yet",
        "No sessions yet",
        "Nothing is waiting",
        "Nothing needs you",
        "No task is open",
    ):
        assert empty in everything
    assert not re.search(r"https?://", "".join(page.response.text for page in pages))


@pytest.mark.slow
def test_markup_and_escapes_in_every_field_are_shown_as_text(project, visitor):
    shop.fill_with(project, shop.HOSTILE)
    pages = [*visitor.crawl(), visitor.get("search", q=shop.HOSTILE), visitor.get("runs", agent=shop.HOSTILE)]
    pages.append(visitor.post("edit", ref=shop.HOSTILE, text=shop.HOSTILE, back=shop.HOSTILE))
    for page in pages:
        assert page.tags <= OWN_TAGS and "<img src=x" not in page.response.text, page.url
        assert not re.search("[\x00-\x08\x0e-\x1f\x7f-\x9f\u202e]", page.response.text), page.url
    assert {page.status for page in pages[:-2]} == {200}
    showing = {
        page.url.removeprefix(str(visitor.root)).split("?")[0].split("/")[0]
        for page in pages
        if shop.SHOWN in page.text
        or shop.SHOWN.replace("\ufffd[31m", "") in page.text  # a turn has no colours
    }
    assert showing >= {
        "agents",
        "queue",
        "search",
        "notes",
        "mail",
        "runs",
        "sessions",
        "session",
        "approvals",
        "rules",
        "do",
        "tasks",
        "",
    }


@pytest.mark.slow
def test_the_fleet_shows_each_budget_and_an_agent_its_exact_briefing(project, visitor):
    api = project.add_agent("api")
    for number in range(20):
        api.remember(f"{number}: 注文は整数で持つ。 " + "x" * 50, key=f"k{number}")
    briefing = project.json("brief", "--agent", "api")
    assert f"{briefing['bytes']:,} of 9,400 bytes facts nearly full" in words(visitor.get("agents"))
    assert visitor.get("agents/api").exact == [briefing["text"]]


def test_an_agents_page_gives_its_whole_context_in_each_client(project, visitor):
    project.json("init", "--client", "claude")
    project.write("CLAUDE.md", "Keep amounts in cents.\n" * 500)
    total = project.json("context")["bytes"]
    assert f"claude {total:,} of 24,000 bytes" in words(visitor.get("agents/main"))


@pytest.mark.slow
def test_an_agents_page_quotes_the_note_that_one_of_its_own_clashes_with(project, visitor):
    project.open("main").remember("The gateway timeout is 30 seconds")
    project.add_agent("api").remember("The gateway timeout is 10 seconds", at="project")
    facts = visitor.get("agents/main").text.partition("Observations")[0]
    assert "The gateway timeout is 10 seconds" in facts


def test_search_covers_every_agent_and_the_archive_and_void_notes_on_request(project, visitor):
    api = project.add_agent("api")
    api.remember("Refunds go through the old gateway", key="gateway")
    api.remember("Refunds go through the new gateway", key="gateway")
    project.run("remember", "Refunds " + "take long " * 300, by="main")
    found = visitor.get("search", q="refunds").text
    assert "new gateway" in found and "take long" in found and "old gateway" not in found
    assert "take long" not in visitor.get("search", q="refunds", agent="api").text
    assert "old gateway" in visitor.get("search", q="refunds", history=1).text
    assert "Nothing found" in visitor.get("search", q='zebra" OR (').text


@pytest.mark.slow
def test_a_note_leads_to_its_history_and_to_exactly_what_a_session_was_told(project, visitor):
    main = project.open("main")
    old = main.remember("Deploy from the release branch", key="deploy")
    session = project.session("main")
    injected = [session.start().context]
    project.json("send", "main", "Please deploy")
    injected.append(session.prompt("Ship it").context)
    new = main.remember("Deploy from main", key="deploy")

    assert "None in the record" in visitor.get(f"notes/{new.id}").text
    page = visitor.get(f"notes/{old.id}")
    assert "2 versions" in page.text and "Deploy from main" in page.text
    assert visitor.get(page.link("session?")).exact == injected


@pytest.mark.usefixtures("keeps_turns")
def test_a_turns_id_leads_to_its_session_and_opens_no_form(project, visitor):
    (turn,) = project.json("sessions", say(project, DECISION).id)["turns"]
    page = visitor.get(f"notes/{turn['id']}")
    assert "/session?" in page.url and DECISION in page.text
    for form in ("edit", "lifetime", "move", "merge", "skill", "rule"):
        sent = visitor.post(form, ref=turn["id"], text="Words", to="project", name="x", description="y")
        for refusal in (visitor.get(f"do/{form}", ref=turn["id"]), sent):
            assert refusal.status == 400 and "is a turn" in refusal.text, form


def test_a_run_shows_its_chain_diff_and_cost(project, visitor):
    api = project.add_agent("api", "--command", "true")
    project.add_agent("web", "--command", "true")
    project.json("send", "api", "Fix the refunds", "--wake")
    end = shop.begin_run(project, "api")
    api.send("web", "The endpoint changed", wake=True)
    end(tokens=1000, cost=0.25)
    shop.begin_run(project, "web")("failed", diff=shop.DIFF, tokens=500, cost=1.5)

    runs = visitor.get("runs")
    assert "Inall21,500$1.75" in "".join(runs.text.split())
    run = words(visitor.get(runs.link("runs/")))
    assert "Fix the refunds human → api The endpoint changed api → web" in run
    assert "failed" in run and "+ cents = to_cents" in run


@pytest.mark.slow
def test_mail_that_waits_for_the_person_comes_first_and_looking_marks_nothing(project, visitor):
    api = project.add_agent("api")
    api.send("human", "Which currency?")
    for number in range(26):
        api.send("main", f"Chatter {number}.")
    page = visitor.get("mail")
    assert page.text.index("Which currency?") < page.text.index("Chatter 25.")
    assert "Chatter 0." not in page.text and "Chatter 0." in visitor.get(page.link("limit=")).text
    assert "Chatter" not in visitor.get("mail", party="human").text
    assert "Which currency?" in visitor.get(page.link("mail/")).text
    assert len(project.json("inbox")) == 1


def test_a_wrong_address_gets_a_page_that_names_the_cause(visitor):
    for path, status, cause in (
        ("agents/mian", 404, "main"),
        ("notes/%00", 404, "There is no note"),
        ("mail/m1", 404, "There is no message"),
        ("runs/r1", 404, "There is no run"),
        ("session?id=", 404, "There is no session"),
        ("session", 400, "wrong id"),
        ("queue?limit=many", 400, "wrong limit"),
        ("search?q=" + "x" * 3000, 400, "2,000 characters"),
        ("do/forget", 404, "no such page"),
        ("static/missing.css", 404, "no such page"),
    ):
        page = visitor.get(path)
        assert page.status == status and cause in page.text, path
        assert page.link("queue") == f"{visitor.root.path}queue"
    assert visitor.post("send", to="main", text="x" * 5_000_000).status == 413


@pytest.mark.sqlite_only
def test_search_finds_a_live_note_of_another_branch_and_names_the_branch(project, visitor):
    project.commit()
    project.git("switch", "--quiet", "--create", "spike")
    project.open("main").remember("The walrus index is partial", at="branch")
    project.git("switch", "--quiet", "main")
    for agent in ("", "main"):
        found = visitor.get("search", q="walrus", agent=agent).text
        assert "The walrus index is partial" in found and "branch spike" in found


@pytest.mark.sqlite_only
def test_a_message_to_all_is_one_message_and_agents_are_counted_by_state(project, visitor):
    for name in ("api", "web", "ops"):
        project.add_agent(name)
    sent = project.json("send", "all", "Freeze on Friday")
    project.json("read", sent["delivered"]["api"], by="api")
    listed, thread = visitor.get("mail").text, visitor.get(f"mail/{sent['id']}")
    assert "human → all 4 agents" in listed and "1 message" in listed
    assert "unread by 3 of 4" in thread.text and 'value="all" selected' in thread.response.text

    project.json("pause", "web")
    fleet = visitor.get("agents")
    assert "3 idle" in fleet.text and "1 paused" in fleet.text
    assert {
        link.rpartition("/")[2]
        for link in visitor.get(fleet.link("state=paused")).links
        if "/agents/" in link
    } == {"web"}


@pytest.mark.sqlite_only
def test_an_invalid_passport_is_something_to_correct_and_not_to_approve(project, visitor):
    project.write(".nafuda/agents/main/passport.md", "---\nrole: [\n---\n")
    home, approvals = visitor.get().text, visitor.get("approvals")
    assert "needs correcting" in home and "main/passport.md" in home and "to approve" not in home
    assert "+ role: [" in approvals.text and approvals.forms == []
    assert "1 invalid file" in project.run("status").out


@pytest.mark.sqlite_only
def test_the_longest_name_cuts_nothing_short_in_a_list_of_runs(project, visitor):
    project.add_agent(name := "a" * 63 + "z", "--command", "true")
    project.json("send", name, "Go", "--wake")
    shop.begin_run(project, name)(cost=0.25)
    (run,) = project.json("runs")
    assert {run["id"], name, "succeeded", "$0.25"} <= set(project.run("runs").out.split())
    assert name in visitor.get("runs").text
