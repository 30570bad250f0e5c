"""Logs as real programs write them: what is an error, what belongs to it, and whose it is."""

import random
import string
from collections import Counter
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nafuda.store.watches import Position
from nafuda.watch.logs import following
from nafuda.watch.logs.files import CHUNK_BYTES, LogFile
from nafuda.watch.logs.grouping import ErrorGrouper
from nafuda.watch.logs.scanning import ENDED, GROWING, PAUSED
from nafuda.watch.logs.traces import SourceResolver

LOGS = Path(__file__).parent / "logs"
BILLING = "api/src/main/java/com/shop/Billing.java"
FILES = ("api/orders.py", "api/orders.js", "api/pay.go", "api/stock.rs", "api/refund.rb", BILLING)
FILES += (
    "web/cart.py",
    "web/cart.js",
    "web/views.py",
    "web/app.rb",
    "main.py",
    "api/pay.php",
    "web/index.php",
    "web/main.js",
    "web/cart.ts",
    "web/test_cart.py",
    "api/pay.c",
    "api/CMakeLists.txt",
    "api/Main.kt",
    "api/cart.ex",
    "api/main.tf",
    "web/page.tsx",
    "api/src/shop/Orders.java",
)
TOTAL, UNREADABLE = "KeyError: 'total'", "RuntimeError: the order is unreadable"
POOL, MAP = "TimeoutError: QueuePool limit", "TypeError: Cannot read properties"
# Each has one incident: its count, its file, and words of its headline.
EXPECTED = {
    "python-chained": (2, "api/orders.py", "RuntimeError: the order is unreadable"),
    "python-group": (1, "api/orders.py", "KeyError: 'total'"),
    "python-nested-group": (1, "api/orders.py", "FileNotFoundError"),
    "python-asyncio": (1, "api/orders.py", "KeyError: 'in task'"),
    "python-interleaved": (1, "api/orders.py", POOL),
    "python-line-by-line": (1, "api/orders.py", POOL),
    "python-json": (1, "api/orders.py", POOL),
    "uvicorn": (1, "api/orders.py", POOL),
    "django": (2, "api/orders.py", POOL),
    "docker": (1, "api/orders.py", POOL),
    "compose": (1, "api/orders.py", POOL),
    "syslog": (1, "api/orders.py", POOL),
    "loguru": (2, "api/orders.py", "KeyError: 'total'"),
    "loguru-json": (2, "api/orders.py", "KeyError: 'total'"),
    "structlog": (2, "api/orders.py", "KeyError: 'total'"),
    "structlog-logfmt": (1, "api/orders.py", "KeyError: 'total'"),
    "pino-pretty": (2, "web/cart.js", MAP),
    "winston-simple": (1, "web/cart.js", MAP),
    "node": (1, "web/cart.js", MAP),
    "node-named": (1, "api/orders.js", "Declined: card"),
    "node-console": (1, "api/orders.js", "Request failed: AssertionError"),
    "pino": (2, "web/cart.js", MAP),
    "winston": (1, "web/cart.js", MAP),
    "winston-colour": (1, "web/cart.js", MAP),
    "kubernetes": (1, "web/cart.js", MAP),
    "java": (1, BILLING, "NestedServletException"),
    "go": (1, "api/pay.go", "nil pointer dereference"),
    "rust": (1, "api/stock.rs", "index out of bounds"),
    "ruby": (1, "api/refund.rb", "undefined method"),
    "ruby-logger": (1, "api/refund.rb", "undefined method"),
    "rust-overflow": (1, "", "stack overflow"),
    "php": (1, "api/pay.php", "Uncaught RuntimeException"),
    "postgres": (2, "", "duplicate key"),
    "postgres-json": (2, "", "duplicate key"),
    "rails": (1, "api/refund.rb", "undefined method"),
    "nginx": (2, "", "Connection refused"),
    "logfmt": (2, "api/pay.go", "charge failed"),
    "plain-exception": (1, "api/orders.py", "Exception: no total"),
    "python-thread": (1, "api/orders.py", UNREADABLE),
    "rich-handler": (1, "api/orders.py", TOTAL),
    "rich-chained": (1, "api/orders.py", UNREADABLE),
    "rich-ascii": (1, "api/orders.py", UNREADABLE),
    "rich-group": (1, "api/orders.py", "ExceptionGroup: two"),
    "structlog-rich": (1, "api/orders.py", UNREADABLE),
    "pytest": (1, "api/orders.py", TOTAL),
    "pytest-short": (1, "api/orders.py", TOTAL),
    "pytest-line": (1, "api/orders.py", TOTAL),
    "pytest-native": (1, "api/orders.py", TOTAL),
    "pytest-no": (1, "web/test_cart.py", TOTAL),
    "pytest-chained": (1, "api/orders.py", UNREADABLE),
    "pytest-collect": (1, "web/test_cart.py", "ModuleNotFoundError"),
    "unittest": (1, "api/orders.py", TOTAL),
    "node-cause": (1, "api/orders.js", "Error: no total"),
    "node-syntax": (1, "web/cart.js", "SyntaxError"),
    "node-names": (5, "", "disk interrupt"),
    "tsc": (1, "web/cart.ts", "TS2322"),
    "tsc-pretty": (1, "web/cart.ts", "TS2322"),
    "esbuild": (1, "web/main.js", "Could not resolve"),
    "vite-build": (1, "web/main.js", "Could not resolve"),
    "vite-dev": (1, "web/main.js", "Failed to resolve import"),
    "webpack": (1, "web/main.js", "web/main.js"),
    "jest": (1, "api/orders.js", MAP),
    "npm": (1, "", "Missing script"),
    "gcc-fatal": (1, "api/pay.c", "gone.h"),
    "make-gcc": (1, "api/pay.c", "undeclared"),
    "make-ld": (1, "api/pay.c", "undefined reference"),
    "make": (1, "", "No rule to make target"),
    "cargo": (1, "api/stock.rs", "mismatched types"),
    "cargo-test": (1, "api/stock.rs", "assertion"),
    "cmake": (1, "api/CMakeLists.txt", "CMake Error"),
    "gradle": (1, "api/Main.kt", "Unresolved reference"),
    "next-dev": (1, "web/page.tsx", "page.tsx"),
    "next-build": (1, "web/page.tsx", "Failed to compile"),
    "terraform": (1, "api/main.tf", "Unsupported argument"),
    "elixir": (1, "api/cart.ex", "ArithmeticError"),
    "python-keys": (6, "api/orders.py", "KeyError"),
    "javac": (1, BILLING, "cannot find symbol"),
    "java-util-logging": (1, BILLING, "IllegalStateException"),
    "java-no-level": (1, "api/src/shop/Orders.java", "RuntimeException: no total"),
    "logcat": (1, "", "order 17 has no total"),
    "logcat-trace": (1, BILLING, "IllegalStateException"),
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def read(root, *pieces, between=GROWING, last=PAUSED):
    """The error groups in a log that is written piece by piece, and read after each."""
    grouper, position = ErrorGrouper(SourceResolver(str(root))), Position("f", "app.log", "app.log", 0)
    with open(root / "app.log", "wb", buffering=0) as stream:
        file = LogFile(stream.name)
        for number, piece in enumerate(pieces, 1):
            stream.write(piece if isinstance(piece, bytes) else piece.encode())
            for entries, after in following.read_from(
                file, position, last if number == len(pieces) else between
            ):
                grouper.add("app.log", "app.log", 0, entries)
                position = after
        file.close()
    return grouper.error_groups()


def sample(name):
    return (LOGS / f"{name}.log").read_text()


@pytest.mark.parametrize("name", EXPECTED)
def test_a_programs_error_is_one_incident_in_the_right_file_however_it_is_saved(root, name):
    text, (count, file, words) = sample(name), EXPECTED[name]

    [found] = read(root, text)

    assert (found.count, found.file) == (count, file)
    assert words in found.headline and "\x1b" not in found.sample and "INFO" not in found.sample
    for saved in (text.replace("\n", "\r\n"), *map(text.encode, ("utf-8-sig", "utf-16", "utf-16-be"))):
        assert read(root, saved) == [found]
    assert read(root, *text.splitlines(keepends=True)) == [found]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(sorted(EXPECTED)), min_size=1, max_size=3), st.lists(st.integers(0, 3000)))
