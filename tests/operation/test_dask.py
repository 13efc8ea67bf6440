"""Against a real `dask scheduler` and `dask worker` on loopback."""

import asyncio
from contextlib import asynccontextmanager

import psutil
import pytest

from benchmarks.load.deployment import Dask, children, kill
from nextpoint.compute import cluster as clusters
from nextpoint.compute.process import JobLost
from nextpoint.errors import Invalid


@pytest.fixture
def dask(tmp_path):
    started = Dask(tmp_path)
    yield started
    started.stop()


@asynccontextmanager
async def connected(address):
    """A runner, and a way to wait until it sees a number of workers."""
    cluster, seen = clusters.Cluster(address, warm_up=None), [None]

    async def sees(workers):
        while seen[-1] != workers:
            await asyncio.sleep(0.05)

    watching = asyncio.create_task(cluster.stay_connected(seen.append))
    (runner,) = cluster.runners(1)
    try:
        async with asyncio.timeout(200):
            yield runner, sees
    finally:
        watching.cancel()
        await asyncio.wait([watching])
        await runner.stop()


def test_jobs_go_where_they_can_as_the_cluster_comes_and_goes(dask):
    async def scenario():
        async with connected(dask.address) as (runner, sees):

            async def host():
                return await runner.run("os:getppid", seconds=60)

            here = psutil.Process().pid
            assert await host() == here
            dask.start_scheduler()
            dask.add_worker()
            await sees(1)
            assert await host() == dask.workers[0].pid

            (child,) = children(dask.workers[0])
            with pytest.raises(JobLost, match=r"ended after 0\.2 s"):
                await runner.run("time:sleep", 600, seconds=0.2)
            assert not child.is_running()
            with pytest.raises(JobLost, match="died"):
                await runner.run("os:_exit", 1, seconds=60)
            assert await host() == dask.workers[0].pid

            (frozen,) = children(dask.workers[0])
            frozen.suspend()
            stranded = asyncio.create_task(host())
            await asyncio.sleep(0.3)
            dask.kill_worker(0)
            frozen.kill()
            assert await stranded == here

            kill(dask.scheduler)
            dask.start_scheduler()
            dask.add_worker()
            await sees(1)
            assert await host() == dask.workers[0].pid

    asyncio.run(scenario())


@pytest.mark.parametrize("address", ["scheduler", "tcp://scheduler:port"])
def test_a_mistyped_address_is_refused_at_the_start(address):
    with pytest.raises(Invalid, match="tcp://HOST:8786"):
        clusters.Cluster(address)
