"""A column of the bars as the value of a source input."""

import json

import numpy as np
import pandas as pd
import pytest

import pineforge as pf
from support import SIGNAL, SYMINFO, command

BY_SIGNAL = {"Source": "column:signal"}


@pytest.fixture
def frame(frame):
    """The signal follows from the close, so a value on the wrong bar shows."""
    return frame.head(600).assign(signal=lambda bars: -bars["close"])


def assert_aligned(follower, bars, settings=None):
    plots = follower.run(bars, BY_SIGNAL, settings).plots
    assert len(plots) > 5 and plots["source"].tolist() == (-plots["close"]).tolist()
    assert plots["previous"].tolist()[1:] == plots["source"].tolist()[:-1] and np.isnan(plots["previous"].iloc[0])
    return plots


def test_rows_stay_aligned_when_they_are_sorted_dropped_trimmed_and_joined(follower, frame):
    assert len(assert_aligned(follower, frame)) == 600
    assert len(assert_aligned(follower, frame[::-1])) == 600
    assert len(assert_aligned(follower, frame, {"calc_bars_count": 50})) == 50

    frame.iloc[100, :4], frame.iloc[200, :4] = np.nan, 0
    messy = pd.concat([frame, frame.iloc[[300]]]).sample(frac=1, random_state=1)
    assert len(assert_aligned(follower, messy)) == 598
    assert len(assert_aligned(follower, pf.Bars(messy, start="2024-01-03", end="2024-01-20", timeframe="4h"))) == 102


def test_a_last_row_with_the_latest_trade_joins_its_bar(follower, frame):
    live = frame.tail(1).shift(freq="17min").assign(close=lambda row: row["high"], signal=lambda row: -row["high"])
    plots = assert_aligned(follower, pd.concat([frame, live]))
    assert len(plots) == 600 and plots["source"].iloc[-1] == -frame["high"].iloc[-1]


def test_a_daily_bar_never_has_a_value_from_after_its_close(follower, frame):
    syminfo = {**SYMINFO, "session": "0900-1600", "timezone": "UTC"}
    plots = assert_aligned(follower, pf.Bars(frame, timeframe="1D", syminfo=syminfo))
    assert plots["source"].iloc[0] == frame.loc["2024-01-01 15:00", "signal"]


def test_the_account_does_not_see_a_value_before_its_bar_closes(follower, frame):
    # A fill at a bar's open reruns the script, which must not trade on that bar's own direction.
    frame["signal"] = np.sign(frame["close"] - frame["open"])
    result = follower.run(frame, BY_SIGNAL, {"calc_on_order_fills": True})
    honest = follower.run(frame, BY_SIGNAL)
    assert result["account.profit"] == honest["account.profit"] and result["net_profit"] > honest["net_profit"]
    assert "lookahead" in [finding.code for finding in result.findings]


@pytest.mark.parametrize("dtype", [bool, "boolean", "Int64", "uint8", "float32"])
def test_flags_and_whole_numbers_are_read(follower, frame, dtype):
    is_up = frame["close"] > frame["open"]
    plots = follower.run(frame.assign(signal=is_up.astype(dtype)), BY_SIGNAL).plots
    assert plots["source"].tolist() == is_up.astype(float).tolist()


def test_a_gap_is_na_and_a_change_is_seen(follower, frame):
    follower.run(frame, BY_SIGNAL)
    frame.loc[frame.index[7], "signal"] = np.nan
    assert np.flatnonzero(follower.run(frame, BY_SIGNAL).plots["source"].isna()).tolist() == [7]


def test_what_cannot_be_read_is_an_error(follower, frame):
    for bars, inputs, message in [
        (frame, {"Source": "signal"}, "write `column:signal`"),
        (frame, {"Source": "column:absent"}, "has no column `absent`"),
        (frame.assign(signal="buy"), BY_SIGNAL, "`buy` in the column `signal` is not a number"),
        (frame.assign(signal=np.nan), BY_SIGNAL, "holds no number"),
        (pd.concat([frame, frame.tail(1).assign(signal=1.0)]), BY_SIGNAL, "duplicate time"),
        (frame, {**BY_SIGNAL, "Daily": True}, "a request cannot read the column `signal`"),
    ]:
        with pytest.raises(pf.PineforgeError, match=message):
            follower.run(bars, inputs)
    assert follower.run(frame, {"Note": "column:absent"}).alerts["message"][0] == "column:absent"


def test_sweeps_searches_and_dask_read_columns(follower, frame, cluster):
    frame = frame.assign(signal=frame["close"].diff(3), other=-frame["close"].diff(8))
    sources = ["column:signal", "close", "column:other"]
    profits = [follower.run(frame, {"Source": source})["account.profit"] for source in sources]
    table = follower.sweep(frame, {"Source": ",".join(sources)})
    assert table["account.profit"].tolist() == profits and len(set(profits)) == 3
    assert follower.sweep(frame, {"Source": sources}, client=cluster.client).equals(table)
    assert follower.optimize(frame, {"Source": sources}).top["account.profit"].tolist() == sorted(profits)[::-1]
    assert follower.lookahead(frame, BY_SIGNAL).passed

    # The same numbers as a column and as a built-in source give the same windows and account.
    frame["signal"] = frame["close"]
    grid = {"Level": np.quantile(frame["close"], [0.2, 0.5, 0.8])}
    ours, theirs = (follower.walk_forward(frame, {**grid, "Source": name}) for name in ["column:signal", "close"])
    assert ours.account.equals(theirs.account) and ours.out_of_sample["num_trades"] > 0


def test_the_command_reads_a_column_of_a_file(follower, frame, tmp_path):
    script, path = tmp_path / "signal.pine", tmp_path / "bars.csv"
    script.write_text(SIGNAL)
    run = ["run", script, path, "--input=Source=column:signal"]

    def report(signal):
        frame.assign(signal=signal).to_csv(path)
        return json.loads(command(*run, "--column=signal", "--json", "--all-outputs"))

    first, second = report(frame["close"].diff(3)), report(frame["signal"])
    assert second["plots"][0]["values"] == frame["signal"].tolist()
    assert second["plots"] == follower.run(path, BY_SIGNAL).to_dict()["plots"]
    assert first["fingerprint"] != second["fingerprint"]
    assert 'add --column "signal"' in command(*run, code=2)