@pytest.mark.slow
def test_it_makes_no_difference_where_the_writing_is_interrupted(root, names, cuts):
    data = "INFO 次へ\n".join(map(sample, names)).encode()
    edges = [0, *sorted(cuts), None]
    assert read(root, *(data[start:end] for start, end in pairwise(edges))) == read(root, data)


@pytest.mark.parametrize("name", ["quiet", "healthy-builds"])
def test_lines_that_only_speak_of_errors_raise_no_alarm(root, name):
    assert [found.sample for found in read(root, sample(name))] == []


def test_no_break_spaces_hide_no_error(root):
    assert read(root, sample("logcat").replace(" ", "\xa0")) == read(root, sample("logcat"))


def test_an_error_is_not_swallowed_by_the_one_before_it(root):
    names = ["pytest", "rich-handler", "make-gcc", "cargo", "logcat", "vite-dev", "make-ld", "unittest"]
    margin = " " * 20 + "ERROR    the disk is full\n"  # Rich leaves out a time that repeats
    text = "".join(map(sample, names)).replace("gcc -Wall", margin + "gcc -Wall", 1)
    assert sum(found.count for found in read(root, text)) == len(names) + 1


def test_a_banner_that_looks_like_a_tests_title_holds_nothing_back(root):
    text = "____ shop ____\n09:00:00 ERROR boom\n09:00:01 INFO next\n"
    assert [found.headline for found in read(root, text, last=GROWING)] == ["09:00:00 ERROR boom"]


