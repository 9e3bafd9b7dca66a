"""Tests the tools, over both transports."""

import json
from pathlib import Path

import pytest
from mcp import MCPError

from exchange import HOUR, START
from harness import RUN, SMA_CROSS, command_line

pytestmark = pytest.mark.anyio

BROKEN = '//@version=6\nstrategy("Broken")\nplot(1 + clsoe)\n'
PEEKING = """//@version=6
strategy("Peeking")
other = request.security("TEST:OTHER", "D", close, lookahead = barmerge.lookahead_on)
if other > close
    strategy.entry("Long", strategy.long, 1)
"""
BRACKETS = """//@version=6
strategy("Brackets", default_qty_type = strategy.fixed, default_qty_value = 1)
if bar_index % 20 < 3
    strategy.entry("L" + str.tostring(bar_index % 20), strategy.long)
if bar_index % 20 == 5
    strategy.close("L1")
if strategy.position_size > 0
    strategy.exit("Out", limit = close * 1.008, stop = close * 0.992)
"""


async def test_every_tool_is_described(server):
    for tool in (await server.client.list_tools()).tools:
        hints = tool.annotations
        assert tool.title and tool.description
        assert None not in (hints.read_only_hint, hints.destructive_hint)
        assert None not in (hints.idempotent_hint, hints.open_world_hint)
    with pytest.raises(MCPError) as unknown:
        await server.client.call_tool("no_such_tool", {})
    assert unknown.value.code == -32602


async def test_reading_a_script(server):
    assert "fn main()" in await server.text("transpile_pine", source=SMA_CROSS, image="any")
    assert (await server.json("pine_check", source_path="sma.pine"))["ok"]
    inspected = await server.json("pine_inspect", source=SMA_CROSS)
    assert [(it["key"], it["default"]) for it in inspected["inputs"]] == [("Fast", 20), ("Slow", 50)]

    analysis = await server.json("pine_analyze", source=PEEKING)
    codes = [diagnostic["code"] for diagnostic in analysis["diagnostics"]]
    assert codes == ["no_commission", "live_differs", "lookahead"]
    assert analysis["feeds_needed"][0]["symbol"]["value"] == "TEST:OTHER"

    checked = await server.json("pine_check", source=BROKEN)
    assert (checked["ok"], checked["error_count"]) == (False, 1)
    error = await server.error("backtest_pine", **RUN | {"source": BROKEN})
    assert (error["error"], error["line"], error["column"]) == ("pine_rejected", 3, 10)


async def test_a_backtest_matches_the_command(server):
    report = await server.json("backtest_pine", **RUN, inputs={"Fast": 5.0}, report_path="r.json")
    options = ["--input", "Fast=5", "--json"]
    expected = json.loads(command_line(server.folder, "run", "sma.pine", "bars.csv", *options))
    assert report["trades"] and len(report["equity_curve"]) == 672
    for key in ["summary", "metrics", "trades", "equity_curve", "applied_inputs", "fingerprint"]:
        assert report[key] == expected[key]
    assert report["_meta"]["strategy_cpp_bytes"] > 0
    assert not (server.folder / "r.json").exists()


async def test_a_long_report_goes_to_a_file_that_can_be_paged(server):
    text = await server.text("backtest_pine", source=SMA_CROSS, ohlcv_csv_path="long.csv")
    short = json.loads(text)
    assert len(text) < 20_000 and short["truncated"] and short["metrics"]["all"]
    full = json.loads((server.folder / short["report_path"]).read_text())
    trades, offset = [], 0
    while offset is not None:
        page = await server.json("get_backtest_trades", report_path=short["report_path"], offset=offset, limit=30)
        trades, offset = trades + page["trades"], page["next_offset"]
    assert trades == full["trades"] and len(trades) == short["total_trades"] > 30
    assert (await server.json("get_backtest_trades", report_path=short["report_path"], offset=-5))["trades"] == trades[
        -5:
    ]

    short = await server.json("backtest_pine", **RUN, compact=True, report_path="new/r.json")
    assert Path(short["report_path_in_container"]).samefile(server.folder / "new/r.json")
    unsaved = await server.json("backtest_pine", **RUN, compact=True, report_path="sma.pine/r.json")
    assert unsaved["summary"] == short["summary"] and "not saved" in unsaved["note"]


