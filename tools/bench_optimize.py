#!/usr/bin/env python3
"""Measure `optimize` on the example SMA cross: how soon it finds the best, and what its trials cost.

Arguments after `--` follow the script in every command, starting with the bars:

    tools/bench_optimize.py target/release/pineforge -- corpus/bars/sample.csv

Fails if TPE needs as many trials as random search to reach the top 1% of a grid, or if a search takes
more than three times the CPU time of a sweep of as many combinations that shares no series.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench_commands import Cost, measure, median, show

SCRIPT = Path(__file__).parents[1] / "corpus/examples/sma_cross.pine"
GRID = ["--input=Fast=2..100:2", "--input=Slow=10..400:10"]
WIDE = ["--input=Fast=2..200", "--input=Slow=10..600"]
MAX_CPU_RATIO_TO_SWEEP = 3


def reaches_the_top_sooner(program: str, market: list[str], seeds: int) -> bool:
    def report(command: str, *options: str) -> dict[str, Any]:
        words = [program, command, str(SCRIPT), *market, *GRID, *options, "--json"]
        return dict(json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout))

    grid = report("sweep", "--top=100")
    size = grid["total_combinations"]
    threshold = grid["top"][size // 100 - 1]["rank_value"]

    def trials_needed(method: str, seed: int, budget: int = 125) -> int:
        history = report("optimize", f"--method={method}", f"--seed={seed}", f"--trials={budget}")["history"]
        reached = (trial for trial, step in enumerate(history, 1) if step["rank_value"] >= threshold)
        return next(reached, 0) or trials_needed(method, seed, budget * 4)

    means = {}
    for method in ["tpe", "random"]:
        needed = [trials_needed(method, seed) for seed in range(seeds)]
        means[method] = statistics.mean(needed)
        figures = f"mean {means[method]:.1f}, median {statistics.median(needed):.1f}, most {max(needed)}"
        print(f"{method}: trials to the top 1% of {size:,} over {seeds} seeds: {figures}", flush=True)
    return means["tpe"] < means["random"]


def is_within_cpu_budget(program: str, market: list[str], trials: int, rounds: int, scratch: Path) -> bool:
    # A sweep never shares a series that reads the broker, so adding `strategy.wintrades` turns sharing off.
    unshared = scratch / "unshared.pine"
    unshared.write_text(SCRIPT.read_text().replace("ta.sma(close,", "ta.sma(close + 0 * strategy.wintrades,"))
    side = math.isqrt(trials)
    grid = [f"--input=Fast=2..{2 * side}:2", f"--input=Slow=10..{4 + 6 * side}:6"]
    commands = {
        "optimize": [program, "optimize", str(SCRIPT), *market, *WIDE, f"--trials={side * side}"],
        "sweep, no shared series": [program, "sweep", str(unshared), *market, *grid],
        "sweep": [program, "sweep", str(SCRIPT), *market, *grid],
    }
    for script in [SCRIPT, unshared]:
        measure([program, "build", str(script)])
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            costs[name].append(measure(command))
    times = {name: median(costs["optimize"]).cpu / median(each).cpu for name, each in costs.items()}
    for name, each in costs.items():
        show(f"{side * side:,} by {name}", median(each), f"optimize takes {times[name]:.2f}x this CPU")
    return times["sweep, no shared series"] <= MAX_CPU_RATIO_TO_SWEEP


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="the pineforge binary")
    parser.add_argument("market", nargs="+", help="the bars, and options that go with them")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--trials", type=int, default=10_000, help="rounded down to a square")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    is_sooner = reaches_the_top_sooner(args.program, args.market, args.seeds)
    with tempfile.TemporaryDirectory() as scratch:
        is_cheap = is_within_cpu_budget(args.program, args.market, args.trials, args.rounds, Path(scratch))
        if not (is_cheap and is_sooner):
            sys.exit("optimize missed a target")


if __name__ == "__main__":
    main()