@pytest.mark.parametrize(
    "line",
    [
        "ERROR boom",
        "error: boom",
        "Error: boom",
        "[ERROR] boom",
        "CRITICAL:shop:boom",
        "2027-03-01T09:00:00Z ERROR request_id=7 boom",
        "2027-03-01T09:00:00Z error boom",
        "2027-03-01 09:00:00,123 - shop - ERROR - boom",
        "2027-03-01 09:00:00.123 | ERROR    | shop:pay:12 - boom",
        "2027-03-01 09:00:00 [error    ] boom",
        "2027-03-01 09:00:00 ValueError: boom",
        "[2027-03-01 09:00:00,123: ERROR/ForkPoolWorker-1] boom",
        "[2027-03-01 09:00:00] production.ERROR: boom",
        "[Mon Mar 01 09:00:00.1 2027] [proxy:error] [pid 7] boom",
        "[09:00:00 ERR] boom",
        "2027-03-01T09:00:00.000Z\terror\tpay/pay.go:9\tboom",
        "2027-03-01 09:00:00 UTC [81] FATAL:  boom",
        "E0301 09:00:00.000001       1 pay.go:9] boom",
        "Mar  1 09:00:00 box sshd[7]: error: boom",
        "Mar  1 09:00:00 box kernel: boom[7]: segfault at 0 ip 000055",
        "fail: Shop.Pay[0] boom",
        '{"severity": "ERROR", "message": "boom"}',
        '{"log.level": "error", "message": "failed", "error.message": "boom"}',
        '{"level": "error", "detail": "boom"}',
        '{"level": "error", "message": "boom", "cut": "sho',
        '{"msg": "boom", "level": "50"},',
    ],
)
def test_an_error_of_one_line_is_found_among_others(root, line):
    [found] = read(root, f"INFO before\n{line}\nINFO after\n")
    assert "boom" in found.headline


