"""Fixtures that lend running clusters to tests."""

import pytest

from lab import ClusterPool

# Each may hold a gigabyte of shared buffers.
IDLE_CLUSTER_LIMIT = 3


@pytest.fixture(scope="session")
def cluster_pool():
    pool = ClusterPool(IDLE_CLUSTER_LIMIT)
    yield pool
    pool.close()


@pytest.fixture
def clusters(cluster_pool):
    """clusters("19", io_method="worker") is a running cluster, which later tests may reuse.

    Its caches are in any state. A test that alters table t must make a Cluster of its own.
    """
    yield lambda build="18", **settings: cluster_pool.get(build, settings)
    cluster_pool.release_all()


@pytest.fixture
def cluster(clusters):
    """PostgreSQL 18 with io_uring and direct I/O."""
    return clusters()
