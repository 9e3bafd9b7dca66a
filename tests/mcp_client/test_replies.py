"""Tests what fits the server to real clients: short replies, loose argument types, and files that stay safe."""

import json
import shutil

import pytest

from exchange import START
from harness import RUN, SMA_CROSS, command_line, connect

pytestmark = pytest.mark.anyio

LIMIT = 40_000
MANY_ERRORS = '//@version=6\nindicator("Broken")\n' + "".join(f"a{n} = clsoe // {'long ' * 200}\n" for n in range(150))
LONG_SCRIPT = SMA_CROSS + "".join(f"plot(ta.sma(close, {n}) + ta.atr({n}) * ta.rsi(low, {n}))\n" for n in range(2, 30))


@pytest.fixture
def start(folder):
    """Starts a server with the default limit. One transport is enough, since the other files try each."""
    return lambda *options: connect("stdio", "auto", folder, *options)


async def bounded(server, tool, max_bytes=LIMIT, **arguments):
    """Calls a tool, checks the size of its reply, and returns the JSON in its last block."""
    result = await server.client.call_tool(tool, arguments)
    parts = [block.text for block in result.content]
    if result.structured_content:
        parts.append(json.dumps(result.structured_content, separators=(",", ":"), ensure_ascii=False))
    assert len("".join(parts).encode()) <= max_bytes
    return json.loads(result.content[-1].text)


async def pages(server, tool, max_bytes, **arguments):
    found, offset = [], 0
    while offset is not None:
        found.append(await bounded(server, tool, max_bytes, **arguments, offset=offset))
        assert "truncation" not in found[-1]
        offset = found[-1]["next_offset"]
    return found


async def test_long_errors_are_cut_and_saved(server, folder):
    checked = await bounded(server, "pine_check", source=MANY_ERRORS)
    whole = json.loads((folder / checked["truncation"]["path"]).read_text())
    assert checked["truncated"] and checked["error_count"] == whole["error_count"] > len(checked["diagnostics"]) > 9
    assert checked["diagnostics"] == whole["diagnostics"][: len(checked["diagnostics"])]

    error = await bounded(server, "backtest_pine", **RUN | {"source": MANY_ERRORS})
    assert (error["error"], error["line"], error["diagnostics"][0]["line"]) == ("pine_rejected", 3, 3)
    for arguments in [{"market": "é" * 100_000}, {"x" * 100_000: 1}]:
        assert (await bounded(server, "backtest_pine", **RUN, **arguments))["error"] == "run_request_invalid"


async def test_a_client_that_cannot_read_files_gets_the_whole_of_a_cut_text(start, folder):
    (folder / "long.pine").write_text(LONG_SCRIPT)
    async with start("--max-inline-bytes", "3000") as server:
        cut = await bounded(server, "transpile_pine", 3000, source_path="long.pine")
        assert "INCOMPLETE" in cut["result"] and "read_result" in cut["truncation"]["note"]
        (pointer,) = cut["truncation"]["left_out"]
        parts = await pages(server, "read_result", 3000, path=cut["truncation"]["path"], pointer=pointer)
        assert "".join(part["part_of_text"] for part in parts).encode() == command_line(
            folder, "transpile", "long.pine"
        )


async def test_pages_shrink_to_fit_and_skip_nothing(start, folder):
    async with start("--max-inline-bytes", "5000") as server:
        short = await bounded(server, "backtest_pine", 5000, **RUN | {"ohlcv_csv_path": "long.csv"})
        assert short["headline"] and short["summary"]["total_trades"] == short["total_trades"]
        path = short["report_path"]
        report = json.loads((folder / path).read_text())
        found = await pages(server, "get_backtest_trades", 5000, report_path=path, limit=200)
        assert len(found) > 1 and [trade for page in found for trade in page["trades"]] == report["trades"]
        found = await pages(server, "read_result", 5000, path=path, pointer="/account_curve")
        assert [day for page in found for day in page["items"]] == report["account_curve"]
        assert "trades" in (await bounded(server, "read_result", 5000, path=path))["field_bytes"]
        assert (await server.json("read_result", path=path, pointer="/trades/1/n"))["value"] == 2
        assert (await server.error("read_result", path=path, pointer="/none"))["args"]["option"] == "pointer"

        found = await pages(server, "list_symbols", 5000, venue="coinbase", limit=2000)
        assert len({symbol["symbol"] for page in found for symbol in page["symbols"]}) == 1000
        assert all(page["returned"] == len(page["symbols"]) for page in found)
        assert [page["truncated"] for page in found] == [True] * (len(found) - 1) + [False]


