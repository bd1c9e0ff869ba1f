"""The standard scans of table t, each with any settings that force its plan."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Workload:
    sql: str
    settings: Mapping[str, str] = field(default_factory=dict)


def _allow_only(*methods: str) -> dict[str, str]:
    """Names every switch, so that nothing is left over from the session's previous workload."""
    return {
        f"enable_{method}": "on" if method in methods else "off"
        for method in ("seqscan", "bitmapscan", "indexscan", "sort")
    }


SEQ_SCAN = Workload("SELECT sum(length(pad)) FROM t", _allow_only("seqscan", "sort"))

# The consumer is slower than any disk, so prefetching has time to keep up.
CPU_BOUND_SCAN = Workload("SELECT sum(length(md5(repeat(pad, 50)))) FROM t", SEQ_SCAN.settings)

# Three blocks in ten, none adjacent, so that no reads are combined.
BITMAP_SCAN = Workload(
    "SELECT sum(length(pad)) FROM t WHERE m IN (0, 3, 6)", _allow_only("bitmapscan", "sort")
)


def index_scan(order: str = "rnd", limit: int | None = None) -> Workload:
    """`order` is "id" for heap order, "id DESC" for its reverse or "rnd" for a scattered one."""
    bound = "OFFSET 0" if limit is None else f"LIMIT {limit}"
    return Workload(
        f"SELECT sum(length(pad)) FROM (SELECT pad FROM t ORDER BY {order} {bound}) s",
        _allow_only("indexscan"),
    )


def stream_scan(order: str = "random", relation: str = "t", **arguments: int) -> Workload:
    """Our own read stream, on 18 and later. tools/extension/stream_scan.sql has the arguments."""
    named = "".join(f", {name} => {value}" for name, value in arguments.items())
    return Workload(f"SELECT stream_scan('{relation}', '{order}'{named})")
