#!/usr/bin/env python3
"""Measure a live run of an SMA cross on synthetic bars: its latency, its restart and its memory.

    tools/bench_live.py target/release/pineforge

The exchange and the receiver are stand-ins on loopback, and the journal is in the current folder, so that its syncs reach
a real disk. Runs on Linux.
"""

import argparse
import base64
import hashlib
import json
import os
import queue
import random
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from bench_commands import measure

SMA_CROSS = Path(__file__).resolve().parent.parent / "corpus/examples/sma_cross.pine"
START, MINUTE, HISTORY = 1_577_836_800_000, 60_000, 1000
HEADER = "timestamp,open,high,low,close,volume\n"
COUNTER = """//@version=6
indicator("Counter")
varip int runs = 0
runs += 1
plot(ta.sma(close, 20))
if runs % 1000 == 0
    alert(str.tostring(runs), alert.freq_all)
"""
Row = tuple[int, float, float, float, float, float]


def synthetic_rows(count: int) -> Iterator[Row]:
    generator, price = random.Random(1), 1000.0
    for index in range(count):
        close = round(price + generator.gauss(0, 1) + (1000 - price) / 10_000, 2)
        yield (
            START + index * MINUTE,
            price,
            round(max(price, close) + 0.5, 2),
            round(min(price, close) - 0.5, 2),
            close,
            1e4,
        )
        price = close


def as_csv(rows: list[Row]) -> str:
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


