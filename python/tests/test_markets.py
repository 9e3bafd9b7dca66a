"""A DataFrame's labels tell its market. All the bars are synthetic."""

import numpy as np
import pandas as pd
import pytest

import pineforge as pf
from support import PROJECT


@pytest.fixture(scope="module")
def ways():
    return pf.Strategy(PROJECT / "tests/markets/ways.pine")


def bars_at(index):
    close = np.round(100 + np.random.default_rng(1).normal(0, 0.1, len(index)).cumsum(), 2)
    return pd.DataFrame({"Open": close, "High": close + 0.1, "Low": close - 0.1, "Close": close, "Volume": 1e6}, index)


def half_hours(opens, count):
    days = pd.bdate_range("2025-06-02", periods=10)
    return pd.DatetimeIndex(
        [day + pd.Timedelta(opens) + pd.Timedelta(minutes=30 * n) for day in days for n in range(count)]
    )


def test_the_zone_of_the_index_tells_frankfurt_from_london(ways):
    frame = bars_at(half_hours("9h", 17).tz_localize("Europe/Berlin"))
    assert " EUR)" in ways.run(frame).headline
    assert " GBX)" in ways.run(frame.tz_convert("Europe/London")).headline


def test_yfinances_ticker_tells_the_market(ways):
    frame = bars_at(pd.bdate_range("2025-06-02", periods=30))
    frame.columns = pd.MultiIndex.from_product([frame.columns, ["9999.T"]], names=["Price", "Ticker"])
    result = ways.run(frame)
    assert " JPY)" in result.headline and (result.plots.index == frame.index).all()
    assert " USD)" in ways.run(pf.Bars(frame, as_given=True)).headline
    with pytest.raises(pf.PineforgeError, match=r"Bars\(fx=") as refusal:
        ways.run(frame, settings={"currency": "USD"})
    assert refusal.value.code == "fx_missing"


def test_results_join_a_naive_index_of_local_times(ways):
    frame = bars_at(half_hours("9h30min", 13))
    result = ways.run(frame)
    assert (result.plots.index == frame.index).all() and result.trades["entry_time"].iloc[0] == frame.index[1]
    assert result.plots["Day"].iloc[12] == frame["Close"].iloc[12]
