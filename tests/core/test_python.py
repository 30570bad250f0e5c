import pickle
from datetime import timedelta

import pytest

import nafuda

pytestmark = pytest.mark.sqlite_only


def test_an_argument_of_the_wrong_type_is_named(project):
    me = project.open("main")
    for name, call in {
        "text": lambda: me.remember(None),
        "ttl": lambda: me.remember("A note", ttl=60),
        "replaces": lambda: me.remember("A note", replaces=[1]),
        "limit": lambda: me.recall("note", limit="3"),
        "ids": lambda: me.read(["m1"]),
        "project": lambda: nafuda.open(3),
    }.items():
        with pytest.raises(nafuda.BadInput, match=f"for {name}. Give"):
            call()
    assert me.notes(all=True) == []


def test_a_ttl_may_be_a_timedelta(project, clock):
    note = project.open("main").remember("Passing", ttl=timedelta(days=2), cite=None)
    assert note.expires_at.startswith("2027-03-03")


def test_a_refusal_can_cross_from_a_worker_process(project):
    me = project.open("main")
    me.remember("Held", key="held")
    with pytest.raises(nafuda.ShelfFull) as refused:
        me.remember("too long " * 300)
    copy = pickle.loads(pickle.dumps(refused.value))
    assert (type(copy), copy.as_json()) == (nafuda.ShelfFull, refused.value.as_json())


def test_an_empty_name_is_not_taken_for_the_person(project):
    with pytest.raises(nafuda.IdentityUnclear):
        project.open("")
    assert project.run("remember", "A note", "--agent", "").code == 4
