"""Making PostgreSQL take the store's SQL, and its values, as SQLite does."""

import itertools
import re
from functools import lru_cache

from psycopg import adapters as standard
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Dumper, Loader

_PIECES = re.compile(r"""'[^']*'|"[^"]*"|--.*|\bLIKE \?(?! ESCAPE)|\?""")

# PostgreSQL's text cannot hold NUL. It is spelled with the next control character, which keeps the order.
_ESCAPE = b"\1"
_ESCAPED = re.compile(b"\1([\1\2])")


@lru_cache(maxsize=256)
def query(sql: str) -> bytes:
    """With numbered parameters, and a LIKE that ignores ASCII case and gives the backslash no meaning."""
    numbers = itertools.count(1)

    def translated(piece: re.Match[str]) -> str:
        if piece[0] == "?":
            return f"${next(numbers)}"
        return f"ILIKE ${next(numbers)} ESCAPE ''" if piece[0] == "LIKE ?" else piece[0]

    return _PIECES.sub(translated, sql).encode()


def adapt(adapters: AdaptersMap) -> None:
    adapters.register_dumper(str, _TextOut)
    adapters.register_dumper(bool, _FlagOut)
    adapters.register_loader("text", _TextIn)
    adapters.register_loader("name", _TextIn)
    adapters.register_loader("numeric", _NumberIn)


class _TextOut(Dumper):
    def dump(self, obj: str) -> bytes:
        data = obj.encode("utf-8", "replace")  # half a surrogate pair, from a broken argument or file name
        return data.replace(_ESCAPE, b"\1\2").replace(b"\0", b"\1\1")


class _TextIn(Loader):
    def load(self, data: Buffer) -> str:
        raw = bytes(data)
        if _ESCAPE in raw:
            raw = _ESCAPED.sub(lambda pair: bytes([pair[1][0] - 1]), raw)
        return raw.decode("utf-8", "ignore")


class _FlagOut(Dumper):
    oid = standard.types["int2"].oid

    def dump(self, obj: bool) -> bytes:
        return b"1" if obj else b"0"


class _NumberIn(Loader):
    """What SUM and AVG give."""

    def load(self, data: Buffer) -> int | float:
        raw = bytes(data)
        return float(raw) if b"." in raw else int(raw)
