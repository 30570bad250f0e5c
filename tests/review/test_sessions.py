from nafuda.sessions import history


def test_a_session_shows_exactly_what_it_was_told(project, clock):
    project.add_agent("api")
    session = project.session("main")
    given = [session.start().context]
    project.json("remember", "Orders use integer cents", "--at", "project", by="api")
    given += [session.prompt("Fix the cart").context, session.start("compact").context]
    session.prompt("Nothing new")

    shown = project.json("sessions", session.id[:8])
    assert [injection["text"] for injection in shown["tellings"]] == given
    assert [injection["occasion"] for injection in shown["tellings"]] == ["startup", "prompt", "compact"]
    assert "> # Who you are" in project.run("sessions", session.id).out
    assert "Fix the cart" in project.run("sessions").out


def test_a_note_names_the_sessions_that_saw_it(project, clock):
    project.add_agent("api")
    project.session("main").start()
    first = project.json("remember", "Port 5432", "--key", "port", by="main")
    saw = project.session("main")
    saw.start()
    project.session("api").start()

    def ids(*options):
        return [session["id"] for session in project.json("sessions", *options)]

    assert ids("--note", "port") == [saw.id]
    assert (len(ids()), len(ids("--agent", "main")), len(ids("--limit", 1))) == (3, 2, 1)
    project.json("remember", "Port 6432", "--key", "port", by="main")
    assert (ids("--note", "port"), ids("--note", first["id"])) == ([], [saw.id])
    assert "For an earlier one, give its id" in project.run("sessions", "--note", "port").out


def test_the_record_is_bounded_and_holds_a_text_once(project, backend):
    project.configure("[review]\ntellings = 4")
    sessions = [project.session("main") for _ in range(12)]
    for session in sessions:
        session.start()
    kept = [history.show_session(backend, session.id) for session in sessions]
    assert [injection.complete for injection in kept] == [False] * 8 + [True] * 4
    assert "no longer on record" in project.run("sessions", sessions[0].id).out
    with backend.db.transaction(write=False):
        assert backend.db.value("SELECT COUNT(*) FROM told_texts") == 1


def test_bad_questions_are_answered(project):
    assert "no session 'nope'" in project.run("sessions", "nope").err
    assert project.run("sessions", "--note", "nope").code == 2
    assert project.run("sessions", by="main").code == 4
