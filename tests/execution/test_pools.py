import hashlib
import multiprocessing
import os
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import threadpoolctl

import fastfm
from fastfm.core.errors import ScanError
from fastfm.core.threads import one_thread
from fastfm.execution.digests import file_digests
from fastfm.execution.executor_pool import ExecutorPool, ThreadPool
from fastfm.execution.pools import PoolMapper, RunError, WorkerError
from fastfm.execution.store import InMemory
from fastfm.execution.workers import START
from fastfm.io.files import WriteError
from tests.execution.misbehaving import behave


@pytest.fixture
def processes():
    with fastfm.Workers(2, timeout=1) as pool:
        yield pool
    assert not multiprocessing.active_children()


@pytest.fixture(params=["here", "threads", "executor", "processes"])
def pool(request, processes):
    with ThreadPoolExecutor(2) as executor:
        pools = {"here": ThreadPool(1), "threads": ThreadPool(2), "executor": ExecutorPool(executor)}
        yield pools.get(request.param, processes)


def test_results_come_in_order_and_a_failure_costs_one_item(pool):
    calls = []
    mapper = PoolMapper(pool, lambda *call: calls.append((*call, threading.current_thread())))
    refused, bug, memory, *rest = mapper(behave, ["refuse", "bug", "allocate", *range(600)], "stage")
    assert rest == list(range(0, 1200, 2))
    assert (type(refused), str(refused)) == (ScanError, "no face")
    assert isinstance(bug, WorkerError) and "KeyError: 'oops'" in str(bug)
    assert isinstance(memory, WorkerError) and "memory" in str(memory)
    assert calls == [("stage", done, 603, threading.current_thread()) for done in range(604)]
    assert mapper(abs, [-1], "another function") == [1]


def test_a_full_disk_ends_the_run(pool):
    with pytest.raises(WriteError):
        PoolMapper(pool)(behave, [1, "full", 2, 3], "stage")


@pytest.mark.parametrize(
    ("item", "reason"),
    [("exit", "exit status 7"), ("kill", "memory"), ("hang", "within 1 s"), ("freeze", "within 1 s")],
)
def test_a_lost_worker_costs_one_item(processes, item, reason):
    first, lost, *rest = PoolMapper(processes)(behave, [0, item, 1, 2, 3], "stage")
    assert [first, *rest] == [0, 2, 4, 6]
    assert isinstance(lost, WorkerError) and reason in str(lost)


def test_a_worker_that_is_killed_once_costs_nothing(processes, tmp_path):
    assert PoolMapper(processes)(behave, [1, tmp_path / "once", 2], "stage") == [2, "recovered", 4]
    for worker in multiprocessing.active_children():
        worker.kill()
    large = np.ones(1_000_000)  # more than a socket holds
    assert PoolMapper(processes)(np.sum, [large] * 3, "stage") == [1e6] * 3


def test_no_more_workers_start_than_there_are_items():
    with fastfm.Workers(8, timeout=60) as pool:
        PoolMapper(pool)(behave, [1, 2], "stage")
        assert len(multiprocessing.active_children()) == 2


def test_a_broken_executor_is_a_named_error():
    with ProcessPoolExecutor(1) as executor, pytest.raises(RunError, match="broken"):
        PoolMapper(ExecutorPool(executor))(os._exit, [1, 1], "stage")


def test_blas_has_one_thread_inside_and_the_callers_number_after():
    def threads():
        return {library["num_threads"] for library in threadpoolctl.threadpool_info() if library["user_api"] == "blas"}

    with threadpoolctl.threadpool_limits(2, "blas"):
        before, first, second = threads(), one_thread(), one_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)  # as two threads' calls overlap
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == before


@pytest.mark.parametrize("item", ["exit", "hang"])
def test_a_worker_that_is_lost_within_a_batch_costs_one_item(processes, item):
    outcomes = PoolMapper(processes)(behave, [*range(30), item, *range(300)], "stage")
    assert isinstance(outcomes.pop(30), WorkerError)
    assert outcomes == [*range(0, 60, 2), *range(0, 600, 2)]


def test_the_time_limit_is_for_each_item_of_a_batch():
    with fastfm.Workers(1, timeout=1) as pool:
        assert PoolMapper(pool)(time.sleep, [0, 0, *[0.3] * 6], "stage") == [None] * 8


@pytest.mark.skipif(START != "fork", reason="only a fork inherits")
def test_a_record_that_a_worker_inherited_is_not_sent_again():
    unsendable = InMemory(threading.Lock())
    with fastfm.Workers(1) as pool:
        assert PoolMapper(pool)(abs, [-1], "without records") == [1]
        for _ in range(2):
            assert PoolMapper(pool)(partial(hasattr, unsendable), ["value"], "stage") == [True]


def test_files_that_the_workers_cannot_read_are_hashed_here(tmp_path):
    paths = [tmp_path / str(number) for number in range(300)]
    for path in paths[1:]:
        path.write_text(path.name)

    def half_blind(function, items, _):
        return [[function(item), None, WorkerError("lost")][number % 3] for number, item in enumerate(items)]

    expected = {path: hashlib.sha256(path.name.encode()).hexdigest() for path in paths} | {paths[0]: None}
    assert file_digests(paths, half_blind) == expected
