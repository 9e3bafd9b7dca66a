#!/usr/bin/env python3
"""Times `market_get_context` as an MCP client sees it, on a chart of synthetic one-minute bars."""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pineforge", type=Path)
    parser.add_argument("--bars", type=int, default=1_000_000)
    parser.add_argument("--calls", type=int, default=200)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        write_bars(Path(folder, "bars.csv"), args.bars)
        command = [args.pineforge.resolve(), "mcp", "--tools", "chart"]
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

            def call(number: int, tool: str, **arguments: str) -> float:
                params = {"name": tool, "arguments": arguments}
                return send(server, {"id": number, "method": "tools/call", "params": params})

            hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "-", "version": "1"}}
            send(server, {"id": 0, "method": "initialize", "params": hello})
            send(server, {"method": "notifications/initialized"})
            loading = call(1, "chart_set_symbol", symbol="bars.csv")
            times = [call(2 + number, "market_get_context") for number in range(args.calls)]

    print(f"{args.bars:,} bars, loaded in {loading:.0f} ms")
    print(f"market_get_context: first {times[0]:.1f}, median {statistics.median(times):.1f}, most {max(times):.1f} ms")


if __name__ == "__main__":
    main()
