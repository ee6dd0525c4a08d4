"""A real cluster of two worker processes on loopback."""

import json
import multiprocessing
import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

import segcrf
from segcrf import tiled
from segcrf.batch import workers
from segcrf.cli.app import run


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        # Even without a dashboard, a scheduler serves a few status pages.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
        local_directory=tmp_path_factory.mktemp("workers"),
    ) as cluster:
        yield cluster


def test_killing_a_worker_changes_nothing(cluster, logits, scratch):
    scores, keywords = logits((150, 150)), {"kind": "logits", "smoothness": 2, "tile": 15}
    whole = segcrf.refine(scores, kind="logits", smoothness=2)
    with Client(cluster) as client, ThreadPoolExecutor(1) as pool:
        victim = min(client.run(os.getpid).values())
        job = pool.submit(tiled.refine, da.from_array(scores, 80), **keywords)
        # Wait until the first pass has written some of its hundred tiles.
        while not job.done() and len(list(scratch.glob("*/*/[0-9]*"))) < 15:
            time.sleep(0.005)
        assert not job.done()
        os.kill(victim, signal.SIGKILL)
        result = job.result()
        client.wait_for_workers(2, timeout=120)
        assert victim not in client.run(os.getpid).values()
    assert_array_equal(result.labels, whole.labels)
    assert (result.status, result.energy) == ("optimal", pytest.approx(whole.energy, rel=1e-12))


@pytest.mark.parametrize("options", [[], ["--tile", "25"]])
def test_a_batch_on_the_cluster(cluster, blobs, tmp_path, monkeypatch, capsys, options):
    monkeypatch.chdir(tmp_path)  # which is not the workers' current folder
    images = [(blobs((40, 60), seed=n)[1] * 40 + 100).astype(np.uint8) for n in range(2)]
    segcrf.write_image("a.png", images[0])
    segcrf.write_image("c.tif", images[1])
    Path("b.png").write_text("no image")
    line = ["segment", "a.png", "b.png", "c.tif", "--classes", "2", "--json", *options]

    def tasks_done(dask_worker):
        return dask_worker.state.executed_count

    with Client(cluster, set_as_default=False) as client:
        done_before = sum(client.run(tasks_done).values())
        assert run([*line, "--scheduler", cluster.scheduler_address]) == 1
        assert sum(client.run(tasks_done).values()) > done_before
    first, failed, last = map(json.loads, capsys.readouterr().out.splitlines())
    assert "b.png" in failed["error"]
    for record, image in zip((first, last), images, strict=True):
        labels = segcrf.read_labels(record["outputs"][0])
        assert_array_equal(labels, segcrf.segment(image, classes=2).labels)
    assert not list(Path("segcrf-out").glob(".partial*"))


def test_a_scheduler_that_is_not_there(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert run(["segment", "a.png", "--scheduler", address]) == 1
    assert f"can't reach a Dask scheduler at {address}" in capsys.readouterr().err
    assert not Path("segcrf-out").exists()


def halves_in_tiles(part):
    result = tiled.segment(np.repeat([[0, 9]], 20, axis=1).repeat(30, axis=0), classes=2, tile=16)
    assert result.labels.max().compute() == 2
    return result if part == "result" else result.labels


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_a_pool_can_work_in_tiles_and_its_results_outlive_it(method):
    own = halves_in_tiles("labels")
    with multiprocessing.get_context(method).Pool(1) as pool:
        result, labels = pool.map_async(halves_in_tiles, ["result", "labels"]).get(timeout=200)
    for found in own, labels, result.labels:
        assert found[0, 18:22].compute().tolist() == [1, 1, 2, 2]
    assert result.crf.energy(result.labels - 1) == result.energy
