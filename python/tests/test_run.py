import datetime
import html.parser
import json
import math
import os
import shutil

import numpy as np
import pandas as pd
import pytest

import pineforge as pf
from support import BARS, SCRIPT, SYMINFO, command, read_csv


def milliseconds(times):
    return pd.DatetimeIndex(times).as_unit("ms").asi8.tolist()


def test_a_result_equals_the_command_s_report(strategy, tmp_path):
    words = ["--input=Fast=7", "--set=slippage=2", "--timeframe=4h", "--from=2024-01-10", "--trade-from=2024-02-01"]
    report = json.loads(command("run", SCRIPT, BARS, *words, "--json", "--plots", tmp_path / "plots.csv"))
    bars = pf.Bars(BARS, timeframe="4h", start=datetime.date(2024, 1, 10))
    result = strategy.run(bars, {"Fast": np.int64(7)}, {"slippage": 2}, trade_from=pd.Timestamp("2024-02-01"))

    trades = result.trades.reset_index()
    trades = trades.assign(entry_time=milliseconds(trades.entry_time), exit_time=milliseconds(trades.exit_time))
    assert len(trades) > 5 and trades.to_dict("records") == report["trades"]
    assert result.equity.assign(time_ms=milliseconds(result.equity.index)).to_dict("records") == report["equity_curve"]
    plots = result.plots.set_axis(milliseconds(result.plots.index))
    assert plots.equals(read_csv(tmp_path / "plots.csv", index_col="time"))

    groups = {"summary": report["summary"], **{key: report["metrics"][key] for key in ("tradingview", "equity")}}
    figures = pd.json_normalize(groups).iloc[0].astype(float)
    np.testing.assert_array_equal([result[name] for name in figures.index], figures)
    of_account = result.metrics["value"].filter(like="account.")
    np.testing.assert_array_equal(result.metrics["value"].drop(of_account.index), figures)
    expected = pd.Series(report["account"]).add_prefix("account.")[of_account.index].astype(float)
    np.testing.assert_array_equal(of_account, expected)
    assert result.metrics.loc["net_profit", "value"] == result["net_profit"] == figures["tradingview.all.net_profit"]
    with pytest.raises(KeyError, match="did you mean 'net_profit'"):
        result["net_proft"]


def test_no_trades_give_typed_empty_tables(strategy, frame):
    result = strategy.run(frame.head(5))
    assert result.trades.empty and result.trades.dtypes.equals(strategy.run(frame).trades.dtypes)
    assert math.isnan(result["profit_factor"]) and len(result.equity) == 5


def with_ticker(frame, *tickers):
    return pd.concat({ticker: frame for ticker in tickers}, axis=1, names=["Ticker", "Price"])


def as_ccxt(frame):
    return frame.set_axis(milliseconds(frame.index)).reset_index(names="timestamp")


