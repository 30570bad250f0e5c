import pytest

from tests.support.serving import Served


@pytest.mark.slow
def test_a_person_reviews_from_another_machine(project):
    for day in ("Tuesdays", "Thursdays"):
        project.json("remember", f"Releases go out on {day}", by="main")
    session = project.session("main")
    session.start()
    project.commit()
    before = project.json("notes")
    with Served(project) as served:
        clone = served.clone(served.token("human"))
        assert clone.json("review") == project.json("review") != []
        assert clone.json("sessions", session.id) == project.json("sessions", session.id)
        clone.json("edit", env={"EDITOR": "sed -i /Tuesdays/d"})
        assert project.json("review") == []
        clone.json("review", "--undo")
    assert project.json("notes") == before