async def test_each_override_and_runtime_argument_changes_the_trades(server):
    async def trades(overrides, runtime):
        run = RUN | {"source": BRACKETS, "overrides": overrides, "runtime": runtime}
        report = await server.json("backtest_pine", **run)
        assert runtime.items() <= report["applied_runtime"].items()
        return report["trades"]

    overrides = {
        "pyramiding": 3,
        "close_entries_rule": "ANY",
        "slippage": 5,
        "commission_value": 0.1,
        "commission_type": "cash_per_order",
        "default_qty_value": 2,
        "default_qty_type": "percent_of_equity",
        "initial_capital": 500_000,
        "process_orders_on_close": True,
    }
    runtime = {"script_tf": "120", "bar_magnifier": True, "magnifier_samples": 2}
    listed = await server.json("list_engine_params")
    assert {param["key"] for param in listed["strategy_overrides"]} == set(overrides)
    assert {param["key"] for param in listed["runtime_args"]} == {
        *runtime,
        "input_tf",
        "magnifier_dist",
    }

    so_far, before = {}, await trades({}, {})
    for key, value in overrides.items():
        so_far[key] = value
        before, previous = await trades(so_far, {}), before
        assert before != previous, key

    def sampled(samples, distribution):
        return {"bar_magnifier": True, "magnifier_samples": samples, "magnifier_dist": distribution}

    variants = [{}, {"script_tf": "120"}, sampled(3, "uniform"), sampled(3, "front_loaded")]
    variants.append(sampled(6, "uniform"))
    results = {json.dumps(await trades({}, variant)) for variant in variants}
    assert len(results) == len(variants)
    report = await server.json("backtest_pine", **RUN, runtime={"input_tf": "30"})
    assert report["applied_runtime"]["input_tf_seconds"] == 1800


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ({"overides": {}}, "run_request_invalid", "no argument `overides`"),
        ({"overrides": {"slipage": 1}}, "setting_rejected", "slipage"),
        ({"inputs": {"Fast": 0}}, "setting_rejected", "at least 1"),
        ({"inputs": {"Fast": [1]}}, "run_request_invalid", "`Fast` in `inputs`"),
        ({"runtime": {"samples": 4}}, "run_request_invalid", "`runtime`: unknown field"),
        ({"runtime": {"script_tf": "5"}}, "run_request_invalid", "finer"),
        ({"syminfo": {"tick": 1}}, "syminfo_unreadable", "no key"),
        ({"market": "options"}, "run_request_invalid", "`market`"),
        ({"source_path": "sma.pine"}, "run_request_invalid", "one of `source`"),
        ({"ohlcv_csv_path": "none.csv"}, "file_unreadable", "none.csv"),
        ({"ohlcv_csv_path": "sma.pine"}, "chart_bars_unreadable", "sma.pine"),
        ({"report_path": "bars.csv"}, "file_unwritable", "would be overwritten"),
    ],
)
@pytest.mark.parametrize("start", ["stdio-auto"], indirect=True)
async def test_a_bad_argument_is_named(server, arguments, code, words):
    error = await server.error("backtest_pine", **RUN | arguments)
    assert error["error"] == code and words in error["message"]


async def test_feeds_and_libraries(server):
    library = server.folder / "libs/me/tools/1.pine"
    library.parent.mkdir(parents=True)
    library.write_text('//@version=6\nlibrary("tools")\nexport half(float x) => x / 2\n')
    source = PEEKING.replace("other =", "import me/tools/1\nother =")
    run = RUN | {"source": source.replace("> close", "> tools.half(close)"), "libraries": "libs"}
    assert (await server.error("backtest_pine", **run))["error"] == "feed_missing"
    feeds = [{"symbol": "TEST:OTHER", "path": "long.csv"}]
    assert (await server.json("backtest_pine", **run, feeds=feeds))["summary"]["total_trades"] == 1