def test_repeats_are_one_kind_and_different_errors_are_not(root):
    alike = [
        "Mon Mar 1 09:00:00 ERROR order 7 of ann@example.com failed in 35ms req=ab id: Xk_z-Q at 0x7f3a",
        "Tue Apr 13 19:10:59 ERROR order -1,200 of b.b@example.org failed in 1.5 s req=77 id: 9 at 0xffff",
    ]
    ids = ["3f2b8c1e-0d4a-4b6e-9a7c-5e1f2d3c4b5a", "deadbeef-face-4abc-bade-abcdefabcdef"]
    different = ["KeyError: 'price'", "KeyError: 'sku'", "ERROR disk A is full", "ERROR disk B is full"]
    text = "\n".join([*different, *alike, *(f"ERROR [{each}] timed out" for each in ids), ""])
    assert Counter(found.count for found in read(root, text)) == {2: 2, 1: 4}


@pytest.mark.parametrize(
    "error",
    [
        "ERROR request {id} got HTTP {code}",
        "ERROR the bank returned {code} for order {id}",
        "ERROR GET /orders/{id} -> {code}",
        "ERROR POST https://bank.example/pay/{id} {code}",
        "ERROR the bank answered with a {code} for order {id}",
        "ERROR order {id} got {code} from the bank",
        "ERROR order {id}: <Response [{code}]>",
        "ERROR API error ({code}) for order {id}",
        "ERROR job {id} ended with exit status {code}",
        "level=error msg=refused status_code={code} took={id}ms",
        "OSError: [Errno {code}] on block {id}",
        '{{"level": "error", "msg": "refused", "status": {code}, "bytes": {id}}}',
        'Traceback (most recent call last):\n  File "api/orders.py", line {code}, in total\nKeyError: {id}',
    ],
)
def test_a_number_that_says_what_went_wrong_tells_errors_apart(root, error):
    text = "".join(error.format(code=code, id=id) + "\n" for code in (404, 500) for id in (401, 502, 7))
    assert [found.count for found in read(root, text)] == [3, 3]


def test_half_a_line_or_half_a_traceback_waits_for_the_rest_but_not_for_ever(root):
    text = sample("uvicorn")
    for cut in (text.index("application"), text.index("    return session"), text.index("QueuePool")):
        assert read(root, text[:cut]) == []
        assert read(root, text[:cut], text[cut:], between=PAUSED) == read(root, text)
        assert len(read(root, text[:cut], last=ENDED)) == 1


@pytest.mark.slow
def test_invalid_bytes_holes_and_huge_lines_hide_no_error(root):
    huge = b"x" * (2 * CHUNK_BYTES + 5)
    pieces = [
        b"\xff\xfe caf\xe9\nERROR caf\xe9 is shut\n",
        b"INFO " + huge + b" ERROR no\n",
        b"ERROR big " + huge,
    ]
    pieces += [
        b"\n" + b"\0" * 5000 + b"ERROR after the hole\n",
        b"ERROR deep\n" + b"  at f (a.js:1:1)\n" * 70_000,
    ]
    found = read(root, *pieces, b'{"level":"error","x":' + b"[" * 50_000 + b"}\n")
    assert [each.headline[:9] for each in found] == [
        "ERROR caf",
        "ERROR big",
        "ERROR aft",
        "ERROR dee",
        '{"level":',
    ]
    assert max(len(each.sample) for each in found) < 2000


def test_an_exception_whose_message_has_a_level_in_it_ends_its_traceback(root):
    text = sample("uvicorn").replace("sqlalchemy.exc.TimeoutError:", "shop.Declined: error: INFO")
    [found] = read(root, text)
    assert found.headline.startswith("shop.Declined")


def test_a_utf16_log_need_not_be_in_a_latin_script(root):
    line = "ERROR " + "注文を保存できません" * 3
    assert [found.headline for found in read(root, f"{line}\n".encode("utf-16"))] == [line]


