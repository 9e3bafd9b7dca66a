"""Fixtures for `pytest tests/mcp_client`. PINEFORGE names the binary, by default the debug build."""

import os
import threading
from http.server import ThreadingHTTPServer

import pytest

from exchange import Exchange
from harness import ROOT, SMA_CROSS, connect

VENUES = ["BINANCE_SPOT", "BINANCE_FAPI", "BYBIT", "OKX", "COINBASE"]


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session", autouse=True)
def exchange():
    """Points every server that a test starts at a mock exchange, so that none contacts a real one."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Exchange) as service:
        threading.Thread(target=service.serve_forever, daemon=True).start()
        for venue in VENUES:
            os.environ[f"PINEFORGE_{venue}_URL"] = f"http://127.0.0.1:{service.server_port}"
        yield
        service.shutdown()


@pytest.fixture(scope="session", autouse=True)
def patience():
    """Makes calls wait for any build, so that no test depends on the cache or the machine's speed."""
    os.environ["PINEFORGE_BUILD_WAIT_MS"] = "3600000"


@pytest.fixture
def whole_reports(monkeypatch):
    """Raises the inline limit, so that a backtest of `bars.csv` replies with its trades and curves."""
    monkeypatch.setenv("PINEFORGE_MAX_INLINE_BYTES", "200000")


@pytest.fixture
def folder(tmp_path):
    """A working directory with a script, 672 bars, and the longer file that they come from."""
    folder = tmp_path / "work"
    folder.mkdir()
    lines = (ROOT / "corpus/bars/sample.csv").read_text().splitlines(keepends=True)
    (folder / "bars.csv").write_text("".join(lines[:673]))
    (folder / "long.csv").write_text("".join(lines))
    (folder / "sma.pine").write_text(SMA_CROSS)
    return folder


@pytest.fixture(params=["stdio-auto", "stdio-legacy", "http-auto", "http-legacy"])
def start(request, folder, whole_reports):
    """Starts a server on each transport, with the current protocol and with the older handshake."""
    return lambda *options: connect(*request.param.split("-"), folder, *options)


@pytest.fixture
async def server(start):
    async with start() as server:
        yield server
