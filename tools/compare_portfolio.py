#!/usr/bin/env python3
"""Check that a portfolio of one leg has the report of `pineforge run`, to the last bit.

tools/compare_portfolio.py target/release/pineforge ../shared/reference 'corpus/*'
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from compare_live import Case, reference_cases


def report(program: str, command: str, case: Case) -> Any:
    """Returns the report without its times and without what only a portfolio has, or else the exit code."""
    words = [program, command, case.script, case.bars, *case.options, "--json", "--all-outputs"]
    done = subprocess.run(words, cwd=case.folder, capture_output=True, check=False)
    if done.returncode:
        return done.returncode
    result = json.loads(done.stdout)
    del result["elapsed_seconds"], result["diagnostics"]["timing"]
    result.pop("portfolio", None)
    for trade in result["trades"]:
        trade.pop("symbol", None)
    return result


def compare(program: str, case: Case) -> str:
    alone = report(program, "run", case)
    if isinstance(alone, int) or alone["script"]["kind"] != "strategy":
        return "no backtest"
    leg = report(program, "portfolio", case)
    keys = ["the exit code"] if isinstance(leg, int) else [key for key in alone if alone[key] != leg[key]]
    if keys:
        print(f"{case.name} differs in {', '.join(keys)}", flush=True)
    return "DIFFERENT" if keys else "same"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=Path, help="the pineforge binary")
    parser.add_argument("folder", type=Path, help="a folder with cases/cases.csv")
    parser.add_argument("patterns", nargs="+", help="patterns of the cases' names")
    args = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        cases = reference_cases(args.folder, args.patterns)
        counts = Counter(pool.map(partial(compare, str(args.program.resolve())), cases))
    print("; ".join(f"{outcome}: {count}" for outcome, count in counts.most_common()))
    return int(counts["DIFFERENT"] > 0 or counts["same"] == 0)


if __name__ == "__main__":
    sys.exit(main())
