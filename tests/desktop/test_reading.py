"""Reading the chart's bars, studies, results and editor."""

import json
import struct
import time

import pytest

from stand_in import FIRST, SAMPLE, SCRIPT, sample_bars, symbol


def test_health_and_state(app):
    app.open()
    health = app.tool("tv_health_check")
    assert (health["healthy"], health["symbol"], health["timeframe"], health["faults"]) == (True, FIRST, "60", [])
    assert app.tool("chart_get_state", "--verbose")["studies"] == [
        {"entity_id": "st1", "name": "Levels", "is_strategy": False, "inputs": {"in_0": 14}},
        {"entity_id": "st2", "name": "SMA cross", "is_strategy": True, "inputs": {"in_0": 20, "in_1": 50}},
    ]


def test_the_instrument(app):
    app.open(hook=f"scene.symbols['{FIRST}'].info = {{minmov: 25, pointvalue: 50, session: '0930-1600'}}")
    info = app.tool("symbol_info")
    assert (info["mintick"], info["pointvalue"], info["session"]) == (0.25, 50, "0930-1600:23456")
    assert info["mincontract"] is None


def test_older_bars_are_loaded(app):
    app.open()
    reply = app.tool("data_get_ohlcv", "--count", 500)
    assert [row[1:] for row in reply["bars"]] == [row[1:] for row in sample_bars()[100:600]]
    assert (reply["bars"][0][0], reply["last_bar_forming"]) == ("2024-01-05T04:00:00Z", False)
    assert app.error("data_get_ohlcv", "--expected-tf", "4h")["error"] == "STALE_CHART_STATE"


def test_a_live_bar_is_forming_and_may_have_no_volume(app):
    hour = int(time.time()) // 3600 * 3600
    bars = [[hour - 3600 * ago, 10, 12, 9, 11] for ago in range(29, -1, -1)]
    app.open(symbols={FIRST: symbol(sample_bars()[:2]) | {"bars": bars}})
    quote = app.tool("quote_get")
    assert (quote["forming"], quote["volume"]) == (True, None)


def test_values_and_drawings(app):
    app.open()

    def read(tool):
        (study,) = app.tool(tool, "--study-filter", "Levels")["studies"]
        return study

    assert read("data_get_study_values")["values"] == {"Basis": f"{sample_bars()[599][4]:,.2f}", "Signal": None}
    assert read("data_get_pine_lines")["horizontal_levels"] == [1.08125]
    assert read("data_get_pine_labels")["labels"] == [{"text": 'Pivot "P" \ufffd', "price": 1.0825, "time": None}]
    assert read("data_get_pine_boxes")["zones"] == [{"high": 1.09, "low": 1.085}]
    assert read("data_get_pine_tables")["tables"] == [{"rows": [["Name", "State"], ["Trend", "Up"]]}]


def test_results_and_trades(app):
    app.open(hook="delete scene.symbols[scene.symbol].report.performance.sharpeRatio")
    results = app.tool("data_get_strategy_results")
    metrics = results["metrics"]
    assert [metrics[name] for name in ["net_profit", "num_trades", "percent_profitable"]] == [2000, 1, 100]
    assert "sharpe_ratio" not in metrics and results["warnings"][0].endswith("performance.sharpeRatio is missing")
    closed, still_open = app.tool("data_get_trades")["trades"]
    assert (closed["side"], closed["qty"], closed["profit"]) == ("long", 2, 10)
    assert closed["exit"] == {"time": "2024-01-01T01:00:00Z", "price": 2005, "signal": "Short"}
    assert (still_open["side"], still_open["exit"]) == ("short", None)
    assert app.error("data_get_equity")["error"] == "unsupported_by_source"


def test_the_editor_is_read_and_never_written(app):
    markers = [{"severity": level, "startLineNumber": 3, "startColumn": 7, "message": "Oops"} for level in [1, 8]]
    app.open(markers=markers)
    assert app.tool("pine_get_source")["source"] == SCRIPT.read_text()
    assert app.tool("pine_get_errors")["problems"] == [{"is_error": True, "line": 3, "column": 7, "message": "Oops"}]
    assert app.error("pine_set_source", "--source", "plot(1)")["error"] == "unsupported_by_source"
    assert app.error("pine_smart_compile")["error"] == "unsupported_by_source"
    assert app.page_actions() == []


def test_a_screenshot(app):
    app.open()
    app.tool("capture_screenshot", "--filename", "chart.png")
    png = (app.folder / "chart.png").read_bytes()
    assert png.startswith(b"\x89PNG") and min(struct.unpack(">II", png[16:24])) > 100


def test_the_analysis_matches_that_of_the_same_bars_in_a_file(app):
    app.open(symbols={FIRST: symbol(sample_bars())})
    shown = app.tool("market_get_context")
    saved = json.loads(app.run("market", SAMPLE, "--json")[0])
    assert {part: saved[part] for part in shown if part != "market"} | {"market": shown["market"]} == shown
    assert app.tool("market_compare_timeframes")["timeframes"] == saved["timeframes"]


@pytest.mark.parametrize(
    ("hook", "tool", "named"),
    [
        ("delete TradingViewApi._activeChartWidgetWV", "chart_get_state", "_activeChartWidgetWV is missing"),
        ("delete bars.valueAt", "quote_get", "mainSeries().bars().valueAt is missing"),
        ("chart.history.forEach((bar) => (bar[0] *= 1000))", "quote_get", "[0] is not a time in seconds"),
        ("scene.symbols[scene.symbol].info = {minmov: '1'}", "symbol_info", "symbolInfo().minmov is not a number"),
        ("levels.dataWindowView = () => null.items", "data_get_study_values", "dataWindowView threw TypeError"),
        ("levels._graphics._primitivesCollection.dwglines = group('other', [])", "data_get_pine_lines", 'no "lines"'),
        ("scene.symbols[scene.symbol].report.trades[0].e.tp = 1", "data_get_trades", "trades[0].e.tp is not"),
    ],
)
def test_the_error_names_an_object_that_changed(app, hook, tool, named):
    app.open(hook=hook)
    error = app.error(tool)
    assert error["error"] == "desktop_page_changed" and named in error["message"], error


def test_health_lists_what_changed(app):
    app.open(hook="delete bars.valueAt; delete TradingView.bottomWidgetBar")
    health = app.tool("tv_health_check")
    assert not health["healthy"] and [fault.split(".")[-1] for fault in health["faults"]] == [
        "valueAt is missing",
        "bottomWidgetBar is missing",
    ]


def test_heikin_ashi_bars_are_refused(app):
    app.open(hook="chart.style = 8")
    assert "heikin-ashi" in app.error("market_get_context")["message"]
    assert app.tool("chart_get_state")["chart_type"] == "heikin-ashi"
