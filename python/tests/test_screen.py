import pandas as pd
import pytest

import pineforge as pf


@pytest.fixture
def frames(frame):
    return {"A": frame[:600], "B": (frame[:600] * 2).round(2), "C": frame[:500]}


def test_a_screen_agrees_with_runs_in_every_layout(strategy, frames):
    long = pd.concat(frames, names=["symbol"]).reset_index("symbol")
    wide = pd.concat(frames, axis=1, names=["Ticker", "Price"], sort=True)
    for bars in frames, long, wide, wide.swaplevel(axis=1), pf.Bars(long, preset="crypto"):
        table = strategy.screen(bars, rank="close")
        assert sorted(table.index) == ["A", "B", "C"] and table.index[0] == "B"
        assert table["stale"].to_dict() == {"A": False, "B": False, "C": True}
        for name, own in frames.items():
            plots = strategy.run(own).plots
            assert table.loc[name, plots.columns].tolist() == plots.iloc[-1].tolist()
            assert table.loc[name, "time"] == own.index[-1]


def test_a_bad_symbol_is_listed_and_the_screen_goes_on(strategy, frames):
    table = strategy.screen({**frames, "D": "absent.csv"}, where="stale == false", top=1)
    assert list(table.index) == ["A"] and "absent.csv" in table.attrs["failures"]["D"]
    assert strategy.screen(frames, where="close < 0").empty


def test_funding_may_be_a_series(frame):
    with pytest.raises(pf.PineforgeError, match="the funding rates: row 2: .* too large"):
        pf.Bars(frame, funding=frame["close"][::8]).to_frame()
    assert len(pf.Bars(frame, funding=frame["close"][::8] * 0 + 0.0001).to_frame()) == len(frame)
