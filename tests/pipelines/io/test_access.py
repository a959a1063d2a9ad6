import os
import socket
import stat
import sys

import pytest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from starlette.websockets import WebSocketDisconnect

from tautrace.pipelines.io.access import KEY_VARIABLE, Access, KeyCheck
from tautrace.pipelines.io.errors import UsageError
from tautrace.pipelines.store.folder import StoreFolder
from tautrace.pipelines.store.keys import server_key

KEY = "a long key/with=odd&marks é"


async def echo(live):
    await live.accept()
    await live.send_text("transcript")
    await live.close()


def visitor(access):
    page = Route("/{path:path}", lambda request: PlainTextResponse(f"shown {request.url.path}?{request.url.query}"))
    return TestClient(
        Starlette(routes=[WebSocketRoute("/live", echo), page], middleware=[Middleware(KeyCheck, access)])
    )


def connects(client, **headers):
    try:
        with client.websocket_connect("/live", headers=headers) as live:
            return live.receive_text() == "transcript"
    except WebSocketDisconnect:
        return False


def test_nothing_but_an_open_path_answers_without_the_key():
    client = visitor(Access(KEY, "serve", ["/health"]))
    for path in ("/", "/media/table.csv", "/health/more", "/?key=", "/?key=wrong"):
        assert client.get(path).status_code == 403
    assert client.get("/", headers={"Authorization": "Bearer wrong"}).status_code == 403
    assert not connects(client)
    assert client.get("/health?key=wrong").text == "shown /health?"
    assert not client.cookies


@pytest.mark.parametrize("pasted", [KEY, f" {KEY}\n", Access(KEY, "").address("http://127.0.0.1:8501")])
def test_the_key_is_remembered_and_leaves_the_address(pasted):
    client = visitor(Access(KEY, "serve"))
    shown = client.get("/sessions", params=[("in.plan", "a"), ("key", pasted), ("in.plan", "b c")])
    assert shown.text == "shown /sessions?in.plan=a&in.plan=b+c"
    assert client.get("/media/table.csv").status_code == 200
    assert connects(client, origin="http://testserver")
    assert not connects(client, origin="http://testserver.example")
    assert not connects(client, origin="http://testserver:81", host="testserver:80")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who opened a connection")
def test_the_servers_own_account_needs_no_key(monkeypatch):
    app = visitor(Access(KEY, "serve")).app
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as own:
        root, end = f"http://127.0.0.1:{server.getsockname()[1]}", own.getsockname()

        def status(**headers):
            return TestClient(app, root, client=end).get("/", headers=headers).status_code

        assert status() == 200
        assert TestClient(app, root, client=end).get("/").cookies
        for foreign in (
            {"origin": "http://127.0.0.1:1"},
            {"host": "rebound.example"},
            {"x-forwarded-for": "127.0.0.1"},
        ):
            assert status(**foreign) == 403
        with monkeypatch.context() as patch:
            patch.setattr(os, "geteuid", lambda: os.getuid() + 1)
            assert status() == 403
    assert status() == 403  # a closed connection is listed as root's


def test_the_address_for_a_command_line_works_once():
    access = Access(KEY, "serve")
    address = access.address_for_one_visit("")
    assert [visitor(access).get(address).status_code for _ in range(2)] == [200, 403]


def test_a_proxy_lets_its_visitors_in_without_giving_them_the_key():
    client, sent = visitor(Access("k" * 16, "serve")), {"authorization": f"Bearer {'k' * 16}"}
    assert client.get("/", headers=sent).status_code == 200
    assert connects(client, **sent, origin="https://agents.example.com:8443")
    assert client.get("/").status_code == 403


def test_the_refusal_keeps_a_links_parameters_as_text():
    page = visitor(Access(KEY, "serve")).get("/", params={"arm": '"><b>'}).text
    assert 'name="arm" value="&#34;&gt;&lt;b&gt;"' in page


def test_a_key_is_as_private_as_its_store_and_lasts(tmp_path):
    folder = StoreFolder(tmp_path / "store")
    assert server_key(folder, "app") != server_key(folder, "app")
    assert not folder.path.exists()
    folder.create()
    key, path = server_key(folder, "app"), folder.path / "app.key"
    assert key == server_key(folder, "app") != server_key(folder, "nightly")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.chmod(0o644)
    assert server_key(folder, "app") != key
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_key_of_ones_own_must_be_long(tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    assert server_key(StoreFolder(tmp_path), "app") == KEY
    monkeypatch.setenv(KEY_VARIABLE, "letmein")
    with pytest.raises(UsageError, match="16 characters"):
        server_key(StoreFolder(tmp_path), "app")
