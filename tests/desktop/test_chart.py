"""Changing the chart's view, studies and drawings, and its replay."""

import pytest

from stand_in import FIRST, QUOTED, SECOND, sample_bars

BARS = sample_bars()


def test_the_type(app, tools):
    app.open()
    assert tools.call("chart_set_type", chart_type="HeikinAshi")["type_num"] == tools.page("chart.style") == 8
    assert tools.call("chart_set_type", chart_type=4)["chart_type"] == "renko"
    assert "hollow-candles" in tools.error("chart_set_type", "run_request_invalid", chart_type="Pie")


def test_the_visible_range_reaches_bars_that_were_not_loaded(app, tools):
    app.open()
    reply = tools.call("chart_set_visible_range", **{"from": BARS[10][0], "to": "2024-01-02T16:30"})
    assert reply["actual"] == {"from": "2024-01-01T10:00:00Z", "to": "2024-01-02T16:00:00Z"}
    assert tools.call("chart_get_visible_range")["bars_range"] == reply["actual"]
    window = tools.call("chart_scroll_to_date", date="2024-01-10")["window"]
    assert window == {"from": "2024-01-08T23:00:00Z", "to": "2024-01-11T01:00:00Z"}
    assert "run from 2024-01-01T00:00:00Z" in tools.error(
        "chart_scroll_to_date", "run_request_invalid", date="2020-01-01"
    )


def test_several_timeframes_leave_the_chart_as_it_was(app, tools):
    app.open()
    assert tools.call("chart_set_timeframe", timeframe=120)["timeframe"] == "120"
    data = tools.call("chart_get_multi_timeframe", symbol=SECOND, timeframes=["D", "240"], count=3)["data"]
    assert [(entry["timeframe"], entry["bar_count"], entry["bars"][-1][4]) for entry in data] == [
        ("1D", 3, 2 * BARS[576][4]),
        ("240", 3, 2 * BARS[596][4]),
    ]
    assert tools.page("[chart.symbol, chart.resolution]") == [FIRST, "120"]
    assert tools.call("chart_set_symbol", symbol=SECOND)["symbol"] == SECOND


def test_a_study_is_added_changed_hidden_and_removed(app, tools):
    app.open()
    added = tools.call("chart_manage_indicator", action="add", indicator="RSI", inputs='{"length": "21"}')
    assert (added["name"], added["inputs"]) == ("Relative Strength Index", {"in_0": 21})
    changed = tools.call("indicator_set_inputs", entity_id="st3", inputs={"in_0": 500})
    assert changed["previous"] == {"in_0": 21} and changed["values"]["Basis"] == pytest.approx(BARS[599][4] + 0.5)
    assert "in_0 (Length)" in tools.error(
        "indicator_set_inputs", "run_request_invalid", entity_id="st3", inputs={"text": ""}
    )

    tools.call("indicator_toggle_visibility", entity_id="st3", visible=False)
    study = tools.call("data_get_indicator", entity_id="st3")
    assert (study["visible"], study["inputs"]) == (False, [{"id": "in_0", "value": 500}])
    tools.error("chart_manage_indicator", "study_unknown", action="remove", entity_id="own")
    tools.call("chart_manage_indicator", action="remove", entity_id="st3")
    assert tools.page("[studies.length, shapes.length]") == [2, 1]


def test_a_study_whose_inputs_are_wrong_is_not_left_on_the_chart(app, tools):
    app.open()
    tools.error(
        "chart_manage_indicator", "run_request_invalid", action="add", indicator="EMA", inputs={"length": "long"}
    )
    assert app.page_actions() == [["removeEntity", "st3"]]


def test_inputs_that_a_protected_script_drops_are_put_back(app, tools):
    app.open(hook="levels.setInputs = (inputs) => (levels.inputs = inputs[1].value === 14 ? inputs : [])")
    assert "as they were" in tools.error(
        "indicator_set_inputs", "desktop_no_effect", entity_id="st1", inputs={"in_0": 3}
    )
    assert tools.page("levels.inputs") == [{"id": "text", "value": "compiled"}, {"id": "in_0", "value": 14}]


