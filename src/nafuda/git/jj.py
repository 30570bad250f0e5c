"""The branch of a checkout that Jujutsu (jj) manages. jj keeps git's HEAD detached, and calls a branch a bookmark."""

import re
from contextlib import suppress

from nafuda.git import cache, repository
from nafuda.git.repository import HEADS, TASK_BRANCHES, Repository


def working_branch(repo: Repository) -> str | None:
    """Return git's current branch or, under jj, the nearest bookmark at or below the working copy."""
    current = None if repo.is_jj_workspace else repository.current_branch(repo)
    if current or not (store := repository.jj_store(repo.top)):
        return current
    # Every jj command that changes anything replaces the file in op_heads.
    state = " ".join(
        map(cache.stamp, (f"{store}/op_heads/heads", f"{repo.own}/HEAD", f"{repo.common}/{HEADS}"))
    )
    if (name := cache.load_if_current(key := f"bookmark {repo.top}", state)) is None:
        try:
            name = _nearest_bookmark(repo)
        except repository.GitError:
            name = ""
        cache.save(key, [state, name])
    return name or None


def last_tip(repo: Repository, name: str) -> str:
    """Return the commit that a bookmark was last set to, or "". git's reflogs do not keep that under jj."""
    log = ""
    if repository.jj_store(repo.top):
        with suppress(repository.GitError):
            log = _jj(repo, "operation", "log", "--limit=500", '-Tdescription.first_line() ++ "\\n"')
    moves = re.findall(r"(?m)^(?:create|point) bookmark (.+?)(?: pointing)? to commit ([0-9a-f]+)$", log)
    return next((commit for names, commit in moves if name in names.split(", ")), "")


def _jj(repo: Repository, *arguments: str) -> str:
    """Run one of jj's logs without changing anything, and return what it prints."""
    return repository.run_program(
        repo.top, "jj", *arguments, "--ignore-working-copy", "--no-graph", "--color=never"
    )


def _nearest_bookmark(repo: Repository) -> str:
    try:
        start = _jj(repo, "log", "-r@", "-Tcommit_id").strip()
    except repository.GitError:
        if repo.is_jj_workspace:
            raise
        start = "HEAD"  # the working copy's parent, for a hook that does not have jj on its PATH
    only_bookmarks = (f"--decorate-refs={HEADS}", f"--decorate-refs-exclude={HEADS}{TASK_BRANCHES}*")
    options = ("--first-parent", "--simplify-by-decoration", "--decorate=short", "--format=%D", "-1")
    names = repository.run(repo, "log", *options, *only_bookmarks, start, "--").strip().split(", ")
    trunk = repository.trunk(repo)
    return min(names, key=lambda name: (name == trunk, name))  # one that was just made is still at the trunk
