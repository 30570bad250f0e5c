"""Who gets in: only the holder of the link, from the console's own pages."""

import json
import os
import signal
import socket
import subprocess

import pytest

from nafuda.web.console.actions import ACTIONS
from tests.console.support import Visitor, plain_client, running
from tests.support.project import NAFUDA

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def note(project):
    return project.json("remember", "Orders use integer cents", "--key", "money")


def assert_shut_out(project, note, client, root, headers=None):
    reads = [client.get(root.join(path), headers=headers) for path in ("", "agents/main", "static/base.css")]
    writes = [
        client.post(root.join(f"do/{name}"), data={"ref": note["id"]}, headers=headers) for name in ACTIONS
    ]
    assert {response.status_code for response in reads + writes} == {403}, headers
    assert not any("cents" in response.text or "shop" in response.text for response in reads + writes)
    assert [each["key"] for each in project.json("notes")] == ["money"]


def test_without_the_secret_nothing_is_read_or_changed(project, note, console, visitor):
    bare = console.url.partition("?")[0]
    with plain_client(follow_redirects=True) as stranger:
        for link in (
            bare,
            f"{bare}?secret=",
            console.url[:-1],
            f"{bare}?secret=秘密",
            f"{bare}openapi.json",
        ):
            assert stranger.get(link).status_code == 403
        assert not stranger.cookies
        assert_shut_out(project, note, stranger, visitor.root)
        assert_shut_out(project, note, stranger, visitor.root, {"Cookie": "nafuda_console=guess"})
    assert "integer cents" in visitor.get("agents/main").text


@pytest.mark.slow
def test_another_origin_or_host_is_refused_even_with_the_cookie(project, note, console, visitor):
    port = visitor.root.port
    for headers in (
        {"Origin": "https://example.invalid"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
        {"Referer": f"http://localhost:{port + 1}/"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-origin", "Host": f"example.invalid:{port}"},
        {"Host": f"127.0.0.1:{port + 1}"},
    ):
        assert_shut_out(project, note, visitor.client, visitor.root, headers)
    for headers in ({"Host": "example.invalid"}, {"Origin": "https://example.invalid"}):
        assert visitor.client.get(console.url, headers=headers).status_code == 403
    own = {"Origin": f"http://127.0.0.1:{port}"}
    assert visitor.client.post("do/forget", data={"ref": note["id"]}, headers=own).status_code == 200
    assert project.json("notes") == []


def test_the_secret_leaves_the_address_and_the_cookie_stays_under_the_console(console, visitor):
    (cookie,) = visitor.client.cookies.jar
    assert console.url.partition("=")[2] not in str(visitor.root) + cookie.value
    assert cookie.path == visitor.root.path != "/"
    assert cookie.has_nonstandard_attr("HttpOnly")
    policy = visitor.get().response.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_the_link_given_to_a_browser_works_once(console):
    link = console.single_use_url()
    with plain_client() as client:
        assert [client.get(link).status_code for _ in range(2)] == [303, 403]


def test_one_consoles_secret_does_not_open_another(project, console):
    with running(project.root) as other, plain_client() as client:
        crossed = other.url.partition("?")[0] + "?" + console.url.partition("?")[2]
        assert client.get(crossed).status_code == 403


def test_a_form_cannot_lead_away_from_the_console(visitor):
    for back in ("//example.invalid/", "https://example.invalid/", "\\\\example.invalid", "a\r\nX-Evil: 1"):
        response = visitor.client.post("do/pause", data={"back": back}, follow_redirects=False)
        assert response.headers["location"].startswith(visitor.root.path)
        assert "x-evil" not in response.headers


def test_an_agent_cannot_start_it(project):
    for caller in ({"by": "main"}, {"env": {"CLAUDECODE": "1"}}):
        result = project.run("review", "--web", "--no-browser", **caller)
        assert (result.code, result.out) == (4, "")


def test_a_port_in_use_is_named(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = project.run("review", "--web", "--no-browser", "--port", taken.getsockname()[1])
    assert result.code == 1 and "Give another --port" in result.err


@pytest.mark.slow
def test_the_command_prints_a_working_link_opens_a_browser_and_stops_cleanly(
    project, note, tmp_path, monkeypatch
):
    os.mkfifo(opened := tmp_path / "opened")
    monkeypatch.setenv("BROWSER", f"sh -c 'echo \"$0\" > {opened}' %s")
    command = [NAFUDA, "review", "--web", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            url = json.loads(process.stdout.readline())["url"]
            assert url.startswith("http://127.0.0.1:")
            in_browser = opened.read_text().strip()
            assert in_browser != url
            for link in (url, in_browser):
                assert "integer cents" in Visitor(link).get("agents/main").text
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.communicate(timeout=30) == (b"", b"")
    assert process.returncode == 0
