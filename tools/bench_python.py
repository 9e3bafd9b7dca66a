#!/usr/bin/env python3
"""Time the Python package: the overhead of each `run`, and two Dask workers against two local threads.

    tools/bench_python.py target/release/pineforge

It uses the package in this checkout, and needs pandas and distributed. The script is the example SMA
cross, and the bars are a synthetic random walk. The sweep is sized to take `--seconds` on two threads.
"""

import argparse
import importlib
import os
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

PROJECT = Path(__file__).resolve().parents[1]
SCRIPT = PROJECT / "corpus/examples/sma_cross.pine"
CALLS = 200


def random_walk(bars: int) -> pd.DataFrame:
    random = np.random.default_rng(1)
    close = (2000 * np.exp(np.cumsum(random.normal(0, 0.0005, bars)))).round(2)
    open_, reach = np.concatenate([close[:1], close[:-1]]), random.uniform(0, 1, (2, bars))
    high, low = (np.maximum(open_, close) + reach[0]).round(2), (np.minimum(open_, close) - reach[1]).round(2)
    columns = {"open": open_, "high": high, "low": low, "close": close, "volume": reach[0].round(3)}
    return pd.DataFrame(columns, pd.date_range("2020-01-01", periods=bars, freq="min", tz="UTC", name="time"))


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def time_overhead(strategy: Any, bars: int) -> None:
    """Prints the time of a call, less the time that the compiled script measured for its simulation."""
    frame = random_walk(bars)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "bars.csv"
        frame.to_csv(path)
        for name, source in [("DataFrame", frame), ("path", path)]:
            first, _ = timed(partial(strategy.run, source))
            calls = [timed(partial(strategy.run, source, {"Fast": 10 + call % 30})) for call in range(CALLS)]
            simulation = statistics.median(result._simulation_ns / 1e6 for _, result in calls)
            extra = statistics.quantiles((took * 1e3 - result._simulation_ns / 1e6 for took, result in calls), n=10)
            figures = f"first {first * 1e3:5.0f} ms, simulation {simulation:6.2f} ms, overhead {extra[4]:5.2f} ms"
            print(f"{bars:>9,} bars, {name:<10}{figures} ({extra[8]:.2f} at the 90th percentile)", flush=True)


def time_sweeps(strategy: Any, bars: int, seconds: float, rounds: int) -> None:
    frame, slow = random_walk(bars), range(50, 250, 2)
    strategy.run(frame)
    pilot, _ = timed(partial(strategy.sweep, frame, {"Fast": range(20, 200, 60), "Slow": slow}, threads=2))
    grid = {"Fast": range(20, 21 + int(3 * seconds / pilot)), "Slow": slow}
    sweep = partial(strategy.sweep, frame, grid)
    # Later combinations may be quicker than the pilot's.
    while (took := timed(partial(sweep, threads=2))[0]) < seconds:
        grid["Fast"] = range(20, 21 + int(len(grid["Fast"]) * 1.15 * seconds / took))

    distributed = importlib.import_module("distributed")
    shape = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    local, on_dask = [took], []
    for round_ in range(rounds):
        with distributed.LocalCluster(**shape) as cluster, distributed.Client(cluster) as client:
            took, dask_table = timed(partial(sweep, client=client))
        on_dask.append(took)
        took, local_table = timed(partial(sweep, threads=2))
        local.append(took)
        if not dask_table.equals(local_table):
            sys.exit("the rows differ")
        print(
            f"  round {round_ + 1}: Dask {on_dask[-1]:.1f} s, between local sweeps of {local[-2]:.1f} s and {took:.1f} s",
            flush=True,
        )
    local_median, dask_median = statistics.median(local), statistics.median(on_dask)
    print(
        f"{len(local_table):,} combinations of {bars:,} bars: two threads {local_median:.1f} s, two Dask workers {dask_median:.1f} s ({dask_median / local_median - 1:+.1%})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=Path, help="the pineforge binary")
    parser.add_argument(
        "--bars", type=int, nargs="+", default=[5_000, 50_000, 500_000], help="the sweep takes the last"
    )
    parser.add_argument("--seconds", type=float, default=60, help="0 leaves out the sweep")
    parser.add_argument("--rounds", type=int, default=1, help="of the sweep")
    args = parser.parse_args()

    # Dask's workers inherit this, and the path.
    os.environ["PINEFORGE_BINARY"] = str(args.program.resolve())
    sys.path.insert(0, str(PROJECT / "python/src"))
    pineforge = importlib.import_module("pineforge")
    warnings.simplefilter("ignore", pineforge.PineforgeWarning)
    strategy = pineforge.Strategy(SCRIPT)
    for bars in args.bars:
        time_overhead(strategy, bars)
    if args.seconds:
        time_sweeps(strategy, args.bars[-1], args.seconds, args.rounds)


if __name__ == "__main__":
    main()
