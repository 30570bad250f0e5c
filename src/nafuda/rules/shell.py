"""Finding the programs that a shell command runs, and the files that it names, with tree-sitter's grammar of Bash."""

import os
import re
import time
from collections.abc import Iterator
from itertools import dropwhile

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
_REDIRECTIONS = ("<", "<<<", ">", ">>", "&>", "&>>", ">&")
_SCOPES = ("command_substitution", "process_substitution", "subshell")
_HEREDOC = re.compile(r"""(?<!<)<<(-?)[ \t]*(['"\\]?)([\w.-]+)(?:(?!\\)\2)?""")
_QUOTED = re.compile(r"""(?s)'([^']*+)'|\$'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)"|\\(.)""")


class Script(Record):
    """What a command does, as far as its text shows. Paths are from the folder where it starts."""

    commands: list[list[str]]  # each is a program's file name, and its arguments
    named: list[str]  # the arguments, taken as paths
    written: list[str]  # the files that output is redirected to


class _Command(Record):
    """A simple command, without its quotes."""

    words: list[str]
    redirections: list[tuple[str, str]]  # each operator, with the word after it
    scopes: list[Node]  # the substitutions in it, and the subshells that follow it


def parse(command: str, deadline: float) -> Script:
    """Return what the command does. Raise TimeoutError at the deadline, which is by `time.thread_time`."""
    return _Reader(deadline).read(command)


class _Reader:
    def __init__(self, deadline: float) -> None:
        self._deadline, self._script = deadline, Script([], [], [])
        self._scopes: list[tuple[bytes, Node, str]] = []  # still to be read: the source, the node, its folder
        self._heredocs: dict[str, tuple[str, bool]] = {}  # each body, and whether the shell expands it

    def read(self, text: str) -> Script:
        self._add_text(text, "")
        while self._scopes:
            source, scope, folder = self._scopes.pop()
            previous = folder
            for command in self._split(source, scope):
                program, *arguments = command.words or [""]
                if program in ("cd", "pushd", "popd"):
                    goes_back = program == "popd" or arguments == ["-"]
                    target = _locate(folder, arguments[-1] if arguments else "~")
                    previous, folder = folder, previous if goes_back else target
                self._add_command(command, folder)
                self._scopes += ((source, node, folder) for node in command.scopes)
        return self._script

    def _add_text(self, text: str, folder: str) -> None:
        source = self._without_heredocs(text).encode(errors="replace")
        # The grammar is quadratic over a pipeline, and can join the next line to it. A list has the same commands.
        as_list = source.replace(b"|", b"&")

        def read(offset: int, _point: object) -> bytes:
            return as_list[offset : offset + _CHUNK_BYTES] if time.thread_time() < self._deadline else b""

        self._scopes.append((source, Parser(_BASH).parse(read).root_node, folder))
        self._check_time()

    def _without_heredocs(self, text: str) -> str:
        """Return the text with `<<< KEY` for each here-document, since the grammar often mistakes where one ends."""
        position = 0
        while start := _HEREDOC.search(text, position):
            self._check_time()
            (dash, quote, delimiter), position = start.groups(), start.end()
            first = text.find("\n", position)
            last_line = re.compile("\n" + "\t*" * len(dash) + re.escape(delimiter) + r"(?![^\n)])")
            if first >= 0 and (end := last_line.search(text, first)):
                key, position = f"heredoc:{len(self._heredocs)}", start.start()
                self._heredocs[key] = text[first : end.start()], not quote
                text = f"{text[:position]}<<< {key}{text[start.end() : first]}{text[end.end() :]}"
        return text

    def _add_command(self, command: _Command, folder: str) -> None:
        words, stdin = command.words, ""
        self._script.named.extend(_locate(folder, word) for word in words[1:])
        for operator, word in command.redirections:
            if operator == "<<<":
                stdin, is_expanded = self._heredocs.get(word, (word, False))
                if is_expanded and re.search(r"\$\(|`", stdin):
                    self._add_text('text="{}\n"'.format(re.sub(r'\\*"', "", stdin)), folder)
            elif operator == "<":
                self._script.named.append(_locate(folder, word))
            elif not (operator == ">&" and re.fullmatch(r"\d*-?", word)):
                self._script.written.append(_locate(folder, word))
        while words:
            self._check_time()
            program, arguments = os.path.basename(words[0]), words[1:]
            self._script.commands.append([program, *arguments])
            if inner := _inner_script(program, arguments, stdin):
                self._add_text(inner, folder)
            words = _wrapped_command(program, arguments)

    def _split(self, source: bytes, scope: Node) -> Iterator[_Command]:
        command = _Command([], [], [])
        for role, node in _list_words(scope):
            self._check_time()
            if role == "scope":
                command.scopes.append(node)
                continue
            word = source[node.start_byte : node.end_byte].decode(errors="replace")
            if role == "name" or word.startswith("\n"):
                yield command
                command = _Command([], [], [])
            word = _QUOTED.sub(_unquote, word.lstrip("\n"))
            if role in _REDIRECTIONS:
                command.redirections.append((role, word))
            else:
                command.words.append(word)
        yield command

    def _check_time(self) -> None:
        if time.thread_time() >= self._deadline:
            raise TimeoutError


