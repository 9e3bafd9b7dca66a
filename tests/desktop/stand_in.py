"""Runs a headless Chromium, with pages that imitate TradingView Desktop's chart, tab bar and new tab."""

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
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-timer-throttling",
    "--remote-debugging-port=0",
]
# Each page's file, and its path after its key.
PAGES = {
    "chart": ("stand_in.html", "tradingview.com/chart/{key}/"),
    "bar": ("tab_bar.html", "window/index.html"),
    "landing": ("landing.html", "new-tab/"),
}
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
    return {"bars": bars, "basis": close, "report": report(trades, net_profit=opening)}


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
    defaults |= {"page": "chart", "layout": "Main", "visibility": "browser", "editorWidget": "scripteditor"}
    return defaults | {"strategy": "SMA cross", "script": SCRIPT.read_text(), "inputs": [20, 50]} | changes


class Site(ThreadingHTTPServer):
    """Serves the pages, opens and closes them in the browser, and logs the actions that they report."""

    def __init__(self, browser):
        super().__init__(("127.0.0.1", 0), Handler)
        self.browser, self.scenes, self.targets, self.searches = browser, {}, {}, []
        self.log, self.loads = queue.Queue(), queue.Queue()
        self.hung, self.released = threading.Event(), threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def open(self, **changes):
        """Opens a page, and returns its key."""
        key = f"page{len(self.scenes)}"
        self.scenes[key] = scene(key=key, **changes)
        path = PAGES[self.scenes[key]["page"]][1].format(key=key)
        self.targets[key] = json.loads(self.browser.request(f"new?{self.url}/{key}/{path}", "PUT"))["id"]
        self.loads.get(timeout=60)
        return key

    def close(self, key):
        self.browser.request(f"close/{self.targets.pop(key)}")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        folder = self.path.split("/")[1]
        page = self.server.scenes.get(folder)
        if folder == "hang":
            self.server.hung.set()
            self.server.released.wait(60)
        if folder == "page":
            self.reply("text/javascript", (HERE / self.path[1:]).read_bytes())
        elif folder == "symbol_search":
            self.server.searches.append((self.path, self.headers["Origin"]))
            found = {
                "symbol": "<em>SP</em>Y",
                "description": "A <em>fund</em>",
                "type": "fund",
                "exchange": "NYSE Arca",
            }
            self.reply("application/json", json.dumps({"symbols": [found | {"prefix": "AMEX"}] * 20}).encode())
        elif page and self.path.endswith("scene.js"):
            self.reply("text/javascript", f"const scene = {json.dumps(page)};".encode())
        else:
            self.reply("text/html", (HERE / PAGES[page["page"]][0]).read_bytes() if page else b"")

    def do_POST(self):
        body, answer = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), None
        if self.path == "/open":
            answer = self.server.open(visibility=self.server.scenes["page0"]["visibility"], **body)
        elif self.path == "/close":
            self.server.close(body)
        else:
            (self.server.loads if body == ["loaded"] else self.server.log).put(body)
        self.reply("application/json", json.dumps(answer).encode())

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
        self.browser, self.folder, self.site = browser, folder, Site(browser)
        self.environment = os.environ | {
            "PINEFORGE_DESKTOP_PORT": str(browser.port),
            "PINEFORGE_DESKTOP_APP": str(folder / "no-app"),
            "PINEFORGE_SYMBOL_SEARCH_URL": self.site.url,
            "NO_COLOR": "1",
        }

    def open(self, **changes):
        """Opens a chart, and returns its target's id."""
        return self.site.targets[self.site.open(**changes)]

    def open_tabs(self, *tabs, active=0, visibility="hidden", **bar):
        """Opens a tab bar, with a chart for each dict of `tabs` and a new tab for each None. Returns their ids."""
        # The browser lists the latest page first, so its order is not the bar's.
        keys = [
            self.site.open(visibility=visibility, isInFront=index == active, **(tab or {"page": "landing"}))
            for index, tab in enumerate(tabs)
        ]
        shown = [{"key": key, "layout": tab and tab["layout"]} for key, tab in zip(keys, tabs, strict=True)]
        self.site.open(page="bar", visibility="hidden", tabs=shown, active=keys[active], **bar)
        # The app has other windows at the bar's address.
        self.site.open(page="bar", visibility="hidden", tabs=[])
        return [self.site.targets[key] for key in keys]

    def close(self):
        for key in list(self.site.targets):
            self.site.close(key)
        self.site.released.set()
        wait_until(lambda: self.site.url.encode() not in self.browser.request("list"))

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