@pytest.mark.parametrize("header", [b"\0\3", b"\x28\0"])
def test_binary_records_that_start_like_utf16_are_binary(root, header):
    chance = random.Random(1)
    (root / "pacct").write_bytes(b"".join(header + chance.randbytes(40) for _ in range(200)))
    with closing(LogFile(str(root / "pacct"))) as file:
        assert file.encoding() is None


def test_a_stray_zero_byte_at_the_start_hides_no_error(root):
    assert [found.headline for found in read(root, b"\0ERROR boom\nINFO after\n")] == ["ERROR boom"]


def test_a_character_may_be_written_in_two_halves(root):
    for encoding in ("utf-8", "utf-16"):
        data = "ERROR the tag 🏷 fell off\n".encode(encoding)
        for cut in range(1, len(data)):
            assert [found.headline for found in read(root, data[:cut], data[cut:])] == [
                "ERROR the tag 🏷 fell off"
            ]


@pytest.mark.parametrize(
    "letters", [string.ascii_lowercase, string.ascii_letters, string.ascii_letters + "-_"]
)
@pytest.mark.parametrize(
    "error",
    [
        "09:00:00 ERROR [{}] the {} timed out",
        "ERROR charge ch_{} failed: no {}",
        '{{"level": "error", "msg": "GET /orders/{} lost its {}"}}',
        'Traceback (most recent call last):\n  File "api/orders.py", line 4, in total\nKeyError: {} in {}',
    ],
)
@pytest.mark.slow
def test_a_random_id_that_looks_like_a_word_makes_no_new_kind(root, letters, error):
    chance = random.Random(1)
    ids = ["wordlikeword", *("".join(chance.choices(letters + string.digits, k=12)) for _ in range(199))]
    errors = [error.format(each, "database") for each in ids]
    errors.insert(100, error.format(ids[0], "exchange"))
    assert [found.count for found in read(root, "\n".join([*errors, ""]))] == [200, 1]


@pytest.mark.parametrize(
    "messages",
    [
        [f"user {name} was not found" for name in ("ann", "bob", "cyd", "dee", "eve")],
        [f"pod api-7d9f8b6c5d-{end} was evicted" for end in ("x2k4j", "qzwvb", "b7ttm", "kkrtz")],
        [f"cannot read /srv/{path}: no such file" for path in ("a.csv", "in/b.csv", "c", "x/y/z.txt")],
        [f"{name} could not sign in from {name}.example today" for name in ("ann", "bob", "cyd", "dee")],
        [f"link {name} is down" for name in ("R01-M1-NA", "R02-M0-NB")],
    ],
)
def test_a_name_that_varies_makes_no_new_kind(root, messages):
    text = "".join(f"ERROR {message}\n" for message in [*messages, "the disk is full", *messages])
    assert [found.count for found in read(root, text)] == [2 * len(messages), 1]


@pytest.mark.parametrize(
    "messages",
    [
        [f"the connection to the database was {what}" for what in ("lost", "refused", "reset")],
        [f"shop: failed to {what}" for what in ("send mail", "charge card", "open file", "parse config")],
        [f"failed to {what}" for what in ("send the mail", "load a card", "open the file", "read the form")],
        [f"job {name} has failed" for name in ("s3_upload", "oauth2_refresh", "backup")],
        [f"GET /api/v1/{name} has failed" for name in ("orders", "users")],
    ],
)
def test_different_errors_that_are_worded_alike_stay_apart(root, messages):
    assert len(read(root, "".join(f"ERROR {message}\n" for message in messages))) == len(messages)


def test_words_in_the_place_of_a_few_numbered_names_stay_apart(root):
    names = ("worker-1", "worker-2", "worker-3", "database", "sha256", "length")
    assert len(read(root, "".join(f"ERROR {name} failed\n" for name in names))) == 4
