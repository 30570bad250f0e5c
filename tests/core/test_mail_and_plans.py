import pytest

import nafuda


def test_a_thread_from_send_to_reply(project):
    api, main = project.add_agent("api"), project.open("main")
    sent = project.json("send", "api", "Cart is broken\nTotals are off", "--kind", "bug", by="main")
    assert (sent["from"], sent["to"], sent["subject"], sent["read_at"]) == (
        "main",
        "api",
        "Cart is broken",
        None,
    )
    assert [message.id for message in api.inbox()] == [message.id for message in api.inbox()] == [sent["id"]]
    answer = api.reply(sent["id"], "Fixed")
    assert (answer.sender, answer.to, answer.thread) == ("api", "main", sent["thread"])
    assert api.inbox() == []
    assert main.read(answer.id)[0].read_at
    assert (main.inbox(), len(main.inbox(all=True))) == ([], 1)


def test_all_means_every_other_agent_and_an_id_sends_once(project):
    api, docs = project.add_agent("api"), project.add_agent("docs")
    assert api.send("all", "Freeze", id="freeze").id == api.send("all", "Freeze", id="freeze").id
    assert [len(agent.inbox()) for agent in (api, docs, project.open("main"), project.open())] == [0, 1, 1, 0]


def test_an_agent_cannot_read_anothers_mail(project):
    api = project.add_agent("api")
    message = project.open().send("main", "For main only")
    for attempt in (lambda: api.read(message.id), lambda: api.reply(message.id, "Mine now")):
        with pytest.raises(nafuda.NotAllowed):
            attempt()


def test_mail_reaches_a_running_session_once_in_order_as_quoted_words(project):
    api, session = project.add_agent("api"), project.session()
    session.start()
    for number in range(6):
        api.send("main", f"Request {number}\n" + "detail " * 70)
    added = [session.prompt().context for _ in range(5)]
    assert [line for text in added for line in text.splitlines() if "Request" in line] == [
        f"> Request {number}" for number in range(6)
    ]
    assert "from agent:api" in added[0]
    assert added[-1] == ""
    assert len(project.open("main").inbox()) == 6


def test_a_message_past_the_limit_is_refused(project):
    assert "256 KiB" in project.run("send", "main", "-", stdin="x" * (256 * 1024 + 1)).err


def test_a_plan_is_briefed_until_it_closes_into_the_journal(project):
    project.json("plan", "new", "Ship the cart", "--step", "Write it", by="main")
    project.json("plan", "step", "Test it", *(f"Later step {n} " + "x" * 80 for n in range(9)), by="main")
    project.json("plan", "done", "1", by="main")
    text = project.json("brief")["text"]
    assert "Goal: Ship the cart\n2. Test it\n" in text
    assert "(4 more)" in text
    assert project.run("plan", "done", "99", by="main").code == 2
    project.json("plan", "close", "Shipped early", by="main")
    text = project.json("brief")["text"]
    assert "# Plan" not in text
    assert "Closed plan (1 of 11 steps done): Ship the cart | Ended: Shipped early" in text
    assert project.json("plan", "list")[0]["closed_at"]


@pytest.fixture
def in_session(project):
    project.add_agent("api", "--owns", "src/api/**")
    project.add_agent("web", "--owns", "src/**")
    session = project.session("web")
    session.start()
    return session


def test_an_edit_of_anothers_path_is_denied_with_the_way_to_ask(in_session):
    assert "nafuda send api" in in_session.before_edit("src/page.py", "src/api/routes.py").refusal
    assert in_session.before_edit(".nafuda/agents/api/skills/x/SKILL.md").refusal
    assert not in_session.before_edit(
        "src/page.py", "README.md", ".nafuda/agents/web/skills/x/SKILL.md"
    ).refusal


@pytest.mark.parametrize(("mode", "warned"), [("warn", True), ("off", False)])
def test_the_guard_can_be_softened(project, in_session, mode, warned):
    project.configure(f'[guard]\nscope = "{mode}"')
    reply = in_session.before_edit("src/api/routes.py")
    assert (reply.refusal, "belongs to api" in reply.context) == ("", warned)


def test_an_edit_of_a_passport_is_flagged_to_the_person(project, in_session):
    for _ in range(2):
        assert "nafuda approve" in in_session.before_edit(".nafuda/agents/web/passport.md").notice
    assert [message.sender for message in project.open().inbox()] == ["nafuda"]


def test_a_subject_that_was_made_from_the_first_line_is_not_read_twice(project):
    sent = project.json("send", "main", "Opening  words " + "and more " * 50)

    assert project.run("read", sent["id"]).out.count("Opening") == 1


def test_the_words_of_a_plan_may_begin_with_a_dash_or_come_on_standard_input(project):
    project.json("plan", "new", "-", stdin="Link it\n")
    plan = project.json("plan", "step", "-fPIC everywhere")

    assert (plan["goal"], plan["steps"][0]["text"]) == ("Link it", "-fPIC everywhere")
    assert project.run("plan", "close", "--force").code == 2


def test_mail_without_a_recipient_says_so(project):
    assert "no recipient" in project.run("send", " ", "Hello").err
