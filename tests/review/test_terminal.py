"""The review as a person meets it: the installed program on a pty, read through a terminal emulator."""

import os
import signal
import time
from functools import partial

import pexpect
import pyte
import pytest

from tests.support.project import NAFUDA
from tests.turns.talking import PNPM, have_recalled, say_in_sessions

pytestmark = pytest.mark.sqlite_only

DOWN, RIGHT, LEFT, ENTER, ESCAPE, CLEAR = "\x1b[B", "\x1b[C", "\x1b[D", "\r", "\x1b", "\x15"


class Terminal:
    def __init__(self, project, env):
        self.screen, self.raw = pyte.Screen(80, 24), b""
        self._stream = pyte.ByteStream(self.screen)
        env = {**os.environ, "TERM": "xterm-256color", **env}
        # A shell's background job ignores SIGINT, and its children would inherit that.
        heed_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        self.child = pexpect.spawn(
            NAFUDA, ["review"], cwd=project.root, env=env, dimensions=(24, 80), preexec_fn=heed_sigint
        )
        self.child.delaybeforesend = None

    @property
    def text(self):
        # A wide character is followed by an empty cell.
        rows = (self.screen.buffer[row] for row in range(self.screen.lines))
        return "\n".join("".join(row[at].data for at in range(self.screen.columns)) for row in rows)

    def press(self, keys, *expected, unless=None):
        self.child.send(keys.encode())
        deadline = time.monotonic() + 30
        while not all(words in self.text for words in expected) or (unless and unless in self.text):
            assert time.monotonic() < deadline, f"{expected} is not on the screen:\n{self.text}"
            try:
                data = self.child.read_nonblocking(65536, timeout=1)
            except pexpect.TIMEOUT:
                continue
            self.raw += data
            self._stream.feed(data)


@pytest.fixture
def terminal(project):
    opened = []

    def start(*expected, **env):
        opened.append(Terminal(project, env))
        opened[-1].press("", "q quit", *expected)
        return opened[-1]

    yield start
    for each in opened:
        each.child.close(force=True)


def live(project):
    return {note["key"]: note for note in project.json("notes")}


@pytest.mark.slow
def test_every_action_takes_a_key_and_can_be_undone(project, terminal):
    main = project.open("main")
    main.remember("Releases go out on Tuesdays", key="old")
    main.remember("Releases go out on Thursdays", key="new")
    before = live(project)
    screen = terminal("“Thursdays” against “Tuesdays”", "Releases go out on Tuesdays")

    def check(keys, summary, holds):
        screen.press(keys, summary, unless="Undone")
        assert holds(live(project))
        screen.press("u", "Undone", "1 of 1")
        assert live(project) == before

    check("k", "Nothing needs review", lambda notes: len(notes) == 2)
    check("f", "Forgot new", lambda notes: notes.keys() == {"old"})
    check("of", "Forgot old", lambda notes: notes.keys() == {"new"})
    check(
        f"e{LEFT}\x7f\x7f\x7fDAY{ENTER}", "Rewrote", lambda notes: notes["new"]["text"].endswith("ThursDAYs")
    )
    check("lw", "now ends", lambda notes: notes["new"]["expires_at"])
    check(f"ltsoon{ENTER}{CLEAR}12h{ENTER}", "now ends", lambda notes: notes["new"]["expires_at"])
    check("ap", "Moved new", lambda notes: notes["new"]["at"] == "project")
    check(
        f"m{CLEAR}木曜日にリリース{ENTER}",
        "Merged",
        lambda n: [*n] == ["new"] and "木曜日" in n["new"]["text"],
    )
    check(f"s{ENTER}{ENTER}", "a skill", lambda _: project.json("skill", "list")[0]["name"] == "new")
    check(
        f"Rcda|b{ENTER}{CLEAR}make release{ENTER}",
        "a rule",
        lambda _: (
            project.json("rule", "test", "--command", "make release") == [{"name": "new", "action": "deny"}]
        ),
    )
    assert project.json("rule", "list") == [] and not (project.root / ".nafuda/rules").exists()
    check(f"r{ENTER}", "a rule", lambda _: "Thursdays" in main.brief().text.partition("# Memory")[0])

    screen.press("ef", "Thursdaysf")
    screen.press(ESCAPE, "Nothing was changed")
    screen.press("\x1b[200~fff\x1b[201~?", "Any key goes back")
    screen.press(" kq")
    screen.child.expect_exact("1 action taken. Nothing needs review.")
    assert live(project).keys() == before.keys()
    screen.child.expect(pexpect.EOF)
    assert (screen.child.getecho(), screen.child.wait()) == (True, 0)


@pytest.mark.slow
def test_a_refusal_or_a_conflict_keeps_what_was_typed(project, terminal, home):
    main = project.open("main")
    main.remember("The sandbox is down right now", key="sandbox")
    screen = terminal("sounds temporary", EDITOR="sed -i s/again/once-more/")
    screen.press(f"e\x1b[200~{'あ' * 750}\x1b[201~{ENTER}", "needs 112", "Shorten it", "あああ")
    main.remember("The sandbox is down again today", key="sandbox")
    screen.press(f"{CLEAR}My own words{ENTER}", "changed since", "down again")
    assert [draft.read_text() for draft in (home / "nafuda/drafts").iterdir()] == ["My own words"]
    screen.press("E", "Rewrote")
    assert live(project)["sandbox"]["text"] == "The sandbox is down once-more today"


