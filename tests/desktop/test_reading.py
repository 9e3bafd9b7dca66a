"""Reading the chart's bars, studies and results."""

import json
import struct
import time

import pytest

from stand_in import FIRST, SAMPLE, SCRIPT, SECOND, sample_bars, symbol

LAST_TIME = "2024-01-25T23:00:00Z"


def test_health_and_state(app, tools):
    target = app.open()
    health = tools.call("tv_health_check")
    assert (health["healthy"], health["symbol"], health["timeframe"], health["faults"]) == (True, FIRST, "60", [])
    state = tools.call("chart_get_state", verbose=True)
    assert state["studies"] == [
        {"entity_id": "st1", "name": "Levels", "is_strategy": False, "inputs": {"in_0": 14}},
        {"entity_id": "st2", "name": "SMA cross", "is_strategy": True, "inputs": {"in_0": 20, "in_1": 50}},
    ]
    assert state["desktop_chart"] == {"id": target, "layout": "Main"}


def test_the_instrument(app, tools):
    app.open(hook=f"scene.symbols['{FIRST}'].info = {{minmov: 25, pointvalue: 50, session: '0930-1600'}}")
    info = tools.call("symbol_info")
    assert (info["mintick"], info["pointvalue"], info["session"]) == (0.25, 50, "0930-1600:23456")
    assert info["mincontract"] is None


def test_older_bars_are_loaded(app, tools):
    app.open()
    reply = tools.call("data_get_ohlcv", count=500)
    assert [row[1:] for row in reply["bars"]] == [row[1:] for row in sample_bars()[100:600]]
    assert (reply["bars"][0][0], reply["last_bar_forming"]) == ("2024-01-05T04:00:00Z", False)
    assert app.error("data_get_ohlcv", "--expected-tf", "4h")["error"] == "STALE_CHART_STATE"


def test_a_live_bar_is_forming_and_may_have_no_volume(app, tools):
    hour = int(time.time()) // 3600 * 3600
    bars = [[hour - 3600 * ago, 10, 12, 9, 11] for ago in range(29, -1, -1)]
    app.open(symbols={FIRST: symbol(sample_bars()[:2]) | {"bars": bars}})
    quote = tools.call("quote_get")
    assert (quote["forming"], quote["volume"]) == (True, None)


def test_values_are_unrounded_and_need_no_pointer(app, tools):
    app.open()
    (study,) = tools.call("data_get_study_values")["studies"]
    assert study["values"] == {"Basis": pytest.approx(sample_bars()[599][4] + 0.014, abs=1e-9), "Signal": None}
    assert study["time"] == LAST_TIME

    tools.page("levels.data = () => ({valueAt: (index) => [bars.valueAt(index - 1)[0], 1, 1, 1]})")
    (study,) = tools.call("data_get_study_values")["studies"]
    assert study["values"] == {} and "no values on the last bar" in study["warnings"][0]


def test_drawings_include_those_forced_onto_the_prices(app, tools):
    app.open()
    assert tools.call("data_get_pine_lines")["studies"][0]["horizontal_levels"] == [2, 1.08125]
    assert tools.call("data_get_pine_labels")["studies"][0]["labels"] == [
        {"text": 'Pivot "P" \ufffd', "price": 1.0825, "time": None},
        {"text": "On the prices", "price": 2, "time": LAST_TIME},
    ]
    assert tools.call("data_get_pine_boxes")["studies"][0]["zones"] == [{"high": 1.09, "low": 1.085}]
    assert tools.call("data_get_pine_tables")["studies"][0]["tables"] == [
        {"rows": [["Name", "State"], ["Trend", "Up"]]}
    ]


def test_logs_come_from_the_studies(app, tools):
    app.open()
    line = {"study": "Levels", "time": "2024-01-01T00:00:00Z", "level": "warning", "message": "careful"}
    assert tools.call("pine_get_console")["entries"] == [line]
    tools.page("studies.forEach((study) => delete study.logs)")
    assert "logs is missing" in tools.error("pine_get_console", "desktop_page_changed")


def test_results_trades_and_profit(app, tools):
    app.open(hook="delete scene.symbols[scene.symbol].report.performance.sharpeRatio")
    results = tools.call("data_get_strategy_results")
    metrics = results["metrics"]
    assert [metrics[name] for name in ["net_profit", "num_trades", "percent_profitable"]] == [2000, 1, 100]
    assert "sharpe_ratio" not in metrics and results["warnings"][0].endswith("performance.sharpeRatio is missing")
    closed, still_open = tools.call("data_get_trades")["trades"]
    assert (closed["side"], closed["qty"], closed["profit"]) == ("long", 2, 10)
    assert closed["exit"] == {"time": "2024-01-01T01:00:00Z", "price": 2005, "signal": "Short"}
    assert (still_open["side"], still_open["exit"]) == ("short", None)
    curve = tools.call("data_get_equity")
    assert (curve["columns"], curve["points"]) == (["time", "net_profit"], [["2024-01-01T01:00:00Z", 10]])

    tools.page("scene.symbols[scene.symbol].report.performance.all.numberOfWiningTrades = 200")
    assert tools.call("data_get_equity")["points"] == [["2024-01-01T01:00:00Z", 2000]]


def test_a_hidden_strategy_is_named_as_the_cause(app, tools):
    app.open(hook="strategy.isVisible = false")
    assert "SMA cross is hidden" in tools.error("data_get_strategy_results", "study_hidden")


