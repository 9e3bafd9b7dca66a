"""`pineforge stream`, which prints a reading when it changes."""

import json
from contextlib import contextmanager

import pytest

from stand_in import FIRST, SECOND, sample_bars

TIME, OPEN, HIGH, LOW, CLOSE, VOLUME = sample_bars()[599]


@contextmanager
def stream(app, *arguments):
    with app.start("stream", *arguments, "--interval", 20) as process:
        try:
            yield process
        finally:
            process.kill()


def next_line(process):
    return json.loads(process.stdout.readline())


def test_only_changes_are_printed_and_a_closed_tab_is_outlived(app, tools):
    app.open()
    with stream(app, "quote") as process:
        first = next_line(process)
        assert (first["_stream"], first["symbol"], first["time"], first["close"]) == ("quote", FIRST, TIME, CLOSE)
        tools.page("chart.history.at(-1)[4] = chart.history.at(-1)[2]")
        second = next_line(process)
        assert second["close"] == HIGH and second["_ts"] > first["_ts"]
        app.close()
        assert "trying again" in process.stderr.readline()
        app.open(symbol=SECOND)
        assert next_line(process)["symbol"] == SECOND
        process.stdout.close()
        tools.call("chart_set_symbol", symbol=FIRST)
        assert process.wait(30) == 0


@pytest.mark.parametrize(
    ("name", "read", "expected"),
    [
        (
            "bars",
            lambda line: [line[key] for key in ["resolution", "bar_time", "bar_index", "open"]],
            ["60", TIME, 299, OPEN],
        ),
        (
            "all",
            lambda line: [(pane["symbol"], pane["low"], pane["volume"]) for pane in line["panes"]],
            [(FIRST, LOW, VOLUME)],
        ),
        ("values --filter level", lambda line: list(line["studies"][0]["values"]), ["Basis", "Signal"]),
        ("lines", lambda line: line["studies"][0]["horizontal_levels"], [2, 1.08125]),
        ("labels", lambda line: line["studies"][0]["total_labels"], 2),
        ("tables", lambda line: line["studies"][0]["tables"][0]["rows"][0], ["Name", "State"]),
    ],
)
def test_each_stream(app, name, read, expected):
    app.open()
    with stream(app, *name.split()) as process:
        assert read(next_line(process)) == expected


def test_a_stream_that_cannot_begin_fails(app):
    assert "no chart open" in app.run("stream", "quote", code=2)[1]
