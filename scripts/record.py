"""Remake docs/images/day.svg, a recording of a first day in a made-up shop. Run: python -m scripts.record

nafuda, git and Claude Code are real, and run in the tests' sandbox. The model is scripted.
"""

import json
import shlex
import tempfile
from html import escape
from pathlib import Path

import pexpect
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from tests.support.model import edit, say
from tests.support.real_clients import Rig

IMAGE = Path(__file__).resolve().parent.parent / "docs/images/day.svg"
COLUMNS, ROWS = 104, 24
CELL_WIDTH, CELL_HEIGHT, MARGIN = 7.8, 18, 14
FILES = {
    "package.json": json.dumps(
        {"name": "shop", "description": "A web shop for tea", "scripts": {"test": "node test.js"}}
    ),
    "test.js": "require('node:assert').ok(require('./src/orders.js').limit)\n",
    "src/orders.js": "exports.limit = Infinity\n",
    ".claude/agents/api.md": "---\nname: api\ndescription: Keeps the orders API correct\n---\nVersion routes.\n",
    ".claude/skills/release/SKILL.md": "---\nname: release\ndescription: Cut a release\n---\nTag it.\n",
}
DECISION = "We page /orders by cursor, not by offset, because offsets skip rows while orders arrive."


class Recording:
    """What a terminal shows, as frames that each last some seconds."""

    def __init__(self, rig):
        self.rig, self.lines, self.frames = rig, [], []

    def scene(self, title):
        self.lines = [Text.assemble((f"# {title}", "cyan"))]
        self.hold(1)

    def hold(self, seconds):
        console = Console(width=COLUMNS)
        self.frames.append(
            (seconds, [row for line in self.lines for row in line.wrap(console, COLUMNS)][-ROWS:])
        )

    def run(self, command, seconds):
        """Type a command and show its output. Each question is answered with yes."""
        self.lines.append(Text.assemble(("$ ", "green"), (command, "bold")))
        self.hold(1.2)
        child, start = self.rig.spawn(*shlex.split(command), size=(ROWS, COLUMNS)), len(self.lines)
        printed, asks = "", True
        while asks:
            asks = child.expect([pexpect.EOF, r"\[[Yy]/[Nn]\]: "], timeout=120)
            printed += (child.before + child.after if asks else child.before).decode().replace("\r", "")
            shown = printed.replace(str(self.rig.home), "~").replace(str(self.rig.home.parent), "~")
            self.lines[start:] = Text.from_ansi(shown.rstrip("\n")).split(allow_blank=True)
            self.hold(3.5 if asks else seconds)
            if asks:
                child.sendline("y")
        assert child.wait() == 0, printed

    def svg(self):
        """The frames side by side, which an animation slides past the window."""
        width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, ROWS * CELL_HEIGHT + 2 * MARGIN
        total, elapsed, steps, frames = sum(seconds for seconds, _ in self.frames), 0, [], []
        for number, (seconds, rows) in enumerate(self.frames):
            steps.append(f"{100 * elapsed / total:.2f}%{{transform:translateX({-number * width:.0f}px)}}")
            elapsed += seconds
            x = round(number * width) + MARGIN
            frames += (
                f'<text x="{x}" y="{MARGIN + 13 + n * CELL_HEIGHT}">{_spans(row)}</text>'
                for n, row in enumerate(rows)
                if row.plain.strip()
            )
        style = (
            f"text{{font:13px ui-monospace,Menlo,'DejaVu Sans Mono',monospace;white-space:pre}}"
            f"g{{animation:play {total:.1f}s step-end infinite}}@keyframes play{{{''.join(steps)}}}"
        )
        opening = (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height}" width="{width:.0f}">'
        )
        background = '<rect width="100%" height="100%" rx="8" fill="#16181d"/>'
        return "\n".join([opening, f"<style>{style}</style>", background, "<g>", *frames, "</g></svg>\n"])


def _spans(row):
    spans = []
    for text, style, _ in row.render(Console()):
        color = style.color.get_truecolor(MONOKAI).hex if style and style.color else "#e6e6e6"
        is_dim = style and (style.dim or (style.color and style.color.name == "bright_black"))
        weight = ' font-weight="bold"' if style and style.bold else ""
        spans.append(f'<tspan fill="{"#8b949e" if is_dim else color}"{weight}>{escape(text)}</tspan>')
    return "".join(spans)


def open_shop(rig):
    """A repository that Claude Code has been used in, without nafuda."""
    rig.cwd = rig.home / "shop"
    for name, text in FILES.items():
        rig.write(f"shop/{name}", text)
    rig.check("git", "init", "--quiet", "--initial-branch=main")
    rig.commit()
    rig.model.script(say(DECISION))
    rig.ask("claude", "How should we page the /orders list, by offset or by cursor?")


def main():
    with tempfile.TemporaryDirectory() as folder, Rig(folder, "claude") as rig:
        open_shop(rig)
        day = Recording(rig)
        day.scene("Adopt what is already there")
        day.run("nafuda init", 4)
        rig.commit()

        day.scene("Pick up tomorrow. This is a new session, and its model is scripted")
        rig.model.script(say("Cursor paging is drafted. Still to do: a limit on the page size."))
        day.run("claude --permission-mode manual -p 'Start on paging for the /orders list'", 2)
        assert DECISION in rig.model.requests[-1].text
        session = json.loads(rig.check("nafuda", "sessions", "--json"))[0]["id"]
        day.run(f"nafuda sessions {session[:8]}", 7)

        day.scene("Hand off a task, and land it")
        # A woken run works in a worktree of its own, so the path is relative.
        rig.model.script(*edit("src/orders.js", "Infinity", "50"), say("Pages now hold at most 50 orders."))
        day.run("nafuda send api 'Limit a page of /orders to 50' --wake", 1.5)
        day.run("nafuda up --until-idle", 2.5)
        day.run("nafuda land --all", 2.5)
        day.run("git --no-pager log --oneline -2", 6)
        assert "50" in (rig.cwd / "src/orders.js").read_text()
    IMAGE.write_text(day.svg(), "utf-8")


if __name__ == "__main__":
    main()
