"""Reading one file on from its position. However large the file or its lines, one stretch is in memory."""

from collections.abc import Callable, Iterator

from nafuda.store.watches import Position
from nafuda.watch.logs import positions, scanning
from nafuda.watch.logs.files import MARKED, STRETCH, LogFile
from nafuda.watch.logs.scanning import ENDED, GROWING, Entry

Scanner = Callable[[str, int], tuple[list[Entry], int]]


def read_on(
    file: LogFile, position: Position, state: int, scan: Scanner = scanning.scan
) -> Iterator[tuple[list[Entry], Position | None]]:
    """The errors of each stretch, and the position after it. An archive has a position only at its end."""
    known = file.encoding()
    encoding = known or "utf-8"
    # Nothing is replaced, so that bytes can be counted back.
    errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    offset, in_long_line = position.offset, position.in_long_line
    data = b""
    while data := data + file.read(offset + len(data), STRETCH - len(data)):
        is_full = len(data) == STRETCH
        text = (data if encoding == "utf-8" else data[: len(data) & ~1]).decode(encoding, errors)
        if in_long_line:
            entries: list[Entry] = []
            used = text.find("\n") + 1
            used, in_long_line = used or len(text), not used
        else:
            entries, used = _scanned(text, GROWING if is_full else state, scan)
            if is_full and not used:  # one line or one error fills the stretch, so its start must do
                in_long_line = "\n" not in text
                entries, used = _scanned(text if in_long_line else text[: text.rfind("\n") + 1], ENDED, scan)
        if not used:
            break
        size = len(text[:used].encode(encoding, errors))
        start, data = data[: min(size, MARKED)], data[size:]
        offset += size
        # Among bytes that are not text, an error's words are a program's own strings.
        entries = entries if known else [entry for entry in entries if entry.lines[0].isprintable()]
        if file.is_packed:
            yield entries, None
            continue
        after = position.replace(offset=offset, mark=file.mark(offset), in_long_line=in_long_line)
        if not positions.holds(position, file) or file.read(position.offset, len(start)) != start:
            return  # it was truncated under our hands; the next look finds where these lines went
        yield entries, (position := after)
    if file.is_packed:
        yield [], positions.spent(position, file)


def _scanned(text: str, state: int, scan: Scanner) -> tuple[list[Entry], int]:
    """The errors, and how many characters are done with. Half a line waits for its end."""
    text = _with_newlines(text)
    if state == ENDED:
        return scan(text if text.endswith("\n") else f"{text}\n", state)[0], len(text)
    whole = text[: text.rfind("\n") + 1]
    # Half a line may well belong to the error before it.
    entries, unread = scan(whole, GROWING if text[len(whole) :][:1] in (" ", "\t") else state)
    return entries, len(whole) - unread


def _with_newlines(text: str) -> str:
    """A carriage return alone, as after a progress bar, ends a line too. The length stays the same."""
    return text.replace("\r\n", " \n").replace("\r", "\n") if "\r" in text else text