async def test_a_limit_of_zero_asks_only_for_short_forms(start):
    async with start("--max-inline-bytes", "0") as server:
        short = await bounded(server, "backtest_pine", **RUN, to="2024-01-04")
        assert short["report_path"] and short["metrics"]["tradingview"] and "truncation" not in short
        assert "fn main()" in await server.text("transpile_pine", source=SMA_CROSS)
        assert "\n" not in await server.text("list_engine_params")


async def test_the_charts_replies_keep_their_newest_bars(start):
    async with start("--tools", "chart") as server:
        await server.json("chart_set_symbol", symbol="long.csv")
        cut = await bounded(server, "data_get_ohlcv", count=4000)
        assert cut["truncated"] and cut["bars"][-5:] == (await server.json("data_get_ohlcv", count=5))["bars"]


async def test_a_cut_parity_check_keeps_its_words_and_its_first_differences(server, folder):
    command_line(folder, "run", "sma.pine", "long.csv", "--trades=trades.csv")
    check = {"pine": SMA_CROSS, "ohlcv_csv_path": "long.csv", "tradingview_trades_path": "trades.csv"}
    cut = await bounded(server, "check_tradingview_parity", **check, inputs={"Fast": 10}, max_mismatches=50)
    whole = json.loads((folder / cut["truncation"]["path"]).read_text())
    assert (cut["summary"], cut["mismatches"][:5]) == (whole["summary"], whole["mismatches"][:5])


async def test_arguments_of_a_near_type_are_converted(server):
    exact = {"inputs": {"Fast": 5}, "interval": "120", "runtime": {"bar_magnifier": True, "magnifier_samples": 6}}
    loose = {"inputs": '{"Fast": 5}', "interval": 120, "runtime": '{"bar_magnifier": "true", "magnifier_samples": 6.0}'}
    one = await server.json("backtest_pine", **RUN, **exact, compact=True)
    other = await server.json("backtest_pine", **RUN, **loose, compact="true")
    assert (one["summary"], one["applied_runtime"]) == (other["summary"], other["applied_runtime"])

    search = await server.json("optimize_pine", **RUN, inputs={"Fast": [5, 9]}, only_given="true", trials="5")
    grid = await server.json("backtest_pine_grid", **RUN, inputs={"Fast": "[5, 9]"}, where="Fast > 0")
    assert search["total_combinations"] == grid["total_combinations"] == 2
    assert "`trials`" in (await server.error("optimize_pine", **RUN, trials=5.5))["message"]
    assert "unknown field" in (await server.error("backtest_pine", **RUN, runtime='{"samples": 4}'))["message"]


async def test_a_report_replaces_only_a_report(server, folder):
    search = RUN | {
        "inputs": {"Fast": "4..8:4"},
        "compact": True,
        "report_path": "r.json",
        "html_report_path": "r.html",
    }
    await server.json("optimize_pine", **search, trials=2, journal_path="journal.jsonl")
    await server.json("walk_forward_pine", **search, trials=2)
    await server.json("backtest_pine_grid", **search)
    for _ in range(2):
        await server.json("backtest_pine", **search | {"inputs": {}})

    (folder / "mine.json").write_text(json.dumps({"kept": json.loads((folder / "r.json").read_text())}))
    (folder / "mine.html").write_text("<!doctype html>\n<title>pineforge</title>")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for name in ["mine.json", "sma.pine", "long.csv", "journal.jsonl"]:
        assert (await server.error("backtest_pine", **RUN, report_path=name))["error"] == "file_unwritable"
        assert (await server.error("read_result", path=name))["error"] == "file_unreadable"
    assert (await server.error("check_pine_lookahead", **RUN, html_report_path="mine.html"))[
        "error"
    ] == "file_unwritable"
    for name in ["mine.json", "sma.pine"]:
        await server.error("optimize_pine", **search, journal_path=name)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before

    tools = (await server.client.list_tools()).tools
    assert [tool.name for tool in tools if tool.annotations.destructive_hint] == ["fetch_binance_ohlcv"]


async def test_a_download_replaces_only_a_download(server, folder):
    fetch = {"symbol": "BTCUSDT", "interval": "1h", "start_time": START}
    for limit in [5, 9]:
        assert (await server.json("fetch_binance_ohlcv", **fetch, limit=limit, output_path="btc.csv"))["bars"] == limit
    shutil.copy(folder / "bars.csv", folder / "btc.csv")
    for name in ["btc.csv", "sma.pine"]:
        assert (await server.error("fetch_binance_ohlcv", **fetch, output_path=name))["error"] == "file_unwritable"
