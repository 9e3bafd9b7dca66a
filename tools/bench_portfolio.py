#!/usr/bin/env python3
"""Time a portfolio of an SMA cross on synthetic daily bars, beside a sweep of the same files and a tenth of the legs.

    tools/bench_portfolio.py target/release/pineforge

With `--vectorbt`, which must be installed, the same portfolio also runs there with `cash_sharing`, and the trades are
compared. The capital is too small for all the signals, so many entries are refused. Runs on Linux.
"""

import argparse
import importlib
import json
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from pathlib import Path

from bench_commands import measure, median, show

SIZE, FAST, SLOW, FEE = 10, 20, 50, 0.001
CAPITAL_PER_LEG = 400
# Half a cent keeps the averages from ever being equal, where the two engines would differ on what a cross is.
SCRIPT = f"""//@version=6
strategy("Cross", default_qty_type = strategy.fixed, default_qty_value = {SIZE}, commission_value = {FEE * 100})
gap = ta.sma(close, {FAST}) - ta.sma(close, {SLOW}) - 0.00505
if ta.crossover(gap, 0)
    strategy.entry("Long", strategy.long)
if ta.crossunder(gap, 0)
    strategy.close("Long")
"""
INSTRUMENT = {"type": "stock", "currency": "USD", "mintick": 0.01, "mincontract": 1, "timezone": "America/New_York"}

# A trade's symbol, its first and last bar, and its profit in units of 1e-5.
Trade = tuple[str, int, int, int]


def write_bars(path: Path, days: list[date], seed: int) -> None:
    """Each bar opens at the last close, since vectorbt checks the cash only at a fill, and not when an order is placed."""
    draw, close, rows = random.Random(seed), 100.0, ["date,open,high,low,close,volume"]
    for day in days:
        open_, close = close, round(close * (1 + draw.gauss(0, 0.015)) + (100 - close) / 500, 2)
        high, low = max(open_, close) + draw.random(), min(open_, close) - draw.random()
        rows.append(f"{day},{open_:.2f},{high:.2f},{low:.2f},{close:.2f},{draw.randrange(10**5, 10**7)}")
    path.write_text("\n".join(rows) + "\n")


def total_megabytes(command: list[str]) -> float:
    """The sum of the peak resident memory of the command and of the script's process."""
    process, peaks = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), {}
    while process.poll() is None:
        try:
            children = [
                pid for file in Path(f"/proc/{process.pid}/task").glob("*/children") for pid in file.read_text().split()
            ]
            for pid in str(process.pid), *children:
                peaks[pid] = int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0])
        except (OSError, IndexError):
            pass
        time.sleep(0.002)
    return sum(peaks.values()) / 1024


def run_vectorbt(files: list[str]) -> tuple[list[Trade], float, float, float]:
    """Returns the closed trades, the CPU time of reading and of simulating, and the peak memory."""
    numpy, pandas, vectorbt = (importlib.import_module(name) for name in ("numpy", "pandas", "vectorbt"))
    started = time.process_time()
    frames = {Path(file).stem: pandas.read_csv(file, index_col=0, parse_dates=True) for file in files}
    opens, closes = (
        pandas.DataFrame({name: frame[key] for name, frame in frames.items()}) for key in ("open", "close")
    )
    reading = time.process_time() - started
    # The first round compiles vectorbt's loops.
    for _ in range(2):
        started = time.process_time()
        gap = (closes.rolling(FAST).mean() - closes.rolling(SLOW).mean() - 0.00505).shift()
        entries, exits = (gap > 0) & (gap.shift() < 0), (gap < 0) & (gap.shift() > 0)
        # Exits go first, and then entries in the order of the symbols.
        order = numpy.argsort(entries.to_numpy(), axis=1, kind="stable")
        portfolio = vectorbt.Portfolio.from_signals(
            closes, entries, exits, price=opens, size=SIZE, fees=FEE, allow_partial=False,
            init_cash=CAPITAL_PER_LEG * len(files), cash_sharing=True, group_by=True, call_seq=order, freq="1D",
        )  # fmt: skip
        records, _ = portfolio.trades.closed.values, portfolio.value()
        simulating = time.process_time() - started
    trades = [
        (str(closes.columns[row["col"]]), int(row["entry_idx"]), int(row["exit_idx"]), round(row["pnl"] * 1e5))
        for row in records
    ]
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return trades, reading, simulating, peak


def compare_with_vectorbt(command: list[str], files: list[str]) -> bool:
    report = json.loads(subprocess.check_output([*command, "--json"]))
    closed = [trade for trade in report["trades"] if not trade["open_at_end"]]
    ours = {
        (trade["symbol"], trade["entry_bar_index"], trade["exit_bar_index"], round(trade["pnl"] * 1e5))
        for trade in closed
    }
    with ProcessPoolExecutor(1) as pool:
        theirs, reading, simulating, peak = pool.submit(run_vectorbt, files).result()
    print(f"vectorbt: {reading * 1000:.0f} ms of CPU to read, {simulating * 1000:.0f} ms to simulate, {peak:.0f} MB")
    refused, different = report["diagnostics"]["refused_orders"]["capital"], ours ^ set(theirs)
    print(f"{len(ours):,} trades and {refused:,} refused entries; {len(different):,} trades differ from vectorbt's")
    return refused > 0 and not different


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="the pineforge binary")
    parser.add_argument("--legs", type=int, default=500)
    parser.add_argument("--years", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--vectorbt", action="store_true")
    args = parser.parse_args()
    every_day = (date(2005, 1, 3) + timedelta(days) for days in range(args.years * 365))
    days = [day for day in every_day if day.weekday() < 5]
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/S{leg:04}.csv" for leg in range(args.legs)]
        for seed, file in enumerate(files):
            write_bars(Path(file), days, seed)
        script, syminfo = Path(folder, "cross.pine"), Path(folder, "stock.json")
        script.write_text(SCRIPT)
        syminfo.write_text(json.dumps(INSTRUMENT | {"session": "0930-1600:23456"}))

        def command(name: str, legs: int) -> list[str]:
            capital = f"--set=initial_capital={CAPITAL_PER_LEG * legs}"
            return [args.program, name, str(script), *files[:legs], f"--syminfo={syminfo}", capital]

        whole = command("portfolio", args.legs)
        commands = [whole, command("sweep", args.legs), command("portfolio", args.legs // 10)]
        # The first round compiles the script. The commands alternate, since the machine's speed drifts.
        rounds = [[measure(each) for each in commands] for _ in range(args.rounds + 1)][1:]
        portfolio, sweep, tenth = (median(list(costs)) for costs in zip(*rounds, strict=True))
        show(f"{args.legs} legs of {len(days):,} bars", portfolio, f"{total_megabytes(whole):.0f} MB in both processes")
        show("A sweep of the same files", sweep, f"the portfolio takes {portfolio.cpu / sweep.cpu:.2f} times the CPU")
        show(f"{args.legs // 10} legs", tenth, f"the whole takes {portfolio.cpu / tenth.cpu:.1f} times the CPU")
        return int(args.vectorbt and not compare_with_vectorbt(whole, files))


if __name__ == "__main__":
    sys.exit(main())
