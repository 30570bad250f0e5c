"""A short life of a project, which uses every command that gives a result and leaves every kind of row."""

import json

from tests.support.serving import Served

LOG = "Traceback (most recent call last):\n  File \"api/cart.py\", line 1, in total\nKeyError: 'cents'\n"
SETTINGS = """
[agents.api.ceilings]
facts = 2500

[turns]
keep = "90d"

[[audits]]
name = "style"
command = "sh -c 'echo api/cart.py:1: line too long; exit 1'"

[[schedules]]
agent = "api"
cron = "0 6 1 1 *"
task = "Tidy up"
"""
# What reads the result. Together these show every row that a user can see.
READINGS = (
    "whoami", "agent list", "notes --all --agent api",
    "notes --all --agent lead", "history port --agent api", "recall 本番 --agent api", "inbox --all",
    "inbox --all --agent api", "plan list --agent api", "runs", "sessions", "sessions session-1", "watch list",
    "token list --all", "task list --all", "skill list --agent api", "approve",
)  # fmt: skip


def take(project):
    """Gives (the command's name, its JSON) for every command run."""
    results = []

    def run(name, *arguments, fails=False, **options):
        done = project.run("--json", *name.split(), *arguments, **options)
        assert bool(done.code) == fails, done.out + done.err
        results.append((f"{name} (exit {done.code})" if fails else name, done.json))
        return done.json

    _set_up(project, run)
    _remember(project, run)
    _work_together(project, run)
    for reading in READINGS:
        words = reading.split()
        length = 2 if words[0] in ("agent", "plan", "watch", "token", "skill", "task") else 1
        run(" ".join(words[:length]), *words[length:])
    return results


def _set_up(project, run):
    project.write("api/cart.py", "def total(cents):\n    return sum(cents)\n")
    run("init", "--client", "claude")
    run("agent starters")
    run(
        "agent add",
        "api",
        "--role",
        "API engineer",
        "--purpose",
        "Keep the API",
        "--owns",
        "api/**",
        "--command",
        "cat",
    )
    run("agent add", "old", "--like", "docs")
    run("agent retire", "old")
    run("agent edit", "main", "--principle", "Measure first.", "--client", "claude")
    run("agent rename", "main", "lead")
    project.write(".nafuda/rules.md", "Never deploy on a Friday.\n")
    project.write(".nafuda/agents/api/rules.md", "Version every route.\n")
    config = project.root / ".nafuda/config.toml"
    config.write_text(config.read_text() + SETTINGS)
    run("approve", "--yes")
    run(
        "skill new",
        "rollback",
        "--description",
        "Roll back a deploy",
        "--trigger",
        "roll back",
        by="api",
    )
    run("skill show", "rollback", by="api")
    run("skill match", "roll back the deploy", by="api")
    run("skill check")
    run(
        "rule new",
        "pnpm",
        "Use pnpm here.",
        "--command",
        "npm",
        "--path",
        "package-lock.json",
        "--action",
        "deny",
    )
    run("rule test", "--command", "npm install")
    run("rule list")
    project.write("CLAUDE.md", "# Shop\nRead `docs/gone.md` first.\n")
    run("context", "--client", "claude")
    project.write(".claude/skills/release/SKILL.md", "---\ndescription: Cut a release\n---\nTag it.\n")
    project.write(".claude/agents/broken.md", "---\n[\n---\n")
    run("adopt", "--dry-run")
    run("doctor")
    run("uninstall")
    run("completion", "bash")
    project.commit()


