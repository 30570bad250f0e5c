"""Codex with no person present: `codex exec`."""

from nafuda.base.home import private_folder
from nafuda.base.text import digest
from nafuda.clients import common
from nafuda.clients.codex import interactive_launch
from nafuda.clients.common import text_at
from nafuda.clients.protocol import InstallSpec, Job, Launch, Outcome


def job_launch(spec: InstallSpec, job: Job) -> Launch:
    """Start `codex exec`. It needs its shell to read, so its sandbox confines commands to the folder."""
    arguments = ["exec", "--json", "--skip-git-repo-check"]
    if not {"-s", "--sandbox"} & {word.partition("=")[0] for word in job.arguments}:
        arguments += ["--sandbox", "workspace-write"]
    arguments += ["--config", "sandbox_workspace_write.exclude_slash_tmp=true"]
    arguments += ["--config", 'web_search="disabled"']
    scratch = private_folder("scratch", digest(job.folder)[:12])
    return Launch(
        interactive_launch(spec, [*arguments, *job.arguments, "-"]).command, {"TMPDIR": scratch}, job.prompt
    )


def parse_outcome(exit_code: int, stdout: str, stderr: str) -> Outcome:
    lines = common.json_lines(stdout)
    last = {text_at(line, "item", "type") or text_at(line, "type"): line for line in lines}
    session = text_at(last, "thread.started", "thread_id")
    if exit_code or "turn.completed" not in last:
        error = text_at(last, "turn.failed", "error", "message") or common.stderr_tail(stderr, exit_code)
        return Outcome(False, error, session, rate_limited=common.is_rate_limit_error(error))
    tokens = common.sum_amounts(
        common.table_at(last, "turn.completed", "usage"), "input_tokens", "output_tokens"
    )
    if not tokens and "agent_message" not in last:
        return Outcome(False, "A hook blocked the prompt. Run `nafuda doctor`.", session, 0, blocked=True)
    return Outcome(True, text_at(last, "agent_message", "item", "text"), session, tokens)
