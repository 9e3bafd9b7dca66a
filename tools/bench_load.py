#!/usr/bin/env python3
"""Times `pineforge bars` on synthetic CSV files of 0.5 and 5 million rows (Linux and macOS).

Exits with 1 unless the larger loads within 1.5 s and 400 MB, at about ten times the smaller's cost, and
recognising its market adds at most a tenth. With `--parquet`, which needs pandas and pyarrow, the same
bars must load from Parquet in at most 1.5 times the CPU.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SIZES = (500_000, 5_000_000)
MAX_SECONDS = 1.5
MAX_MEGABYTES = 400
MAX_GROWTH = 13
MAX_RECOGNITION_RATIO = 1.1
MAX_PARQUET_RATIO = 1.5
TO_PARQUET = """
import sys, pandas
frame = pandas.read_csv(sys.argv[1], index_col=0)
times = pandas.to_datetime(frame.index, utc=True, unit="ms" if frame.index.dtype.kind == "i" else None)
frame.set_axis(times).to_parquet(sys.argv[2])
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def write_bars(path: Path, rows: int, *, iso: bool) -> None:
    """Writes a random walk of one-minute bars."""
    rng = random.Random(1)
    close = 300_000
    with path.open("w", encoding="ascii") as out:
        out.write("timestamp,open,high,low,close,volume\n")
        for row in range(rows):
            second = 1_420_070_400 + row * 60
            stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second)) if iso else second * 1000
            bits = rng.getrandbits(40)
            first, close = close, max(close + bits % 201 - 100, 10_000)
            high = max(first, close) + (bits >> 8) % 50
            low = min(first, close) - (bits >> 14) % 50
            out.write(f"{stamp},{first / 100},{high / 100},{low / 100},{close / 100},{(bits >> 20) / 1000}\n")


def load(binary: Path, path: Path, rows: int, *options: str) -> Cost:
    started = time.perf_counter()
    command = [str(binary), "bars", str(path), "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        report, errors = process.communicate()
    if status != 0 or json.loads(report)["bars"] != rows:
        sys.exit(f"{path} did not load: {errors.decode()}")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * bytes_per_unit / 1e6)


def exceeds_cpu_ratios(binary: Path, path: Path, rounds: int, *, parquet: bool) -> bool:
    """Loads the larger file in each way, alternating between them. Returns whether a CPU ratio is too high."""
    ways: dict[str, tuple[Path, list[str]]] = {"CSV": (path, []), "as given": (path, ["--as-given"])}
    if parquet:
        ways["Parquet"] = (path.with_suffix(".parquet"), [])
        subprocess.run([sys.executable, "-c", TO_PARQUET, path, ways["Parquet"][0]], check=True)
    min_cpu = dict.fromkeys(ways, float("inf"))
    for _ in range(rounds):
        for name, (file, options) in ways.items():
            min_cpu[name] = min(min_cpu[name], load(binary, file, SIZES[-1], *options).cpu_seconds)
    recognition, parquet_ratio = min_cpu["CSV"] / min_cpu["as given"], min_cpu.get("Parquet", 0) / min_cpu["CSV"]
    print(f"With its market recognised, the larger costs {recognition:.2f} times the CPU.")
    if parquet:
        print(f"From Parquet it costs {parquet_ratio:.2f} times the CPU of CSV.")
    return recognition > MAX_RECOGNITION_RATIO or parquet_ratio > MAX_PARQUET_RATIO


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="an optimised build of pineforge")
    parser.add_argument("--iso", action="store_true", help="write times as ISO 8601, not as epochs")
    parser.add_argument("--parquet", action="store_true")
    parser.add_argument("--repeat", type=int, default=3, help="the fastest of so many loads counts")
    args = parser.parse_args()

    costs = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "bars.csv"
        for rows in SIZES:
            write_bars(path, rows, iso=args.iso)
            loads = [load(args.binary.resolve(), path, rows) for _ in range(args.repeat)]
            cost = min(loads, key=lambda cost: cost.seconds)
            costs.append(cost)
            print(f"{rows:>9,} rows: {cost.seconds:.3f} s, {cost.cpu_seconds:.3f} s of CPU, {cost.megabytes:.0f} MB")
        is_slow = exceeds_cpu_ratios(args.binary.resolve(), path, args.repeat, parquet=args.parquet)

    small, large = costs
    growth = large.cpu_seconds / small.cpu_seconds
    print(f"Ten times the rows cost {growth:.1f} times the CPU.")
    return int(is_slow or large.seconds > MAX_SECONDS or large.megabytes > MAX_MEGABYTES or growth > MAX_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