def test_a_screenshot_of_each_region(app, tools):
    app.open()

    def size(**arguments):
        reply = tools.call("capture_screenshot", filename="chart.png", **arguments)
        assert ("method" in arguments) == ("ignored" in reply)
        return struct.unpack(">II", (app.folder / "chart.png").read_bytes()[16:24])

    assert min(size(region="full", method="api")) > 400
    assert (size(region="chart"), size(region="strategy_tester")) == ((400, 200), (500, 100))


def test_the_snapshot_tells_when_the_chart_has_changed(app, tools):
    app.open()
    first = tools.call("chart_get_snapshot")
    assert (first["symbol"], first["resolution"], first["bar_count"], first["lastBarTime"]) == (
        FIRST,
        "60",
        300,
        LAST_TIME,
    )
    assert tools.call("chart_get_snapshot") == first
    tools.call("quote_get", symbol=SECOND)
    diagnostics = tools.call("chart_get_state_diagnostics")
    assert (diagnostics["connected"], diagnostics["ready"], diagnostics["queue_depth"]) == (True, True, 0)
    assert diagnostics["generation"] == first["generation"] + 2
    app.close()
    assert tools.call("chart_get_state_diagnostics")["error"] == "desktop_no_chart"


def test_the_order_book_is_read_only_if_its_sides_are_marked(app, tools):
    app.open(hook="showOrderBook([['', 101, 1], ['', 100, 2]])")
    tools.error("depth_get", "desktop_no_depth")
    tools.page("showOrderBook([['ask-x', '1,002', 1], ['ask-x', '1,001.5', 3], ['bid-x', '1,001', 2]])")
    book = tools.call("depth_get")
    assert (book["bids"], book["asks"][0], book["spread"]) == (
        [{"price": 1001, "size": 2}],
        {"price": 1001.5, "size": 3},
        0.5,
    )


def test_symbols_are_searched_without_the_page(app, tools):
    found = tools.call("symbol_search", query="s&p", type="fund")["results"]
    fund = {"symbol": "SPY", "description": "A fund", "exchange": "NYSE Arca", "type": "fund", "full_name": "AMEX:SPY"}
    assert found == [fund] * 15
    path = "/symbol_search/v3/?text=s%26p&search_type=fund&lang=en&domain=production"
    assert app.site.searches == [(path, "https://www.tradingview.com")]


def test_the_market_tools_take_the_bridges_arguments(app, tools):
    app.open()
    assert tools.call("market_get_context", candleCount="100", includeZones="false").get("zones") is None
    assert tools.call("market_detect_structure", candleCount=100.0)["swings"]
    assert tools.call("market_detect_zones", touchThreshold=3) == tools.call("market_detect_zones", minTouches=3)
    assert "fraction" in tools.error("market_detect_zones", "run_request_invalid", tolerancePct=0.005)
    assert list(tools.call("market_compare_timeframes", candleCount=300)["ignored"]) == ["candleCount"]
    assert list(tools.call("market_get_recent_changes", sinceGeneration=3)["ignored"]) == ["sinceGeneration"]
    volume = tools.call("market_get_smart_volume", sensitivity="high", session="london", includeMultiTimeframe=True)
    assert [entry["timeframe"] for entry in volume["multiTimeframe"]] == ["240", "1D"]
    assert list(volume["ignored"]) == ["sensitivity", "session"]

    (app.folder / "rules.json").write_text(json.dumps({"watchlist": [SECOND], "risk_rules": ["No news"]}))
    brief = tools.call("morning_brief")
    assert ([entry["symbol"] for entry in brief["symbols"]], brief["rules"]) == ([SECOND], {"risk_rules": ["No news"]})
    tools.call("session_save", brief="Quiet", date="2024-01-25")
    assert tools.call("session_get", date="2024-01-25")["brief"] == "Quiet"
    batch = tools.call("batch_run", action="get_quote", symbols=[FIRST, SECOND], delay_ms=10)
    assert [result["last"] / sample_bars()[599][4] for result in batch["results"]] == [1, 2]


def test_pine_is_checked_without_the_app(tools):
    assert tools.call("pine_check", source=SCRIPT.read_text())["ok"]
    assert not tools.call("pine_analyze", source="//@version=6\nindicator('x')\nplot(clse)")["ok"]


def test_the_analysis_matches_that_of_the_same_bars_in_a_file(app):
    app.open(symbols={FIRST: symbol(sample_bars())})
    shown = app.tool("market_get_context")
    del shown["desktop_chart"]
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
        ("levels.data = () => null.items", "data_get_study_values", "data threw TypeError"),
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


def test_doctor_names_what_the_app_lacks(app, tools):
    app.open_tabs({"layout": "Main"})
    assert "has every object" in app.run("doctor", "--desktop")[0]
    assert "doStep" in tools.call("tv_discover")["apis"]["replayApi"]["methods"]
    tools.page("delete TradingViewApi._replayApi; delete widget.createShape")
    said = app.run("doctor", "--desktop", code=2)[1]
    assert "for replay_*: window.TradingViewApi._replayApi is missing" in said and "createShape is missing" in said
    assert tools.call("tv_discover")["apis"]["replayApi"] == {"available": False}
    assert app.page_actions() == []


def test_heikin_ashi_bars_are_refused(app):
    app.open(hook="chart.style = 8")
    assert "heikin-ashi" in app.error("market_get_context")["message"]
    assert app.tool("chart_get_state")["chart_type"] == "heikin-ashi"
