"""The panes and the tabs, and which chart the tools work on."""

import time

import pytest

from stand_in import FIRST, SECOND, sample_bars, symbol

MAIN, SWING = {"layout": "Main"}, {"layout": "Main / swing", "symbol": SECOND}
BUILDS = pytest.mark.parametrize("visibility", ["bar", "hidden"], ids=["tabs know", "every tab is hidden"])


def test_panes(app, tools):
    app.open()
    assert tools.call("pane_set_layout", layout="2x1")["layout"] == "2h"
    assert tools.call("pane_set_symbol", index=1, symbol=SECOND)["symbol"] == SECOND
    listed = tools.call("pane_list")
    assert (listed["active_index"], [pane["symbol"] for pane in listed["panes"]]) == (1, [FIRST, SECOND])
    assert tools.call("pane_focus", index=0)["total_panes"] == 2
    assert tools.call("quote_get")["symbol"] == FIRST
    assert ["warnings" in pane for pane in tools.call("realtime_snapshot")["charts"]] == [False, True]
    assert tools.call("pane_set_layout", layout="single")["chart_count"] == 1
    tools.error("pane_focus", "run_request_invalid", index=1)
    tools.error("pane_set_layout", "run_request_invalid", layout="constructor")


@BUILDS
def test_tabs_are_listed_in_the_bars_order_and_followed(app, tools, visibility):
    main, swing, _ = app.open_tabs(MAIN, SWING, None, visibility=visibility)
    tabs = tools.call("tab_list")["tabs"]
    assert [(tab["id"], tab["chart_id"], tab["active"]) for tab in tabs] == [
        (main, "page0", True),
        (swing, "page1", False),
        (None, None, False),
    ]
    assert tools.call("quote_get")["desktop_chart"]["id"] == main
    assert tools.call("tab_switch", index=1)["tab_id"] == swing
    assert tools.call("quote_get")["symbol"] == SECOND
    assert tools.call("tab_switch", index=2)["tab_id"] is None
    assert "`New tab`" in tools.error("quote_get", "desktop_no_chart")


@BUILDS
def test_a_single_chart_behind_a_new_tab_is_used_only_if_it_is_named(app, tools, visibility):
    main, _ = app.open_tabs(MAIN, None, active=1, visibility=visibility)
    assert main in tools.error("quote_get", "desktop_no_chart")
    assert app.tool("quote_get", "--desktop-chart", "Main")["desktop_chart"]["id"] == main
    assert tools.call("tab_attach", target_id=main)["layout"] == "Main"
    assert tools.call("quote_get")["symbol"] == FIRST


def test_two_tabs_of_one_layout_are_not_guessed_between(app, tools):
    first, second = app.open_tabs(MAIN, MAIN | {"symbol": SECOND})
    tools.error("quote_get", "desktop_no_chart")
    listed = tools.call("tab_list")
    assert [tab["id"] for tab in listed["tabs"]] == [None, None]
    assert {chart["id"] for chart in listed["charts"]} == {first, second}
    tools.error("tab_attach", "desktop_no_chart", target_id="Main")
    tools.call("tab_attach", target_id=second)
    assert tools.call("quote_get")["symbol"] == SECOND


def test_a_layout_that_is_named_after_a_symbol_is_not_taken_for_the_front_one(app, tools):
    main, _ = app.open_tabs(MAIN, {"layout": "FIRST 2,001.5"})
    assert tools.call("quote_get")["desktop_chart"]["id"] == main


def test_a_front_tab_that_is_busy_is_not_replaced_by_its_twin(app, tools):
    app.open_tabs(
        MAIN
        | {"hook": "TradingViewApi.layoutName = () => { for (const end = Date.now() + 2200; Date.now() < end; ); }"},
        MAIN,
    )
    assert tools.result("quote_get").is_error


def test_the_front_tab_is_not_closed_while_tools_use_another(app, tools):
    _, swing = app.open_tabs(MAIN, SWING)
    tools.call("tab_attach", target_id=swing)
    tools.error("tab_close", "STALE_CHART_STATE")


def test_a_tab_closes_only_if_nothing_is_lost(app, tools):
    app.open_tabs(MAIN | {"hook": "layout.hasChanges = true"}, SWING)
    assert tools.call("tab_new")["tabs_after"] == 3
    assert tools.call("tab_close")["closed"] == "New tab"
    tools.error("tab_close", "desktop_unsaved_changes")
    tools.error("tab_close", "STALE_CHART_STATE", expected_layout_name=SWING["layout"], discard_changes=True)
    tools.error("tab_close", "STALE_CHART_STATE", shell_tab_id="tab-1", discard_changes=True)
    assert tools.call("tab_close", expected_layout_name="Main", discard_changes=True)["tabs_after"] == 1
    assert "last tab" in tools.error("tab_close", "run_request_invalid")


@BUILDS
def test_a_layout_is_made_in_a_new_tab(app, tools, visibility):
    app.open_tabs(MAIN, None, visibility=visibility)
    made = tools.call("layout_new", name="Ideas")
    assert made["layout"] == "Ideas" and tools.call("tab_list")["tab_count"] == 3
    assert tools.call("quote_get")["desktop_chart"]["id"] == made["id"]


def test_a_bar_that_does_nothing_is_found_out(app, impatient):
    app.open_tabs(MAIN, SWING, isFrozen=True)
    for tool, arguments in [("tab_new", {}), ("tab_switch", {"index": 1}), ("tab_close", {})]:
        impatient.error(tool, "desktop_no_effect", **arguments)


def test_open_charts_are_read_without_a_switch(app, tools):
    live = symbol(sample_bars()[:2]) | {"bars": [[int(time.time()) - 600, 10, 12, 9, 11, 1]]}
    app.open_tabs(MAIN | {"symbols": {FIRST: live}}, SWING)

    def read(name, **arguments):
        (chart,) = tools.call("realtime_snapshot", symbols=[name], stale_after_ms=60_000, **arguments)["charts"]
        return chart

    old = read("second", bars=2, study_filters=["level"])
    assert (old["last"], len(old["bars"]), old["stale"]) == (2 * sample_bars()[599][4], 2, True)
    assert [study["name"] for study in old["studies"]] == ["Levels"]
    assert read(FIRST)["stale"] is None
    tools.page("chart.history[0][4] = 11.5")
    assert (read(FIRST)["last"], read(FIRST)["stale"]) == (11.5, False)
    assert tools.call("realtime_snapshot", symbols=["OTHER"])["missing"] == ["OTHER"]
    assert app.page_actions() == []
