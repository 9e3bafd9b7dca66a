#!/usr/bin/env python3
"""Report how many trades agree with TradingView's exports in run-up, drawdown and Signal text.

The reference folder holds `cases/cases.csv`, and for each case `script.pine` and `trades.csv`.
Only closed trades whose fills match are compared. Lists exported with the bar magnifier are left
out, because their excursions come from finer bars.
"""

import argparse
import csv
import json
import re
import shlex
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatch
from pathlib import Path

FIELDS = ("run-up", "drawdown", "signal")
TIMEOUT_SECONDS = 900


@dataclass(frozen=True)
class Trade:
    # Side, entry time and price, exit time and price.
    fills: tuple[str, int, float, int, float]
    qty: float
    runup: float
    drawdown: float
    signals: tuple[str, str]


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def cell(row: dict[str, str], *titles: str) -> str:
    """The first cell that is not a percentage and whose title starts with one of `titles`."""
    return next(text for title, text in row.items() if title.startswith(titles) and "%" not in title)


def needs_finer_bars(case: dict[str, str], script: Path, rows: list[dict[str, str]]) -> bool:
    """Whether the export was made with the bar magnifier, on bars that the case does not have."""
    if "--timeframe" in case["arguments"]:
        return False
    asked = re.search(r"use_bar_magnifier\s*=\s*true", script.read_text(encoding="utf-8"))
    # An export does not record the magnifier, but it was on for every reference export with these two columns.
    switched_on = bool(rows) and {"Date and time", "Position size (qty)"} <= rows[0].keys()
    return bool(case["needs"] or asked or switched_on)


def exported_trades(rows: list[dict[str, str]], zone: str) -> list[Trade]:
    def fill(row: dict[str, str]) -> tuple[int, float]:
        time = datetime.fromisoformat(cell(row, "Date") + zone)
        return int(time.timestamp()) * 1000, round(float(cell(row, "Price")), 7)

    pairs: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
    for row in rows:
        pairs[cell(row, "Trade")][row["Type"].split()[0]] = row
    return [
        Trade(
            (entry["Type"].split()[1], *fill(entry), *fill(close)),
            float(cell(close, "Size", "Position size", "Contracts", "Quantity")),
            float(cell(close, "Favorable", "Run-up")),
            abs(float(cell(close, "Adverse", "Drawdown"))),
            (entry["Signal"], close["Signal"]),
        )
        for pair in pairs.values()
        if (entry := pair.get("Entry")) and (close := pair.get("Exit")) and close["Signal"] not in ("", "Open")
    ]


def our_trades(program: Path, reference: Path, case: dict[str, str]) -> list[Trade]:
    script = reference / "cases" / case["name"] / "script.pine"
    command = [str(program), "run", str(script), *shlex.split(case["arguments"]), "--json"]
    done = subprocess.run(command, cwd=reference, capture_output=True, check=True, timeout=TIMEOUT_SECONDS)
    return [
        Trade(
            (
                row["side"],
                row["entry_time"],
                round(row["entry_price"], 7),
                row["exit_time"],
                round(row["exit_price"], 7),
            ),
            row["qty"],
            row["max_runup"],
            row["max_drawdown"],
            (row["entry_signal"], row["exit_signal"]),
        )
        for row in json.loads(done.stdout)["trades"]
        if not row["open_at_end"]
    ]


def same_money(ours: float, theirs: float) -> bool:
    """Whether two sums agree, given that exports are rounded to the cent and exchange rates to five decimals."""
    return abs(ours - theirs) <= 0.01 + 2e-5 * abs(theirs)


def compare(expected: list[Trade], actual: list[Trade]) -> tuple[Counter[str], str]:
    """Counts the trades that agree in each field, and describes the first that does not."""
    unused: dict[object, list[Trade]] = defaultdict(list)
    for trade in actual:
        unused[trade.fills].append(trade)
    counts: Counter[str] = Counter()
    first_difference = ""
    for theirs in expected:
        candidates = unused[theirs.fills]
        ours = next((trade for trade in candidates if abs(trade.qty - theirs.qty) <= 5e-5 + 2e-5 * theirs.qty), None)
        if ours is None:
            counts["unmatched"] += 1
            continue
        candidates.remove(ours)
        agreed = (
            same_money(ours.runup, theirs.runup),
            same_money(ours.drawdown, theirs.drawdown),
            ours.signals == theirs.signals,
        )
        counts.update(["compared", *(field for field, same in zip(FIELDS, agreed, strict=True) if same)])
        if not all(agreed) and not first_difference:
            first_difference = f"\n  expected {theirs}\n  got      {ours}"
    return counts, first_difference


def shares(counts: Counter[str]) -> str:
    total = counts["compared"]
    agreed = ", ".join(f"{field} {counts[field]} ({counts[field] / max(total, 1):.3%})" for field in FIELDS)
    return f"of {total} trades, {agreed}; {counts['unmatched']} more had no matching fills"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the pineforge binary")
    parser.add_argument("reference", type=Path, help="the folder of cases, bars and symbols")
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'broker/*'")
    args = parser.parse_args()
    program, reference = args.program.resolve(), args.reference.resolve()

    totals: Counter[str] = Counter()
    for case in read_table(reference / "cases" / "cases.csv"):
        export = reference / "cases" / case["name"] / "trades.csv"
        if not export.exists() or not any(fnmatch(case["name"], pattern) for pattern in args.patterns):
            continue
        rows = read_table(export)
        if needs_finer_bars(case, export.with_name("script.pine"), rows):
            totals["magnified"] += 1
            continue
        try:
            counts, difference = compare(exported_trades(rows, case["zone"]), our_trades(program, reference, case))
        except subprocess.SubprocessError as error:
            print(f"{case['name']}: {error}", file=sys.stderr)
            totals["failed"] += 1
            continue
        totals += counts
        if difference:
            print(f"{case['name']}: {shares(counts)}{difference}", flush=True)
    print(f"agreeing: {shares(totals)}")
    print(f"left out: {totals['magnified']} lists made with the magnifier, {totals['failed']} failed runs")
    return int(totals["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
