"""A call of the app that does nothing must never be reported as a success."""

import pytest

SOURCE = '//@version=6\nindicator("Fresh")\nplot(low)\n'
IN_REPLAY = "setReplayTime(1705000000); replayApi"
POINT = {"time": "2024-01-20", "price": 1}
ACCEPTS = "= () => ({s: 'ok', r: {}})"

CASES = [
    ("widget.setChartType = () => {}", "chart_set_type", {"chart_type": "Line"}),
    ("timeScale.zoomToBarsRange = () => {}", "chart_scroll_to_date", {"date": "2024-01-15"}),
    ("levels.isFrozen = true", "indicator_toggle_visibility", {"entity_id": "st1", "visible": False}),
    ("levels.setInputs = () => {}", "indicator_set_inputs", {"entity_id": "st1", "inputs": {"in_0": 1}}),
    ("", "chart_manage_indicator", {"action": "add", "indicator": "No such study"}),
    ("widget.removeEntity = () => {}", "chart_manage_indicator", {"action": "remove", "entity_id": "st1"}),
    ("", "draw_shape", {"shape": "blob", "point": POINT}),
    ("widget.removeEntity = () => {}", "draw_remove_one", {"entity_id": "own"}),
    ("widget.removeAllShapes = () => {}", "draw_clear", {}),
    ("editing.isReadOnly = true", "pine_set_source", {"source": SOURCE}),
    ("addToChart = () => {}", "pine_compile", {}),
    ("bindTo = () => {}", "pine_new", {"type": "strategy"}),
    ("bindTo = () => {}", "pine_open", {"name": "Bands"}),
    ("editing.text += ' '; saveScript = () => {}", "pine_save", {"overwrite": "My cross"}),
    ("", "replay_start", {"date": "2020-01-01"}),
    (f"{IN_REPLAY}.doStep = () => {{}}", "replay_step", {}),
    (f"{IN_REPLAY}.buy = () => {{}}", "replay_trade", {"action": "buy"}),
    (f"{IN_REPLAY}.toggleAutoplay = () => {{}}", "replay_autoplay", {}),
    (f"{IN_REPLAY}.stopReplay = () => {{}}", "replay_stop", {}),
    ("", "pane_set_layout", {"layout": "8"}),
    ("grid.setLayout('2h'); layout.count = 2; panes[1]._mainDiv.click = () => {}", "pane_focus", {"index": 1}),
    ("delete TradingViewApi._loadChartService", "layout_switch", {"name": "Swing trading"}),
    (
        f"services['pricealerts.tradingview.com/create_alert'] {ACCEPTS}",
        "alert_create",
        {"condition": "crossing", "price": 1},
    ),
    (f"services['pricealerts.tradingview.com/delete_alerts'] {ACCEPTS}", "alert_delete", {"alert_id": 7}),
    ("", "watchlist_add", {"symbol": "NOWHERE"}),
    (f"services[Object.keys(services).at(-1)] {ACCEPTS}", "watchlist_remove", {"symbols": ["A"]}),
    ("sideButtons[1].onclick = null", "ui_open_panel", {"panel": "alerts", "action": "open"}),
]


@pytest.mark.parametrize(("hook", "tool", "arguments"), CASES, ids=[tool for _, tool, _ in CASES])
def test_the_state_is_read_back(app, impatient, hook, tool, arguments):
    app.open(hook=hook)
    impatient.error(tool, "desktop_no_effect", **arguments)
