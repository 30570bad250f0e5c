"""Tasks, runs and pauses in the console, to a client that runs no script, and the same in the terminal."""

import shutil

import pytest

from tests.console import shop
from tests.console.support import Visitor
from tests.console.test_pages import words
from tests.support.fleet import until, wait_for
from tests.support.serving import Served

pytestmark = pytest.mark.usefixtures("api")
ASK = "nafuda send human 'Which currency?' > /dev/null"


def offered(page):
    targets = [*page.links, *(target for target, _ in page.forms)]
    return {each.partition("/do/")[2].partition("?")[0] for each in targets if "/do/" in each}


def in_order(text, *parts):
    return [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)


@pytest.mark.slow
def test_the_first_page_and_status_begin_with_what_needs_the_person(project, fleet, api, visitor):
    assert "Nothing needs you" in visitor.get().text and project.run("status").out.startswith("Nothing needs")
    ready = fleet.work("api", "echo two > api/cart.py", "Count to two")
    fleet.work("api", ASK, "Price the cart")
    fleet.send("api", "Not begun")
    api.send("human", "By the way")
    project.write(".nafuda/rules.md", "- Be brief.\n")

    page = visitor.get()
    shown = (
        "Price the cart",
        "Which currency?",
        "Count to two",
        "By the way",
        "1 change to approve",
        "No waker",
    )
    assert in_order(words(page), *shown) and "is ready:" not in page.text
    printed = (
        "Price the cart",
        "Count to two",
        "Not begun",
        "1 other unread",
        "1 unapproved",
        "Work is waiting",
    )
    assert in_order(project.run("status").out, *printed, "wakes/h")

    project.git("merge", ready["branch"])
    assert "Count to two" not in visitor.get().text  # nor the notice that it was ready
    assert "Count to two" in visitor.get("tasks", ended=1).text


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_task_offers_only_what_can_work_and_mail_and_runs_lead_to_it(project, fleet, visitor):
    project.configure("[wake]\ntries = 1")
    cases = [
        ("echo two > api/cart.py", {"land", "reply", "drop"}),
        (ASK, {"reply", "dismiss", "drop"}),
        ("exit 1", {"retry", "reply", "drop"}),
        ("echo Nothing to do", {"reply", "read"}),
    ]
    for script, actions in cases:
        task = fleet.work("api", script)
        assert offered(visitor.get(f"tasks/{task['id']}")) == actions, script
    for path in ("mail", f"mail/{task['messages'][0]['id']}", "runs", f"runs/{task['runs'][0]['id']}"):
        assert visitor.get(path).link(f"tasks/{task['id']}")

    page = visitor.submit(visitor.get(f"tasks/{task['id']}"), "reply", text="One more thing")
    assert task["id"] not in page.url and offered(page) == {"reply", "stop", "drop"}
    assert visitor.get("tasks/t1").status == 404


@pytest.mark.slow
def test_edits_outside_scope_land_only_as_they_were_shown_and_a_server_gives_the_command(
    project, fleet, visitor
):
    task = fleet.work("api", r"printf '++ b/forged\r-gone\n' > notes.txt")
    page = visitor.get(f"tasks/{task['id']}")
    assert "outside its scope" in page.text and not any("land" in target for target, _ in page.forms)
    assert '<span class="added">+ ++ b/forged\ufffd-gone\n' in page.response.text
    refused = visitor.post("land", id=task["id"])
    assert refused.status == 409 and "outside its scope" in refused.text

    with Served(project) as served:
        remote = Visitor(f"{served.url}/console/", auth=("", served.token("human")))
        page = remote.get(f"tasks/{task['id']}")
        assert (
            f"nafuda land {task['id']}" in page.text and "forged" in page.text and "land" not in offered(page)
        )
        assert remote.submit(refused, "land").status == 400

    visitor.submit(refused, "land")
    until(lambda: fleet.task(task["id"])["state"] == "landed")
    assert "already landed" in visitor.submit(refused, "land").text


@pytest.mark.slow
def test_a_failed_check_is_shown_and_the_same_form_cannot_spend_another_try(project, fleet, visitor):
    project.write("check.sh", "! cat api/bad")
    project.configure('[land]\ncheck = ["sh check.sh"]')
    project.commit()
    path = f"tasks/{fleet.work('api', 'echo Total is wrong > api/bad')['id']}"
    ready = visitor.get(path)
    visitor.submit(ready, "land")

    page = until(lambda: (page := visitor.get(path)) and "state landing" not in page.response.text and page)
    assert "did not land" in page.text and "Total is wrong" in page.exact[0]
    assert visitor.submit(ready, "land").status == 409 and len(fleet.unread("api")) == 1


def test_a_reply_goes_to_the_agent_concerned_or_has_no_default(project, visitor):
    def default(subject):
        message = next(each for each in project.json("inbox") if subject in each["text"])
        html = visitor.get(f"mail/{message['id']}").response.text
        return html.partition("selected>")[2].partition("<")[0]

    project.add_agent("web").send("human", "Goodbye")
    project.session("web").before_edit(".nafuda/rules.md")
    assert (default("is editing"), default("Goodbye")) == ("web", "web")
    project.json("agent", "retire", "web")
    assert (default("is editing"), default("Goodbye")) == ("Choose…", "Choose…")
    assert "Choose one" in visitor.post("send", to="", text="Hello").text