@pytest.mark.slow
def test_an_archived_note_replaces_a_live_one_only_when_confirmed_and_keeps_what_cannot_be_shown(
    project, terminal
):
    main = project.open("main")
    main.remember("Port 7000", key="port")
    main.remember("x" * 2130, key="filler")
    project.run("remember", "Port\t5432, in \x1b[31mred" + " and so on" * 3, "--key", "port", by="main")
    main.forget("filler")
    screen = terminal("was refused")
    screen.press("+", "“Port 7000”, by agent:main", "Replace that note?")
    screen.press("q", "Nothing was changed")
    screen.press(f"ey!{ENTER}", "Rewrote port")
    assert live(project)["port"]["text"] == "Port\t5432, in \x1b[31mred" + " and so on" * 3 + "!"


@pytest.mark.slow
def test_the_shelves_can_be_paged_through_and_show_everything_as_text(project, terminal):
    api = project.add_agent("api")
    hostile = "[bold red]x[/] <b>y</b> \x1b]0;title\x07\x1b[31m :smile: \x9b2J"
    api.remember(hostile, key="[red]\x1b[5m")
    api.remember("\n".join(f"step {number}" for number in range(40)), key="long")
    project.json("remember", "本番では移行の前に必ずバックアップを取る" * 3, "--key", "one", by="main")
    project.json("remember", "Orders use integer cents", "--key", "two", by="main")
    session = project.session("main")
    session.start()

    screen = terminal("Nothing needs review")
    screen.press(
        "b", "shelves of api", "of 2,200 bytes", "[bold red]x[/] <b>y</b> �]0;title��[31m :smile: �2J"
    )
    screen.press(DOWN, "more lines")
    screen.press("]" * 8, "step 39")
    screen.press(RIGHT, "shelves of main", "本番では移行の前に")
    screen.press("w", session.id[:8])
    screen.child.setwinsize(20, 50)
    screen.screen.resize(20, 50)
    screen.press(f" m{DOWN}m{ENTER}", "Merged 2 notes")
    assert live(project)["one"]["text"].endswith("取る Orders use integer cents")
    assert (screen.screen.title, b"\x1b[5m" in screen.raw) == ("", False)


@pytest.mark.slow
def test_a_prompt_has_a_shells_keys_and_takes_pasted_text_as_one_harmless_line(project, terminal):
    project.open("main").remember("The sandbox is down right now", key="sandbox")
    screen = terminal("sounds temporary")
    home, end, forward, delete, cut_word, cut_rest = "\x01", "\x05", "\x06", "\x04", "\x17", "\x0b"
    unbound = "\x1a\x11\x00\t\x1b[1;2D"
    screen.press(f"e{home}{delete * 3}Our{forward * 16}{cut_rest}{end}{cut_word}{unbound}")
    screen.press(f"\x1b[200~up\r\nand\x07well\x1b[201~{ENTER}", "Rewrote")
    assert live(project)["sandbox"]["text"] == "Our sandbox is up and�well"


@pytest.mark.slow
def test_the_cursor_stays_in_sight_in_a_long_text_of_wide_characters(project, terminal):
    project.open("main").remember("The sandbox is down right now")
    screen = terminal("sounds temporary")
    screen.child.setwinsize(8, 31)
    screen.screen.resize(8, 31)
    screen.press(f"e\x1b[200~{'あ' * 200}終\x1b[201~", "あ終", "ctrl-u clear")
    screen.press("\x01", "> The sandbox")
    screen.press("\x03", "Nothing was changed")


@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 143), (signal.SIGINT, 130)])
@pytest.mark.slow
def test_a_signal_leaves_the_terminal_as_it_was(terminal, number, code):
    screen = terminal()
    screen.child.kill(number)
    screen.child.expect_exact("\x1b[?1049l")
    screen.child.expect(pexpect.EOF)
    assert (screen.child.getecho(), screen.child.wait()) == (True, code)


@pytest.mark.slow
def test_a_failure_outside_an_action_ends_the_review_with_a_message(project, terminal):
    project.add_agent("api")
    screen = terminal()
    project.json("agent", "retire", "api")
    screen.press("b")
    screen.child.expect_exact("\x1b[?1049l")
    screen.child.expect(pexpect.EOF)
    assert b"nafuda:" in screen.child.before and b"Traceback" not in screen.child.before
    assert screen.child.wait() != 0


@pytest.mark.slow
def test_one_key_keeps_what_was_said_and_one_ends_a_recalled_turn(project, terminal):
    turn = have_recalled(project)
    say_in_sessions(project, PNPM)
    screen = terminal("in 3 sessions", "Use pnpm, not npm.", "+ note")

    def check(keys, summary, holds):
        screen.press(keys, summary, "1 of 1", unless="Undone")
        assert holds()
        screen.press("u", "Undone", " of 2")

    def state():
        return project.json("history", turn)[0]["state"]

    check("+", "Remembered", lambda: "by human] we use pnpm here" in project.json("brief")["text"])
    check(f"e too{ENTER}", "Remembered", lambda: "we use pnpm here too" in project.json("brief")["text"])
    check("r", "a rule", lambda: "pnpm" in project.json("brief")["text"].partition("# Memory")[0])
    check("f", "Dismissed", lambda: len(project.json("review")) == 1)
    screen.press("l", "Press + to make this one first")
    screen.press("ne", "recalled unasked 1 time", "A turn can be kept or forgotten")
    screen.press("w", "Sessions that were told")
    screen.press(" ", "f forget")
    check("f", "Forgot the turn", lambda: state() == "void")
    check("k", "Kept the turn", lambda: state() == "archived")
