import numpy as np
import pandas as pd
import pytest

import pineforge as pf
from support import BARS, SCRIPT, assert_same_rows, command


def test_rows_equal_the_command_s(strategy, frame, tmp_path):
    frame.tail(2000).to_csv(tmp_path / "tail.csv")
    files = [BARS, tmp_path / "tail.csv"]
    words = ["--input=Fast=5..30:5", "--input=Slow=10,40", "--set=commission_value=0,0.25", "--where=Fast < Slow"]
    command("sweep", SCRIPT, *files, *words, "--rank=calmar", "--trade-from=2024-01-20", "--out", tmp_path / "out.csv")
    grid, settings = {"Fast": range(5, 31, 5), "Slow": np.array([10, 40])}, {"commission_value": "0,0.25"}
    table = strategy.sweep(files, grid, settings, where="Fast < Slow", equity_metrics=True, trade_from="2024-01-20")
    assert_same_rows(table, tmp_path / "out.csv")
    assert table["Fast"].dtype == np.int64


def test_a_row_equals_its_run(probe, frame):
    table = probe.sweep(
        {"whole": frame, "4h": pf.Bars(frame, timeframe="4h")}, {"Label": ["a,b"], "Longs": [True, False]}
    )
    assert table["bars"].tolist() == ["whole", "whole", "4h", "4h"]
    assert table["Label"].tolist() == ["a,b"] * 4 and table["Longs"].tolist() == [True, False] * 2
    result = probe.run(pf.Bars(frame, timeframe="4h"), table.loc[3, ["Label", "Longs"]])
    names = table.columns[3:-1]
    np.testing.assert_array_equal(table.loc[3, names].astype(float), [result[name] for name in names])


def test_any_collection_of_bars(strategy, frame):
    assert strategy.sweep({"a": frame, "b": frame[9:]}.values())["bars"].tolist() == [0, 1]
    for paths in ({BARS}, np.array([str(BARS)]), pd.Series([BARS])):
        assert strategy.sweep(paths)["bars"].tolist() == [str(BARS)]


def test_conditions_on_metrics_drop_rows(strategy, frame):
    whole = strategy.sweep(frame, {"Fast": "5..20"})
    kept = strategy.sweep(frame, {"Fast": "5..20"}, where=["num_trades > 110"], threads=1)
    assert 0 < len(kept) < len(whole) and kept.equals(whole.query("num_trades > 110"))
    assert strategy.sweep(frame, {"Fast": "5..6"}, where="num_trades < 0").columns.equals(whole.columns)


def test_failures_get_a_row_unless_all_fail(probe, frame):
    with pytest.warns(pf.PineforgeWarning, match="1 combination failed"):
        table = probe.sweep(BARS, {"Stop at": [-1, 3]})
    assert table["error"].isna().tolist() == [True, False] and table["net_profit"].isna().tolist() == [False, True]
    with pytest.raises(pf.PineError) as raised:
        probe.sweep(frame, {"Stop at": [2, 3]})
    assert (raised.value.line, raised.value.bar_index) == (15, 2)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ({"inputs": {"Fast": range(1, 10**12)}}, "the limit is 1,000,000"),
        ({"inputs": {"Fast": []}}, "there are no values"),
        ({"inputs": {"Fast": range(5)}}, "at least 1"),
        ({"where": "Fast > 1000"}, "no combination meets"),
        ({"timeout": -1}, "for 'timeout'"),
        ({"bars": []}, "no bars"),
    ],
)
def test_a_bad_sweep_is_refused(strategy, arguments, cause):
    with pytest.raises(pf.PineforgeError, match=cause):
        strategy.sweep(**{"bars": BARS, **arguments})


def test_a_bad_frame_is_named(strategy, frame):
    with pytest.raises(pf.PineforgeError, match="^ETH: .*no open column"):
        strategy.sweep({"BTC": frame, "ETH": frame.drop(columns="open")})


def test_bars_that_change_before_their_turn_stop_the_sweep(strategy, frame, monkeypatch):
    other, run_chunks = frame.copy(), pf._sweep.run_chunks_locally

    def change_then_run(*arguments, **options):
        other.iloc[5, 4] += 1
        return run_chunks(*arguments, **options)

    monkeypatch.setattr(pf._sweep, "_MAX_BYTES_KEPT", 0)
    assert strategy.sweep([frame, other])["net_profit"].nunique() == 1
    monkeypatch.setattr(pf._sweep, "run_chunks_locally", change_then_run)
    with pytest.raises(pf.PineforgeError, match="^1: .* changed while the sweep ran"):
        strategy.sweep([frame, other])
