#!/usr/bin/env python3
"""Time the language server's diagnostics on the longest script, and check that no half-written script breaks it.

The time runs from an edit to its diagnostics, as an editor sees it. Then each script is cut off at seeded places, and
the server is asked everything there. A panic, an error or a silence fails the run.

    tools/bench_lsp.py target/release/pineforge corpus --libraries corpus/checks/libraries
"""

import argparse
import json
import queue
import random
import re
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

HANG_SECONDS = 30
TIMED_EDITS = 20
# The server gives this code when it declines, as for the renaming of a built-in.
REQUEST_FAILED = -32803
QUERIES = [
    "completion",
    "hover",
    "signatureHelp",
    "definition",
    "references",
    "rename",
    "codeAction",
    "documentSymbol",
    "formatting",
]

Json = dict[str, Any]


class ServerFault(Exception):
    pass


class Editor:
    """A client with one open document."""

    def __init__(self, command: list[str]) -> None:
        self.server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.inbox: queue.Queue[Json | None] = queue.Queue()
        self.uri, self.version = "", 0
        threading.Thread(target=self.read, daemon=True).start()
        self.request("initialize", {"capabilities": {}})
        self.send({"method": "initialized", "params": {}})

    def read(self) -> None:
        assert self.server.stdout
        while header := self.server.stdout.readline():
            self.server.stdout.readline()
            self.inbox.put(json.loads(self.server.stdout.read(int(header.split(b":")[1]))))
        self.inbox.put(None)

    def send(self, message: Json) -> None:
        assert self.server.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def receive(self) -> Json:
        try:
            message = self.inbox.get(timeout=HANG_SECONDS)
        except queue.Empty:
            raise ServerFault(f"no answer in {HANG_SECONDS} s") from None
        if message is None:
            raise ServerFault("the server stopped")
        is_error = "error" in message and message["error"]["code"] != REQUEST_FAILED
        if is_error or message.get("method") == "window/logMessage":
            raise ServerFault(str(message))
        return message

    def request(self, method: str, params: Json) -> Json:
        self.send({"id": 1, "method": method, "params": params})
        while "id" not in (message := self.receive()):
            pass
        return message

    def notify(self, method: str, document: Json, **params: object) -> None:
        self.version += 1
        document = {"uri": self.uri, "version": self.version, **document}
        self.send({"method": f"textDocument/{method}", "params": {"textDocument": document, **params}})

    def open(self, script: Path) -> None:
        if self.uri:
            self.notify("didClose", {})
        self.uri = script.resolve().as_uri()
        self.notify("didOpen", {"languageId": "pine", "text": ""})

    def edit(self, change: Json) -> float:
        """Makes a change, and returns the milliseconds until its diagnostics came."""
        started = time.perf_counter()
        self.notify("didChange", {}, contentChanges=[change])
        while self.receive().get("params", {}).get("version") != self.version:
            pass
        return 1000 * (time.perf_counter() - started)

    def ask(self, query: str, position: Json) -> Json:
        params = {"position": position, "range": {"start": position, "end": position}, "newName": "renamed"}
        return self.request(f"textDocument/{query}", {"textDocument": {"uri": self.uri}, **params})


def read(script: Path) -> str:
    return script.read_bytes().decode("utf-8-sig")


def end_of(text: str) -> Json:
    lines = re.split(r"\r\n|\r|\n", text)
    return {"line": len(lines) - 1, "character": len(lines[-1].encode("utf-16-le")) // 2}


def time_diagnostics(editor: Editor, script: Path) -> float:
    text = read(script)
    editor.open(script)
    first = editor.edit({"text": text})
    end = end_of(text)
    times = [editor.edit({"range": {"start": end, "end": end}, "text": "\n"}) for _ in range(TIMED_EDITS)]
    median = statistics.median(times)
    print(f"{script.name}, {end['line']:,} lines: diagnostics in {median:.0f} ms", end=" ")
    print(f"(median of {TIMED_EDITS} edits; slowest {max(times):.0f} ms, first {first:.0f} ms)", flush=True)
    return median


def try_cuts(editor: Editor, script: Path, cuts: int) -> float:
    """Returns the milliseconds of the slowest answer."""
    text, rng, slowest = read(script), random.Random(script.name), 0.0
    editor.open(script)
    for _ in range(cuts):
        cut = text[: rng.randrange(len(text) + 1)]
        position, query = end_of(cut), "diagnostics"
        try:
            slowest = max(slowest, editor.edit({"text": cut}))
            for query in QUERIES:
                started = time.perf_counter()
                editor.ask(query, position)
                slowest = max(slowest, 1000 * (time.perf_counter() - started))
        except (ServerFault, BrokenPipeError) as fault:
            raise ServerFault(f"{script}, cut after {len(cut)} characters: {query}: {fault}") from None
    return slowest


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", help="the pineforge binary")
    parser.add_argument("folder", type=Path, help="a folder of scripts")
    parser.add_argument("--libraries", metavar="DIR")
    parser.add_argument("--cuts", type=int, default=50, help="the places at which each script is cut")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="cut only every Nth script")
    parser.add_argument("--at-most", type=float, metavar="MS", help="fail if the diagnostics take longer")
    args = parser.parse_args()
    scripts = sorted(args.folder.rglob("*.pine"))
    if not scripts:
        parser.error(f"{args.folder} holds no scripts")

    editor = Editor([args.program, "lsp", *(["--libraries", args.libraries] if args.libraries else [])])
    try:
        median = time_diagnostics(editor, max(scripts, key=lambda script: read(script).count("\n")))
        sample = scripts[:: args.every]
        slowest = max(try_cuts(editor, script, args.cuts) for script in sample)
    except ServerFault as fault:
        print(fault)
        return 1
    finally:
        editor.server.kill()
    print(f"{len(sample)} scripts, each cut {args.cuts} times: no panic or hang; slowest answer {slowest:.0f} ms")
    return int(args.at_most is not None and median > args.at_most)


if __name__ == "__main__":
    sys.exit(main())
