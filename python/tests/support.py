import subprocess
import time
from pathlib import Path

import pandas as pd
import psutil

from pineforge import _binary

PROJECT = Path(__file__).resolve().parents[2]
SCRIPT = PROJECT / "corpus/examples/sma_cross.pine"
BARS = PROJECT / "corpus/bars/sample.csv"
SYMINFO = {"mintick": 0.01, "mincontract": 0.001}

# Two scripts cover all that the example cannot show, since each takes a second to compile.
PROBE = """//@version=6
strategy("Probe")
import example/tools/1
length = input.int(10, "Length", minval = 1)
stopAt = input.int(-1, "Stop at")
spins = input.int(0, "Spins")
label = input.string("a,b", "Label")
longs = input.bool(true, "Longs")
since = input.time(0, "Since")
other = input.symbol("", "Other")
total = 0.0
for i = 0 to spins
    total += math.sin(i + close)
if bar_index == stopAt
    runtime.error("stopped on purpose")
if longs and time >= since and ta.crossover(close, ta.sma(close, length)) and total < 1e12
    strategy.entry(label, strategy.long)
if ta.crossunder(close, ta.sma(close, length))
    strategy.close_all()
plot(request.security(other == "" ? syminfo.tickerid : other, timeframe.period, close), "other")
plot(volume, "time")
"""

SIGNAL = """//@version=6
strategy("Signal", default_qty_type = strategy.fixed, default_qty_value = 1)
source = input.source(close, "Source")
level = input.float(0, "Level")
note = input.string("crossed", "Note")
daily = input.bool(false, "Daily")
logs = input.int(1, "Logs")
if source > level
    strategy.entry("Long", strategy.long, alert_message = "buy")
if source < level
    strategy.entry("Short", strategy.short, alert_message = "sell")
if ta.cross(source, level) or barstate.isfirst
    alert(note)
for i = 1 to logs
    log.info("bar {0}", bar_index)
alertcondition(source > level, "Above", "at {{close}}")
plot(source, "source")
plot(source[1], "previous")
plot(close, "close")
plot(daily ? request.security(syminfo.tickerid, "D", source) : na, "daily")
"""


def command(*words, code=0):
    done = subprocess.run([_binary.path(), *map(str, words)], capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stderr
    return done.stdout + (done.stderr if code else "")


def read_csv(path, **options):
    """Python's parser keeps every bit of a number, in any version of pandas."""
    texts = pd.read_csv(path, dtype=object, **options)
    return texts.set_axis(texts.index.astype(int)).apply(as_numbers)


def as_numbers(column):
    try:
        return column.astype(float)
    except ValueError:
        return column


def assert_same_rows(table, path):
    """Compares every cell with a file that `pineforge sweep` wrote."""
    expected = read_csv(path, index_col="combination")
    expected = expected.drop(columns="timeframe", errors="ignore")
    assert len(table) > 0 and table.index.tolist() == expected.index.tolist()
    for ours, theirs in zip(table.columns, expected.columns, strict=True):
        assert theirs == ours or theirs.endswith(f".{ours}")
        assert table[ours].isna().tolist() == expected[theirs].isna().tolist(), ours
        assert table[ours].dropna().tolist() == expected[theirs].dropna().tolist(), ours


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)
    return result


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def started_by(pid=None, word="serve"):
    """The live servers below a process, or with "--serve" the compiled scripts."""
    result = []
    for child in psutil.Process(pid).children(recursive=True):
        try:
            result += [child] * (word in child.cmdline())
        except psutil.NoSuchProcess:
            pass
    return result
