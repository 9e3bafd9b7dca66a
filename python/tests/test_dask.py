import dataclasses
import shutil
import signal
import sys
import threading
from concurrent.futures import Future

import cloudpickle
import pytest

import pineforge as pf
import pineforge._dask
from support import BARS, PROBE, PROJECT, assert_same_rows, command, is_running, started_by, wait_until

# The cluster cannot import this module.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


def tasks(dask_scheduler):
    return len(dask_scheduler.tasks)


def chunks_done(dask_scheduler):
    return sum(entry.finish == "memory" and "chunk" in str(entry.key) for entry in dask_scheduler.transition_log)


def bars_received(dask_worker):
    return [key for transfer in dask_worker.transfer_incoming_log for key in transfer["keys"] if "bars" in key]


def in_background(work, *arguments, **options):
    """Runs `work` on a thread that cannot keep the tests from ending."""
    future = Future()

    def run():
        try:
            future.set_result(work(*arguments, **options))
        except Exception as error:  # noqa: BLE001
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def test_many_charts_reach_each_worker_once_and_nothing_is_left(cluster, strategy, frame):
    charts = {("X", start): frame[start:] for start in range(0, 800, 100)}
    arguments = charts, {"Fast": range(5, 15), "Slow": [10, 30, 50]}
    table = strategy.sweep(*arguments, where="Fast < Slow", client=cluster.client)
    assert table.equals(strategy.sweep(*arguments, where="Fast < Slow"))
    for keys in cluster.client.run(bars_received).values():
        assert len(keys) == len(set(keys))
    wait_until(lambda: cluster.client.run_on_scheduler(tasks) == 0)
    wait_until(lambda: not any(started_by(worker.pid) for worker in cluster.workers))


def test_a_pine_error_comes_back_with_its_line(cluster, probe):
    with pytest.raises(pf.PineError) as raised:
        probe.sweep(BARS, {"Stop at": [2, 3]}, client=cluster.client)
    assert raised.value.line == 15


@pytest.mark.parametrize(
    "ours, theirs, cause",
    [
        (b'"system":"', b'"system":"Z', "compiled for Z"),
        (b'"version":"', b'"version":"9', "cannot use what pineforge 9"),
        (b"\0GLIBC_2.", b"\0GLIBC_9.", "C library"),
    ],
)
def test_an_unfit_worker_is_named_before_any_work(cluster, strategy, ours, theirs, cause):
    data = strategy._script.data
    if ours not in data:
        pytest.skip("this system has no glibc")
    # As if it had been compiled elsewhere. A new name keeps it apart from what the workers have cached.
    for old, new in [(ours, theirs), (b'"name":"pine-', b'"name":"else-')]:
        at = data.index(old)
        data = data[:at] + new + data[at + len(new) :]
    foreign, before = dataclasses.replace(strategy._script, data=data), cluster.client.run_on_scheduler(chunks_done)
    with pytest.raises(pf.PineforgeError, match=cause) as raised:
        pineforge._dask.run_chunks(foreign, iter([None]), cluster.client)
    assert raised.value.code == "worker_unfit"
    assert all(address in str(raised.value) for address in cluster.client.nthreads())
    assert cluster.client.run_on_scheduler(chunks_done) == before


def test_a_killed_worker_and_merged_shards_give_the_local_rows(cluster, probe, frame, tmp_path):
    client = cluster.client
    assert list(client.run(shutil.which, "cargo").values()) == [None, None]
    (tmp_path / "probe.pine").write_text(PROBE)
    frame.tail(3000).to_csv(tmp_path / "tail.csv")
    files, grid = [BARS, tmp_path / "tail.csv"], {"Spins": "40", "Length": "2..121", "Stop at": "-1,9"}
    sweep = ["sweep", tmp_path / "probe.pine", *files, "--libraries", PROJECT / "corpus/checks/libraries"]
    sweep += [f"--input={name}={values}" for name, values in grid.items()]
    command(*sweep, "--out", tmp_path / "local.csv")

    before = client.run_on_scheduler(chunks_done)
    table = in_background(probe.sweep, files, grid, client=client)
    wait_until(lambda: client.run_on_scheduler(chunks_done) >= before + 4)
    victim = cluster.workers.pop()
    orphans = wait_until(lambda: started_by(victim.pid, "--serve"))
    victim.kill()
    assert client.run_on_scheduler(chunks_done) < before + 60 and not table.done()
    assert_same_rows(table.result(120), tmp_path / "local.csv")
    assert len(client.nthreads()) == 1
    wait_until(lambda: not any(map(is_running, orphans)))

    parts = [tmp_path / f"part-{number}.csv" for number in (1, 2, 3)]
    for number, part in enumerate(parts, 1):
        command(*sweep, f"--shard={number}/3", "--out", part)
    assert "shard 2/3 is missing" in command("sweep", "--merge", parts[0], parts[2], code=2)
    command("sweep", "--merge", *parts, "--out", tmp_path / "merged.csv")
    assert (tmp_path / "merged.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()


def test_the_bars_outlive_every_worker_that_had_them(cluster, probe):
    client, grid = cluster.client, {"Spins": 40, "Length": "2..121"}
    before = client.run_on_scheduler(chunks_done)
    table = in_background(probe.sweep, BARS, grid, client=client)
    wait_until(lambda: client.run_on_scheduler(chunks_done) >= before + 2)
    while cluster.workers:
        cluster.workers.pop().kill()
    wait_until(lambda: not client.nthreads())
    assert not table.done()
    cluster.workers += cluster.add_workers(1)
    assert table.result(120).equals(probe.sweep(BARS, grid))


def test_a_cluster_without_workers_is_reported_and_can_be_interrupted_or_scaled_up(cluster, strategy, capsys):
    client, grid, stderr = cluster.client, {"Fast": "5..9"}, []
    while cluster.workers:
        cluster.workers.pop().kill()
    wait_until(lambda: not client.nthreads())

    def wait_for_the_notice():
        wait_until(lambda: stderr.append(capsys.readouterr().err) or "has no workers" in stderr[-1], seconds=20)

    # A job that a shell starts in the background inherits an order to ignore Ctrl-C.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        noticed = in_background(wait_for_the_notice)
        noticed.add_done_callback(lambda _: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            strategy.sweep(BARS, grid, client=client)
        noticed.result()
    finally:
        signal.signal(signal.SIGINT, handler)
    wait_until(lambda: client.run_on_scheduler(tasks) == 0)

    table = in_background(strategy.sweep, BARS, grid, client=client)
    wait_for_the_notice()
    # An adaptive cluster adds workers only for tasks that the scheduler has.
    assert client.run_on_scheduler(tasks) > 0
    cluster.workers += cluster.add_workers(1)
    assert table.result(120).equals(strategy.sweep(BARS, grid))
