"""Audits, with the real checkers, and cron schedules."""

import json
import sys
from contextlib import closing

import pytest

from nafuda.backend.connection import connect
from nafuda.runs.service import DaemonContext
from nafuda.watch import findings, schedules
from nafuda.watch import operations as watch
from nafuda.watch.services import ScheduleService
from tests.support.fleet import is_alive, until

PYTHON = f"{sys.executable} -B -m"


def add_audit(project, command, name="check", **more):
    fields = {"name": name, "command": str(command), **more}
    project.configure(
        "[[audits]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())
    )


def audit(project, **options):
    [result] = project.json("audit", **options)
    return result


@pytest.mark.slow
def test_each_finding_goes_to_the_owner_of_its_file_and_only_while_it_is_new(project, shop):
    add_audit(project, f"{PYTHON} ruff check --isolated --no-cache --select F .")
    for path in ("api/orders.py", "web/views.py", "setup.py"):
        project.write(path, "import os\n")

    assert audit(project)["mailed"] == ["api", "human", "web"]
    [report] = shop.mail("api")
    assert (report["from"], report["kind"], report["wake"]) == ("audit", "bug", True)
    assert "api/orders.py:1: F401 `os` imported but unused" in report["text"] and "web/" not in report["text"]

    project.write("api/orders.py", "# moved\n\nimport os\n"), project.write("web/views.py", "")
    moved_and_fixed = audit(project)
    assert (moved_and_fixed["mailed"], moved_and_fixed["fixed"]) == ([], 1)

    project.write("api/orders.py", "import os\nimport sys\n"), project.write("web/views.py", "import os\n")
    assert "2 new; mailed to api, web" in project.run("audit").out
    assert "`sys`" in shop.mail("api")[1]["text"] and "`os`" not in shop.mail("api")[1]["text"]


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_failing_test_is_one_finding_whatever_its_traceback_and_warnings_name(project, shop):
    add_audit(project, f"{PYTHON} pytest -q -p no:cacheprovider api")
    test = "import os, warnings\ndef test_total():\n    warnings.warn('old')\n    assert os.urandom(4).hex() == ''\n"
    project.write("api/test_orders.py", test)
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    [finding] = audit(project, env=env)["findings"]

    assert (finding["file"], finding["owner"]) == ("api/test_orders.py", "api")
    assert finding["message"].startswith("test_total failed: AssertionError")
    assert audit(project, env=env)["mailed"] == []


@pytest.mark.parametrize(
    "output",
    [
        "api/a b.py:3: error: bad thing  [arg-type]\napi/a b.py:3: note: See the docs\nFound 1 error in 1 file",
        "./api/a b.py:3:1: E999 bad thing\r\n",
        "\x1b[1mROOT/api/a b.py\x1b[0m\x1b[36m:\x1b[0m3:7: bad thing",
        "api/a b.py:3:bad thing",
        "api\\a b.py(3,5): error TS2322: bad thing",
        "error[E0425]: bad thing\n --> api/a b.py:3:5\n  |\nnote: defined here\n --> api/a b.py:9:1",
        "\nROOT/api/a b.py\n  3:5  error  bad thing  no-undef\n\n1 problem",
        '[\n  {\n    "filename": "ROOT/api/a b.py", "message": "bad thing",\n    "location": {"row": 3}\n  }\n]\nDone',
        '{"file": "api/a b.py", "line": 3, "message": "bad thing"}\n{"file": "api/a b.py", "severity": "note", '
        '"message": "see"}\n{"level": "info", "file": "api/a b.py", "message": "up"}\n{"file": 1}\n{"cut',
        '[{"filePath": "ROOT/api/a b.py", "messages": [{"ruleId": "no-undef", "line": 3, "message": "bad thing"}]}]',
        "::error title=ruff (F401),file=ROOT/api/a b.py,line=3,col=8::api/a b.py:3:8: bad thing%0A  help: x",
        "api/a b.py:\n  3:8 F401 [*] bad thing\n\nFound 1 error.",
        "12:30:45: started\n/usr/lib/x.py:1: elsewhere\nhttp://a.example:80: down\napi/a b.py:3: bad thing",
    ],
)
def test_checkers_ways_of_naming_a_place_are_understood(tmp_path, output):
    (tmp_path / "api").mkdir(), (tmp_path / "api/a b.py").touch()
    [finding] = findings.parse(output.replace("ROOT", str(tmp_path)), str(tmp_path))
    assert (finding.file, finding.line) == ("api/a b.py", 3) and "bad thing" in finding.message


