#!/usr/bin/env python3
"""Times MCP calls as a client sees them, on synthetic bars: a cached backtest, and the analysis of a long chart."""

import argparse
import itertools
import json
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "corpus/examples/sma_cross.pine"
BACKTEST_BARS = 672


def write_bars(path: Path, count: int) -> None:
    rng = random.Random(1)
    close = 2000.0
    with path.open("w") as out:
        out.write("time,open,high,low,close,volume\n")
        for minute in range(count):
            start, close = close, close * (1 + rng.gauss(0, 0.0005))
            high, low = max(start, close) + rng.random(), min(start, close) - rng.random()
            prices = ",".join(f"{price:.2f}" for price in (start, high, low, close))
            out.write(f"{1_577_836_800 + 60 * minute},{prices},{rng.randrange(1, 1000)}\n")


def send(server: "subprocess.Popen[str]", message: dict[str, object]) -> float:
    """Sends a message, waits for the reply if it is a request, and returns the milliseconds taken."""
    assert server.stdin and server.stdout
    started = time.perf_counter()
    print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
    if "id" in message:
        reply = json.loads(server.stdout.readline())
        if "result" not in reply or reply["result"].get("isError"):
            raise SystemExit(f"the server refused: {reply}")
    return 1000 * (time.perf_counter() - started)


def show(label: str, times: list[float]) -> None:
    print(f"{label}: first {times[0]:.1f}, median {statistics.median(times):.1f}, least {min(times):.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pineforge", type=Path)
    parser.add_argument("--bars", type=int, default=1_000_000)
    parser.add_argument("--calls", type=int, default=200)
    args = parser.parse_args()

    ids = itertools.count(1)
    with tempfile.TemporaryDirectory() as folder:
        write_bars(Path(folder, "bars.csv"), args.bars)
        write_bars(Path(folder, "short.csv"), BACKTEST_BARS)
        command = [args.pineforge.resolve(), "mcp", "--tools", "chart", "--build-wait-ms", "600000"]
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

            def call(tool: str, **arguments: str) -> float:
                params = {"name": tool, "arguments": arguments}
                return send(server, {"id": next(ids), "method": "tools/call", "params": params})

            hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "-", "version": "1"}}
            send(server, {"id": 0, "method": "initialize", "params": hello})
            send(server, {"method": "notifications/initialized"})
            job = {"source": SCRIPT.read_text(), "ohlcv_csv_path": "short.csv"}
            show(f"backtest_pine on {BACKTEST_BARS} bars", [call("backtest_pine", **job) for _ in range(args.calls)])
            print(f"{args.bars:,} bars, loaded in {call('chart_set_symbol', symbol='bars.csv'):.0f} ms")
            show("market_get_context", [call("market_get_context") for _ in range(args.calls)])


if __name__ == "__main__":
    main()
