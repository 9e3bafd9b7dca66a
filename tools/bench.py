#!/usr/bin/env python3
"""Report nanoseconds and instructions per bar for Pine scripts.

Arguments after `--` go to `pineforge run` after the script, starting with the bars:

    tools/bench.py target/release/pineforge corpus/examples -- corpus/bars/sample.csv

Instructions are counted by valgrind, as the difference between eleven runs and one. The cost of
starting varies by up to a million instructions, which is negligible over ten runs. valgrind emulates
the processor, so a run that ends differently under it is reported.
"""

import argparse
import csv
import json
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    name: str
    script: Path


def find_cases(folder: Path, listing: Path | None) -> list[Case]:
    if listing is None:
        return [Case(str(path.relative_to(folder)), path) for path in sorted(folder.rglob("*.pine"))]
    with listing.open(newline="") as file:
        rows = list(csv.DictReader(file))
    if rows and "case" in rows[0]:
        return [Case(row["case"], folder / row["case"] / "script.pine") for row in rows]
    return [Case(row["script"], folder / row["script"]) for row in rows]


def output_of(command: list[str]) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{shlex.join(command)} failed:\n{done.stderr}")
    return done


def timing(run: list[str], repeats: int) -> tuple[float, int]:
    """The median time per bar, and the number of bars."""
    diagnostics = json.loads(output_of([*run, "--json", "--repeat", str(repeats)]).stdout)["diagnostics"]
    bars = diagnostics["script_bars_processed"]
    return statistics.median(diagnostics["timing"]["samples_ns"]) / bars, bars


def total_instructions(run: list[str], repeats: int) -> tuple[int, str]:
    """The instructions of both processes, and what the run printed."""
    with tempfile.TemporaryDirectory() as scratch:
        valgrind = ["valgrind", "--tool=callgrind", "--trace-children=yes", f"--callgrind-out-file={scratch}/%p"]
        done = output_of([*valgrind, *run, "--repeat", str(repeats)])
        files = [path.read_text(errors="replace") for path in Path(scratch).iterdir()]
    totals = [int(total) for text in files for total in re.findall(r"^totals: (\d+)", text, re.MULTILINE)]
    if len(totals) < 2:
        sys.exit(f"valgrind did not count both processes:\n{done.stderr}")
    return sum(totals), done.stdout


def instructions(run: list[str]) -> float:
    (many, _), (one, printed) = total_instructions(run, 11), total_instructions(run, 1)
    if without_times(printed) != without_times(output_of(run).stdout):
        print(f"{shlex.join(run[:3])} has another result under valgrind", file=sys.stderr)
    return (many - one) / 10


def without_times(summary: str) -> str:
    return re.sub(r"[\d.,]+ ?(ms|µs|ns|s)\b", "", summary)


def measure(case: Case, args: argparse.Namespace, run_arguments: list[str]) -> dict[str, float]:
    programs = [args.program, *([args.baseline] if args.baseline else [])]
    runs = [[program, "run", str(case.script), *run_arguments] for program in programs]
    rounds, bars = [], 1
    # The engines alternate, so that a change in the machine's speed favours none.
    for _ in range(args.rounds):
        timings = [timing(run, args.repeat) for run in runs]
        times, bars = [nanoseconds for nanoseconds, _ in timings], timings[0][1]
        if args.peer:
            times.append(float(output_of([*shlex.split(args.peer), case.name]).stdout))
        rounds.append(times)
    row = {"ns": statistics.median(times[0] for times in rounds)}
    if args.baseline or args.peer:
        row["other ns"] = statistics.median(times[1] for times in rounds)
        row["x faster"] = statistics.median(times[1] / times[0] for times in rounds)
    if not args.no_instructions:
        with ThreadPoolExecutor() as pool:
            ours, *theirs = (count / bars for count in pool.map(instructions, runs))
        row["instructions"] = ours
        if theirs:
            row |= {"other instr.": theirs[0], "x fewer": theirs[0] / ours}
    return row


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="the pineforge binary")
    parser.add_argument("folder", type=Path, help="searched for *.pine")
    parser.add_argument("--cases", type=Path, help="a CSV whose column `case` lists folders, or `script` files")
    other = parser.add_mutually_exclusive_group()
    other.add_argument("--baseline", help="another pineforge binary to compare with")
    other.add_argument("--peer", help="a command that, given a case's name, prints another engine's ns per bar")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--repeat", type=int, default=15, help="runs in each round")
    parser.add_argument("--no-instructions", action="store_true", help="do without valgrind")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args = parser.parse_args(sys.argv[1:split])
    if not sys.argv[split + 1 :]:
        parser.error("give the bars after `--`")
    if not args.no_instructions and not shutil.which("valgrind"):
        parser.error("install valgrind, or pass --no-instructions")
    return args, sys.argv[split + 1 :]


def main() -> None:
    args, run_arguments = parse_arguments()
    cases = find_cases(args.folder, args.cases)
    if not cases:
        sys.exit(f"{args.folder} holds no scripts")
    width = max(len("geometric mean"), *(len(case.name) for case in cases))
    rows: list[dict[str, float]] = []

    def show(name: str, row: dict[str, float]) -> None:
        print(name.ljust(width) + "".join(f"{value:14.2f}" for value in row.values()), flush=True)

    for case in cases:
        rows.append(measure(case, args, run_arguments))
        if len(rows) == 1:
            print("per bar".ljust(width) + "".join(f"{column:>14}" for column in rows[0]))
        show(case.name, rows[-1])
    show("median", {column: statistics.median(row[column] for row in rows) for column in rows[0]})
    show("geometric mean", {column: statistics.geometric_mean(row[column] for row in rows) for column in rows[0]})


if __name__ == "__main__":
    main()
