"""Making PostgreSQL take the store's SQL, and its values, as SQLite does."""

import itertools
import re
from functools import lru_cache

from psycopg import adapters as default_adapters
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Dumper, Loader

_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|--.*|\bLIKE \?(?! ESCAPE)|\?""")

# PostgreSQL's text cannot hold NUL. It is escaped with the next control character, which keeps the order.
_ESCAPED = re.compile("\1([\1\2])")


@lru_cache(maxsize=256)
def translate(sql: str) -> bytes:
    """Return the SQL with numbered parameters, and with a LIKE that ignores case and has no escape character."""
    numbers = itertools.count(1)

    def translate_token(token: re.Match[str]) -> str:
        if token[0] == "?":
            return f"${next(numbers)}"
        return f"ILIKE ${next(numbers)} ESCAPE ''" if token[0] == "LIKE ?" else token[0]

    return _TOKEN.sub(translate_token, sql).encode()


def register_adapters(adapters: AdaptersMap) -> None:
    """Make a connection convert text, booleans and numbers as SQLite does."""
    adapters.register_dumper(str, _TextDumper)
    adapters.register_dumper(bool, _BoolDumper)
    adapters.register_loader("text", _TextLoader)
    adapters.register_loader("name", _TextLoader)
    adapters.register_loader("numeric", _NumericLoader)


class _TextDumper(Dumper):
    def dump(self, obj: str) -> bytes:
        data = obj.encode("utf-8", "replace")  # a lone surrogate, from a broken argument or file name
        return data.replace(b"\1", b"\1\2").replace(b"\0", b"\1\1")


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        text = str(data, "utf-8", "ignore")
        return _ESCAPED.sub(lambda pair: chr(ord(pair[1]) - 1), text) if "\1" in text else text


class _BoolDumper(Dumper):
    oid = default_adapters.types["int2"].oid

    def dump(self, obj: bool) -> bytes:
        return b"1" if obj else b"0"


class _NumericLoader(Loader):
    """Loads the results of SUM and AVG as int or float, not Decimal."""

    def load(self, data: Buffer) -> int | float:
        raw = bytes(data)
        return float(raw) if b"." in raw else int(raw)
