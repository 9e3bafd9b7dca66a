#!/usr/bin/env python3
"""Time whole commands on an SMA cross: a new script, a cached one, and sweeps.

Arguments after `--` follow the script in every command, starting with the bars:

    tools/bench_commands.py target/release/pineforge corpus/examples/sma_cross.pine Fast Slow -- corpus/bars/sample.csv

With `--vectorbt`, which must be installed, the same grid also runs in vectorbt, in alternating rounds.
Runs on Linux and macOS.
"""

import argparse
import importlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

FAST, SLOW = range(2, 42), range(50, 75)
# `ru_maxrss` is in bytes on macOS, and in kilobytes on Linux.
RSS_UNITS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float


def measure(command: list[str]) -> Cost:
    """Run the command, and measure it with the processes that it waited for. Memory is the peak of the largest."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / RSS_UNITS_PER_MB)


def median(costs: list[Cost]) -> Cost:
    wall, cpu = statistics.median(each.wall for each in costs), statistics.median(each.cpu for each in costs)
    return Cost(wall, cpu, max(each.megabytes for each in costs))


def show(label: str, measured: Cost, remark: str = "") -> None:
    figures = f"{measured.wall * 1000:9.0f} ms {measured.cpu * 1000:9.0f} ms CPU {measured.megabytes:6.0f} MB"
    print(f"{label:<34}{figures}  {remark}", flush=True)


def vectorbt_grid(bars: str) -> float:
    """Return the CPU time that vectorbt takes to compute the profit of each combination in the grid."""
    pandas, vectorbt = importlib.import_module("pandas"), importlib.import_module("vectorbt")
    close = pandas.read_csv(bars)["close"]
    fast, slow = zip(*itertools.product(FAST, SLOW), strict=True)

    def run(close: object, count: int) -> float:
        start = time.process_time()
        first = vectorbt.MA.run(close, list(fast[:count]), short_name="fast")
        second = vectorbt.MA.run(close, list(slow[:count]), short_name="slow")
        above, below = first.ma_crossed_above(second), first.ma_crossed_below(second)
        vectorbt.Portfolio.from_signals(close, above, below, direction="both", size=1, init_cash=1e6).total_profit()
        return time.process_time() - start

    run(close[:500], 2)  # numba compiles on first use
    return run(close, len(fast))


def single_runs(args: argparse.Namespace, market: list[str], scratch: Path) -> None:
    def new_script() -> str:
        script = scratch / "new.pine"
        script.write_text(f'{args.script.read_text()}\nif close < 0\n    strategy.cancel("{uuid.uuid4()}")\n')
        return str(script)

    run = [args.program, "run", str(args.script), *market]
    show(
        "new script, to the summary", median([measure([args.program, "run", new_script(), *market]) for _ in range(5)])
    )
    show("cached, to the summary", median([measure(run) for _ in range(15)]))
    show("cached, to the full JSON", median([measure([*run, "--json"]) for _ in range(15)]))


def sweeps(args: argparse.Namespace, market: list[str], scratch: Path, bars: int) -> None:
    grid = [f"--input={title}={values[0]}..{values[-1]}" for title, values in [(args.fast, FAST), (args.slow, SLOW)]]
    sweep = [args.program, "sweep", str(args.script), *market, *grid, "--out", str(scratch / "sweep.csv")]
    one, two, vectorbt_times = [], [], []
    for _ in range(args.rounds):
        one.append(measure([*sweep, "--threads=1"]))
        two.append(measure([*sweep, "--threads=2"]))
        if args.vectorbt:
            # vectorbt runs in another process, since a command inherits the peak memory of this one.
            with ProcessPoolExecutor(1) as pool:
                vectorbt_times.append(pool.submit(vectorbt_grid, market[0]).result())
    per_unit = 1e9 / (bars * len(FAST) * len(SLOW))
    show("1,000 combinations, one thread", median(one), f"{median(one).cpu * per_unit:.1f} ns a bar and combination")
    # The ratio is taken within each round, since the machine's speed drifts from one round to the next.
    gain = statistics.median(alone.wall / paired.wall for alone, paired in zip(one, two, strict=True))
    show("1,000 combinations, two threads", median(two), f"{gain:.2f}x one")
    if vectorbt_times:
        cpu = statistics.median(vectorbt_times)
        print(f"vectorbt: {cpu * per_unit:.0f} ns a bar and combination, {cpu / median(one).cpu:.1f}x our CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="the pineforge binary")
    parser.add_argument("script", type=Path)
    parser.add_argument("fast", help="the title of the fast length")
    parser.add_argument("slow", help="the title of the slow length")
    parser.add_argument("market", nargs="+", help="the bars, and options that go with them")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--vectorbt", action="store_true")
    args = parser.parse_args()

    first_run = [args.program, "run", str(args.script), *args.market, "--json"]
    bars = json.loads(subprocess.run(first_run, stdout=subprocess.PIPE, check=True).stdout)["input"]["bars"]
    with tempfile.TemporaryDirectory() as scratch:
        single_runs(args, args.market, Path(scratch))
        sweeps(args, args.market, Path(scratch), bars)


if __name__ == "__main__":
    main()
