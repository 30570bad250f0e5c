"""Finding the programs that a shell command runs, and the files that it names, with tree-sitter's grammar of Bash."""

import os
import re
import shlex
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from nafuda.base.record import Record

_BASH = Language(tree_sitter_bash.language())
_CHUNK_BYTES = 1024  # the deadline is checked between reads
_SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
# Programs that run their arguments, each with the letters of its options that take a value.
_WRAPPERS = {
    "command": "", "doas": "uC", "env": "uC", "exec": "a", "nice": "n", "nohup": "", "setsid": "", "stdbuf": "eio",
    "sudo": "CDghpRrTtUu", "time": "fo", "timeout": "ks", "xargs": "adEILnPs",
}  # fmt: skip


class Script(Record):
    """What a command does, as far as its text shows. Paths are from the folder where it starts."""

    commands: list[list[str]]  # each is a program's file name, and its arguments
    named: list[str]  # the arguments, taken as paths
    written: list[str]  # the files that output is redirected to


def parse(command: str, deadline: float) -> Script:
    """Return what the command does. Raise TimeoutError at the deadline, which is by `time.monotonic`."""
    script, pending = Script([], [], []), [(command, "")]
    while pending:
        text, folder = pending.pop()
        for words, inputs, outputs in _split(text, deadline):
            script.named.extend(os.path.join(folder, path) for path in (*words[1:], *inputs))
            script.written.extend(os.path.join(folder, path) for path in outputs)
            while words:
                program, arguments = os.path.basename(words[0]), words[1:]
                script.commands.append([program, *arguments])
                if program == "cd" and arguments:
                    folder = os.path.join(folder, arguments[-1])
                elif inner := _inner_script(program, arguments):
                    pending.append((inner, folder))
                words = _wrapped_command(program, arguments)
    return script


def _inner_script(program: str, arguments: list[str]) -> str:
    """Return the text that `eval` or `sh -c` runs."""
    if program == "eval":
        return " ".join(arguments)
    pairs = pairwise(arguments) if program in _SHELLS else ()
    return next((text for option, text in pairs if re.fullmatch(r"-[a-z]*c[a-z]*", option)), "")


def _wrapped_command(program: str, arguments: list[str]) -> list[str]:
    """Return the words of the command that a program such as `sudo` runs."""
    if program not in _WRAPPERS or (program == "command" and arguments[:1] in (["-v"], ["-V"])):
        return []
    words = iter(arguments)
    for word in words:
        if re.fullmatch(r"-\w+", word) and word[-1] in _WRAPPERS[program]:
            next(words, None)
        elif not re.match(r"-|\w+=|[\d.]+[smhd]?$", word):  # an option, a variable or a duration
            return [word, *words]
    return []


def _split(text: str, deadline: float) -> Iterator[tuple[list[str], list[str], list[str]]]:
    """Yield the words of each simple command, and the files that its input and output are redirected to."""
    source = text.encode(errors="replace")
    # The grammar takes quadratic time over a pipeline, and can join the next line to it. A list has the same commands.
    as_list = source.replace(b"|", b"&")

    def read(offset: int, _point: object) -> bytes:
        return as_list[offset : offset + _CHUNK_BYTES] if time.monotonic() < deadline else b""

    scopes = [Parser(_BASH).parse(read).root_node]
    while scopes:
        words, inputs, outputs = list[str](), list[str](), list[str]()
        for role, node in _list_words(scopes.pop(), scopes):
            if time.monotonic() >= deadline:
                break
            word = source[node.start_byte : node.end_byte].decode(errors="replace")
            if role == "name" or word.startswith("\n"):
                yield words, inputs, outputs
                words, inputs, outputs = [], [], []
            (inputs if role == "<" else outputs if ">" in role else words).append(_unquote(word))
        yield words, inputs, outputs
    if time.monotonic() >= deadline:
        raise TimeoutError


def _list_words(scope: Node, substitutions: list[Node]) -> Iterator[tuple[str, Node]]:
    """Yield each word in order, as a "name", an "argument" or after a redirection's operator.

    A substitution is a script of its own, and is added to `substitutions` instead.
    """
    cursor, previous = scope.walk(), ""
    has_next = cursor.goto_first_child()
    while has_next and (node := cursor.node):
        if node.type == "command_name" or (previous == "ERROR" and cursor.field_name):
            yield "name", node  # what follows `<<EOF &` on its line is taken for more arguments
        elif cursor.field_name in ("argument", "destination"):
            yield previous if previous in ("<", ">", ">>", "&>", "&>>", ">&") else "argument", node
        is_nested = node.type in ("command_substitution", "process_substitution")
        substitutions += [node] if is_nested else []
        previous = node.type
        if is_nested or not cursor.goto_first_child():
            while not (has_next := cursor.goto_next_sibling()) and cursor.goto_parent():
                previous = cursor.node.type if cursor.node else ""


def _unquote(word: str) -> str:
    if re.search(r"""['"\\]""", word):
        with suppress(ValueError):
            return " ".join(shlex.split(word.replace("\\\n", "")))
    return word