async def test_a_grid_ranks_the_same_results_as_single_runs(server):
    grid = RUN | {"inputs": {"Fast": [5, 10]}, "overrides": {"slippage": "0..20:10"}}
    grid |= {"fixed_inputs": {"Fast": 7, "Slow": 30}, "fixed_overrides": {"commission_value": 0}}
    result = await server.json("backtest_pine_grid", **grid, include_trades=True, concurrency=2)
    assert (result["total_combinations"], result["succeeded"], result["failed"]) == (6, 6, 0)
    profits = [row["summary"]["net_pnl"] for row in result["results"]]
    assert profits == sorted(set(profits), reverse=True)
    best = result["best"]
    alone = await server.json("backtest_pine", **RUN, inputs=best["inputs"], overrides=best["overrides"])
    assert best["inputs"]["Slow"] == "30"
    assert (best["summary"], best["trades"]) == (alone["summary"], alone["trades"])

    for metric in ["max_drawdown", "profit_factor"]:
        rows = (await server.json("backtest_pine_grid", **grid, sort_by=metric))["results"]
        values = [row["sort_value"] for row in rows]
        assert values == sorted(set(values), reverse=True)


async def test_a_large_grid(server):
    grid = RUN | {"inputs": {"Fast": "1..40", "Slow": "11..60"}, "where": ["Fast < Slow"]}
    assert "2,000 combinations" in (await server.error("backtest_pine_grid", **grid))["message"]
    short = await server.json("backtest_pine_grid", **grid, max_combinations=2000)
    assert (short["succeeded"], short["skipped"], len(short["top_results"])) == (1535, 465, 10)
    rows = json.loads((server.folder / short["report_path"]).read_text())["results"]
    assert len(rows) == 1535 and rows[:10] == short["top_results"]

    few = await server.json("backtest_pine_grid", **grid, max_combinations=2000, top=3)
    assert [row["inputs"] for row in few["results"]] == [row["inputs"] for row in rows[:3]]


async def test_a_failed_run_is_a_row_of_the_grid(server):
    source = SMA_CROSS + 'if fastLength == 6\n    runtime.error("not six")\n'
    grid = RUN | {"source": source, "inputs": {"Fast": [6, 7]}}
    rows = (await server.json("backtest_pine_grid", **grid))["results"]
    assert [row["ok"] for row in rows] == [True, False] and "not six" in rows[1]["error"]


async def test_parity(server):
    command_line(server.folder, "run", "sma.pine", "bars.csv", "--trades", "trades.csv")
    texts = {"pine": SMA_CROSS, "chart_timezone": "UTC", "timeframe": "60"}
    texts["tradingview_trades"] = (server.folder / "trades.csv").read_text()
    texts["ohlcv_csv"] = (server.folder / "bars.csv").read_text()
    result = await server.client.call_tool("check_tradingview_parity", texts)
    assert not result.is_error, result.content[0].text
    same = result.structured_content
    assert same == json.loads(result.content[1].text)
    assert same["summary"] == result.content[0].text
    assert same["tier"] == "excellent" and same["matched"] > 5 and not same["mismatches"]

    paths = {"pine_path": "sma.pine", "tradingview_trades_path": "trades.csv"}
    paths |= {"ohlcv_csv_path": "bars.csv", "chart_timezone": "UTC", "inputs": {"Fast": 10}}
    result = await server.client.call_tool("check_tradingview_parity", paths | {"max_mismatches": 2})
    other = result.structured_content
    assert other["tier"] != "excellent" and len(other["mismatches"]) == 2

    for change, code in [
        ({"pine": BROKEN}, "transpile"),
        ({"tradingview_trades": "a,b\n1,2\n"}, "bad_trades_csv"),
        ({"range_start": "soon"}, "bad_range"),
    ]:
        assert (await server.error("check_tradingview_parity", **texts | change))["error"] == code


