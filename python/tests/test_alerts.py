import json

import pandas as pd
import pytest

import pineforge as pf
from support import BARS, SIGNAL, command


def test_alerts_and_logs_are_the_commands(follower, tmp_path):
    (tmp_path / "signal.pine").write_text(SIGNAL)
    level = pf.Bars(BARS).to_frame()["close"].median()
    words = [tmp_path / "signal.pine", BARS, f"--input=Level={level}", "--json", "--all-outputs"]
    outputs, result = json.loads(command("run", *words)), follower.run(BARS, {"Level": level})
    [condition] = outputs["alert_conditions"]
    outputs["alert_conditions"] = [{**bar, "title": "Above"} for bar in condition["bars"]]
    for name in ["alerts", "alert_conditions", "order_alerts", "logs"]:
        rows = [{**row, "time": pd.Timestamp(row["time"], unit="ms", tz="UTC")} for row in outputs[name]]
        assert rows and getattr(result, name).to_dict("records") == rows
    assert set(result.order_alerts["message"]) == {"buy", "sell"}


def test_a_script_without_alerts_has_empty_tables(strategy):
    result = strategy.run(BARS)
    assert result.alerts.empty and result.logs.columns.tolist() == ["time", "bar_index", "level", "message"]


def test_dropped_logs_are_reported(follower):
    result = follower.run(BARS, {"Logs": 3})
    with pytest.warns(pf.PineforgeWarning, match="the oldest 3,104 logs were dropped") as caught:
        assert len(result.logs) == 10_000
    assert caught[0].filename == __file__
