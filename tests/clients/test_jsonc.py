import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nafuda.clients import jsonc

values = st.recursive(
    st.none() | st.integers() | st.text('ab"\\/*,:{}日\n', max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("abc/", max_size=2), inner, max_size=3)
    ),
    max_leaves=8,
)
objects = st.dictionaries(st.text("abc/", max_size=2), values, max_size=4)


@pytest.mark.slow
@settings(derandomize=True, max_examples=150, deadline=None)
@given(objects, objects, st.sampled_from([None, 2, "\t"]))
def test_rewritten_text_means_the_new_value(old, new, indent):
    text = "// top\n" + json.dumps(old, indent=indent).replace("\n", " // why\n") + "\n"

    assert jsonc.loads(jsonc.rewrite(text, old | new)) == old | new
    assert jsonc.loads(jsonc.rewrite(text, new)) == new


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        '{"a":1.50,"list":[1,2]}',
        '{\r\n\t"a": "http://x", // why\r\n\t/* and */ "list": [\r\n\t\t1\r\n\t] // last\r\n}\r\n',
        "{\n  // nothing yet\n}\n",
    ],
)
def test_adding_a_member_and_removing_it_gives_back_the_same_text(text):
    old = jsonc.loads(text)

    grown = jsonc.rewrite(text, old | {"new": {"list": [1]}})

    assert jsonc.loads(grown)["new"] == {"list": [1]}
    assert jsonc.rewrite(grown, old) == text


def test_a_comment_outlives_the_member_below_it():
    assert "// mine" in jsonc.rewrite('{"a": 1, // mine\n "b": 2}', {"a": 1})


def test_a_list_can_be_put_in_another_order():
    assert jsonc.loads(jsonc.rewrite("[1, 2]", [2, 3, 1])) == [2, 3, 1]