def test_outputs_that_did_not_follow_the_inputs_are_pointed_out(app, impatient):
    app.open(
        hook="levels.data = () => ({valueAt: (at) => [bars.valueAt(at)[0], at === 299 ? Math.random() : 1, 1, 1]})"
    )
    assert "not done yet" in impatient.call("indicator_set_inputs", entity_id="st1", inputs={"in_0": 3})["note"]


def test_the_list_from_before_a_search_is_not_its_result(app, tools):
    app.open(searchDelay=1500)
    assert tools.call("indicator_search", query="squeeze")["count"] == 2


def test_public_scripts_are_searched_and_added(app, tools):
    app.open()
    assert tools.call("indicator_search", query="relative")["results"] == [
        {"title": "Relative Strength Index", "section": "Technicals"},
        {"title": "Relative Volume", "section": "Community"},
    ]
    assert "names 2 results" in tools.error("indicator_add", "run_request_invalid", query="relative")
    assert tools.call("indicator_add", query="squeeze", match="squeeze momentum")["name"] == "Squeeze Momentum"
    assert tools.call("indicator_add", query="relative", section="community")["entity_id"] == "st4"
    assert tools.page("one('[role=dialog]')") is None


def test_drawings(app, tools):
    app.open()
    points = {"point": {"time": BARS[1][0], "price": 2000}, "point2": {"time": "2024-01-02", "price": "2010.5"}}
    line = tools.call("draw_shape", shape="trend_line", text=QUOTED, overrides='{"linewidth": 3}', **points)[
        "entity_id"
    ]
    level = tools.call("draw_shape", shape="horizontal_line", point={"price": 1990})["entity_id"]
    assert [shape["id"] for shape in tools.call("draw_list")["shapes"]] == ["own", line, level]
    drawn = tools.call("draw_get_properties", entity_id=line)
    assert drawn["points"] == [
        {"time": "2024-01-01T01:00:00Z", "price": 2000},
        {"time": "2024-01-02T00:00:00Z", "price": 2010.5},
    ]
    assert drawn["properties"] == {"linewidth": 3, "text": QUOTED}

    for tool in ["draw_get_properties", "draw_remove_one"]:
        tools.error(tool, "drawing_unknown", entity_id="st1")
    assert tools.call("draw_remove_one", entity_id=line)["remaining_shapes"] == 2
    assert tools.call("draw_clear")["removed_count"] == 2
    assert (tools.page("shapes"), app.page_actions()) == ([], [["removeEntity", line]])


def test_a_replay_whose_bars_come_late(app, tools):
    app.open(replayDelay=500)
    assert not tools.call("replay_status")["active"]
    tools.error("replay_trade", "replay_refused", action="buy")
    assert tools.call("replay_start", date="2024-01-20")["replay_time"] == "2024-01-20T00:00:00Z"
    assert (
        tools.call("replay_step", count=3)["replay_time"] == tools.call("quote_get")["time"] == "2024-01-20T03:00:00Z"
    )
    assert [tools.call("replay_trade", action=action)["position"] for action in ["sell", "close", "buy"]] == [-1, 0, 1]

    assert "143" in tools.error("replay_autoplay", "run_request_invalid", speed=500)
    playing = tools.call("replay_autoplay", speed=143)
    assert (playing["autoplay_active"], playing["delay_ms"]) == (True, 143)
    assert not tools.call("replay_autoplay")["autoplay_active"]
    stopped = tools.call("replay_stop")
    assert tools.call("quote_get")["time"] == "2024-01-25T23:00:00Z"
    assert (stopped["active"], stopped["position"], stopped["realized_pnl"]) == (False, 1, 12.5)
    assert app.page_actions() == [["changeAutoplayDelay", 143]]
