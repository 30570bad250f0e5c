import enum
import pickle
from collections import UserList, deque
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


def test_whatever_python_counts_as_the_type_is_accepted(project):
    class Kind(enum.StrEnum):
        FACT = "fact"

    class Limit(enum.IntEnum):
        FEW = 2

    with nafuda.open(project.root, agent="main") as me:
        me.remember("Orders use cents \ud800", key="old", kind=Kind.FACT, if_version=False, cite=range(0))
        me.remember("Orders use integer cents", key="new", replaces=deque(["old"]))
        assert [len(me.recall("cents", limit=limit)) for limit in (True, Limit.FEW)] == [1, 1]
        assert len(me.new_plan("Move to cents", "One step").steps) == 1
        assert len(me.new_plan("Move to cents", UserList(["One", "Two"])).steps) == 2
        assert me.finish_steps(True).steps[0].done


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
