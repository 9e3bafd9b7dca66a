"""The alerts, the watchlist and the saved layouts."""

import pytest

from stand_in import FIRST, QUOTED, SECOND


def test_alerts(app, tools):
    app.open()
    created = tools.call("alert_create", condition="greater_than", price=2100.5, message=QUOTED)
    assert (created["alert_id"], created["symbol"]) == (101, FIRST)
    sent = tools.page("account.alerts[1]")
    assert (sent["symbol"], sent["message"], sent["web_hook"]) == ('={"symbol":"TEST:FIRST"}', QUOTED, None)
    assert (sent["conditions"][0]["type"], sent["conditions"][0]["series"][1]["value"]) == ("greater", 2100.5)
    assert "invalid_price" in tools.error("alert_create", "desktop_refused", condition="crossing", price=0)
    assert [(alert["alert_id"], alert["symbol"]) for alert in tools.call("alert_list")["alerts"]] == [
        (7, SECOND),
        (101, FIRST),
    ]

    for arguments in [{}, {"alert_id": 8}, {"alert_id": 7, "delete_all": True}]:
        tools.error("alert_delete", "run_request_invalid", **arguments)
    assert tools.call("alert_delete", alert_id=101)["alert_ids"] == [101]
    assert tools.call("alert_delete", delete_all=True)["alert_ids"] == [7]


def test_the_watchlist_has_the_rows_that_are_off_the_screen(app, tools):
    app.open()
    watchlist = tools.call("watchlist_get")
    assert watchlist["symbols"][0] == {"symbol": FIRST, "last": "2,001.5", "change": "-1.5", "change_percent": "-0.07%"}
    assert (watchlist["list_name"], watchlist["count"], watchlist["symbols"][3]["last"]) == ("Coins", 4, None)

    assert tools.call("watchlist_add", symbol="SECOND")["added_as"] == SECOND
    results = tools.call("watchlist_add_bulk", symbols=["first", QUOTED])["results"]
    assert [(result["added_as"], result["action"]) for result in results] == [
        (FIRST, "already_present"),
        (QUOTED, "added"),
    ]
    assert "names 2 symbols" in tools.error("watchlist_remove", "run_request_invalid", symbols=["A", "B"])
    assert tools.call("watchlist_remove", symbols=["A", "other:b"])["removed"] == ["TEST:A", "OTHER:B"]
    assert tools.page("account.watchlist") == ["###CRYPTO", FIRST, "TEST:B", SECOND, QUOTED]
    assert app.page_actions() == []


def test_a_symbol_is_never_typed_into_a_form_that_holds_the_focus(app, impatient):
    app.open(hook="const note = one('#note'); note.focus(); note.onblur = () => note.focus()")
    impatient.error("watchlist_add", "desktop_no_effect", symbol=SECOND)
    assert impatient.page("one('#note').value") == ""


def test_another_symbol_than_was_asked_for_is_no_success(app, tools):
    app.open(hook="addEventListener('input', ({target}) => (target.value = 'SECOND'))")
    assert f"added {SECOND}, and not OTHER:SEC" in tools.error("watchlist_add", "desktop_no_effect", symbol="OTHER:SEC")


def test_a_watchlist_with_no_rows_may_not_be_empty(app, impatient):
    app.open(hook="account.watchlist = []")
    assert "has not loaded" in impatient.call("watchlist_get")["warnings"][0]


def test_layouts_of_one_name_are_told_apart(app, impatient):
    app.open(hook="layouts[1].name = 'Main'")
    impatient.error("layout_switch", "run_request_invalid", name="Main")
    impatient.call("layout_switch", name=12)
    impatient.page("TradingViewApi._loadChartService.loadChart = () => {}")
    impatient.error("layout_switch", "desktop_no_effect", name=11)


@pytest.mark.parametrize("reloads", [False, True], ids=["in place", "by reloading"])
def test_a_layout_is_loaded(app, tools, reloads):
    app.open(layoutReloads=reloads)
    first, _ = tools.call("layout_list")["layouts"]
    assert first == {"id": 11, "name": "Main", "symbol": FIRST, "resolution": "60", "modified": "2024-01-01T00:00:00Z"}
    assert tools.call("layout_switch", name="swing")["layout_id"] == 12
    assert tools.page("layout.name") == "Swing trading"
    assert tools.call("layout_switch", name=11)["desktop_chart"]["layout"] == "Main"


@pytest.mark.parametrize(
    "hook",
    [
        "layout.hasChanges = true",
        "layout.hasChanges = true; TradingViewApi.hasChartChanges = () => false",
        "openEditor(); editing.text += '// an idea'",
        "editing.text += '// an idea'",
    ],
    ids=["of the layout", "that only a dialog tells of", "in the editor", "in an editor that is not showing"],
)
def test_unsaved_changes_stop_a_switch_of_layout(app, tools, hook):
    app.open(hook=hook)
    tools.error("layout_switch", "desktop_unsaved_changes", name="Swing trading")
    assert tools.page("[layout.name, one('[role=dialog]')]") == ["Main", None]
    assert tools.call("layout_switch", name="Swing trading", discard_changes=True)["layout"] == "Swing trading"
    assert app.page_actions() == [["setSymbol", SECOND]]


def test_a_list_of_layouts_that_never_comes_is_not_taken_for_empty(app, impatient):
    app.open(hook="TradingViewApi.getSavedCharts = () => {}")
    assert "has not listed the saved layouts" in impatient.error("layout_list", "desktop_timeout")
