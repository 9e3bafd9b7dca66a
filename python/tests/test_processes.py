import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import pineforge as pf
from pineforge import _server
from support import BARS, is_running, started_by, wait_until


def profit(strategy, bars, fast):
    return strategy.run(bars, {"Fast": fast})["net_profit"]


def python(code, *held, **options):
    """Starts an interpreter in which `held` is what was passed here."""
    opening = "import pickle, sys, pineforge as pf\nheld = pickle.load(sys.stdin.buffer)\n"
    process = subprocess.Popen([sys.executable, "-c", opening + code], stdin=-1, stdout=-1, **options)
    process.stdin.write(pickle.dumps(held))
    process.stdin.close()
    return process


def test_runs_reuse_the_process_and_the_bars(strategy, frame, monkeypatch):
    expected = profit(strategy, frame, 9), profit(strategy, BARS, 9)
    before = started_by(word="--serve")
    monkeypatch.setattr(pf._bars.Snapshot, "load", None)
    assert (profit(strategy, frame.copy(), 9), profit(strategy, BARS, 9)) == expected
    assert before and started_by(word="--serve") == before


def test_threads_get_their_own_answers(strategy, frame):
    with ThreadPoolExecutor(4) as threads:
        profits = list(threads.map(lambda fast: profit(strategy, frame, fast), range(2, 42)))
    assert profits == strategy.sweep(frame, {"Fast": range(2, 42)})["net_profit"].tolist()


@pytest.mark.parametrize("word", ["serve", "--serve"])
def test_a_killed_process_is_replaced(strategy, frame, word):
    result, killed = strategy.run(frame), started_by(word=word)
    for process in killed:
        process.kill()
    wait_until(lambda: not any(map(is_running, killed)))
    assert killed and len(result.trades) == result["total_trades"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_has_its_own_processes(strategy, frame):
    expected, ours = [profit(strategy, frame, fast) for fast in range(5, 9)], started_by()
    with multiprocessing.get_context("fork").Pool(2) as forks:
        assert forks.starmap(profit, [(strategy, frame, fast) for fast in range(5, 9)]) == expected
    assert profit(strategy, frame, 5) == expected[0] and all(map(is_running, ours))


def test_pickles_need_no_toolchain_and_no_files(probe, frame, tmp_path):
    places = ["PATH", "HOME", "CARGO_HOME", "HOMEBREW_PREFIX", "PINEFORGE_CACHE_DIR"]
    result, bare = probe.run(frame), dict.fromkeys(places, str(tmp_path))
    code = "print(held[0].run(held[1])['net_profit'], len(held[2].trades))"
    process = python(code, probe, pf.Bars(frame), result, env=os.environ | bare, cwd=tmp_path)
    with process:
        assert process.stdout.read().split() == [str(result["net_profit"]).encode(), b"%d" % len(result.trades)]
    assert process.returncode == 0

    with pytest.raises(pf.PineError) as raised:
        probe.run(frame, {"Stop at": 1})
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (str(copy), copy.line, copy.code) == (str(raised.value), 15, "strategy_runtime_error")


def is_busy(pid):
    return [process for process in started_by(pid, "--serve") if process.cpu_times().user > 0.1]


def test_ctrl_c_stops_the_work_and_no_process_outlives_python(probe, frame):
    # A job that a shell starts in the background inherits an order to ignore Ctrl-C.
    code = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
for name in ["run", "sweep", "optimize", "walk_forward", "lookahead", "run"]:
    try:
        ranges = {"Length": "2,3"} if name in ("optimize", "walk_forward") else {}
        getattr(held[0], name)(held[1], {"Spins": 10**9, **ranges}, timeout=600)
    except KeyboardInterrupt:
        print(held[0].run(held[1])["net_profit"], flush=True)
"""
    process, expected = python(code, probe, frame, start_new_session=True), probe.run(frame)["net_profit"]
    try:
        for _ in range(5):
            [busy] = wait_until(lambda: is_busy(process.pid))
            os.killpg(process.pid, signal.SIGINT)
            assert float(process.stdout.readline()) == expected
            wait_until(lambda busy=busy: not is_running(busy))
        wait_until(lambda: is_busy(process.pid))
        left = psutil.Process(process.pid).children(recursive=True)
    finally:
        with process:
            process.kill()
    wait_until(lambda: not any(map(is_running, left)))


def test_another_binary_is_refused(monkeypatch):
    monkeypatch.setattr(_server, "PROTOCOL", 0)
    with pytest.raises(pf.PineforgeError, match="but the package is"):
        pf.Strategy("any.pine")
    monkeypatch.setenv("PINEFORGE_BINARY", "absent")
    with pytest.raises(pf.PineforgeError, match="cannot start absent"):
        pf.Strategy("any.pine")


def test_a_closed_pool_leaves_not_even_a_zombie(strategy):
    run, pool, before = strategy.run(BARS)._run, _server.Pool(), psutil.Process().children(recursive=True)
    pool.run_on_chart("run", run.script, run.chart, {"arguments": run.arguments, "part": "figures"})
    started = set(psutil.Process().children(recursive=True)) - set(before)
    pool.close()
    assert len(started) == 2 and not any(process.is_running() for process in started)
