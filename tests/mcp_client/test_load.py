"""Tests concurrent calls and endless runs, and that they leave no process behind."""

import asyncio
import uuid

import psutil
import pytest

from harness import ENDLESS, RUN, SMA_CROSS, eventually

pytestmark = pytest.mark.anyio

HUGE_GRID = RUN | {"inputs": {"Fast": "1..9000", "Slow": "2..9000"}, "max_combinations": 10**8}
ENDLESS_RUN = RUN | {"source": ENDLESS, "timeout": 100}
MEMORY_HUNGRY = """//@version=6
strategy("Hoarder")
type Page
    array<float> cells
var kept = array.new<Page>()
kept.push(Page.new(array.new<float>(50000, close)))
if kept.first().cells.first() > close
    strategy.entry("Long", strategy.long)
"""


async def cancelled_sweep(server):
    """Cancels a sweep once it has reported twice that it is running. Returns its progress."""
    fractions, messages = [], []

    async def on_progress(progress, total, message):
        fractions.append(progress / total)
        messages.append(message)

    call = server.client.call_tool("backtest_pine_grid", HUGE_GRID, progress_callback=on_progress)
    sweep = asyncio.create_task(call)
    assert await eventually(lambda: sum("combinations" in it for it in messages) > 1, 600)
    sweep.cancel()
    with pytest.raises(asyncio.CancelledError):
        await sweep
    return fractions


async def test_twenty_calls_at_once(server):
    new_script = SMA_CROSS + f'if close < 0\n    runtime.error("{uuid.uuid4()}")\n'
    fractions, endless, *others = await asyncio.gather(
        cancelled_sweep(server),
        server.error("backtest_pine", **ENDLESS_RUN | {"timeout": 2}),
        *(server.json("backtest_pine", **RUN | {"source": new_script}) for _ in range(6)),
        *(server.json("backtest_pine", **RUN, inputs={"Fast": n}) for n in range(13, 21)),
        *(server.json("pine_check", source=SMA_CROSS) for _ in range(4)),
    )
    new, varied, checks = others[:6], others[6:14], others[14:]
    assert fractions == sorted(set(fractions)) and fractions[-1] < 1
    assert endless["error"] == "timeout" and endless["line"] in (4, 5)
    assert all(report["trades"] == varied[-1]["trades"] for report in new)
    assert [int(report["applied_inputs"]["Fast"]) for report in varied] == list(range(13, 21))
    assert len({report["summary"]["net_pnl"] for report in varied}) == 8
    assert all(check["ok"] for check in checks)
    assert await server.is_idle()
    assert (await server.json("backtest_pine", **RUN))["trades"] == varied[-1]["trades"]


async def test_the_queue_is_bounded_and_a_cancelled_run_frees_it(start):
    async with start("--max-running", "1", "--max-waiting", "1") as server:
        running = asyncio.create_task(server.client.call_tool("backtest_pine", ENDLESS_RUN))
        assert await eventually(server.scripts, 600)
        calls = [server.client.call_tool("backtest_pine", RUN) for _ in range(2)]
        (refused,), (waiting,) = await asyncio.wait(
            map(asyncio.create_task, calls), return_when=asyncio.FIRST_COMPLETED
        )
        assert refused.result().structured_content["error"] == "server_busy"
        assert (await server.json("engine_info"))["baked_in"]
        running.cancel()
        assert not (await asyncio.wait_for(waiting, 30)).is_error
        assert await server.is_idle()


async def test_a_run_stops_at_the_servers_deadline(start):
    # The deadline is short enough to come before the limit on loops, even on a fast machine.
    async with start("--timeout-ms", "200", "--max-memory", "16") as server:
        endless = await server.error("backtest_pine", **RUN | {"source": ENDLESS})
        assert endless["error"] == "timeout"
        assert "at most 0.2" in (await server.error("backtest_pine", **ENDLESS_RUN))["message"]
        assert await server.is_idle()


async def test_a_run_stops_at_the_servers_memory_limit(start):
    async with start("--max-memory", "16") as server:
        error = await server.error("backtest_pine", **RUN | {"source": MEMORY_HUNGRY})
        assert "more than 16 MB" in error["message"]
        assert await server.is_idle()


@pytest.mark.parametrize("stop", ["terminate", "kill"])
async def test_a_stopped_server_leaves_no_process(start, stop):
    def is_running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    # The client has a task of its own, since losing its server may bring that task down.
    async def run_for_ever():
        async with start() as server:
            connected.set_result(server)
            await server.client.call_tool("backtest_pine", ENDLESS_RUN)

    connected = asyncio.get_running_loop().create_future()
    running = asyncio.create_task(run_for_ever())
    server = await asyncio.wait_for(connected, 60)
    assert await eventually(server.scripts, 600)
    processes = [server.process, *server.scripts()]
    getattr(server.process, stop)()
    assert await eventually(lambda: not any(map(is_running, processes)))
    running.cancel()
    await asyncio.gather(running, return_exceptions=True)
