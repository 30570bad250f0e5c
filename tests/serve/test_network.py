"""What lies between a remote backend and its server: a dead server, a lost answer, a proxy, TLS."""

import socket
import ssl
import threading
import time
from contextlib import closing, contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import nafuda
from nafuda.agents import operations as agents
from nafuda.backend.http import HttpClient, NotSent
from nafuda.mail import operations as mail
from nafuda.mail.messages import NewMessage
from nafuda.store.database import OutcomeUnknown
from nafuda.store.sqlite import SQLite
from tests.support import tools
from tests.support.serving import Served

pytestmark = pytest.mark.sqlite_only  # the store plays no part in these
HELLO = NewMessage("Hello", "main")
WHOLE = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nwhole"


@pytest.fixture
def clone(served):
    return served.clone(served.token("api"))


@contextmanager
def proxy(served, clone, *faults, tls=None):
    """Puts a reverse proxy under /nafuda before the clone. It answers in chunks, after each of the faults in turn."""
    coming = list(faults)

    class Relay(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            body, fault = self.rfile.read(int(self.headers["Content-Length"])), coming and coming.pop(0)
            if isinstance(fault, int):
                return self.send_error(fault)
            headers = {"Authorization": self.headers["Authorization"]}
            answer = served.http.post(self.path.removeprefix("/nafuda"), content=body, headers=headers)
            if fault == "lose the answer":
                self.close_connection = True
                return None
            self.send_response(answer.status_code)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            pieces = (answer.content[:10], answer.content[10:], b"")
            return self.wfile.write(b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        clone.env["NAFUDA_URL"] = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/nafuda/"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield
        finally:
            server.shutdown()


@pytest.mark.slow
def test_write_whose_answer_is_lost_is_done_once(project, served, clone):
    with proxy(served, clone, 502, "lose the answer", "lose the answer"):
        sent = clone.json("send", "main", "Hello")
    assert [message["id"] for message in project.json("inbox", by="main")] == [sent["id"]]


@pytest.mark.slow
def test_write_that_is_never_answered_says_that_it_may_be_stored(served, clone):
    with (
        proxy(served, clone, *["lose the answer"] * 20),
        clone.backend(timeout=0.5) as backend,
        pytest.raises(nafuda.StoreError, match="not known whether this was stored"),
    ):
        mail.send(backend, HELLO)


@pytest.mark.slow
def test_write_to_a_server_that_is_down_fails_clearly_and_works_once_it_is_back(project, served, clone):
    with clone.backend() as backend:
        agents.whoami(backend)
        served.stop()
        failed = clone.run("remember", "A note", "--json")
        assert (failed.code, failed.json["error"]) == (1, "store_error")
        assert (
            f"{served.url} cannot be reached (Connection refused). Nothing was stored."
            in failed.json["message"]
        )

        served.start()
        mail.send(backend, HELLO)
    assert project.json("notes", "--all", by="api") == []
    assert len(project.json("inbox", by="main")) == 1


@pytest.mark.slow
def test_silent_server_is_given_up_within_the_timeout(clone):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        clone.env["NAFUDA_URL"] = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with clone.backend(timeout=0.2) as backend, pytest.raises(nafuda.StoreError, match="timed out"):
            agents.whoami(backend)


@contextmanager
def raw_server(*replies, pause=0):
    """Yields a client, and the server's connections so far. Each request gets the next reply, a byte at a time."""
    coming, connections = list(replies), []

    class Handler(BaseHTTPRequestHandler):
        def setup(self):
            super().setup()
            connections.append(self.connection)

        def do_POST(self):
            reply = coming.pop(0)
            with suppress(OSError):
                for byte in reply:
                    self.wfile.write(bytes([byte]))
                    time.sleep(pause)
            self.close_connection = not reply.endswith(b"whole")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        with closing(HttpClient(f"http://127.0.0.1:{server.server_port}")) as client:
            try:
                yield client, connections
            finally:
                server.shutdown()


def post(client, seconds=10):
    return client.post("/", {"Content-Length": "0"}, [], seconds)


def test_connection_is_reused_until_the_server_ends_it():
    with raw_server(WHOLE, WHOLE, b"HTTP/1.0 200 OK\r\n\r\nunsized", WHOLE) as (client, connections):
        assert [post(client).body for _ in range(3)] == [b"whole", b"whole", b"unsized"]
        assert len(connections) == 1
        assert (post(client).body, len(connections)) == (b"whole", 2)


@pytest.mark.slow
def test_address_that_does_not_answer_leaves_time_for_the_next(monkeypatch):
    connect, find = socket.socket.connect, socket.getaddrinfo
    stalls = [TimeoutError("timed out")]

    def stall_once(sock, address):
        if stalls:
            time.sleep(sock.gettimeout())
            raise stalls.pop()
        connect(sock, address)

    with raw_server(WHOLE) as (client, _):
        monkeypatch.setattr(socket, "getaddrinfo", lambda *args: find(*args) * 2)
        monkeypatch.setattr(socket.socket, "connect", stall_once)
        assert (post(client, seconds=1.5).body, stalls) == (b"whole", [])


@pytest.mark.slow
def test_server_that_trickles_its_answer_is_given_up_at_the_deadline():
    with raw_server(WHOLE, pause=0.1) as (client, _), pytest.raises(TimeoutError):
        post(client, seconds=0.5)


@pytest.mark.parametrize(
    ("reply", "cause"), [(b"", "was closed"), (WHOLE[:-2], "was closed"), (b"SSH-2.0\r\n", "not HTTP")]
)
def test_broken_answer_is_not_taken_for_a_request_never_sent(reply, cause):
    with raw_server(reply) as (client, _), pytest.raises(OSError, match=cause) as failed:
        post(client)
    assert not isinstance(failed.value, NotSent)


@pytest.mark.slow
def test_remote_backend_waits_out_the_rate_limit(project):
    with Served(project, rate=60) as served, served.clone(served.token("main")).backend() as backend:
        began = time.monotonic()
        for _ in range(61):
            agents.whoami(backend)
        assert time.monotonic() - began > 0.9


@pytest.mark.parametrize(("status", "code"), [(301, 1), (404, 1), (401, 4), (413, 2)])
def test_answer_that_is_not_nafudas_is_named(served, clone, status, code):
    with proxy(served, clone, status):
        failed = clone.run("notes")
    assert failed.code == code
    assert f"status {status}" in failed.err


def test_address_that_is_not_one_is_refused(project):
    for url in (
        "127.0.0.1:1",
        "ftp://127.0.0.1",
        "http://",
        "http://127.0.0.1:port",
        "http://me:pw@127.0.0.1:1",
    ):
        failed = project.run("notes", env={"NAFUDA_URL": url, "NAFUDA_TOKEN": "x"})
        assert (failed.code, "NAFUDA_URL is not" in failed.err) == (2, True), url


@pytest.mark.slow
def test_https_needs_a_certificate_that_is_trusted(served, clone, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    tools.run(
        tools.debian("openssl", provides="openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes",
        "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate,
    )  # fmt: skip
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    with proxy(served, clone, tls=tls):
        assert clone.json("whoami", env={"SSL_CERT_FILE": str(certificate)})["name"] == "api"
        with (
            clone.backend(timeout=2) as backend,
            pytest.raises(nafuda.StoreError, match=r"certificate verify failed.*SSL_CERT_FILE"),
        ):
            agents.whoami(backend)


def test_serve_names_a_port_that_is_taken(project, served):
    failed = project.run("serve", "--port", served.url.rpartition(":")[2])
    assert failed.code == 1
    assert "Cannot listen on 127.0.0.1" in failed.err


@pytest.mark.slow
def test_write_whose_commit_got_no_answer_is_sent_again_until_it_is_known(project, clone, monkeypatch):
    finish, lost = SQLite.finish, [OutcomeUnknown("The change may or may not have been stored.")]

    def losing(db, *, commit):
        wrote = db.writing
        finish(db, commit=commit)
        if wrote and lost:
            raise lost.pop()

    monkeypatch.setattr(SQLite, "finish", losing)
    monkeypatch.setattr("nafuda.backend.remote._SHARE_IF_DOWN", 0)  # the store is away for longer than that
    sent = clone.json("send", "main", "Hello")
    assert [message["id"] for message in project.json("inbox", by="main")] == [sent["id"]]


@pytest.mark.sqlite_only
def test_a_server_takes_other_writes_while_it_purges_erased_text(served, monkeypatch):
    token = served.token("main")
    note = served.json(token, "POST", "/v1/notes", json={"text": "To be erased"})
    write = partial(served.json, token, "POST", "/v1/notes", json={"text": "Meanwhile"})
    monkeypatch.setattr(SQLite, "purge", lambda _: write())
    served.clone(served.token("me", "--person")).json("forget", note["id"], "--erase", "--agent", "main")
    assert [note["text"] for note in served.project.json("notes", "--agent", "main")] == ["Meanwhile"]


def test_erased_text_that_may_linger_is_reported_and_not_retried_away(served, monkeypatch):
    def refuse(_):
        raise nafuda.StoreError("The text may linger.")

    clone = served.clone(served.token("human"))
    clone.json("remember", "The customer is Ada Example", "--key", "who")
    monkeypatch.setattr(SQLite, "purge", refuse)
    erased = clone.run("forget", "who", "--erase")
    assert (erased.code, "may linger" in erased.err) == (1, True)
