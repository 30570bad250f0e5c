"""Finding sections that matter only for some paths, one command or one procedure, and so could load on a trigger."""

import os
import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import count

from nafuda.base.text import clip, one_line
from nafuda.base.words import fold, terms, words
from nafuda.context import paths
from nafuda.context.documents import CODE, HEADING, PARAGRAPH, STEP, Block, Document, Finding

RULE, SKILL = "rule", "skill"

_MIN_BYTES = 200
_MIN_STEPS = 3
_FEW_FILES = 20
_MAX_NAME_CHARACTERS = 28
_MAX_DESCRIPTION_BYTES = 160
_CODE_FOLDERS = ("src", "lib")
_GENERAL = re.compile(
    r"(?i)\b(overview|about|important|critical|always|never|principles?|rules|general|core)\b"
)
_PROCEDURE = re.compile(
    r"(?i)\b(how to|adding|creating|releas(e|ing)|deploy(ing|ment)?|publishing|troubleshooting|debugging|runbook)\b"
)
# Subjects whose sections seldom spell out their command.
_COMMANDS = {r"(?i)\bcommits?\b": "git commit", r"(?i)\b(pull requests?|PRs?)\b": "gh pr"}
_PROGRAM = re.compile(r"(?m)^(?:\$ )?([a-z][\w-]+) [\w-]")
_GLOB = re.compile(r"(?<![^\s`(])(?:[\w.-]+/)*\*[\w.*/-]*\.\w+|(?<![^\s`(])(?:[\w.-]+/)+\*\*(?=`)")


class Suggester:
    """Suggests rules and skills for a project, each under a name of its own."""

    def __init__(self, tree: paths.Tree, max_rule_bytes: int, cwd: str) -> None:
        self._tree, self._max_rule_bytes, self._cwd = tree, max_rule_bytes, cwd
        self._names: set[str] = set()

    def find(self, document: Document, repeated: set[int]) -> Iterator[Finding]:
        """Yield the outermost sections that could move, but none that begins in the lines `repeated`."""
        done = 0
        for heading, body in _sections(document.blocks):
            if heading.first <= done or not body or body[0].first in repeated:
                continue
            is_worth_it = document.size(heading.first, body[-1].last) >= _MIN_BYTES
            if is_worth_it and (finding := self._suggest(document, heading, body)):
                done = body[-1].last
                yield finding

    def _suggest(self, document: Document, heading: Block, body: list[Block]) -> Finding | None:
        title = one_line(re.sub(r"^[\W\d]+|[`*]", "", heading.text))
        first, last = heading.first, body[-1].last
        fits = document.size(first, last) <= self._max_rule_bytes
        glob = self._find_glob(heading, body, os.path.dirname(document.source.path)) if fits else ""
        program = _find_command(heading, body) if fits else ""
        is_apart = _is_leaf(body) and not (glob or program or _GENERAL.search(title))
        has_steps = sum(block.kind == STEP for block in body) >= _MIN_STEPS
        is_long = not fits and heading is not document.blocks[0]
        if _PROCEDURE.search(title) or (is_apart and (has_steps or is_long)):
            kind, advice = SKILL, "a skill, loaded when a prompt needs it"
            options = ["--description", _describe(title, body)]
        elif glob or program:
            kind, advice = RULE, f"a rule, given only for {glob or f'`{program}`'}"
            options = ["--path", glob] if glob else ["--command", program]
        else:
            return None
        place = f"{os.path.relpath(document.source.path, self._cwd)}:{first}-{last}"
        if not f"{self._cwd}/".startswith(f"{self._tree.root}/"):
            options += ["--project", self._tree.root]
        command = shlex.join(["nafuda", kind, "new", self._new_name(title), *options, "--from", place])
        return document.finding(kind, first, last, f'"{clip(title, 80)}" could be {advice}.', command)

    def _find_glob(self, heading: Block, body: list[Block], folder: str) -> str:
        """Return a glob for the part of the project that the section is about, or "".

        It must hold every path that the section names. Either the heading names it too, or those are several.
        """
        if glob := _GLOB.search(heading.text):
            return glob[0]
        text = "\n".join(block.text for block in (heading, *body))
        named = (self._tree.locate(path, folder) for path, _ in paths.mentions(text))
        found = {places[0] for places in named if len(places) == 1 and not places[0].startswith("../")}
        subject = set(terms(heading.text))
        if found:
            common = os.path.commonpath(found)
            places = [path for path in (common, os.path.dirname(common)) if self._tree.is_folder(path)]
            chosen = [path for path in places if subject & set(terms(os.path.basename(path)))][:1]
            chosen = chosen or [common] * (len(found) > 1 and _is_leaf(body))
        else:
            chosen = [path for word in words(heading.text) for path in self._tree.by_name.get(word, ())]
        if len(chosen) != 1 or not self._is_part(chosen[0]):
            return ""
        return f"{chosen[0]}/**"

    def _is_part(self, path: str) -> bool:
        """Return whether the path is a folder that much work never touches."""
        if path in ("", ".", *_CODE_FOLDERS) or not self._tree.is_folder(path) or not path.isprintable():
            return False
        top = path.partition("/")[0]
        whole = [file for file in self._tree.files if top not in _CODE_FOLDERS or file.startswith(f"{top}/")]
        return sum(file.startswith(f"{path}/") for file in whole) <= max(_FEW_FILES, len(whole) * 2 / 3)

    def _new_name(self, title: str) -> str:
        """Return a name that no rule, skill or earlier suggestion has."""
        plain = " ".join(re.findall(r"[a-z0-9]+", fold(title)))
        short = textwrap.shorten(plain, _MAX_NAME_CHARACTERS, placeholder="")
        name = stem = short.replace(" ", "-") or "section"
        for number in count(2):
            files = (f"{self._tree.root}/.nafuda/{each}" for each in (f"rules/{name}.md", f"skills/{name}"))
            if name not in self._names and not any(map(os.path.lexists, files)):
                break
            name = f"{stem}-{number}"
        self._names.add(name)
        return name


def _sections(blocks: list[Block]) -> Iterator[tuple[Block, list[Block]]]:
    """Yield each heading with all that is under it, but not a title that has the whole file under it."""
    for at, heading in enumerate(blocks):
        if heading.kind == HEADING:
            later = (n for n in range(at + 1, len(blocks)) if 0 < blocks[n].level <= heading.level)
            end = next(later, len(blocks))
            if at or end < len(blocks) or not any(block.level for block in blocks[1:]):
                yield heading, blocks[at + 1 : end]


def _is_leaf(body: list[Block]) -> bool:
    return all(block.kind != HEADING for block in body)


def _find_command(heading: Block, body: list[Block]) -> str:
    """Return the command that the heading names, if the section runs it more than any other. Otherwise ""."""
    for pattern, command in _COMMANDS.items():
        if re.search(pattern, heading.text):
            return command
    code = [block.text for block in body if block.kind == CODE]
    code += [span for block in body if block.kind != CODE for span in re.findall("`([^`]+)`", block.text)]
    commonest = Counter(_PROGRAM.findall("\n".join(code))).most_common(1)
    return next((program for program, _ in commonest if program in words(heading.text)), "")


def _describe(title: str, body: list[Block]) -> str:
    """Return the title with the section's first sentence, by which a prompt can find the skill."""
    prose = (block.text for block in body if block.kind in (PARAGRAPH, STEP) and "|" not in block.text)
    sentence = re.split(r"(?<=[.:])\s", next(prose, "").replace("`", "").replace("**", ""))[0]
    return clip(one_line(f"{title}. {sentence}"), _MAX_DESCRIPTION_BYTES)
