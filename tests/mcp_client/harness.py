"""Starts `pineforge mcp`, and connects the official client to it."""

import json
import os
import subprocess
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import anyio
import psutil
from mcp import Client, StdioServerParameters

ROOT = Path(__file__).resolve().parents[2]
BINARY = str(Path(os.environ.get("PINEFORGE", ROOT / "target/debug/pineforge")).resolve())
SMA_CROSS = (ROOT / "corpus/examples/sma_cross.pine").read_text()
RUN = {"source": SMA_CROSS, "ohlcv_csv_path": "bars.csv"}
ENDLESS = """//@version=6
strategy("Endless")
float total = 0
while close > 0
    total += math.random()
if total > 1
    strategy.entry("Long", strategy.long)
"""


@contextmanager
def http_server(folder, *options):
    """Yields the process and its URL."""
    command = [BINARY, "mcp", "--http", "0", *options]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stderr.readline().split()[-1]
        finally:
            process.terminate()


@asynccontextmanager
async def connect(transport, mode, folder, *options):
    if transport == "http":
        with http_server(folder, *options) as (_, url):
            async with Client(url, mode=mode) as client:
                yield Server(client, folder)
    else:
        command = StdioServerParameters(command=BINARY, args=["mcp", *options], cwd=folder, env=dict(os.environ))
        async with Client(command, mode=mode) as client:
            yield Server(client, folder)


class Server:
    def __init__(self, client, folder):
        self.client = client
        self.folder = folder
        children = psutil.Process().children()
        (self.process,) = [child for child in children if Path(child.cwd()).samefile(folder)]

    async def text(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content[0].text
        return result.content[0].text

    async def json(self, tool, **arguments):
        return json.loads(await self.text(tool, **arguments))

    async def error(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content[0].text[:500]
        assert result.structured_content["message"] in result.content[0].text
        return result.structured_content

    def scripts(self):
        """Returns the processes of the compiled scripts that are running."""
        return [child for child in self.process.children() if is_script(child)]

    async def is_idle(self):
        return await eventually(lambda: not self.process.children())


def is_script(process):
    try:
        return process.name().startswith("pine-")
    except psutil.NoSuchProcess:
        return False


async def eventually(condition, seconds=10):
    """Waits up to `seconds` for `condition` to hold, and returns whether it does."""
    with anyio.move_on_after(seconds):
        while not condition():
            await anyio.sleep(0.05)
    return bool(condition())


def command_line(folder, *arguments):
    """Runs the same binary as a command, and returns its stdout."""
    result = subprocess.run([BINARY, *arguments], cwd=folder, capture_output=True, check=True)
    return result.stdout
