#!/usr/bin/env python3
"""Check that a live run on closed bars makes its backtest's fills and trades.

Each script warms up on the first twentieth of its bars, and gets the rest on standard input. The fills that it prints,
and the trades of its journal, must equal those of `pineforge run`. A script of which `check` says that it can act
differently live is counted apart. Give scripts and, after `--`, the bars and options, or else a folder of cases:

    tools/compare_live.py target/release/pineforge corpus/examples/*.pine -- corpus/bars/sample.csv
    tools/compare_live.py target/release/pineforge --cases ../shared/reference 'corpus/*'

The bars must be CSV, with Unix milliseconds in the first column.
"""

import argparse
import csv
import json
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

SAME, DIFFERENT, NOT_RUN = "same", "DIFFERENT", "no backtest"


@dataclass(frozen=True)
class Case:
    name: str
    script: str
    bars: str
    options: list[str]
    folder: Path


def compare(program: str, case: Case) -> tuple[str, str]:
    """Returns the outcome, and its details if the runs differ."""

    def run(*arguments: str, text: str = "") -> subprocess.CompletedProcess[str]:
        command = [program, *arguments]
        return subprocess.run(command, cwd=case.folder, input=text, capture_output=True, text=True, check=False)

    backtest = run("run", case.script, case.bars, *case.options, "--json", "--all-outputs")
    if backtest.returncode:
        return NOT_RUN, ""
    expected = json.loads(backtest.stdout)
    libraries = case.options[case.options.index("--libraries") :][:2] if "--libraries" in case.options else []
    diagnostics = json.loads(run("check", case.script, "--json", *libraries).stdout)["diagnostics"]
    is_flagged = any(diagnostic["code"] == "live_differs" for diagnostic in diagnostics)

    given, ratio = expected["input"], expected["applied_runtime"]["script_tf_ratio"]
    header, *rows = (case.folder / case.bars).read_text().splitlines(keepends=True)
    first = next(at for at, row in enumerate(rows) if int(row.partition(",")[0]) >= given["first_ts"])
    split = first + max(given["bars"] // 20, 2 * int(ratio) + 1)
    with tempfile.TemporaryDirectory() as folder:
        history, syminfo, journal = (str(Path(folder, name)) for name in ("history.csv", "syminfo.json", "journal"))
        Path(history).write_text("".join([header, *rows[:split]]))
        Path(syminfo).write_text(json.dumps(expected["instrument"]))
        options = list(case.options)
        if "--syminfo" in options:
            del options[options.index("--syminfo") : options.index("--syminfo") + 2]
        options += ["--syminfo", syminfo, "--journal", journal, "--follow", "-", "--json"]
        live = run("live", case.script, history, *options, text="".join(rows[split:]))
        paper = run("journal", journal, "--json")
    failed = next((done for done in (live, paper) if done.returncode), None)
    difference = failed.stderr.strip()[-300:] if failed else first_difference(expected, live.stdout, paper.stdout)
    if is_flagged:
        return "flagged, and different" if difference else "flagged, but the same", ""
    return DIFFERENT if difference else SAME, difference


def first_difference(backtest: dict[str, Any], events: str, journal: str) -> str:
    paper = json.loads(journal)
    start = paper["live"]["warmed_up_to"]
    bars, all_bars = (report["diagnostics"]["script_bars_processed"] for report in (paper, backtest))
    # An aggregated last bar that is only partly covered never closes in a live run.
    if all_bars - bars > backtest["applied_runtime"]["needs_aggregation"]:
        return f"it ran {bars} of {all_bars} bars"
    fills = (event for event in map(json.loads, events.splitlines()) if event["kind"] == "fill")
    printed = Counter((fill["time"], fill["side"] == "buy", fill["qty"], fill["price"]) for fill in fills)
    alerts = [alert for alert in backtest["order_alerts"] if start < alert["time"] and alert["bar_index"] < bars]
    missing = Counter((fill["time"], fill["side"] == "long", fill["qty"], fill["price"]) for fill in alerts) - printed
    if missing:
        return f"no event for the fill {min(missing)}"
    ours, theirs = (
        [trade for trade in report["trades"] if bars == all_bars or trade["exit_bar_index"] < bars - 1]
        for report in (paper, backtest)
    )
    pairs = (f"{trade} in place of {other}" for trade, other in zip(ours, theirs, strict=False) if trade != other)
    return next(pairs, "" if len(ours) == len(theirs) else f"{len(ours)} trades in place of {len(theirs)}")


def reference_cases(folder: Path, patterns: list[str]) -> list[Case]:
    with (folder / "cases/cases.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if not row["needs"]]
    chosen = [
        (row["name"], shlex.split(row["arguments"])) for row in rows if any(fnmatch(row["name"], p) for p in patterns)
    ]
    return [Case(name, f"cases/{name}/script.pine", words[0], words[1:], folder) for name, words in chosen]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=Path, help="the pineforge binary")
    parser.add_argument("scripts", nargs="+", help="scripts or, with --cases, patterns of names")
    parser.add_argument("--cases", type=Path, help="a folder with cases/cases.csv")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args, arguments = parser.parse_intermixed_args(sys.argv[1:split]), sys.argv[split + 1 :]
    if args.cases:
        cases = reference_cases(args.cases, args.scripts)
    elif arguments:
        cases = [Case(script, script, arguments[0], arguments[1:], Path()) for script in args.scripts]
    else:
        parser.error("give the bars after `--`")

    counts: Counter[str] = Counter()
    with ProcessPoolExecutor() as pool:
        outcomes = pool.map(partial(compare, str(args.program.resolve())), cases)
        for case, (outcome, details) in zip(cases, outcomes, strict=True):
            counts[outcome] += 1
            if outcome != SAME and outcome != NOT_RUN:
                print(f"{case.name}: {outcome} {details}", flush=True)
    print("; ".join(f"{outcome}: {count}" for outcome, count in counts.most_common()))
    return int(counts[DIFFERENT] > 0 or counts[SAME] == 0)


if __name__ == "__main__":
    sys.exit(main())
