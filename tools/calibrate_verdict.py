#!/usr/bin/env python3
"""Count the verdicts on seeded synthetic markets, with no edge and with a planted one.

    tools/calibrate_verdict.py target/release/pineforge

Fails if any strategy is `passed` on more than 5% of the markets with no edge, or if fewer than 80% of
those with an edge are `passed` or `mixed`.
"""

import argparse
import datetime
import json
import math
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SCRIPT = """//@version=6
strategy("Calibration", default_qty_type = strategy.percent_of_equity, default_qty_value = 50)
way = input.string("trend", "Way", options = ["trend", "long", "fade", "trail"])
length = input.int(20, "Length", minval = 1, maxval = 100)
move = way == "fade" ? close[length] - close : close - close[length]
if move > 0
    strategy.entry("Long", strategy.long)
if move < 0 and way == "long"
    strategy.close("Long")
else if move < 0
    strategy.entry("Short", strategy.short)
if way == "trail"
    strategy.exit("Trail", trail_points = 0, trail_offset = close * 0.003 / syminfo.mintick)
"""
WAYS = {"trend": "Trend, long and short", "long": "Trend, long only", "fade": "Reversal", "trail": "Trailing stop"}
SYMINFO = {"type": "stock", "timezone": "Etc/UTC", "session": "24x7", "mintick": 0.01, "mincontract": 1}
VERDICTS = ["passed", "mixed", "fragile", "overfitted", "unprofitable", "inconclusive", "lookahead"]
YEARS, DAYS_A_YEAR, STEPS_A_DAY, DAILY_VOLATILITY = 10, 365, 12, 0.01
MAX_FALSE_PASS_RATE, MIN_DETECTION_RATE, PLANTED_SHARPE = 0.05, 0.8, 2.0


@dataclass(frozen=True)
class Market:
    seed: int
    yearly_drift: float = 0.0
    is_clustered: bool = False
    #: The bid-ask spread, in ticks. Each price prints at the bid or the ask.
    spread: int = 0
    #: The yearly Sharpe ratio of following the last `length` days' move.
    sharpe: float = 0.0
    length: int = 1

    def csv(self) -> str:
        rng, rows = random.Random(self.seed), ["date,open,high,low,close,volume"]
        price, variance, closes = 100.0, 1.0, [100.0]
        for day in range(YEARS * DAYS_A_YEAR):
            volatility, start = DAILY_VOLATILITY * math.sqrt(variance), price
            trend = math.copysign(1, closes[-1] - closes[-1 - self.length]) if day >= self.length else 0
            drift = self.yearly_drift / DAYS_A_YEAR + trend * self.sharpe / math.sqrt(DAYS_A_YEAR) * volatility
            prints = [closes[-1]]
            for _ in range(STEPS_A_DAY):
                price *= 1 + rng.gauss(drift / STEPS_A_DAY, volatility / math.sqrt(STEPS_A_DAY))
                prints.append(round(price + rng.randrange(2) * self.spread / 100, 2))
            if self.is_clustered:
                # GARCH(1, 1), with a long-run variance of 1.
                variance = 0.02 + 0.1 * ((price / start - 1) / DAILY_VOLATILITY) ** 2 + 0.88 * variance
            closes.append(prints[-1])
            date = datetime.date(2010, 1, 1) + datetime.timedelta(day)
            rows.append(f"{date},{prints[0]},{max(prints)},{min(prints)},{prints[-1]},1000000000")
        return "\n".join(rows) + "\n"


def without_edge(seed: int) -> Market:
    """A market with no edge. The seed selects drift, volatility clustering, bid-ask bounce, or all three."""
    rng, kind = random.Random(seed), seed % 4
    drift, spread = rng.uniform(0.05, 0.3), rng.choice([1, 5, 20, 50, 100])
    return Market(seed, drift * (kind in (0, 3)), kind in (1, 3), spread * (kind in (2, 3)))


def with_edge(seed: int) -> Market:
    return Market(1_000_000 + seed, is_clustered=seed % 2 == 1, sharpe=PLANTED_SHARPE, length=5 + seed % 46)


def count_verdicts(program: str, command: str, markets: list[Market], ways: list[str]) -> dict[str, Counter[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        script, syminfo = Path(scratch, "script.pine"), Path(scratch, "syminfo.json")
        script.write_text(SCRIPT)
        syminfo.write_text(json.dumps(SYMINFO))

        def verdicts(market: Market) -> list[str]:
            bars = Path(scratch, f"{market.seed}.csv")
            bars.write_text(market.csv())
            words = [program, command, str(script), str(bars), f"--syminfo={syminfo}", "--threads=1", "--json"]
            runs = (subprocess.check_output([*words, f"--input=Way={way}"]) for way in ways)
            return [report.get("overfitting", report)["verdict"] for report in map(json.loads, runs)]

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return dict(zip(ways, map(Counter, zip(*pool.map(verdicts, markets), strict=True)), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="the pineforge binary")
    parser.add_argument("--markets", type=int, default=200, help="how many of each sort")
    parser.add_argument("--command", choices=["optimize", "walk-forward"], default="optimize")
    args = parser.parse_args()

    seeds = range(args.markets)
    luck = count_verdicts(args.program, args.command, [without_edge(seed) for seed in seeds], list(WAYS))
    edge = count_verdicts(args.program, args.command, [with_edge(seed) for seed in seeds], ["trend"])["trend"]
    print(f"{'':<32}" + "".join(f"{verdict:>14}" for verdict in VERDICTS))
    for name, counts in [*((f"No edge: {WAYS[way]}", luck[way]) for way in WAYS), ("Planted edge", edge)]:
        print(f"{name:<32}" + "".join(f"{counts[verdict]:>14}" for verdict in VERDICTS))
    if max(counts["passed"] for counts in luck.values()) > MAX_FALSE_PASS_RATE * args.markets:
        sys.exit("too many markets with no edge passed")
    if edge["passed"] + edge["mixed"] < MIN_DETECTION_RATE * args.markets:
        sys.exit("too few planted edges were found")


if __name__ == "__main__":
    main()