def _locate(folder: str, word: str) -> str:
    """Return the path that a word names. One that starts with a variable is taken to be outside the project."""
    if word.startswith("$"):
        return f"/{word}"
    return word if word.startswith("~") else os.path.join(folder, word)


def _inner_script(program: str, arguments: list[str], stdin: str) -> str:
    """Return the text that `eval` or a shell runs."""
    if program not in _SHELLS:
        return " ".join(arguments) if program == "eval" else ""
    if after := list(dropwhile(lambda word: not re.fullmatch(r"-(?=.*c)[a-z]+", word), arguments)):
        return next((word for word in after if not word.startswith("-")), "")
    return stdin if "-s" in arguments or all(re.match("-|pipefail", word) for word in arguments) else ""


def _wrapped_command(program: str, arguments: list[str]) -> list[str]:
    """Return the words of the command that a program such as `sudo` runs."""
    if program not in _WRAPPERS or (program == "command" and arguments[:1] in (["-v"], ["-V"])):
        return []
    words = iter(arguments)
    for word in words:
        with_value = [letter in _WRAPPERS[program] for letter in word] if re.match(r"-\w", word) else []
        if sum(with_value) == 1 and with_value[-1]:
            next(words, None)
        elif not re.match(r"-|\w+=|([\d.]+[smhd]?|\$\w+|\{)$", word):  # an option, a variable or a duration
            return [word, *words]
    return []


def _list_words(scope: Node) -> Iterator[tuple[str, Node]]:
    """Yield each word in order, as a "name", an "argument" or after a redirection's operator; and each "scope"."""
    cursor, previous = scope.walk(), ""
    has_next = cursor.goto_first_child()
    while has_next and (node := cursor.node):
        if node.type == "command_name":
            yield "name", node
        elif cursor.field_name in ("argument", "destination") or previous == "<<<":
            yield previous if previous in _REDIRECTIONS else "argument", node
        if node.type in _SCOPES:
            yield "scope", node
        previous = node.type
        if node.type in _SCOPES or not cursor.goto_first_child():
            while not (has_next := cursor.goto_next_sibling()) and cursor.goto_parent():
                previous = cursor.node.type if cursor.node else ""


def _unquote(quoted: re.Match[str]) -> str:
    """Return what one quoted or escaped part of a word stands for. `shlex` takes quadratic time over a long one."""
    single, with_escapes, double, escaped = (group or "" for group in quoted.groups())
    with_escapes = re.sub(r"\\(.)", lambda it: {"n": "\n", "t": "\t"}.get(it[1], it[1]), with_escapes)
    return single + with_escapes + re.sub(r'\\(?:\n|([$`"\\]))', r"\1", double) + escaped.strip("\n")
