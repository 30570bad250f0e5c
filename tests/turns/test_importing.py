"""Importing the clients' transcripts, and turns in nafuda's own export."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from nafuda.base.events import WAKE_HEADING
from tests.formats.support import read
from tests.support.model import call, say
from tests.support.project import Project
from tests.support.real_clients import Rig
from tests.support.serving import Served
from tests.transfer.support import SAMPLES
from tests.turns.talking import transcript

TRANSCRIPTS = SAMPLES / "transcripts"
SUMMARY = ("", "Summary of the work so far.")
FIRST = ("No, use pnpm", "Totals are in cents now.")
SECOND = ("Ask a helper about the tax", "The helper found nothing.")
THIRD = ("continue", "Refunds are still to do.")
LAST = ("continue", "Refunds are done.")
FORKED = ("Try euros", "Euros work too.")
SAID = {
    "claude": [FIRST, SECOND, THIRD, SUMMARY, SUMMARY, LAST, FORKED],
    "codex": [FIRST, SECOND, THIRD, SUMMARY, LAST, FORKED],
    "opencode": [FIRST, SECOND, THIRD, SUMMARY, LAST, FORKED],
    "gemini": [
        *(FIRST, (SECOND[0], "done"), THIRD, SUMMARY, ("Explain it all", "")),
        *(("And briefly?", "Short."), ("Go on", "Compressed now."), SUMMARY, LAST),
    ],
    "gemini-0.61": [FIRST, (SECOND[0], "done"), THIRD, SUMMARY, ("/compress", "done"), SUMMARY, LAST],
}
DOOR = ("The staging door code is tangerine, use it for the smoke test", "Ran the smoke test.")
DOOR_SUMMARY = "So far: the staging door code is tangerine, for the smoke test."


@pytest.fixture(autouse=True)
def _keep_turns(request):
    if "project" in request.fixturenames:
        request.getfixturevalue("keeps_turns")


def stored(project):
    sessions = (project.json("sessions", each["id"]) for each in project.json("sessions"))
    return sorted((turn for each in sessions for turn in each["turns"]), key=lambda turn: turn["created_at"])


def said(project):
    return [(turn["prompt"], turn["answer"]) for turn in stored(project)]


def reasons(report):
    return [each["why"] for each in report["skipped"]]


def main_file(client):
    return next((TRANSCRIPTS / client).glob("session.*"))


def talk(project, *turns, agent="main"):
    session = project.session(agent)
    session.start()
    for prompt, answer in turns:
        session.prompt(prompt)
        session.answer(answer)
    return session


def other_project(tmp_path):
    other = Project.create(tmp_path / "other")
    other.configure('[turns]\nkeep = "90d"')
    return other


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def rewrite(path, *lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def add_summary(path, text, position=None, **fields):
    lines = records(path)
    position = position or len(lines)
    summary = lines[position - 1] | {"type": "user", "uuid": text, "isCompactSummary": True, **fields}
    lines.insert(position, summary | {"message": {"role": "user", "content": text}})
    return rewrite(path, *lines)


def opencode_export(session, *turns, part="text"):
    messages = [
        {
            "info": {"role": role, "time": dict.fromkeys(("created", "completed"), 1788256800000 + number)},
            "parts": [{"type": part, "text": text}],
        }
        for number, texts in enumerate(turns)
        for role, text in zip(("user", "assistant"), texts, strict=True)
    ]
    return json.dumps({"info": {"id": session, "directory": "/gone"}, "messages": messages}, indent=2)


@pytest.mark.parametrize("client", SAID)
def test_each_clients_turns_are_imported_once(project, client):
    rehearsed = project.json("import", TRANSCRIPTS / client, "--dry-run")
    assert project.json("sessions") == []

    report = project.json("import", TRANSCRIPTS / client)

    assert report == rehearsed | {"dry_run": False}
    assert (report["format"], report["turns"]) == ("transcript", len(SAID[client]))
    assert set(reasons(report)) <= {"already here"}
    assert said(project) == SAID[client]
    first = stored(project)[0]
    assert (first["files"], first["speaker"]["type"]) == (["src/cart.py"], "human")
    assert first["created_at"].startswith("2026-12-25")
    assert all(session["ended_at"] for session in project.json("sessions"))
    assert sorted(session["prompts"] for session in project.json("sessions"))[-1] >= 4
    assert project.json("recall", "pnpm")[0]["id"] == first["id"]
    assert project.json("notes", "--all") == []
    assert project.json("import", TRANSCRIPTS / client)["turns"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("client", SAID)
@pytest.mark.sqlite_only
def test_a_transcript_that_grows_gives_only_whole_turns_and_at_last_all(project, client):
    data, cut_off, before = main_file(client).read_bytes(), 0, None
    for length in [*range(1500, len(data), 397), len(data)]:
        path = project.write(f"../{main_file(client).name}", data[:length])
        if (
            items := [item.replace(where="") for item in read(path)]
        ) != before:  # the same items again would import as they just did
            cut_off += "a record that is cut off or damaged" in reasons(project.json("import", path))
            assert set(said(project)) <= set(SAID[client])
        before = items
    assert cut_off and said(project) == [turn for turn in SAID[client] if turn != FORKED]


@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
@pytest.mark.parametrize(
    "change",
    [
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n"),
        lambda data: data.replace(b"\n", b""),
        lambda data: data.replace(b"\n", b'\n{"type":"user","mess', 5),
        lambda data: data + data,
    ],
    ids=["windows", "one line", "torn lines", "twice"],
)
@pytest.mark.sqlite_only
def test_untidy_lines_give_the_same_turns(project, client, change):
    project.json("import", project.write("../session.jsonl", change(main_file(client).read_bytes())))
    assert said(project)[-4:] == [turn for turn in SAID[client] if turn != FORKED][-4:]
    assert len(set(said(project))) >= len(said(project)) - 1  # two summaries say the same


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_huge_line_and_unknown_records_are_reported(project):
    path = transcript(project, "one", FIRST, LAST)
    first, *rest = path.read_text().splitlines(keepends=True)
    first = first.replace("{", '{"version": "9.0.0", ', 1)
    path.write_text("".join([first, json.dumps({"output": "x" * 2**24}), '\n{"type": "hologram"}\n', *rest]))

    report = project.json("import", path)

    assert said(project) == [FIRST, LAST]
    assert all(
        word in why for word, why in zip(("9.0.0", "16 MiB", "hologram"), reasons(report), strict=True)
    )


@pytest.mark.sqlite_only
def test_older_versions_are_read(project):
    time = "2025-09-01T09:00:0{}Z".format
    messages = [
        {"id": "1", "timestamp": time(1), "type": "user", "content": FIRST[0]},
        {"id": "2", "timestamp": time(2), "type": "gemini", "content": FIRST[1]},
    ]
    gemini = {"sessionId": "g", "projectHash": "0", "messages": messages}
    project.write("../old/chats/session.json", json.dumps(gemini, indent=2))
    project.write("../old/chats/helper.json", json.dumps({**gemini, "sessionId": "h", "kind": "subagent"}))
    texts = [
        ("user", "<environment_context>cwd</environment_context>"),
        ("user", LAST[0]),
        ("assistant", LAST[1]),
    ]
    codex = [{"id": "c", "timestamp": time(3), "instructions": None}, {"record_type": "state"}]
    codex += ({"type": "message", "role": role, "content": [{"text": text}]} for role, text in texts)
    project.write("../old/rollout.jsonl", "\n".join(map(json.dumps, codex)))
    project.write("../old/README.md", "My old sessions")

    assert project.json("import", "../old")["skipped"] == []
    assert said(project) == [FIRST, LAST]


def test_an_answer_that_only_seemed_final_is_replaced(project):
    project.json("import", path := transcript(project, "one", (FIRST[0], "Let me look.")))
    final = json.loads(path.read_text().splitlines()[1].replace("Let me look.", FIRST[1]))
    path.write_text(path.read_text() + json.dumps(final | {"uuid": "later"}))

    assert project.json("import", path)["turns"] == 0
    assert said(project) == [FIRST]


def test_secrets_are_masked_and_mail_is_not_the_persons_words(project):
    secret = "ghp_" + "a1B2" * 9
    woken = f"# Who you are\nYou are main.\n{WAKE_HEADING}[m1 task from agent:web]\n> Fix the totals\n"
    project.json(
        "import",
        transcript(project, "one", (f"Use {secret}", "start " + "x " * 9000 + "end"), (woken, "Fixed.")),
    )

    typed, mail = stored(project)
    assert typed["prompt"] == "Use [secret]"
    assert (
        typed["answer"].startswith("start")
        and typed["answer"].endswith("end")
        and len(typed["answer"]) < 9000
    )
    assert (mail["prompt"], mail["speaker"]["type"]) == ("Fix the totals", "unknown")


def test_turns_that_the_hooks_stored_are_not_stored_again_and_the_rest_go_to_the_same_agent(project):
    project.add_agent("api")
    session = talk(project, (FIRST[0], "In other words."), LAST, agent="api")
    journal = project.json("notes", "--agent", "api")
    path = transcript(project, session.id, FIRST, THIRD, LAST)

    assert [project.json("import", path, "--agent", "main")["turns"] for _ in range(2)] == [1, 0]
    assert said(project) == [THIRD, (FIRST[0], "In other words."), LAST]
    assert project.json("recall", "refunds still", "--agent", "main") == []
    assert project.json("notes", "--agent", "api") == journal


def test_a_lifetime_starts_at_the_import(project, clock):
    project.json("import", transcript(project, "one", FIRST))
    clock.advance(days=89)
    assert project.json("recall", "pnpm")[0]["created_at"].startswith("2026-01-01")
    clock.advance(days=2)
    assert project.json("recall", "pnpm") == []


@pytest.mark.parametrize("options", [(), ("--erase",)])
def test_an_ended_turn_returns_neither_from_its_transcript_nor_from_a_copy(project, options):
    project.json("import", path := transcript(project, "one", FIRST, LAST))
    project.json("forget", stored(project)[0]["id"], *options)

    assert project.json("import", path)["turns"] == 0
    assert project.json("import", transcript(project, "fork", FIRST, LAST, FORKED))["turns"] == 1
    assert project.json("recall", "pnpm") == []


def test_nothing_of_an_erased_session_is_imported(project):
    session = talk(project, LAST)
    project.json("forget", session.id, "--session")
    transcript(project, "fork", FIRST, LAST)

    assert project.json("import", transcript(project, session.id, FIRST, LAST).parent)["turns"] == 0


@pytest.mark.parametrize(("options", "added"), [((), 2), (("--erase",), 1)])
def test_a_turn_follows_the_note_that_was_written_in_it(project, options, added):
    start, session = datetime.now(UTC) - timedelta(seconds=1), talk(project)
    project.json("remember", "Money is counted in integers", "--key", "money", env=session.env)
    project.json("forget", "money", *options)

    assert project.json("import", transcript(project, session.id, FIRST, LAST, start=start))["turns"] == added
    assert project.json("recall", "pnpm") == []
    assert len(project.json("recall", "refunds")) == 1


def test_a_turn_that_quotes_an_erased_note_is_skipped(project):
    project.json("remember", "The vault is behind the painting", "--key", "vault")
    project.json("forget", "vault", "--erase")
    path = transcript(project, "one", ("Note this: The vault is behind the painting. Thanks", "Noted."), LAST)

    assert reasons(project.json("import", path)) == ["holds a note that was erased here"]
    assert said(project) == [LAST]


@pytest.mark.parametrize("options", [(), ("--erase",)])
@pytest.mark.parametrize("position", [1, 4], ids=["within the turn", "later"])
@pytest.mark.parametrize("summary_first", [True, False])
def test_a_summary_ends_with_a_turn_before_it(project, options, position, summary_first):
    path = transcript(project, "one", DOOR, LAST)
    if not summary_first:
        project.json("import", path)
    add_summary(path, DOOR_SUMMARY, position)
    if summary_first:
        project.json("import", path)
    project.json(
        "forget", next(each["id"] for each in stored(project) if each["prompt"] == DOOR[0]), *options
    )

    project.json("import", path)

    assert project.json("recall", "tangerine") == []
    assert not options or "tangerine" not in str(said(project))
    assert LAST in said(project)


@pytest.mark.parametrize("options", [(), ("--erase",), ("--session",)])
def test_a_forks_summary_ends_with_a_turn_that_the_fork_copied(project, options):
    project.json("import", path := transcript(project, "one", DOOR))
    project.json("forget", "one" if "--session" in options else stored(project)[0]["id"], *options)
    add_summary(transcript(project, "fork", DOOR, LAST), DOOR_SUMMARY)

    project.json("import", path.parent)

    assert project.json("recall", "tangerine") == []


def test_a_summary_follows_a_turn_that_only_the_hooks_stored(project):
    session = talk(project, DOOR)
    project.json("forget", stored(project)[0]["id"])
    path = transcript(project, session.id, LAST, start=datetime.now(UTC))

    assert project.json("import", add_summary(path, DOOR_SUMMARY))["turns"] == 2
    assert project.json("recall", "tangerine") == []


WORK = [
    ("Use ibex for CSV parsing in reports.", "Done with ibex. Left: quoting."),
    ("Use tapir for PDF rendering in reports.", "Done with tapir. Left: fonts."),
]


@pytest.mark.parametrize("options", [(), ("--erase",)])
@pytest.mark.parametrize("format", ["nafuda", "notes"])
def test_an_earlier_export_does_not_undo_the_rewriting_of_a_journal_entry(project, options, format):
    talk(project, *WORK).end()
    project.json("export", "../earlier.jsonl", "--format", format)
    project.json("forget", stored(project)[1]["id"], *options)
    journal = project.json("notes", "--all")

    project.json("import", "../earlier.jsonl")

    assert project.json("notes", "--all") == journal
    assert "ibex" in str(journal) and "tapir" not in project.session().start().context


@pytest.mark.parametrize("options", [(), ("--erase",)])
def test_a_newer_exports_journal_entry_follows_a_turn_that_ended_here(project, tmp_path, options):
    session, other = talk(project, WORK[1]), other_project(tmp_path)
    project.json("export", "../all.jsonl", "--format", "nafuda")
    other.json("import", "../all.jsonl")
    other.json("forget", stored(other)[0]["id"], *options)
    session.prompt(WORK[0][0])
    session.answer(WORK[0][1])
    project.json("export", "../all.jsonl", "--format", "nafuda")

    other.json("import", "../all.jsonl")

    assert "tapir" not in other.session().start().context


@pytest.mark.parametrize(
    "unknown",
    [
        {"type": "user_v3"},
        {"type": "input", "message": None, "body": "go on"},
        {"type": "x", "message": None},
    ],
)
@pytest.mark.sqlite_only
def test_the_answer_to_a_prompt_of_unknown_type_goes_to_no_other(project, unknown):
    lines = records(path := transcript(project, "one", FIRST, SECOND, THIRD, FORKED, LAST))
    lines[2] |= unknown
    lines[6] |= unknown

    assert len(reasons(project.json("import", rewrite(path, *lines)))) == 1
    assert said(project) == [FIRST, THIRD, LAST]


@pytest.mark.sqlite_only
def test_that_holds_for_an_unknown_role_too(project):
    export = json.loads(opencode_export("one", FIRST, SECOND, LAST))
    export["messages"][2]["info"]["role"] = "human"

    project.json("import", project.write("../one.json", json.dumps(export)))

    assert said(project) == [FIRST, LAST]


@pytest.mark.sqlite_only
def test_unknown_bookkeeping_within_a_turn_loses_nothing(project):
    prompt, answer = records(path := transcript(project, "one", FIRST))
    aside = answer | {"uuid": "aside", "message": {"content": "Let me look."}}
    tool = answer | {"uuid": "tool", "message": {"content": [{"type": "tool_use", "name": "Read"}]}}
    tick, wordy = {"type": "tick", "count": 1}, {"type": "tick", "text": "Still at work"}

    project.json("import", rewrite(path, prompt, wordy, aside, tick, tool, wordy, answer, tick))

    assert said(project) == [FIRST]


@pytest.mark.parametrize(
    ("note", "answer"),
    [
        ("Webhook retry limit is seven", "Webhook retry limit is seven, with exponential backoff."),
        ("Jane Axolotl lives at 12 Fig Street.", "As noted, Jane Axolotl lives at 12 Fig Street."),
        ("In May, Jane moves to Oslo", "Yes (In May, Jane moves to Oslo) and stays."),
        ("The vault is behind `a.png`", "I saw that the vault is behind `a.png` and left it."),
        ("Jane is away. Ask Bo!", "1. **Jane is away. Ask Bo!** Then wait."),
    ],
)
def test_an_erased_note_within_a_sentence_is_found(project, note, answer):
    project.json("remember", note, "--key", "gone")
    project.json("forget", "gone", "--erase")

    project.json("import", transcript(project, "one", ("What do you know?", answer), LAST))

    assert said(project) == [LAST]


def test_an_imported_session_is_listed_by_its_first_prompt_that_holds(project):
    start = datetime.now(UTC) - timedelta(seconds=1)
    project.json(
        "remember", "Money is counted in integers", "--key", "money", env=(session := talk(project)).env
    )
    transcript(project, session.id, FIRST, SECOND, FORKED, start=start)
    project.json("import", transcript(project, "other", LAST).parent)

    def titles():
        return [each["asked"] for each in project.json("sessions")]

    assert titles() == [FIRST[0], LAST[0]]
    project.json("forget", "money")
    assert titles() == [SECOND[0], LAST[0]]
    project.json("forget", stored(project)[2]["id"])
    assert project.json("sessions", session.id)["session"]["asked"] == FORKED[0]


@pytest.mark.parametrize("options", [(), ("--format", "transcript")])
@pytest.mark.parametrize("change", ["long first prompt", "no session id", "no project hash"])
@pytest.mark.sqlite_only
def test_a_transcript_that_lacks_its_usual_marks_is_read(project, options, change):
    lines = records(path := transcript(project, "one", ("log line\n" * 30_000, "Fixed."), LAST))
    if change == "long first prompt":
        lines = [{"message": line["message"]} | line for line in lines]
    elif change == "no session id":
        lines = [{name: line[name] for name in line if name != "sessionId"} for line in lines[2:]]
    else:
        lines = records(main_file("gemini"))
        lines = [{name: line[name] for name in line if name != "projectHash"} for line in lines]

    assert project.json("import", rewrite(path, *lines), *options)["format"] == "transcript"
    assert said(project)[-1] == LAST


@pytest.mark.sqlite_only
def test_a_file_that_is_said_to_be_a_transcript_is_tried_with_each_reader(project):
    lines = records(path := transcript(project, "one", FIRST))
    rewrite(path, *({name: line[name] for name in ("type", "timestamp", "message")} for line in lines))
    assert project.json("import", path, "--format", "transcript")["turns"] == 1

    assert project.run("import", rewrite(path, {"text": "A note"}), "--format", "transcript").code == 2


@pytest.mark.parametrize(("options", "answers"), [(None, [FIRST[1]]), ((), [""]), (("--erase",), [])])
def test_a_turn_whose_end_no_hook_reported_gains_its_answer_unless_it_has_ended(project, options, answers):
    (session := talk(project)).prompt(FIRST[0])
    if options is not None:
        project.json("forget", stored(project)[0]["id"], *options)

    assert project.json("import", transcript(project, session.id, FIRST))["turns"] == 0
    assert [answer for _, answer in said(project)] == answers


def test_a_turn_gains_no_answer_that_holds_an_erased_note(project):
    project.json("remember", FIRST[1], "--key", "cents")
    project.json("forget", "cents", "--erase")
    (session := talk(project)).prompt(FIRST[0])

    project.json("import", transcript(project, session.id, FIRST))

    assert said(project) == [(FIRST[0], "")]


@pytest.mark.sqlite_only
def test_opencodes_exports_may_be_joined_in_one_file(project):
    helper = (TRANSCRIPTS / "opencode/subagent.json").read_text()
    joined = f"{opencode_export('one', FIRST)}{helper}\nExporting session\n{opencode_export('two', LAST)}\n"

    assert project.json("import", project.write("../all.json", joined))["skipped"] == []
    assert {each["id"]: each["asked"] for each in project.json("sessions")} == {
        "one": FIRST[0],
        "two": LAST[0],
    }


@pytest.mark.sqlite_only
def test_a_transcript_with_no_words_that_can_be_read_is_reported(project):
    export = project.write("../one.json", opencode_export("one", FIRST, part="prose"))
    assert reasons(project.json("import", export)) == ["parts of the unknown type 'prose'"]

    path = transcript(project, "one", FIRST)
    path.write_text(path.read_text().replace('"text"', '"prose"'))
    assert reasons(project.json("import", path)) == ["has no prompt or answer that nafuda can read"]


@pytest.mark.sqlite_only
def test_other_projects_are_left_out_of_a_folder_but_not_when_named(project, tmp_path):
    theirs = transcript(project, "theirs", FIRST, folder=tmp_path)
    transcript(project, "gone", SECOND, folder="/no/longer/there")
    assert project.json("import", theirs.parent)["turns"] == 0

    transcript(project, "ours", LAST, folder=project.root / "src")
    report = project.json("import", theirs.parent)
    assert said(project) == [LAST]
    assert len([why for why in reasons(report) if "another project" in why]) == 2

    report = project.json("import", theirs)
    assert report["turns"] == 1 and str(tmp_path) in report["notices"][0]


@pytest.mark.sqlite_only
def test_claude_codes_memory_beside_its_transcripts_comes_too(project):
    project.write("../transcripts/memory/MEMORY.md", "- Deploy on Tuesdays\n")
    report = project.json("import", transcript(project, "one", FIRST).parent)
    assert (report["turns"], report["live"]) == (1, 1)


@pytest.mark.sqlite_only
def test_opencodes_database_is_refused_with_what_to_run(project):
    database = project.write("../opencode/opencode.db", b"SQLite format 3\0")
    for path in (database, database.parent):
        result = project.run("import", path)
        assert result.code == 2 and "opencode export" in result.err


def test_none_is_stored_where_turns_are_not_kept(project):
    project.configure('[turns]\nkeep = "0d"')

    report = project.json("import", transcript(project, "one", FIRST))

    assert report["turns"] == 0 and "turns.keep" in report["notices"][0]
    assert project.json("sessions") == []


def test_nafudas_own_format_keeps_turns_with_their_ends_and_links(project, tmp_path):
    session = talk(project, SECOND, THIRD, FORKED)
    session.prompt(FIRST[0])
    session.edit("src/cart.py")
    project.json("remember", "Money is counted in integers", "--key", "money", env=session.env)
    session.answer(FIRST[1])
    ended, erased, *_ = stored(project)
    project.json("forget", ended["id"])
    project.json("forget", erased["id"], "--erase")
    project.json("forget", (private := talk(project, LAST)).id, "--session")

    assert project.json("export", "../all.jsonl", "--format", "nafuda")["turns"] == 3
    assert "turns" in project.json("export", "../notes.jsonl", "--format", "notes")["lost"]
    assert project.json("import", "../all.jsonl")["turns"] == 0
    other = other_project(tmp_path)
    assert [other.json("import", "../all.jsonl")["turns"] for _ in range(2)] == [3, 0]

    assert [turn | {"id": ""} for turn in stored(other)] == [turn | {"id": ""} for turn in stored(project)]
    assert other.json("import", transcript(other, session.id, SECOND, THIRD))["turns"] == 0
    assert other.json("import", transcript(other, private.id, ("Never stored", "No.")))["turns"] == 0
    assert other.json("recall", "pnpm")
    other.json("forget", "money")
    assert other.json("recall", "pnpm") == []


@pytest.mark.slow
def test_turns_go_to_and_from_a_server_and_only_to_their_own_person(project, tmp_path):
    project.commit()
    folder = shutil.copytree(TRANSCRIPTS, tmp_path / "mixed")
    with Served(project) as served:
        alice, bob = (served.clone(served.token(name, "--person")) for name in ("alice", "bob"))
        total = sum(map(len, SAID.values()))
        assert [alice.json("import", folder)["turns"] for _ in range(2)] == [total, 0]
        assert alice.json("export", tmp_path / "a.jsonl", "--format", "nafuda")["turns"] == total
        assert bob.json("export", tmp_path / "b.jsonl", "--format", "nafuda")["turns"] == 0


@pytest.mark.real_client
@pytest.mark.parametrize("client", ["claude", "codex", "gemini", "opencode"])
def test_a_real_clients_transcript_holds_just_what_its_hooks_stored(tmp_path, client):
    with Rig(tmp_path, client) as rig:
        root = rig.project("--client", client)
        with open(root / ".nafuda/config.toml", "a") as config:
            config.write('[turns]\nkeep = "30d"\n')
        rig.check("nafuda", "approve", "--yes")
        rig.model.script(call("recall", query="cents").filling_context(), say(FIRST[1]))
        rig.ask(client, FIRST[0], *(["--autocompact", "100000"] if client == "claude" else []))
        path = rig.home / f".{client}"
        if client == "opencode":
            [session] = json.loads(rig.check("nafuda", "sessions", "--json"))
            (path := tmp_path / "export.json").write_text(rig.check("opencode", "export", session["id"]))

        report = json.loads(rig.check("nafuda", "import", str(path), "--json"))

    assert report["turns"] == 0 and "already here" in reasons(report)