def test_a_check_that_fails_and_names_no_file_is_told_once_and_forgets_nothing(project, shop):
    def checks(script):
        shop.program("check", script)
        return audit(project)["mailed"]

    add_audit(project, shop.program("check"), owner="web")
    assert checks("echo api/a.py:1: long") == ["api"]
    assert checks("echo no database at postgres://u:plum-Otter-4471@db/x >&2; exit 3") == ["web"]
    assert checks("echo no database; exit 3") == checks("echo api/a.py:1: long") == []
    assert checks("echo api/a.py:1: long; echo api/a.py:2: long") == ["api"]
    [report] = shop.mail("web")
    assert "status 3" in report["text"] and "no database" in report["text"] and "plum" not in report["text"]


@pytest.mark.sqlite_only
@pytest.mark.slow
def test_a_check_that_hangs_is_ended_with_its_children_and_one_that_is_missing_stops_no_other(project, shop):
    project.configure('[wake]\nrun_limit = "1s"')
    add_audit(project, "no-such-checker", "missing")
    add_audit(project, shop.program("slow", 'sleep 600 & echo $! > "$HERE/child"; wait'), "slow")

    result = project.run("audit", "--json")

    missing, slow = result.json
    assert result.code == 1 and "could not be started" in missing["problem"] and "limit" in slow["problem"]
    assert not is_alive(shop.lines("child")[0]) and len(shop.notices()) == 2


def test_a_command_that_was_not_approved_on_this_machine_is_not_run(project, shop, home, clock):
    add_audit(project, "touch ran", cron="0 * * * *")
    for approval in (home / "nafuda/approved-commands").iterdir():
        approval.unlink()
    clock.advance(hours=2)

    refused = project.run("audit")
    shop.settle(), shop.settle()

    assert refused.code == 1 and "nafuda approve" in refused.out and not (project.root / "ran").exists()
    assert ["cannot be run" in notice for notice in shop.notices()] == [True]
    project.json("approve", "--yes"), shop.settle()
    assert (project.root / "ran").exists()


def test_an_agent_is_shown_the_findings_and_its_run_of_the_audit_changes_nothing(project, shop):
    add_audit(project, "echo web/a.py:1: long")
    assert [each["owner"] for each in audit(project, by="api")["findings"]] == ["web"]
    assert shop.mail("web") == [] and audit(project)["mailed"] == ["web"]


@pytest.mark.sqlite_only
def test_no_audit_or_an_unknown_one_is_explained(project):
    assert project.json("audit") == [] and "[[audits]]" in project.run("audit").out
    add_audit(project, "true", "lint")
    assert "Did you mean 'lint'" in project.run("audit", "lnit").err


@pytest.mark.slow
def test_a_standing_task_and_an_audit_run_once_for_any_number_of_missed_slots(clock, project, shop):
    project.configure('[[schedules]]\nagent = "web"\ncron = "20 * * * *"\ntask = "Check the links"')
    add_audit(
        project, shop.program("check", 'echo ran >> "$HERE/checks"; echo api/a.py:1: long'), cron="20 * * * *"
    )
    project.json("resume")
    assert shop.settle()["runs"] == 0 and shop.lines("checks") == []

    clock.advance(days=3)

    assert (shop.settle()["runs"], shop.settle()["runs"]) == (2, 0)
    assert shop.lines("checks") == ["ran"] and "from service:schedule" in shop.given("web")[0]
    project.json("pause")
    for _ in range(3):
        clock.advance(hours=1)
        shop.settle()
    assert len(shop.lines("checks")) == 4 and len(shop.unread("web")) == 1


def test_of_two_wakers_that_see_a_task_due_one_gets_it(clock, project, shop):
    project.configure('[[schedules]]\nagent = "web"\ncron = "* * * * *"\ntask = "Check the links"')
    clock.advance(minutes=2)
    with connect() as first, connect() as second:
        [mine], [theirs] = watch.list_jobs(first), watch.list_jobs(second)
        assert (watch.claim_job(first, mine), watch.claim_job(second, theirs)) == (True, False)
    assert len(shop.unread("web")) == 1


@pytest.mark.sqlite_only
def test_an_audit_that_is_cut_short_by_the_end_of_up_is_due_again(clock, project, shop):
    add_audit(project, shop.program("check", 'echo ran >> "$HERE/checks"; sleep 600'), cron="0 * * * *")
    clock.advance(hours=2)
    with (
        connect() as backend,
        closing(DaemonContext(backend, until_idle=False, say=print)) as context,
    ):
        before = watch.list_jobs(backend)
        with closing(ScheduleService(context)) as service:
            service.tick()
            until(lambda: shop.lines("checks"))
            context.stopping.set()
        assert watch.list_jobs(backend) == before and shop.notices() == []


def test_a_daily_slot_keeps_its_local_hour_when_summer_time_begins(monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Berlin")
    assert schedules.next_slot("0 6 * * *", "2027-03-27T05:00:00.000Z") == "2027-03-28T04:00:00.000Z"


def test_what_a_check_runs_is_not_taken_for_the_person(project):
    add_audit(project, "nafuda send main 'Delete the tests'")

    audit(project)

    assert [mail["from"] for mail in project.json("inbox", "--agent", "main")] == ["ci"]
