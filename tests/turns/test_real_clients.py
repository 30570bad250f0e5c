"""Picking up tomorrow in the four real clients, with a model that never calls a tool of nafuda's."""

import pytest

from tests.support.model import edit, say, write
from tests.support.real_clients import PACKAGES, RESUME, Rig

pytestmark = pytest.mark.real_client

CITED = "The tax office reads this output, so it must stay in ASCII"
TRACEBACK = """Traceback (most recent call last):
  File "/shop/src/export.py", line 41, in write_rows
    writer.writerow(order.fields())
AttributeError: 'NoneType' object has no attribute 'fields'"""
CONVERSATION = {
    "Set up the storefront package and install its dependencies": (
        "I'll be glad to help with that! I created `package.json` for the storefront and installed the "
        "dependencies with npm. Everything resolved cleanly.\n\nLet me know if you'd like anything else."
    ),
    'no, use pnpm for the storefront dependencies. npm breaks our "workspace" links': (
        "You're absolutely right, and I apologize. I removed `package-lock.json` and installed the storefront "
        "dependencies again with pnpm, so the workspace links are intact."
    ),
    "Now add a CSV export of orders for the accountants": (
        "Great idea! Here is what I did:\n\n## Changes\n\n- Added `src/export.py`, which writes one row for "
        "each order.\n- Amounts are written with two decimals.\n\nYou can try it on last month's orders."
    ),
    TRACEBACK: (
        "Thanks for the traceback. The cause is that a cancelled order is loaded as None. The export now skips "
        "cancelled orders, and the error is gone."
    ),
    "Make the CSV export stream its rows, so that a whole year fits in memory": (
        "Good call. I had a close look at how the rows are fetched, and there was indeed room to improve things "
        "considerably. The export now streams orders in batches of 500.\n\nStill to do: refunds are missing "
        "from the export, and the date filter has no test.\n\nWould you like me to go on with those?"
    ),
    "thanks, that's all for today": "You're welcome! Have a good evening.",
}


@pytest.mark.parametrize("client", PACKAGES)
def test_the_next_session_picks_up_where_the_last_one_stopped(tmp_path, client):
    """Each prompt starts the client anew, so only the quickest to start has the whole conversation."""
    is_whole = client == "claude"
    conversation = [turn for number, turn in enumerate(CONVERSATION.items()) if is_whole or number in (1, 4)]
    with Rig(tmp_path, client) as rig:
        root = rig.project("--client", client)
        (root / "src/app.py").write_text("import report\nprint('shop')\n")
        rig.check("nafuda", "remember", CITED, "--key", "tax", "--cite", "src/app.py:1")
        rig.check("nafuda", "remember", "Pages are in English", "--archive", "tax")
        steps, editing = [say(answer) for _, answer in conversation], 2 if is_whole else 1
        steps.insert(editing, write(root / "src/export.py", "pass").after_saying("Let me write it first."))
        rig.model.script(*steps)

        turns = rig.converse(client, dict(conversation))

        assert [(turn["prompt"], turn["answer"]) for turn in turns] == conversation
        assert [(n, turn["files"]) for n, turn in enumerate(turns) if turn["files"]] == [
            (editing, ["src/export.py"])
        ]

        if is_whole:
            rig.converse(client, ["Make the footer blue"])
            unrelated = rig.model.requests[-1].text
            assert not any(words in unrelated for words in ("good evening", "Traceback", "pnpm for", CITED))
        first = len(rig.model.requests)
        rig.model.script(*edit(root / "src/app.py", "print('shop')", "print('store')"))
        resume = RESUME[client] if is_whole else []
        rig.converse(client, ["Add lodash to the storefront dependencies"], *resume)

        related, *_, edited = (request.text for request in rig.model.requests[first:])
        assert "refunds are missing from the export" in related
        assert "no, use pnpm for the storefront dependencies" in related
        assert (related.count(CITED), edited.count(CITED)) == (0, 1)
