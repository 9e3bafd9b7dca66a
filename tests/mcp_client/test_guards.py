"""Tests that paths stay in the working directory, and that HTTP serves only local or authorised clients."""

import subprocess

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from harness import BINARY, RUN, SMA_CROSS, http_server

pytestmark = pytest.mark.anyio

INITIALIZE = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    },
}


@pytest.fixture
def outside(folder):
    """Makes a folder beside the working directory, and links to it from inside."""
    outside = folder.parent / "work-outside"
    outside.mkdir()
    (outside / "bars.csv").write_text((folder / "bars.csv").read_text())
    (outside / "1.pine").write_text('//@version=6\nlibrary("secret")\nexport one() => 1\n')
    (folder / "door").symlink_to(outside)
    (folder / "link.csv").symlink_to(outside / "bars.csv")
    (folder / "dangling").symlink_to(outside / "new.json")
    (folder / "inside.csv").symlink_to(folder / "bars.csv")
    (folder / "libs/me").mkdir(parents=True)
    (folder / "libs/me/secret").symlink_to(outside)
    return outside


async def test_paths_stay_inside(server, outside):
    bad_paths = [str(outside / "bars.csv"), "../work-outside/bars.csv", "link.csv", "door/bars.csv"]
    bad_paths += ["none/../door/bars.csv", "door/../work-outside/bars.csv", "door/a/b", "dangling"]
    parity = {"pine": SMA_CROSS, "ohlcv_csv_path": "bars.csv"}
    for path in bad_paths:
        for tool, arguments in [
            ("backtest_pine", RUN | {"ohlcv_csv_path": path}),
            ("backtest_pine", RUN | {"report_path": path, "compact": True}),
            ("backtest_pine", RUN | {"feeds": [{"path": path}]}),
            ("backtest_pine", RUN | {"fx_path": path}),
            ("backtest_pine_grid", RUN | {"report_path": path, "compact": True}),
            ("pine_check", {"source_path": path}),
            ("pine_check", {"source": SMA_CROSS, "libraries": path}),
            ("get_backtest_trades", {"report_path": path}),
            ("fetch_binance_ohlcv", {"symbol": "BTCUSDT", "interval": "1h", "output_path": path}),
            ("check_tradingview_parity", parity | {"tradingview_trades_path": path}),
        ]:
            error = await server.error(tool, **arguments)
            assert error["args"].get("cause", error["error"]) == "path_forbidden", (tool, path)
    assert sorted(path.name for path in outside.iterdir()) == ["1.pine", "bars.csv"]

    importer = '//@version=6\nindicator("Importer")\nimport me/secret/1\nplot(secret.one())\n'
    refused = await server.error("pine_check", source=importer, libraries="libs")
    assert refused["error"] == "path_forbidden"

    for path in ["inside.csv", "libs/../bars.csv", str(server.folder / "bars.csv")]:
        assert (await server.json("backtest_pine", **RUN | {"ohlcv_csv_path": path}))["trades"]


async def test_confinement_can_be_lifted(start, outside, monkeypatch):
    monkeypatch.setenv("PINEFORGE_ALLOW_ANYWHERE", "1")
    async with start() as server:
        run = RUN | {"ohlcv_csv_path": str(outside / "bars.csv")}
        assert (await server.json("backtest_pine", **run))["trades"]


async def test_paths_are_named_as_the_host_knows_them(start, monkeypatch):
    monkeypatch.setenv("PINEFORGE_HOST_WORKDIR", "/host/project")
    monkeypatch.setenv("PINEFORGE_MAX_INLINE_BYTES", "1000")
    async with start() as server:
        path = (await server.json("backtest_pine", **RUN, report_path="r.json"))["report_path"]
        assert path == "/host/project/r.json"
        assert (await server.json("get_backtest_trades", report_path=path))["trades"]


async def test_a_message_may_be_large(server):
    error = await server.error("check_tradingview_parity", pine=" " * (20 << 20))
    assert "256 KiB" in error["message"]


def status(url, **headers):
    headers = {"Accept": "application/json, text/event-stream", **headers}
    return httpx2.post(url, json=INITIALIZE, headers=headers, trust_env=False).status_code


def test_origin_and_host_must_be_local(folder):
    with http_server(folder) as (_, url):
        assert url.startswith("http://127.0.0.1:")
        assert status(url) == status(url, Origin="http://localhost:6274") == 200
        for origin in ["https://pages.example", "http://localhost.example", "null"]:
            assert status(url, Origin=origin) == 403
        assert status(url, Host="pages.example") == 403


async def test_a_token_is_required_once_it_is_set(folder, monkeypatch):
    monkeypatch.setenv("PINEFORGE_MCP_TOKEN", "test-token")
    bearer = {"Authorization": "Bearer test-token"}
    with http_server(folder) as (_, url):
        assert status(url) == status(url, Authorization="Bearer test-toke") == 401
        assert status(url, **bearer, Host="backtests.example") == 200
        assert status(url, **bearer, Origin="https://pages.example") == 403
        async with (
            httpx2.AsyncClient(headers=bearer, trust_env=False) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            assert not (await client.call_tool("engine_info", {})).is_error


def test_other_addresses_need_a_token(folder):
    command = [BINARY, "mcp", "--http", "0.0.0.0:0", "--token", ""]
    result = subprocess.run(command, cwd=folder, capture_output=True, timeout=30, check=False)
    assert result.returncode == 2 and b"PINEFORGE_MCP_TOKEN" in result.stderr
