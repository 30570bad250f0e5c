"""Where the review meets the rest: the line at a session's start, `keep`, and `forget --erase`."""

from nafuda.review import workflows as review_workflows


def notice(project, **options):
    return project.session("main", **options).start().notice


def test_the_person_gets_one_line_when_review_is_overdue(clock, project):
    project.add_agent("api").remember("Orders use integer cents")
    assert notice(project) == ""
    clock.advance(days=15)
    reply = project.session("main").start()
    assert ("nafuda review" in reply.notice, "\n" in reply.notice, "review" in reply.context) == (
        True,
        False,
        False,
    )
    assert notice(project, attended=False) == ""


def test_a_review_puts_off_the_next_line(clock, project, backend):
    for text in ("Orders use integer cents", "The database listens on port 5432"):
        project.json("remember", text, by="main")
    clock.advance(days=15)
    review_workflows.keep(backend, review_workflows.queue(backend)[0].subject.ref)
    assert notice(project) == ""
    clock.advance(days=15)
    assert "nafuda review" in notice(project)


def test_with_nothing_to_review_there_is_no_line(clock, project):
    project.json("remember", "A person's own note")
    project.json("remember", "The sandbox is down right now", "--key", "read", by="main")
    project.json("keep", "read", by="main")
    assert len(project.json("review")) == 1
    project.json("keep", "read")
    clock.advance(days=15)
    assert (notice(project), project.json("review")) == ("", [])


def test_erasing_reaches_drafts_and_the_record_for_undo(project, backend, home):
    note = project.json("remember", "Tanaka's home address is on the wiki", "--key", "private", by="main")
    review_workflows.make_skill(backend, note["id"], "addresses", "Finding people")
    project.json("restore", "private")
    project.run("edit", env={"EDITOR": "sed -i '$a## no such shelf'"})
    project.json("forget", "private", "--erase")
    (draft,) = (home / "nafuda/drafts").glob("*.md")
    assert "no such shelf" in draft.read_text()
    assert not any(b"Tanaka" in file.read_bytes() for file in (home / "nafuda").rglob("*") if file.is_file())