class StandIn(ThreadingHTTPServer):
    """Binance's history and stream, and a receiver that notes when each post has arrived."""

    def __init__(self, history: list[Row]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.history, self.url = history, f"127.0.0.1:{self.server_port}"
        self.streams: queue.Queue[socket.socket] = queue.Queue()
        self.posts: queue.Queue[float] = queue.Queue()
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    server: StandIn
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.put(time.perf_counter())
        self.answer(200, b"")

    def do_GET(self) -> None:
        if key := self.headers["Sec-WebSocket-Key"]:
            digest = hashlib.sha1(f"{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode(), usedforsecurity=False).digest()
            self.wfile.write(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n")
            self.wfile.write(b"Sec-WebSocket-Accept: " + base64.b64encode(digest) + b"\r\n\r\n")
            self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.server.streams.put(self.connection)
            threading.Event().wait()
        elif "klines" in self.path:
            first = int(parse_qs(urlsplit(self.path).query).get("startTime", ["0"])[0])
            rows = [[row[0], *map(str, row[1:]), row[0] + MINUTE - 1] for row in self.server.history if row[0] >= first]
            self.answer(200, json.dumps(rows).encode())
        else:
            self.answer(404, b"{}")

    def answer(self, status: int, body: bytes) -> None:
        self.wfile.write(f"HTTP/1.1 {status} OK\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)

    def log_message(self, *_: object, **__: object) -> None:
        pass


def candle(row: Row, is_closed: bool) -> bytes:
    fields = {"t": row[0], **dict(zip("ohlcv", map(str, row[1:]), strict=True)), "x": is_closed}
    text = json.dumps({"e": "kline", "k": fields}, separators=(",", ":")).encode()
    return (bytes([0x81, len(text)]) if len(text) < 126 else b"\x81\x7e" + len(text).to_bytes(2, "big")) + text


def start(program: str, folder: Path, script: str, stand_in: StandIn, *bars: str) -> subprocess.Popen[str]:
    """Starts a run with a new journal, and returns once it has warmed up."""
    (folder / "journal").unlink(missing_ok=True)
    (folder / "script.pine").write_text(script)
    variables = {
        "PINEFORGE_BINANCE_SPOT_URL": f"http://{stand_in.url}",
        "PINEFORGE_BINANCE_SPOT_STREAM_URL": f"ws://{stand_in.url}",
        "PINEFORGE_BARS_DIR": "downloads",
        "NO_PROXY": "*",
    }
    command = [program, "live", "script.pine", *bars, "--journal=journal", "--json", "--max-age=none"]
    log = folder / "log"
    with log.open("w") as stderr, (folder / "events").open("w") as stdout:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | variables,
            stdin=subprocess.PIPE,
            stdout=stdout,
            stderr=stderr,
            text=True,
        )
    while "The warm-up ends" not in log.read_text():
        if process.poll() is not None:
            raise SystemExit(log.read_text())
        time.sleep(0.05)
    return process


def megabytes(process: subprocess.Popen[str]) -> float:
    """The resident memory of a run and of its script's process."""
    children = [
        pid for task in Path(f"/proc/{process.pid}/task").iterdir() for pid in (task / "children").read_text().split()
    ]
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in [process.pid, *children])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def latency(program: str, folder: Path, rows: list[Row]) -> None:
    script = SMA_CROSS.read_text() + 'alert("closed", alert.freq_once_per_bar_close)\n'
    for source in "a stream", "standard input":
        stand_in, is_stream, samples = StandIn(rows[:HISTORY]), source == "a stream", []
        bars = (
            ["BINANCE:ABCUSDT", "--timeframe=1m", "--from=2020-01-01"] if is_stream else ["history.csv", "--follow=-"]
        )
        process = start(program, folder, script, stand_in, *bars, f"--webhook=http://{stand_in.url}/", "--send=alerts")
        assert process.stdin
        stream = stand_in.streams.get() if is_stream else None
        for row in rows[HISTORY : HISTORY + 500]:
            time.sleep(0.02)
            message, line, sent = candle(row, True), as_csv([row]), time.perf_counter()
            if stream:
                stream.sendall(message)
            else:
                print(line, end="", file=process.stdin, flush=True)
            samples.append(1000 * (stand_in.posts.get(timeout=60) - sent))
        process.kill()
        median, high = statistics.median(samples), statistics.quantiles(samples, n=100)[98]
        print(f"A closing bar from {source} to the webhook: median {median:.2f} ms, 99th percentile {high:.2f} ms")


def memory(program: str, folder: Path, rows: list[Row], count: int) -> None:
    stand_in = StandIn(rows[:HISTORY])
    process = start(program, folder, COUNTER, stand_in, "BINANCE:ABCUSDT", "--timeframe=1m", "--from=2020-01-01")
    stream, sizes, volume = stand_in.streams.get(), [], 0
    for goal in count // 10, count // 10 + count:
        # Ticks that come faster than they run are merged, so the script's own count says how many ran.
        while (folder / "events").read_text().count("\n") * 1000 < goal:
            for _ in range(2000):
                volume += 1
                stream.sendall(candle((*rows[HISTORY][:5], volume), False))
                time.sleep(0)
        sizes.append(megabytes(process))
    process.kill()
    print(f"{count:,} more ticks: from {sizes[0]:.1f} to {sizes[1]:.1f} MB")

    for name, script in ("an indicator", COUNTER), ("the strategy", SMA_CROSS.read_text()):
        process, sizes = start(program, folder, script, stand_in, "history.csv", "--follow=-"), []
        assert process.stdin
        for first, end in (HISTORY, len(rows) - count), (len(rows) - count, len(rows)):
            print(as_csv(rows[first:end]), end="", file=process.stdin, flush=True)
            while status(program, folder)["bar_time"] != rows[end - 1][0]:
                time.sleep(0.2)
            sizes.append(megabytes(process))
        process.communicate()
        growth, events = (sizes[1] - sizes[0]) * 1e6 / count, status(program, folder)["events"]
        print(
            f"{count:,} more bars of {name}: from {sizes[0]:.1f} to {sizes[1]:.1f} MB, or {growth:.0f} bytes a bar; {events:,} events"
        )


def status(program: str, folder: Path) -> dict[str, int]:
    figures: dict[str, int] = json.loads(
        subprocess.check_output([program, "journal", folder / "journal", "--status", "--json"])
    )
    return figures


def restart(program: str, folder: Path, rows: list[Row]) -> None:
    """Times restarts on three journals of the same bars, turn and turn about with their backtest."""
    bars, history = str(folder / "bars.csv"), str(folder / "history.csv")
    Path(bars).write_text(HEADER + as_csv(rows))

    def live(journal: str, *source: str) -> list[str]:
        return [program, "live", str(SMA_CROSS), *source, "--json", "--journal", str(folder / journal)]

    measure(live("batches", history, "--once", "--follow", bars))
    with subprocess.Popen(
        live("singles", history, "--follow=-"),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
    ) as process:
        assert process.stdin
        size = 0
        for row in rows[HISTORY:]:
            process.stdin.write(as_csv([row]).encode())
            # Each bar gets a frame of its own, as it does in real time.
            while size == (size := (folder / "singles").stat().st_size if (folder / "singles").exists() else 0):
                pass
    commands = {
        "Their backtest": [program, "run", str(SMA_CROSS), bars],
        "A restart, with all as history": live("history", bars, "--once"),
        "A restart, with all caught up on": live("batches", history, "--once", "--follow", bars),
        "A restart, with each run as it came": live("singles", history, "--once"),
    }
    rounds = [[measure(command) for command in commands.values()] for _ in range(6)][1:]
    walls, cpus = (
        [statistics.median(getattr(costs[at], kind) for costs in rounds) for at in range(len(commands))]
        for kind in ("wall", "cpu")
    )
    print(f"On {len(rows):,} bars:")
    for name, wall, cpu in zip(commands, walls, cpus, strict=True):
        print(f"  {name}: {wall:.3f} s ({wall / walls[0]:.1f}x), {cpu:.3f} s of CPU ({cpu / cpus[0]:.1f}x)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=Path, help="the pineforge binary")
    parser.add_argument("parts", nargs="*", default=["latency", "restart", "memory"])
    parser.add_argument("--count", type=int, default=1_000_000, help="how many bars and ticks")
    args = parser.parse_args()
    program, rows = str(args.program.resolve()), list(synthetic_rows(args.count + args.count // 10 + HISTORY))
    with tempfile.TemporaryDirectory(dir=".") as name:
        folder = Path(name).resolve()
        (folder / "history.csv").write_text(HEADER + as_csv(rows[:HISTORY]))
        if "latency" in args.parts:
            latency(program, folder, rows)
        if "restart" in args.parts:
            restart(program, folder, rows[: args.count])
        if "memory" in args.parts:
            memory(program, folder, rows, args.count)


if __name__ == "__main__":
    main()