async def test_fetched_bars_bring_their_instrument(server):
    fetch = {"symbol": "btcusdt", "interval": "1h", "market": "usdt_perp", "start_time": START}
    fetched = await server.json("fetch_binance_ohlcv", **fetch, limit=1500, output_path="a/btc.csv")
    assert (fetched["symbol"], fetched["bars"], fetched["pages"]) == ("BTCUSDT", 1500, 2)
    assert fetched["first_open_iso"] == "2024-01-01T00:00:00.000Z"
    assert fetched["bytes"] == Path(fetched["output_path"]).stat().st_size
    end = START + 9 * HOUR
    few = await server.json("fetch_binance_ohlcv", **fetch, end_time=end, output_path="few.csv")
    assert few["last_open_time"] == end

    async def lot_step(path, **more):
        run = {"source": SMA_CROSS, "ohlcv_csv_path": path, "to": "2024-01-20", **more}
        return (await server.json("backtest_pine", **run))["instrument"]["mincontract"]

    assert await lot_step("a/btc.csv") == 0.000001
    assert await lot_step("a/btc.csv", symbol="BTCUSDT") == 0.000001
    assert await lot_step("a/btc.csv", symbol="BTCUSDT", market="spot") == 0.00001
    assert await lot_step("bars.csv", symbol="ETHUSDT") == 0.0001
    assert await lot_step("bars.csv", symbol="ETHUSDT", syminfo={"qty_step": 0.25}) == 0.25

    unknown = fetch | {"symbol": "NONEUSDT", "output_path": "none.csv"}
    assert "Invalid symbol" in (await server.error("fetch_binance_ohlcv", **unknown))["message"]


async def test_a_symbol_and_a_window_replace_a_file(server):
    window = {"symbol": "SYNTHETICUSDT", "market": "usdt_perp", "interval": "1h"}
    window |= {"from": "2024-01-02", "to": "2024-01-22"}
    report = await server.json("backtest_pine", source_path="sma.pine", **window)
    assert (report["input"]["ohlcv"], report["input"]["bars"]) == ("BINANCE:SYNTHETICUSDT.P", 480)
    assert report["trades"] and report["instrument"]["mincontract"] == 0.001


async def test_symbols(server):
    listing = await server.json("binance_symbols", market="usdt_perp", query="ethu")
    assert (listing["total_symbols"], listing["matched"]) == (3, 1)
    assert listing["symbols"][0]["contract_type"] == "PERPETUAL"
    assert (await server.json("binance_symbols", market="spot", limit=1))["truncated"]
    assert "missing argument `market`" in (await server.error("binance_symbols"))["message"]
    for venue, quote in [("bybit", "USDT"), ("okx", "USDT"), ("coinbase", "USD")]:
        listing = await server.json("list_symbols", venue=venue, base_asset="sol")
        assert [it["tickerid"] for it in listing["symbols"]] == [f"{venue.upper()}:SOL{quote}"]


async def test_coverage(server):
    topics = (await server.json("list_coverage_topics"))["topics"]
    assert len(topics) == 20
    for topic in topics:
        detail = await server.json("get_coverage_topic", topic=topic["id"])
        assert detail["supported"] or detail["via_transpiler"], topic["id"]
    assert "ta" in (await server.json("get_coverage_topic", topic="none"))["valid_ids"]
    for feature, status, topic in [
        ("ta.sma()", "supported", "ta"),
        ("sma", "supported", "ta"),
        ("array.new<float>", "supported", "arrays_maps_udts"),
        ("strategy.risk.*", "supported", "strategy_risk"),
        ("request.financial", "partial", "request_security"),
        ("ticker.renko", "unsupported", "request_security"),
        ("varip", "via_transpiler", "engine_lifecycle"),
        ("ta.smaa", "not_found", None),
    ]:
        answer = await server.json("check_pine_feature", feature=feature)
        assert (answer["status"], answer.get("topic")) == (status, topic), feature


async def test_the_engine_is_built_in(server):
    info = await server.json("engine_info")
    assert info["baked_in"] and info["version"].encode() in command_line(server.folder, "--version")
    assert not (await server.json("pull_engine_image", image="any"))["pulled"]
    checked = await server.json("check_engine_image", auto_pull=True)
    assert checked["local_present"] and not checked["recommend_pull"]
