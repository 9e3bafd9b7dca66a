#!/usr/bin/env python3
"""Compare two builds on sweeps, a walk-forward and a new script, in CPU time of whole commands.

Arguments after `--` follow the script in every command, starting with the bars:

    tools/bench_sweeps.py target/release/pineforge OLD_PINEFORGE NEW_SCRIPT -- corpus/bars/sample.csv

NEW_SCRIPT is changed a little in each round, so that it must be compiled. Runs on Linux and macOS.
"""

import argparse
import statistics
import tempfile
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench_commands import measure

CROSS = """
fast = ta.sma(close, input.int(9, "Fast"))
slow = ta.sma(close, input.int(50, "Slow"))
if ta.crossover(fast, slow)
    strategy.entry("Long", strategy.long)
if ta.crossunder(fast, slow)
    strategy.close("Long")
"""
BRACKET = """
stop = input.float(1, "Stop") / 100
target = input.float(2, "Target") / 100
if ta.crossover(ta.ema(close, 20), ta.ema(close, 50)) and ta.rsi(close, 14) < 70
    strategy.entry("Long", strategy.long)
if strategy.position_size > 0
    price = strategy.position_avg_price
    strategy.exit("Exit", "Long", stop = price * (1 - stop), limit = price * (1 + target))
"""
REQUEST = """
trend = request.security(syminfo.tickerid, "240", ta.ema(close, input.int(50, "Trend")))
average = ta.ema(close, input.int(50, "Length"))
if ta.crossover(close, average) and close > trend
    strategy.entry("Long", strategy.long)
if ta.crossunder(close, average)
    strategy.close("Long")
"""
CROSS_GRID = ["Fast=2..41", "Slow=50..74"]
# Each study's title, command, script and 1,000 combinations.
STUDIES = [
    ("Sweep of an SMA cross", "sweep", CROSS, CROSS_GRID),
    ("Sweep of stop and target", "sweep", BRACKET, ["Stop=0.25..10:0.25", "Target=0.5..12.5:0.5"]),
    ("Sweep with a request", "sweep", REQUEST, ["Trend=20..59", "Length=50..74"]),
    ("Walk-forward of an SMA cross", "walk-forward", CROSS, CROSS_GRID),
]


def compare(title: str, programs: list[str], arguments: Callable[[], list[str]], rounds: int) -> None:
    # The first round compiles what can be cached. The builds alternate, since the machine's speed drifts.
    costs = [[measure([program, *arguments()]).cpu for program in programs] for _ in range(rounds + 1)][1:]
    ours, theirs = (statistics.median(column) * 1000 for column in zip(*costs, strict=True))
    gain = statistics.median(theirs / ours for ours, theirs in costs)
    print(f"{title:<32}{ours:8.0f} ms against {theirs:6.0f} ms: {gain:.2f} times as fast", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", nargs=2, help="the pineforge binary, and the one to compare it with")
    parser.add_argument("script", type=Path, help="the script whose compilation is timed")
    parser.add_argument("market", nargs="+", help="the bars, and options that go with them")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        script = Path(scratch, "script.pine")
        for title, command, body, grid in STUDIES:
            script.write_text(f'//@version=6\nstrategy("Study", initial_capital = 100000){body}')
            options = [*(f"--input={values}" for values in grid), "--threads=1"]
            compare(title, args.programs, partial(list, [command, str(script), *args.market, *options]), args.rounds)

        def new_script() -> list[str]:
            script.write_text(f'{args.script.read_text()}\nif close < 0\n    strategy.cancel("{uuid.uuid4()}")\n')
            return ["run", str(script), *args.market]

        compare("A new script, to the summary", args.programs, new_script, args.rounds)


if __name__ == "__main__":
    main()
