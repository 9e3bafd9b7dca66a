"""Runs a headless Chromium, with a page that imitates the objects of TradingView Desktop's chart."""

import json
import os
import queue
import signal
import subprocess
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BINARY = str(Path(os.environ.get("PINEFORGE", ROOT / "target/debug/pineforge")).resolve())
SAMPLE = ROOT / "corpus/bars/sample.csv"
SCRIPT = ROOT / "corpus/examples/sma_cross.pine"
FIRST, SECOND = "TEST:FIRST", "TEST:SECOND"
QUOTED = "TEST:A\"'`${report(['ran'])}\\\u2028\"); report(['ran']); (\""
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--remote-debugging-port=0",
]
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def sample_bars(scale=1):
    rows = [[float(cell) for cell in line.split(",")] for line in SAMPLE.read_text().splitlines()[1:]]
    return [[row[0] // 1000, *(price * scale for price in row[1:5]), row[5]] for row in rows]


def symbol(bars):
    (start, opening, *_), (end, *_, close, _) = bars[0], bars[-1]
    trades = [
        trade("le", (start * 1000, opening, "Long"), ((start + 3600) * 1000, opening + 5, "Short"), 2, 10),
        trade("se", ((start + 3600) * 1000, opening + 5, "Short"), (end * 1000, close, ""), 2, -1),
    ]
    return {"bars": bars, "basis": f"{close:,.2f}", "report": report(trades, net_profit=opening)}


def trade(kind, entry, exit, qty, profit):
    def fill(kind, time, price, signal):
        return {"tm": time, "p": price, "c": signal, "tp": kind}

    return {"e": fill(kind, *entry), "x": fill(kind[0] + "x", *exit), "q": qty, "tp": {"v": profit, "p": 0.01}}


def report(trades, net_profit=0):
    closed = [trade["tp"]["v"] for trade in trades if trade["x"]["c"]]
    wins = sum(profit > 0 for profit in closed)
    figures = {"netProfit": net_profit, "grossProfit": 10, "grossLoss": 0, "profitFactor": None, "avgTrade": 10}
    figures |= {"numberOfWiningTrades": wins, "numberOfLosingTrades": len(closed) - wins, "commissionPaid": 0}
    overall = {"maxStrategyDrawDown": 3, "sharpeRatio": 0.5, "sortinoRatio": 0.7, "buyHoldReturn": 4, "openPL": -1}
    return {"currency": "USD", "performance": {"all": figures, **overall}, "trades": trades}


def scene(**changes):
    symbols = {name: symbol(sample_bars(scale)[:600]) for name, scale in [(FIRST, 1), (SECOND, 2), (QUOTED, 4)]}
    defaults = {"symbol": FIRST, "symbols": symbols, "delays": [0, 0, 0], "hook": "", "markers": []}
    return defaults | {"strategy": "SMA cross", "script": SCRIPT.read_text(), "inputs": [20, 50]} | changes


class Site(ThreadingHTTPServer):
    """Serves the page, and logs the actions that the page reports."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.scene = None
        self.log = queue.Queue()
        self.hung, self.released = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/hang":
            self.server.hung.set()
            self.server.released.wait(60)
        if self.path.endswith("scene.js"):
            self.reply("text/javascript", f"const scene = {json.dumps(self.server.scene)};".encode())
        else:
            self.reply("text/html", (HERE / "stand_in.html").read_bytes())

    def do_POST(self):
        self.server.log.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.reply("text/plain", b"")

    def reply(self, kind, body):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Browser:
    def __init__(self, profile):
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        command = ["chromium", *FLAGS, *as_root, f"--user-data-dir={profile}", "about:blank"]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True)
        # Chromium picks a free port, and names it in this file.
        port_file = Path(profile) / "DevToolsActivePort"
        wait_until(lambda: port_file.exists() and "\n" in port_file.read_text(), seconds=90)
        self.port = int(port_file.read_text().split()[0])

    def request(self, path, method="GET"):
        with DIRECT.open(urllib.request.Request(f"http://127.0.0.1:{self.port}/json/{path}", method=method)) as reply:
            return reply.read()

    def stop(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class App:
    """Opens charts in the browser, and runs `pineforge` against them."""

    def __init__(self, browser, folder):
        self.browser, self.folder, self.site, self.tabs = browser, folder, Site(), []
        self.environment = os.environ | {"PINEFORGE_DESKTOP_PORT": str(browser.port), "NO_COLOR": "1"}

    def open(self, **changes):
        self.site.scene, self.site.log = scene(**changes), queue.Queue()
        url = f"http://127.0.0.1:{self.site.server_port}/tradingview.com/chart/layout/"
        self.tabs.append(json.loads(self.browser.request(f"new?{url}", "PUT"))["id"])
        assert self.site.log.get(timeout=60) == ["loaded"]
        return self.tabs[-1]

    def close(self):
        while self.tabs:
            self.browser.request(f"close/{self.tabs.pop()}")
        self.site.released.set()
        wait_until(lambda: b"tradingview.com/chart" not in self.browser.request("list"))

    def page_actions(self):
        """Returns the actions that the page has reported, once it has been quiet for half a second."""
        actions = []
        try:
            while True:
                actions.append(self.site.log.get(timeout=0.5))
        except queue.Empty:
            return actions

    def start(self, *arguments, timeout_ms=15_000):
        environment = self.environment | {"PINEFORGE_DESKTOP_TIMEOUT_MS": str(timeout_ms)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([BINARY, *map(str, arguments)], cwd=self.folder, env=environment, **pipes)

    def run(self, *arguments, code=0, **options):
        return finish(self.start(*arguments, **options), code)

    def tool(self, *arguments, **options):
        return json.loads(self.run("chart", "--desktop", *arguments, **options)[0])

    def error(self, *arguments, **options):
        return self.tool(*arguments, code=2, **options)


def finish(process, code):
    stdout, stderr = process.communicate()
    assert process.returncode == code, stdout + stderr
    return stdout, stderr


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
