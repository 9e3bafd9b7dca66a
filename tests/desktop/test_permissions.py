"""Which tools are listed and callable, by their groups and their risks."""

import re

import pytest
from mcp import MCPError

from assistant import connect
from stand_in import HERE

# The names of the larger bridge's tools, by their first word.
BRIDGE = {
    "alert": "create delete list",
    "batch": "run",
    "capture": "screenshot",
    "chart": "get_multi_timeframe get_snapshot get_state get_state_diagnostics get_visible_range manage_indicator "
    "scroll_to_date set_symbol set_timeframe set_type set_visible_range",
    "data": "get_equity get_indicator get_ohlcv get_pine_boxes get_pine_labels get_pine_lines get_pine_tables "
    "get_strategy_results get_study_values get_trades",
    "depth": "get",
    "draw": "clear get_properties list remove_one shape",
    "indicator": "set_inputs toggle_visibility",
    "layout": "list switch",
    "market": "compare_timeframes detect_structure detect_zones get_context get_recent_changes get_smart_volume",
    "morning": "brief",
    "pane": "focus list set_layout set_symbol",
    "pine": "analyze check compile get_console get_errors get_source list_scripts new open save set_source smart_compile",
    "quote": "get",
    "replay": "autoplay start status step stop trade",
    "session": "get save",
    "symbol": "info search",
    "tab": "close list new switch",
    "tv": "discover health_check launch ui_state",
    "ui": "click evaluate find_element fullscreen hover keyboard mouse_click open_panel scroll type_text",
    "watchlist": "add get",
}
NAMES = {f"{first}_{rest}" for first, others in BRIDGE.items() for rest in others.split()}
SECOND_BRIDGE = {
    *["realtime_snapshot", "indicator_search", "indicator_add", "watchlist_add_bulk", "watchlist_remove"],
    *["tab_attach", "layout_new", "tv_close"],
}
LOSS = {
    *["draw_remove_one", "draw_clear", "layout_switch", "tab_close", "alert_delete", "watchlist_remove", "tv_close"],
    *["pine_open", "pine_new", "pine_compile", "pine_save", "pine_set_source", "pine_smart_compile"],
}
ANY = {"ui_click", "ui_mouse_click", "ui_keyboard", "ui_type_text", "ui_evaluate"}


def listed(app, *options):
    with connect(app, options) as assistant:
        return assistant.listed()


def test_every_tool_of_the_bridges_is_listed_and_has_a_test(tools):
    assert len(NAMES) == 90 and NAMES | SECOND_BRIDGE <= set(tools.listed())
    tests = "".join(path.read_text() for path in HERE.glob("test_*.py"))
    assert NAMES | SECOND_BRIDGE <= set(re.findall(r'tools\.call\(\s*"(\w+)"', tests))


def test_each_risk_is_allowed_apart(app, tools):
    everything = tools.listed()
    assert all(everything[name].annotations.destructive_hint for name in LOSS | ANY)
    for allowed, missing in [([], LOSS | ANY), (["--allow", "loss"], ANY), (["--allow", "any"], LOSS)]:
        assert set(everything) - set(listed(app, "--tools", "desktop", *allowed)) == missing


def test_nothing_is_lost_by_default(app):
    app.open()
    with connect(app, ["--tools", "desktop"]) as assistant:
        for tool in sorted(LOSS | ANY):
            with pytest.raises(MCPError, match="there is no tool"):
                assistant.result(tool)
        assistant.error("tv_launch", "risk_not_allowed", kill_existing=True)
        assistant.error("chart_manage_indicator", "risk_not_allowed", action="remove", indicator="Levels")
        assistant.call("chart_manage_indicator", action="add", indicator="EMA")
        assistant.call("chart_manage_indicator", action="remove", indicator="EMA")
    assert app.page_actions() == [["removeEntity", "st3"]]


def test_the_commands_need_the_same_permission(app):
    app.open()
    for tool in sorted(LOSS | ANY):
        assert app.error(tool, "--allow", "any" if tool in LOSS else "loss")["error"] == "risk_not_allowed"
    assert app.tool("draw_clear", "--allow", "loss")["removed_count"] == 1
    assert "--desktop" in app.run("chart", "alert_list", code=2)[1]


def test_each_chart_lists_only_what_it_has(app, tools):
    desktop, local = tools.listed(), listed(app, "--tools", "chart", "--allow", "loss,any")
    assert set(local) - set(desktop) == {"explain_pine", "backtest_portfolio", "screen_pine", "live_status"}
    assert not {"alert_list", "tab_list", "ui_click", "replay_autoplay"} & set(local)
    for tool, argument in [("capture_screenshot", "bars"), ("replay_trade", "limit"), ("chart_set_symbol", "syminfo")]:
        assert argument in local[tool].input_schema["properties"]
        assert argument not in desktop[tool].input_schema["properties"]


def test_groups_choose_the_tools(app):
    assert set(listed(app, "--tools", "pine,backtest,explain,portfolio,live")) == set(listed(app))
    assert len(listed(app, "--tools", "desktop")) == 100
    without_backtests = listed(app, "--tools", "desktop,no-backtest", "--allow", "loss")
    assert "backtest_pine" not in without_backtests and "tab_close" in without_backtests
    some = set(listed(app, "--tools", "Alerts,drawings", "--desktop"))
    assert {"alert_list", "draw_list", "chart_get_state", "read_result"} <= some and "quote_get" not in some
    assert "add --desktop" in app.run("mcp", "--tools", "alerts", code=2)[1]
    assert "watchlist" in app.run("mcp", "--tools", "charts", code=2)[1]
