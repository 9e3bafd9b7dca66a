"""The panels, the pointer, the keys and code."""

import pytest

from stand_in import FIRST, QUOTED


@pytest.mark.parametrize("panel", ["pine-editor", "strategy-tester", "watchlist", "alerts", "trading"])
def test_a_panel_opens_and_closes(app, tools, panel):
    app.open()

    def is_any_open():
        state = tools.call("tv_ui_state")
        assert state["chart"]["symbol"] == FIRST and "Indicators" in state["buttons"]
        return state["bottom_panel"]["open"] or state["right_panel"]["open"]

    steps = [
        ("open", "opened", True),
        ("open", "nothing", True),
        ("toggle", "closed", False),
        ("close", "nothing", False),
    ]
    for action, performed, is_open in steps:
        assert (tools.call("ui_open_panel", panel=panel, action=action)["performed"], is_any_open()) == (
            performed,
            is_open,
        )


def test_elements_are_found_pointed_at_and_clicked(app, tools):
    app.open()
    assert [element["tag"] for element in tools.call("ui_find_element", query="buy")["elements"]] == ["span"]
    assert tools.call("ui_find_element", query="watch", strategy="aria-label")["elements"][0]["data_name"] == "base"
    (canvas,) = tools.call("ui_find_element", query="canvas", strategy="css")["elements"]
    tools.error("ui_find_element", "run_request_invalid", query="[", strategy="css")
    tools.error("ui_click", "run_request_invalid", by="data-name", value='x"], button, [a="')

    tools.call("ui_hover", by="class-contains", value="buy-")
    assert tools.call("ui_click", by="text", value="Buy")["clicked"]["text"] == "Buy"
    tools.call("ui_mouse_click", x=50, y=canvas["y"] + 5, double_click=True)
    tools.error("ui_mouse_click", "run_request_invalid", x=50_000, y=5)
    assert app.page_actions() == [["hover"], ["order"], ["dblclick", 50, canvas["y"] + 5]]


def test_keys_and_text_go_to_the_field_in_focus(app, tools):
    app.open()
    tools.error("ui_type_text", "desktop_no_effect", text="lost")
    tools.page("one('#note').focus()")
    assert tools.call("ui_type_text", text=QUOTED)["length"] == len(QUOTED)
    for key in ["Backspace", "7", "space"]:
        tools.call("ui_keyboard", key=key)
    assert tools.page("one('#note').value") == QUOTED[:-1] + "7 "
    tools.call("ui_keyboard", key="s", modifiers=["ctrl"])
    tools.error("ui_keyboard", "run_request_invalid", key="Hyper")
    assert app.page_actions() == [["saveLayout"]]


def test_scrolling_and_the_full_screen(app, tools):
    app.open()
    assert tools.call("ui_scroll", direction="left")["chart_moved"] and tools.page("chart.shown") == [170, 269]
    assert tools.call("ui_fullscreen")["fullscreen"]


def test_code_gives_its_value_or_its_error(app, tools):
    app.open()
    assert tools.call("ui_evaluate", expression="Promise.resolve({a: [1]})")["result"] == {"a": [1]}
    assert [tools.page(code) for code in ["undefined", "NaN"]] == [None, "NaN"]
    assert "nothing is not defined" in tools.error("ui_evaluate", "desktop_script_failed", expression="nothing")
