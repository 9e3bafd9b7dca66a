"""Changing the symbol and the timeframe of a page whose data loads late."""

import json

import pytest

from stand_in import FIRST, QUOTED, SECOND, sample_bars

LAST_CLOSE = sample_bars()[599][4]


@pytest.mark.parametrize("delays", [[300, 900, 1500], [900, 300, 0]], ids=["bars last", "facts last"])
def test_a_symbol_that_changes_late(app, delays):
    app.open(delays=delays, hook="testerIsOpen = true")
    reply = app.tool("batch_run", "--action", "get_strategy_results", "--symbols", json.dumps([SECOND]))
    assert reply["results"][0]["metrics"]["net_profit"] == 4000
    assert app.tool("quote_get")["last"] == LAST_CLOSE

    assert app.tool("chart_set_symbol", "--symbol", "SECOND")["symbol"] == "SECOND"
    assert app.tool("quote_get", "--expected-symbol", SECOND)["last"] == 2 * LAST_CLOSE
    assert app.tool("data_get_study_values")["studies"][0]["values"]["Basis"] == pytest.approx(2 * LAST_CLOSE + 0.014)


def test_old_bars_are_never_given_under_the_new_name(app):
    app.open(delays=[0, 600_000, 0])
    for arguments in [["chart_set_symbol", "--symbol", SECOND], ["quote_get"]]:
        error = app.error(*arguments, timeout_ms=2000)
        assert error["error"] == "desktop_timeout" and f"the bars are still those of {FIRST}" in error["message"]


def test_a_change_that_the_user_makes_is_waited_for(app):
    app.open(
        delays=[1000, 1000, 1000], hook=f"widget.setSymbol = () => {{}}; chart.symbol = '{SECOND}'; load(scene.delays)"
    )
    assert app.tool("quote_get")["last"] == 2 * LAST_CLOSE


def test_a_timeframe_that_changes_late(app):
    app.open(delays=[0, 1500, 0])
    assert app.tool("chart_set_timeframe", "--timeframe", "4h")["timeframe"] == "240"
    times = [row[0] for row in app.tool("data_get_ohlcv", "--count", 2)["bars"]]
    assert times == ["2024-01-25T16:00:00Z", "2024-01-25T20:00:00Z"]


def test_quotes_in_a_symbol_stay_text(app):
    app.open()
    assert app.tool("chart_set_symbol", "--symbol", QUOTED)["symbol"] == QUOTED
    assert app.tool("quote_get")["last"] == 4 * LAST_CLOSE
    assert app.page_actions() == [["setSymbol", QUOTED]]


def test_a_brief_leaves_the_chart_as_it_was_even_after_an_unknown_symbol(app):
    app.open(delays=[50, 100, 0])
    symbols = json.dumps(["TEST:NOWHERE", SECOND])
    unknown, second = app.tool("morning_brief", "--symbols", symbols, "--timeframe", "2h", timeout_ms=3000)["symbols"]
    assert "TEST:NOWHERE has not resolved" in unknown["message"]
    assert (second["market"]["timeframe"], second["market"]["lastBar"]["close"]) == ("120", 2 * sample_bars()[598][4])
    quote = app.tool("quote_get")
    assert (quote["symbol"], quote["timeframe"], quote["last"]) == (FIRST, "60", LAST_CLOSE)