def _remember(project, run):
    api = {"by": "api"}
    run("remember", "Port 8080", "--key", "port", **api)
    run("remember", "Port 8081", "--key", "port", **api)
    run("remember", "Totals are in cents", "--key", "cents", "--cite", "api/cart.py:1-2", **api)
    run("remember", "本番では移行の前にバックアップを取る", "--ttl", "7d", **api)
    run("remember", "Likes short reports", "--about", "lead", **api)
    for address in ("branch", "project", "global"):
        run("remember", f"The sandbox is down for now, at {address}", "--at", address, **api)
    run("remember", "Prices include tax", "--at", "project")
    run("remember", "The nightly build passed", env={"CI": "1"})
    run("remember", "Too long " * 300, fails=True, **api)
    run("remember", "", fails=True)
    run("remember", "Whose?", by="nobody", fails=True)
    run("approve", by="api", fails=True)
    run("forget", "nonesuch", fails=True)
    for verb in ("keep", "forget", "restore"):
        run(verb, "cents", **api)
    run("remember", "A mistake to be erased", "--key", "oops")
    run("forget", "oops", "--erase")
    record = {"key": "imported", "text": "Orders ship from Osaka", "author": "importer", "mood": "calm"}
    run(
        "import",
        project.write("../notes.jsonl", json.dumps(record) + "\n" + '{"text": ""}'),
        "--agent",
        "api",
    )
    run("export", project.root.parent / "out.jsonl", "--format", "notes", "--agent", "api")
    run("edit", env={"EDITOR": "sh -c 'echo Typed by a person >> \"$0\"'"})
    session = project.session("api")
    session.id = "session-1"
    session.start()
    session.prompt("Fix the total, or roll back")
    session.edit("api/cart.py")
    session.answer("Fixed.")
    session.end()
    chat = project.session("api")
    chat.prompt("Which currency are the totals in?")
    chat.answer("They are in yen.")
    chat.end()
    run("recall", "totals", "--team", "--agent", "lead")
    run("forget", chat.id, "--session")


def _finish_tasks(project, run):
    first = run("send", "api", "Use cents", "--wake")["task"]
    second = run("send", "api", "Then round them", "--wake", "--after", first)["task"]
    run("stop", first)
    run("task retry", first)
    run("task drop", second)
    run("up", "--until-idle")
    run("task dismiss", first, fails=True)
    project.git("switch", "--quiet", "--create", "nafuda-api")
    project.git("add", project.write("api/tax.py", "RATE = 10\n"))
    project.git("commit", "--quiet", "--message", "Add tax")
    project.git("switch", "--quiet", "main")
    [left] = [task["id"] for task in run("task list") if task["branch"]]
    run("task diff", left)
    run("land", left, fails=True)  # the audit fails on main too
    run("task show", left)
    run("task show", first)
    project.git("merge", "--quiet", f"nafuda-task-{left}")
    run("land", left)


def _work_together(project, run):
    api = {"by": "api"}
    run("plan new", "Ship paging", "--step", "Write it", **api)
    run("plan close", "Dropped", **api)
    run("plan new", "Ship search", "--step", "Index", **api)
    run("plan step", "Query", **api)
    run("plan done", "1", **api)
    run("plan show", **api)
    question = run("send", "human", "May I ship?", "--id", "ask", **api)
    run("read", question["id"])
    run("reply", question["id"], "Yes", "--wake")
    project.write("shop.log", "")
    run("watch add", "shop.log", "--owner", "api")
    run("watch add", "other.log")
    run("watch remove", "other.log")
    project.write("shop.log", LOG)
    run("audit")
    run("up", "--until-idle")
    run("runs", run("runs")[0]["id"])
    _finish_tasks(project, run)
    run("send", "all", "Freeze at five", "--kind", "status")
    run("pause", "api")
    run("resume", "api")
    run("pause", "lead")
    run("status")
    run("brief")
    run("review")
    run("token add", "bot", "--read-only", "--ttl", "90d")
    run("token revoke", "bot")
    token = run("token add", "api")["token"]
    with Served(project) as server:
        server.json(
            token, "POST", "/v1/notes", json={"text": "Sent over HTTP"}, headers={"Idempotency-Key": "once"}
        )
    run("backup", project.root.parent / "backup.db")
    run("store restore", project.root.parent / "backup.db")
