#!/usr/bin/env python3
"""Check that `pineforge explain` accounts for every trade of the reference cases, and `run --orders` for every order.

Each entry and exit must have the price, time and size of the run's report, and name a line that calls the function
which places such an order, with the order's id. The CSV's fills must add up to the last position, and its
refusals to the report's counts.

    tools/check_explain.py target/release/pineforge ../shared/reference 'broker/*'
"""

import argparse
import csv
import json
import math
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from compare_live import Case, reference_cases

# The broker's own orders have no line.
FORCED_KINDS = {"margin call", "risk rule"}


def output(program: str, command: str, case: Case, *options: str) -> Any:
    words = [program, command, case.script, case.bars, *case.options, *options, "--json"]
    return json.loads(subprocess.run(words, cwd=case.folder, capture_output=True, text=True, check=True).stdout)


def shown_id(fill: Any) -> str:
    """Returns the order's id as the list of trades has it."""
    fixed = {"close": f"Close entry(s) order {fill['id']}", "close_all": "Close position order"}
    return str({**fixed, "margin call": "Margin call"}.get(fill["kind"], fill["id"]))


def call_faults(story: Any, lines: list[str]) -> Iterator[str]:
    fill, call = story["fill"], story["call"]
    if fill["kind"] in FORCED_KINDS or call is None:
        if (fill["kind"] in FORCED_KINDS) != (call is None):
            yield "only the broker's own orders lack a call"
        return
    if call["line"] != fill["line"] or not re.search(rf"strategy\.{fill['kind']}\s*\(", lines[call["line"] - 1]):
        yield f"line {call['line']} does not call strategy.{fill['kind']}"
    literal = re.match(r"""strategy\.\w+\(\s*(?:id\s*=\s*)?["']([^"']*)["']\s*[,)]""", call["source"])
    if literal and fill["kind"] != "close_all" and literal[1] != fill["id"]:
        yield f"line {call['line']} places {literal[1]}, and not {fill['id']}"
    if not call["reached"] or any(bool(part["value"]) != part["needs"] for part in call["conditions"]):
        yield f"the conditions of line {call['line']} do not lead to it"


def trade_faults(trades: list[Any], stories: list[Any], lines: list[str]) -> Iterator[str]:
    if len(stories) != len(trades):
        yield f"{len(stories)} of {len(trades)} trades are explained"
    # One fill can close several trades and open another, so its size is the sum of theirs.
    shares: dict[str, float] = {}
    for trade, story in zip(trades, stories, strict=False):
        for end in ["entry"] if trade["open_at_end"] else ["entry", "exit"]:
            fill = story[end]["fill"]
            side = "buy" if (trade["side"] == "long") == (end == "entry") else "sell"
            if (fill["price"], fill["time"], fill["side"]) != (trade[f"{end}_price"], trade[f"{end}_time"], side):
                yield f"trade {trade['n']}: the {end} is another fill"
            if fill["kind"] != "risk rule" and shown_id(fill) != trade[f"{end}_id"]:
                yield f"trade {trade['n']}: the {end} is another order"
            yield from (f"trade {trade['n']}: {fault}" for fault in call_faults(story[end], lines))
            key = json.dumps(fill)
            shares[key] = shares.get(key, 0) + trade["qty"]
    for key, qty in shares.items():
        # An exit can make equal fills on several lots at once.
        fill = json.loads(key)
        copies = max(round(qty / fill["qty"]), 1) if fill["kind"] == "exit" else 1
        if not math.isclose(qty, copies * fill["qty"], rel_tol=1e-9):
            yield f"the trades of this fill add up to {qty}: {key}"


def csv_faults(rows: list[dict[str, str]], report: Any) -> Iterator[str]:
    refused = Counter(row["rule"] for row in rows if row["event"] == "refused" and row["kind"] != "margin call")
    if refused != +Counter(report["diagnostics"]["refused_orders"]):
        yield f"the CSV's refusals are {dict(refused)}"
    signs = {"buy": 1, "sell": -1}
    sizes = [signs[row["side"]] * float(row["qty"]) for row in rows if row["event"] == "filled"]
    held = [trade["qty"] * (1 if trade["side"] == "long" else -1) for trade in report["trades"] if trade["open_at_end"]]
    if not math.isclose(math.fsum(sizes), math.fsum(held), abs_tol=1e-9 * max(map(abs, sizes), default=1)):
        yield "the CSV's fills do not add up to the last position"


def check(program: str, case: Case) -> Counter[str]:
    """Counts the case's trades and its fills by rule, or else its failure."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            orders = Path(folder, "orders.csv")
            report = output(program, "run", case, "--orders", str(orders))
            with orders.open(encoding="utf-8-sig", newline="") as file:
                rows = list(csv.DictReader(file))
        stories = output(program, "explain", case, "--trade", "all")["trades"] if report["trades"] else []
    except subprocess.CalledProcessError as error:
        print(f"{case.name}: {error.stderr.strip()}", flush=True)
        return Counter(failed=1)
    lines = (case.folder / case.script).read_text(encoding="utf-8").splitlines()
    faults = [*trade_faults(report["trades"], stories, lines), *csv_faults(rows, report)]
    if faults:
        print(f"{case.name}: {len(faults)} faults, of which the first is: {faults[0]}", flush=True)
        return Counter(failed=1)
    return Counter(cases=1, trades=len(stories)) + Counter(row["rule"] for row in rows if row["event"] == "filled")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=Path, help="the pineforge binary")
    parser.add_argument("folder", type=Path, help="a folder with cases/cases.csv")
    parser.add_argument("patterns", nargs="+", help="patterns of the cases' names")
    args = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        cases = reference_cases(args.folder, args.patterns)
        counts: Counter[str] = sum(pool.map(partial(check, str(args.program.resolve())), cases), Counter())
    passed, trades, failed = (counts.pop(name, 0) for name in ("cases", "trades", "failed"))
    print(f"{trades} trades explained in {passed} cases; {failed} cases failed")
    print("fills by rule:", ", ".join(f"{rule} {count}" for rule, count in counts.most_common()))
    return int(failed > 0 or trades == 0)


if __name__ == "__main__":
    sys.exit(main())
