"""The files that `pineforge desktop pull` saves."""

import json
import time

from stand_in import FIRST, SAMPLE, SCRIPT, report, sample_bars, symbol, trade


def backtested(app, *options):
    """Returns a symbol whose trades come from a pineforge run, so that the files are tested and not the broker."""
    trades = json.loads(app.run("run", SCRIPT, SAMPLE, "--json", *options)[0])["trades"]

    def to_page_trade(ours):
        entry = (ours["entry_time"], ours["entry_price"], ours["entry_signal"])
        exit = (ours["exit_time"], ours["exit_price"], "" if ours["open_at_end"] else ours["exit_signal"])
        return trade(ours["side"][0] + "e", entry, exit, ours["qty"], ours["pnl"])

    return symbol(sample_bars()) | {"report": report([to_page_trade(ours) for ours in trades])}


def test_parity_takes_what_is_pulled(app):
    chart = backtested(app, "--input", "Fast=12")
    app.open(symbols={FIRST: chart}, inputs=[12, 50])
    pulled = json.loads(app.run("desktop", "pull", "out", "--json")[0])
    trades = len(chart["report"]["trades"])
    assert (pulled["bars"], pulled["trades"]) == (len(sample_bars()), trades) and trades > 50
    assert pulled["parity"] == ["parity", "out/script.pine", "out/bars.csv", "out/trades.csv", "--input", "Fast=12"]
    assert (app.folder / "out/script.pine").read_text() == SCRIPT.read_text()

    result = json.loads(app.run(*pulled["parity"], "--json")[0])
    assert result["exact"] and result["trades"]["identical"] == trades
    described = json.loads(app.run("bars", "out/bars.csv", "--json")[0])
    assert (described["instrument"]["tickerid"], described["origins"]["mintick"]) == (FIRST, "sidecar")
    assert app.page_actions() == []


def test_a_forming_bar_and_its_fills_are_left_out(app):
    hour = int(time.time()) // 3600 * 3600
    bars = [[hour - 3600 * ago, 10, 12, 9, 11, 1] for ago in range(3, -1, -1)]
    first, second, _, forming = [(bar[0] * 1000, 10, "=1+1") for bar in bars]
    trades = [trade("le", first, second, 1, 0), trade("se", second, forming, 1, 0)]
    trades.append(trade("le", forming, (*forming[:2], ""), 1, 0))
    app.open(symbols={FIRST: symbol(bars) | {"report": report(trades)}})
    assert "3 bars of TEST:FIRST, timeframe 60\n2 trades of SMA cross" in app.run("desktop", "pull", ".")[0]
    rows = (app.folder / "trades.csv").read_text().splitlines()
    assert len(rows) == 5 and rows[3] == "2,Exit short,,,,1," and rows[4].split(",")[3] == "'=1+1"


def test_no_file_is_replaced_without_force(app):
    app.open()
    (app.folder / "script.pine").write_text("mine")
    assert "script.pine is already there" in app.run("desktop", "pull", ".", code=2)[1]
    assert [path.read_text() for path in app.folder.iterdir()] == ["mine"]
    assert "enter before the first bar" in app.run("desktop", "pull", ".", "--force", "--max-bars", 100)[1]
    assert (app.folder / "script.pine").read_text() == SCRIPT.read_text()


def test_another_script_in_the_editor_is_refused(app):
    app.open(strategy="Another")
    assert "holds `SMA cross`, and the chart has `Another`" in app.run("desktop", "pull", "out", code=2)[1]
    assert not (app.folder / "out").exists()


def test_a_chart_without_a_strategy_gives_its_bars(app):
    app.open(hook="studies.pop()")
    assert "has no strategy" in app.run("desktop", "pull", ".", "--max-bars", 10)[1]
    assert sorted(path.name for path in app.folder.iterdir()) == ["bars.csv", "bars.csv.instrument.json"]
