"""Clusters kept running, so that tests with the same needs start only one."""

from collections.abc import Mapping

from .cleanup import CleanupStack
from .cluster import Cluster
from .server import Setting

_Key = tuple[str, frozenset[tuple[str, Setting]]]


class ClusterPool:
    def __init__(self, idle_limit: int) -> None:
        self._idle_limit = idle_limit
        self._clusters: dict[_Key, Cluster] = {}  # least recently used first

    def get(self, build: str, settings: Mapping[str, Setting]) -> Cluster:
        key = (build, frozenset(settings.items()))
        if key not in self._clusters:
            self._clusters[key] = Cluster(build, settings).__enter__()
        self._clusters[key] = self._clusters.pop(key)
        return self._clusters[key]

    def release_all(self) -> None:
        """Ends every session, and drops clusters that are surplus, stopped or reconfigured."""
        for key, cluster in list(self._clusters.items()):
            cluster.close_sessions()
            if not cluster.is_running or cluster.is_reconfigured:
                self._clusters.pop(key).close()
        while len(self._clusters) > self._idle_limit:
            self._clusters.pop(next(iter(self._clusters))).close()

    def close(self) -> None:
        with CleanupStack() as cleanup:
            while self._clusters:
                cleanup.callback(self._clusters.popitem()[1].close)
