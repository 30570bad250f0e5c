"""Importing the clients' transcripts, and turns in nafuda's own export."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from nafuda.base.events import WAKE_HEADING
from tests.support.model import call, say
from tests.support.project import Project
from tests.support.real_clients import Rig
from tests.support.serving import Served
from tests.transfer.support import SAMPLES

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
LONG_AGO = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture(autouse=True)
def _keep_turns(request):
    if "project" in request.fixturenames:
        request.getfixturevalue("project").configure('[turns]\nkeep = "30d"')


def stored(project):
    sessions = (project.json("sessions", each["id"]) for each in project.json("sessions"))
    return sorted((turn for each in sessions for turn in each["turns"]), key=lambda turn: turn["created_at"])


def said(project):
    return [(turn["prompt"], turn["answer"]) for turn in stored(project)]


def reasons(report):
    return [each["why"] for each in report["skipped"]]


def main_file(client):
    return next((TRANSCRIPTS / client).glob("session.*"))


def transcript(project, session, *turns, start=LONG_AGO, folder=None):
    """Write a transcript of Claude Code's, with a turn every minute."""
    lines = []
    for number, texts in enumerate(turns):
        for kind, text, seconds in zip(("user", "assistant"), texts, (0, 30), strict=True):
            time = (start + timedelta(minutes=number, seconds=seconds)).isoformat()
            message = {"role": kind, "content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
            record = {"type": kind, "uuid": f"{kind}-{number}", "sessionId": session, "timestamp": time}
            lines.append(
                json.dumps({**record, "cwd": str(folder or project.root), "message": message}) + "\n"
            )
    return project.write(f"../transcripts/{session}.jsonl", "".join(lines))


def talk(project, *turns, agent="main"):
    session = project.session(agent)
    session.start()
    for prompt, answer in turns:
        session.prompt(prompt)
        session.answer(answer)
    return session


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
def test_a_transcript_that_grows_gives_only_whole_turns_and_at_last_all(project, client):
    data, cut_off = main_file(client).read_bytes(), 0
    for length in [*range(1500, len(data), 397), len(data)]:
        report = project.json("import", project.write(f"../{main_file(client).name}", data[:length]))
        cut_off += "a record that is cut off or damaged" in reasons(report)
        assert set(said(project)) <= set(SAID[client])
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
def test_untidy_lines_give_the_same_turns(project, client, change):
    project.json("import", project.write("../session.jsonl", change(main_file(client).read_bytes())))
    assert said(project)[-4:] == [turn for turn in SAID[client] if turn != FORKED][-4:]
    assert len(set(said(project))) >= len(said(project)) - 1  # two summaries say the same


@pytest.mark.slow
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
    clock.advance(days=29)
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


def test_claude_codes_memory_beside_its_transcripts_comes_too(project):
    project.write("../transcripts/memory/MEMORY.md", "- Deploy on Tuesdays\n")
    report = project.json("import", transcript(project, "one", FIRST).parent)
    assert (report["turns"], report["live"]) == (1, 1)


def test_opencodes_database_is_refused_with_what_to_run(project):
    database = project.write("../opencode/opencode.db", b"SQLite format 3\0")
    for path in (database, database.parent):
        result = project.run("import", path)
        assert result.code == 2 and "opencode export" in result.err


def test_none_is_stored_where_turns_are_not_kept(project):
    config = project.root / ".nafuda/config.toml"
    config.write_text(config.read_text().replace('keep = "30d"', 'keep = "0d"'))
    project.json("approve", "--yes")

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
    other = Project.create(tmp_path / "other")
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
