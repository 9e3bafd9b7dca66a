import os
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest

import pineforge as pf
from support import BARS, PROBE, PROJECT, SCRIPT, SIGNAL, read_csv, wait_until


def pytest_configure(config):
    # Child processes run in other folders, where a relative path would miss the package under test.
    if paths := os.environ.get("PYTHONPATH"):
        os.environ["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, paths.split(os.pathsep)))
    config.addinivalue_line("filterwarnings", "error")
    config.addinivalue_line("filterwarnings", "ignore::pineforge.PineforgeWarning")


@pytest.fixture(scope="session")
def strategy():
    return pf.Strategy(SCRIPT)


@pytest.fixture(scope="session")
def probe():
    return pf.Strategy(PROBE, libraries=PROJECT / "corpus/checks/libraries")


@pytest.fixture(scope="session")
def follower():
    return pf.Strategy(SIGNAL)


@pytest.fixture
def frame():
    bars = read_csv(BARS, index_col="timestamp")
    return bars.set_axis(pd.to_datetime(bars.index, unit="ms", utc=True))


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A scheduler on loopback. `add_workers` starts processes that have no cargo, no cache and no bar files."""
    from distributed import Client

    folder, processes = tmp_path_factory.mktemp("cluster"), []
    (folder / "empty").mkdir()
    kept = {name: os.environ[name] for name in ("PYTHONPATH", "PINEFORGE_BINARY") if name in os.environ}
    environment = {**kept, "PATH": str(folder / "empty"), "HOME": str(folder / "empty")}

    def start(kind, *words, **variables):
        module = [sys.executable, "-m", f"distributed.cli.dask_{kind}"]
        quiet = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        with open(folder / f"{kind}-{len(processes)}.log", "w") as log:
            words = [*module, *quiet, f"--scheduler-file={folder / 'scheduler.json'}", *words]
            processes.append(subprocess.Popen(words, cwd=folder, env=environment | variables, stdout=log, stderr=log))
        return processes[-1]

    def add_workers(count, **variables):
        before = len(client.nthreads())
        words = ["--nthreads=1", "--no-nanny", f"--local-directory={folder}"]
        workers = [start("worker", *words, **variables) for _ in range(count)]
        wait_until(lambda: len(client.nthreads()) == before + count)
        return workers

    try:
        start("scheduler", "--port=0")
        with Client(scheduler_file=str(folder / "scheduler.json"), set_as_default=False) as client:
            yield SimpleNamespace(client=client, workers=add_workers(2), add_workers=add_workers)
    finally:
        for process in processes:
            process.kill()
            process.wait()