def test_changed_text_is_a_new_message_and_a_repeat_says_so(project, fleet, visitor):
    sent = fleet.send("api", "Begin")
    for path, action in ((f"mail/{sent['id']}", "send"), (f"tasks/{sent['task']}", "reply")):
        page = visitor.get(path)
        answers = [visitor.submit(page, action, to="api", text=text).text for text in ("Yes", "Yes", "No")]
        assert ["not sent again" in each for each in answers] == [False, True, False]
    assert [each["text"] for each in fleet.unread("api")] == ["Begin", "Yes", "No", "Yes", "No"]


def test_an_agents_pause_is_separate_from_the_fleets_and_shown_whatever_its_state(project, fleet, visitor):
    project.add_agent("web")
    fleet.send("api"), shop.begin_run(project, "api")
    page = visitor.submit(visitor.get("agents/api"), "pause")
    assert "running" in page.text and "paused by itself" in page.text and "pause" not in offered(page)

    project.json("pause")
    assert project.json("resume", "web") == {"paused": ["api", "main"]}
    assert "paused, except for web. Paused until resumed by name: api." in words(visitor.get())
    status = project.run("status").out
    assert "except for web" in status and "`nafuda resume api`" in status
    assert project.json("pause") == {"paused": ["api", "main", "web"]}
    assert project.json("resume") == {"paused": ["api"]}
    assert "resume" not in offered(visitor.submit(visitor.get("agents/api"), "resume"))


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_failed_run_says_which_try_it_was_and_what_comes_next(project, fleet, visitor, clock):
    project.configure("[wake]\ntries = 2")
    task = fleet.work("api", "exit 1")
    first = task["runs"][0]["id"]
    assert "This was try 1 of 2. The next is in" in words(visitor.get(f"runs/{first}"))
    printed = project.run("runs", first).out
    assert "try 1 of 2. The next is at" in printed and f"nafuda task retry {task['id']}" in printed

    clock.advance(minutes=1), fleet.settle()
    page = visitor.get(f"runs/{first}")
    assert "retry" not in offered(page)
    page = visitor.get(page.link("runs/"))
    assert "This was try 2 of 2. There is no other" in words(page)

    assert "retry-agent" in offered(visitor.get("agents/api"))

    fleet.program("api")
    project.json("pause")
    assert "This was try 2 of 4. api is paused." in words(visitor.submit(page, "retry"))
    visitor.post("retry-agent", agent="api")
    assert fleet.state("api") == "paused" and "retry-agent" not in offered(visitor.get("agents/api"))
    project.json("resume")
    assert fleet.settle()["outcomes"] == {"succeeded": 1}


@pytest.mark.slow
def test_a_run_whose_waker_is_killed_and_an_agent_with_no_client_say_so(project, fleet, visitor, monkeypatch):
    fleet.program("api", wait_for("never"))
    fleet.send("api")
    waker = fleet.start()
    until(lambda: fleet.lines("api.runs"))
    waker.kill(), waker.wait()

    [run] = project.json("runs")
    assert (run["outcome"], fleet.state("api")) == ("lost", "stuck")
    assert "Its waker has gone" in project.run("runs", run["id"], "--follow").out
    for path in ("", "agents", f"runs/{run['id']}", f"tasks/{run['task']}"):
        page = visitor.get(path)
        assert "waker has gone" in page.text and "state running" not in page.response.text, path

    monkeypatch.setattr("shutil.which", lambda name, which=shutil.which: name != "claude" and which(name))
    fleet.settle()
    assert fleet.state("api") == "stuck"
    for text in (visitor.get().text, visitor.get("agents/api").text, project.run("status").out):
        assert "is not on the PATH" in text


@pytest.mark.slow
def test_a_woken_sessions_page_has_its_mail_task_denials_and_run(project, fleet, visitor):
    project.add_agent("web", "--owns", "web/**")
    fleet.program("api", wait_for("go"))
    sent = fleet.send("api", "Fix the cart")
    waker = fleet.start("--until-idle")
    [run] = until(lambda: fleet.lines("api.runs"))
    session = project.session("api", attended=False)
    session.id = f"s-{run}"
    briefing, refusal = session.start().context, session.before_edit("web/cart.ts").refusal

    def check():
        page = visitor.get(visitor.get(f"runs/{run}").link("session?"))
        prompt, *rest = page.exact
        assert (
            "> Fix the cart" in prompt
            and fleet.given("api")[0].endswith(prompt)
            and rest == [briefing, refusal]
        )
        assert all(map(page.link, (f"runs/{run}", f"tasks/{sent['task']}", f"mail/{sent['id']}")))

    check()
    fleet.touch("go"), waker.wait()
    check()
    assert f"Run {run} of task {sent['task']}" in project.run("sessions", session.id).out
