"""Finding the app and its chart, and coping with a hung or lost connection."""

import asyncio
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from mcp import Client, StdioServerParameters

from stand_in import BINARY, FIRST, SECOND, App, Browser, finish, sample_bars

HANG_ON_READ = "const { symbol } = widget; widget.symbol = () => { widget.symbol = symbol; hang(); return symbol(); }"


def test_a_hung_page_meets_the_deadline_and_does_nothing_late(app):
    app.open(hook="addEventListener('load', () => setTimeout(hang, 100))")
    assert app.site.hung.wait(30)
    for arguments in [["quote_get"], ["chart_set_symbol", "--symbol", SECOND], ["morning_brief", ",".join("A" * 20)]]:
        started = time.monotonic()
        error = app.error(*arguments, timeout_ms=1000)
        assert error["error"] == "desktop_not_responding"
        assert 1 <= time.monotonic() - started < 10
    app.site.released.set()
    assert app.tool("quote_get")["symbol"] == FIRST
    assert app.page_actions() == []


def test_a_connection_that_is_lost_during_a_call(tmp_path):
    browser = Browser(tmp_path / "profile")
    try:
        app = App(browser, tmp_path)
        app.open(hook=HANG_ON_READ)
        call = app.start("chart", "--desktop", "quote_get", timeout_ms=120_000)
        assert app.site.hung.wait(30)
    finally:
        browser.stop()
    assert json.loads(finish(call, 2)[0])["error"] == "desktop_connection_lost"
    app.site.shutdown()


def test_the_chart_in_front_is_the_one_read(app):
    assert app.error("quote_get")["error"] == "desktop_no_chart"
    first = app.open()
    app.open(symbol=SECOND)
    assert app.tool("quote_get")["symbol"] == SECOND
    app.browser.request(f"activate/{first}")
    assert app.tool("quote_get")["symbol"] == FIRST


def test_a_port_with_no_app_says_how_to_start_it(app):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        port = not_listening.getsockname()[1]
        error = app.error("--desktop-port", port, "tv_health_check")
    assert error["error"] == "desktop_unreachable" and f"--remote-debugging-port={port}" in error["hint"]


def test_no_proxy_redirect_or_listed_address_is_followed(app):
    """A local server on the debugging port points to a second local server, which must get no connection."""

    class Redirector(BaseHTTPRequestHandler):
        def do_GET(self):
            requested_paths.append(self.path)
            target = {"id": "1", "type": "page", "url": "tradingview.com/chart/", "webSocketDebuggerUrl": f"ws{decoy}"}
            self.send_response(302 if len(requested_paths) == 1 else 200)
            self.send_header("Location", f"http{decoy}")
            self.end_headers()
            self.wfile.write(b"" if len(requested_paths) == 1 else json.dumps([target]).encode())

    with socket.create_server(("127.0.0.1", 0)) as elsewhere, HTTPServer(("127.0.0.1", 0), Redirector) as redirector:
        requested_paths, decoy = [], f"://127.0.0.1:{elsewhere.getsockname()[1]}/"
        threading.Thread(target=redirector.serve_forever, daemon=True).start()
        app.environment = {name: value for name, value in app.environment.items() if name.lower() != "no_proxy"}
        app.environment |= dict.fromkeys(["ALL_PROXY", "HTTP_PROXY", "http_proxy"], f"http{decoy}")
        for _ in range(2):
            assert app.error("--desktop-port", redirector.server_port, "quote_get")["error"] == "desktop_unreachable"
        redirector.shutdown()
        assert requested_paths == ["/json/list", "/json/list", "/devtools/page/1"]
        elsewhere.setblocking(False)
        with pytest.raises(BlockingIOError):
            elsewhere.accept()


@pytest.mark.anyio
async def test_an_mcp_clients_calls_take_turns_and_outlive_a_tab(app):
    app.open(delays=[100, 300, 0])
    arguments = ["mcp", "--tools", "desktop"]
    server = StdioServerParameters(command=BINARY, args=arguments, cwd=app.folder, env=app.environment)
    async with Client(server) as client:

        async def last_price(**arguments):
            result = await client.call_tool("quote_get", arguments)
            assert not result.is_error, result.content[0].text
            return json.loads(result.content[0].text)["last"] / sample_bars()[599][4]

        assert await asyncio.gather(last_price(symbol=SECOND), last_price(), last_price(symbol=SECOND)) == [2, 1, 2]
        app.close()
        assert (await client.call_tool("quote_get", {})).structured_content["error"] == "desktop_no_chart"
        app.open(symbol=SECOND)
        assert await last_price() == 2
        picture = await client.call_tool("capture_screenshot", {})
        assert "image" in [block.type for block in picture.content]