SHAPES = {
    "naive": lambda frame: frame.tz_localize(None),
    "zoned, in nanoseconds": lambda frame: frame.set_axis(frame.index.as_unit("ns")).tz_convert("America/New_York"),
    "unnamed, in capitals": lambda frame: frame.rename_axis(None).rename(columns=str.upper),
    "a column of times": lambda frame: frame.rename_axis("Date").reset_index(),
    "a column of text": lambda frame: frame.reset_index().astype(str),
    "yfinance": lambda frame: with_ticker(frame.rename(columns=str.title), "X").swaplevel(axis=1).sort_index(axis=1),
    "yfinance by ticker": lambda frame: with_ticker(frame, "X"),
    "yfinance, reset": lambda frame: with_ticker(frame, "X").swaplevel(axis=1).reset_index(),
    "ccxt": as_ccxt,
    "ccxt, unnamed": lambda frame: pd.DataFrame(as_ccxt(frame).to_numpy()),
    "ccxt, shuffled": lambda frame: as_ccxt(frame).sample(frac=1, random_state=1),
    "epochs as the index": lambda frame: frame.set_axis(milliseconds(frame.index)),
    "symbol and time as the index": lambda frame: pd.concat({"X": frame}, names=["symbol"]),
    "newest first": lambda frame: frame[::-1],
    "periods": lambda frame: frame.tz_localize(None).to_period("h"),
    "nullable": lambda frame: frame.convert_dtypes(),
    "single precision": lambda frame: frame.astype("float32"),
    "a feature in half precision": lambda frame: frame.assign(feature=np.float16(0.5), age=pd.Timedelta(1), z=1j),
    "other columns": lambda frame: frame.tz_convert("Asia/Tokyo").pipe(
        lambda local: local.assign(date=local.index.date, time=local.index.time, up=True, note='a,"b"\nc', gap=np.nan)
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_dataframes_as_users_have_them(strategy, frame, shape):
    expected, shaped = strategy.run(BARS), SHAPES[shape](frame)
    for _ in range(2):
        result = strategy.run(pf.Bars(shaped, syminfo=SYMINFO))
        assert result["net_profit"] == expected["net_profit"]
    assert milliseconds(result.trades.entry_time) == milliseconds(expected.trades.entry_time)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_results_join_their_frame(strategy, frame, zone):
    frame = frame.tz_convert(zone)
    joined = frame.join(strategy.run(frame).plots)
    np.testing.assert_allclose(joined["Fast"], frame["close"].rolling(20).mean())


@pytest.mark.parametrize("zone", [None, "America/New_York", "Asia/Tokyo"])
@pytest.mark.parametrize("preset", [None, "us-stocks", "forex"])
def test_daily_results_join_their_frame(strategy, frame, zone, preset):
    daily = frame.head(100).set_axis(pd.bdate_range("2024-01-01", periods=100, tz=zone))
    result = strategy.run(pf.Bars(daily, preset=preset, start="2024-01-06T12:00"))
    assert result.plots.index.tolist() == result.equity.index.tolist() == daily.index[5:].tolist()


@pytest.mark.parametrize(
    "spoil, cause",
    [
        (lambda frame: frame.drop(columns="low"), "no low column"),
        (lambda frame: frame.reset_index(drop=True), "no time or date column"),
        (lambda frame: pd.concat([frame, frame.tail(1) + 1]), "duplicate time"),
        (lambda frame: frame.assign(close=frame["close"].mask(frame.index == frame.index[3])), "row 5: the close is"),
        (lambda frame: frame.set_axis(frame.index.where(frame.index != frame.index[3])), "row 5: the time"),
        (lambda frame: frame.assign(high=np.inf), "the high `inf` is not a number"),
        (lambda frame: with_ticker(frame, "X", "Y"), "several tickers"),
        (lambda frame: pd.concat([frame, frame], axis=1), "several columns of one name"),
        (lambda frame: frame.head(0), "no bars"),
        (lambda frame: pd.DataFrame(), "empty"),
        (lambda frame: frame["close"], "no open, high and low"),
        (lambda frame: "absent.csv", "absent.csv"),
        (lambda frame: "-", "cannot load -"),
    ],
)
def test_bad_bars_name_their_fault(strategy, frame, spoil, cause):
    with pytest.raises(pf.PineforgeError, match=cause) as raised:
        strategy.run(spoil(frame))
    assert raised.value.code == "chart_bars_unreadable"


def test_a_changed_frame_is_never_stale(probe, frame):
    cells = frame.to_numpy(copy=True)
    frame = pd.DataFrame(cells, frame.index, frame.columns, copy=False)
    bars, random = pf.Bars(frame, syminfo=SYMINFO), np.random.default_rng(1)
    first, volumes = probe.run(bars), frame["volume"].tolist()
    for row in random.integers(len(frame), size=3):
        cells[row, 4] = -1  # Behind pandas' back.
        with pytest.raises(pf.PineforgeError, match="negative"):
            probe.run(bars)
        cells[row, 4] = row
        assert probe.run(bars).plots["time"].iloc[row] == row
    frame.iloc[7, 4] = 77
    assert probe.run(bars).plots["time"].iloc[7] == 77
    frame.index = frame.index.where(np.arange(len(frame)) > 0, pd.Timestamp("2020-01-01", tz="UTC"))
    assert probe.run(bars).plots.index[0].year == 2020
    frame.columns = ["close", "high", "low", "open", "volume"]
    assert probe.run(bars).plots["other"].tolist() == cells[:, 0].tolist()
    assert first.plots["time"].tolist() == volumes


def test_changed_text_is_never_stale(probe, frame):
    for dtype in (object, "string", "Float64"):
        changing = frame.astype(dtype)
        probe.run(changing)
        changing.iloc[7, 4] = "77" if dtype == "string" else 77
        assert probe.run(changing).plots["time"].iloc[7] == 77


def test_a_changed_file_is_never_stale(strategy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "bars.csv"
    shutil.copy(BARS, path)
    os.utime(path, (1, 1))
    first, text = strategy.run("bars.csv"), path.read_text()
    path.write_text(text.replace("1704067200000", "1704063600000"))
    os.utime(path, (1, 1))
    assert strategy.run("bars.csv").equity.index[0].year == 2023
    (tmp_path / "bars.csv.instrument.json").write_text(
        '{"schema": "pineforge-instrument/v1", "resolved": true, "mincontract": 1}'
    )
    assert (strategy.run("bars.csv").trades["qty"] % 1 == 0).all()
    path.unlink()
    assert first.equity.index[0].year == 2024


def test_a_file_replaced_while_it_is_read_is_never_stale(strategy, tmp_path, monkeypatch):
    path, newer, ask = tmp_path / "bars.csv", tmp_path / "newer.csv", pf._server.pool.ask
    shutil.copy(BARS, path)
    newer.write_text(path.read_text().replace("1704067200000", "1704063600000"))
    os.utime(newer, (1, 1))
    with monkeypatch.context() as patch:
        patch.setattr(pf._server.pool, "ask", lambda *request: (ask(*request), newer.replace(path))[0])
        assert strategy.run(path).equity.index[0].year == 2024
    assert strategy.run(path).equity.index[0].year == 2023


def test_inputs_of_each_type(probe, frame):
    assert probe.inputs.loc["Length", "default"] == 10 and probe.settings["pyramiding"] >= 0
    since = pd.Timestamp("2024-03-01", tz="Asia/Tokyo")
    trades = probe.run(frame, {"Label": '=x, "y"', "since": since, "Length": 5.0}).trades
    assert set(trades["entry_id"]) == {'=x, "y"'} and trades["entry_time"].min() >= since
    assert probe.run(frame, {"Longs": np.False_}).trades.empty
    with pytest.raises(pf.PineforgeError, match="did you mean `[Ll]ength`"):
        probe.run(frame, {"Lenght": 3})
    with pytest.raises(pf.PineforgeError, match="must be at least 1"):
        probe.run(frame, {"Length": 0})
    with pytest.raises(TypeError, match="`Length` must be"):
        probe.run(frame, {"Length": [1, 2]})


def test_feeds_and_rates(probe, frame):
    with pytest.raises(pf.PineforgeError, match="OTHER:X") as raised:
        probe.run(frame, {"Other": "OTHER:X"})
    assert raised.value.code == "feed_missing" and 'Bars(feeds={"OTHER:X": ...})' in str(raised.value)
    other = frame * 2
    bars = pf.Bars(frame, feeds={"OTHER:X": pf.Bars(other, syminfo={"mintick": 0.02})})
    for _ in range(2):
        other.iloc[9, :4] = other.iloc[9, 3] + 2
        assert probe.run(bars, {"Other": "OTHER:X"}).plots["other"].tolist() == other["close"].tolist()

    rates = pd.Series(2.0, pd.date_range("2023-12-01", "2024-12-01"))
    one_unit = {"default_qty_type": "fixed", "default_qty_value": 1}
    in_euros = probe.run(pf.Bars(frame, fx=rates), settings={"currency": "EUR", **one_unit})
    assert in_euros["net_profit"] == pytest.approx(2 * probe.run(frame, settings=one_unit)["net_profit"])


def test_pine_errors_have_their_line(probe, frame):
    with pytest.raises(pf.PineError, match="clsoe") as rejected:
        pf.Strategy('    //@version=6\n    indicator("Typo")\n    plot(clsoe)')
    assert (rejected.value.file, rejected.value.line, rejected.value.column) == ("<script>", 3, 6)
    with pytest.raises(pf.PineError, match="stopped on purpose") as stopped:
        probe.run(frame, {"Stop at": 12})
    assert (stopped.value.line, stopped.value.bar_index, stopped.value.code) == (15, 12, "strategy_runtime_error")
    with pytest.raises(pf.PineforgeError) as late:
        probe.run(frame, {"Spins": 10**9}, timeout=0.05)
    assert late.value.code == "timeout"


def test_warnings_and_advice_speak_python(strategy, frame):
    with pytest.warns(pf.PineforgeWarning, match=r"set `mincontract` with Bars\(syminfo=...\)") as issued:
        result = strategy.run(frame)
    assert issued[0].filename == __file__ and result.warnings == [str(issued[0].message)]
    with pytest.raises(pf.PineforgeError, match="'soon' for 'start'"):
        strategy.run(pf.Bars(frame, start="soon"))
    with pytest.raises(pf.PineforgeError, match="so use settings="):
        strategy.run(frame, {"slippage": 1})
    with pytest.raises(pf.PineforgeError, match="mintik"):
        strategy.run(pf.Bars(frame, syminfo={"mintik": 1}))


def test_a_notebook_shows_the_report(strategy, tmp_path):
    result, found = strategy.run(BARS), []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(result._repr_html_())
    [(tag, attributes)] = found
    result.to_html(tmp_path / "report.html")
    assert tag == "iframe" and "allow-same-origin" not in attributes["sandbox"]
    assert (
        attributes["srcdoc"] == (tmp_path / "report.html").read_bytes().decode() and "SMA cross" in attributes["srcdoc"]
    )


def test_bars_come_back_as_a_run_gets_them(frame):
    rules = {"open": "first", "high": "max", "low": "min", "close": "last", "volume": "sum"}
    expected = frame["2024-02-01":].resample("4h").agg(rules)
    bars = pf.Bars(frame, timeframe="4h", start="2024-02-01").to_frame()
    assert bars.index.tolist() == expected.index.tolist() and bars.columns.tolist() == list(rules)
    assert bars.to_numpy() == pytest.approx(expected.to_numpy())
