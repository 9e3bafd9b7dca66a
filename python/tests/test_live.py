import pytest

import pineforge as pf

FAILING = """//@version=6
indicator("Failing")
alert(str.tostring(request.security("X:B", "", close)))
if bar_index == 13
    runtime.error("boom")
"""


def test_bars_fed_one_at_a_time_fill_as_in_the_backtest(strategy, frame, tmp_path):
    frame, journal = frame[:900], tmp_path / "journal"
    bars = pf.Bars(frame[:300], syminfo={"mintick": 0.01})
    with strategy.live(bars, journal=journal, max_age=None) as live:
        events = [event for at in range(290, 450) for event in live.feed(frame.iloc[[at]])]
    with strategy.live(pf.Bars(frame[:500], syminfo={"mintick": 0.01}), journal=journal) as live:
        events += live.caught_up + live.feed(frame)
        assert live.feed(frame) == [] and live.wait(0) == []

    fills = strategy.run(pf.Bars(frame, syminfo={"mintick": 0.01})).order_alerts.query("bar_index >= 300")
    assert len(fills) > 3 and live.status["account"]["position"] == fills["position_size"].iloc[-1]
    ours = [(event["qty"], event["price"]) for event in events if event["kind"] == "fill"]
    assert ours == list(zip(fills["qty"], fills["price"], strict=True))
    with pytest.raises(pf.PineforgeError, match="has ended"):
        live.feed(frame)


def test_bad_bars_are_refused_and_an_error_in_the_script_ends_the_run(frame):
    other = frame * 2
    live = pf.Strategy(FAILING).live(pf.Bars(frame[:10], feeds={"X:B": other[:10]}))
    with pytest.raises(pf.PineforgeError, match="below the low"):
        live.feed(frame[10:11].assign(high=0.5))
    assert live.feed(other[:20], "X:B") == []
    with pytest.raises(pf.PineError, match="boom") as raised:
        live.feed(frame[:20])
    assert [float(event["message"]) for event in raised.value.events] == other["close"][10:13].tolist()
