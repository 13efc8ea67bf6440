"""Compute processes, with jobs from the standard library."""

import asyncio
import os
import sys

import psutil
import pytest
from structlog.testing import capture_logs

from nextpoint.compute.pool import LocalRunner, Pool
from nextpoint.compute.process import NICENESS, ComputeError, JobLost, giving_way
from nextpoint.errors import Busy, Unavailable


def with_pool(scenario, size=1, **options):
    async def run():
        pool = Pool([LocalRunner() for _ in range(size)], seconds=60, **options)
        try:
            await scenario(pool)
        finally:
            await pool.stop()

    asyncio.run(run())


@pytest.mark.parametrize(
    ("job", "argument", "seconds", "cause"),
    [("time:sleep", 600, 0.2, r"ended after 0\.2 s"), ("os:_exit", 3, 60, "died with code")],
)
def test_a_job_that_hangs_or_dies_costs_only_its_process(job, argument, seconds, cause):
    async def scenario(pool):
        first = await pool.run("os:getpid")
        with pytest.raises(JobLost, match=cause):
            await pool.run(job, argument, seconds=seconds)
        assert not psutil.pid_exists(first)
        assert await pool.run("os:getpid") != first

    with_pool(scenario)


def test_a_job_that_raises_or_prints_keeps_its_process():
    async def scenario(pool):
        first = await pool.run("os:getpid")
        with pytest.raises(ComputeError, match="ValueError: math domain error"):
            await pool.run("math:sqrt", -1)
        with capture_logs() as events:
            await pool.run("os:write", 1, b"noise\n")
            while not events:
                await asyncio.sleep(0.01)
        assert events[0]["text"] == "noise"
        assert await pool.run("os:getpid") == first

    with_pool(scenario)


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_job_that_meets_a_full_disk_says_so():
    async def scenario(pool):
        with pytest.raises(Unavailable, match="disk is full"):
            await pool.run("os:write", await pool.run("os:open", "/dev/full", os.O_WRONLY), b"x")

    with_pool(scenario)


def test_jobs_run_in_order_of_arrival_and_too_long_a_line_is_refused():
    async def scenario(pool):
        async with pool.runner():
            line = [asyncio.create_task(pool.run("time:monotonic_ns")) for _ in range(4)]
            await asyncio.sleep(0)
            with pytest.raises(Busy):
                await pool.run("os:getpid")
            line.pop(1).cancel()
        times = await asyncio.gather(*line)
        assert times == sorted(times)

    with_pool(scenario, most_waiting=4)


def test_another_process_starts_only_once_a_job_has_to_wait():
    async def scenario(pool):
        first = await pool.run("os:getpid")
        assert await pool.run("os:getpid") == first
        async with pool.runner():
            assert await pool.run("os:getpid") != first

    with_pool(scenario, size=2)


def test_a_cancelled_job_is_ended():
    async def scenario(pool):
        first = await pool.run("os:getpid")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(pool.run("time:sleep", 600), 0.1)
        assert not psutil.pid_exists(first)

    with_pool(scenario)


def test_standard_input_is_not_the_pipe_that_a_thread_is_waiting_on():
    """On Windows, importing NumPy would wait behind that read."""

    async def scenario(pool):
        assert await pool.run("os:read", 0, 1, seconds=20) == b""

    with_pool(scenario)


def test_garbage_is_collected_after_the_warm_up_but_not_among_its_objects():
    async def scenario():
        runner = LocalRunner("gc:get_count")
        try:
            assert await runner.run("gc:isenabled", seconds=60)
            assert await runner.run("gc:get_freeze_count", seconds=60) > 0
        finally:
            await runner.stop()

    asyncio.run(scenario())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux gives a thread a priority of its own")
def test_a_job_that_gives_way_leaves_its_process_as_it_was():
    before = os.nice(0)
    assert giving_way("os:nice", 0) == min(before + NICENESS, 19)
    assert os.nice(0) == before
