"""The same figures on Debian's oldest, current and newest kernels, each booted under QEMU."""

import json
from contextlib import contextmanager
from pathlib import Path

import pytest

from lab import BITMAP_SCAN, SEQ_SCAN, index_scan
from lab.guest import ARM64, GUEST_TABLE_BLOCKS, Guest, Kernel, cross_build, sysroot_for
from observe import PGIOTOP, Window

pytestmark = pytest.mark.slow

KERNELS = [
    pytest.param(Kernel("bookworm"), id="6.1"),
    pytest.param(Kernel("trixie"), id="6.12"),
    pytest.param(Kernel("sid"), id="newest"),
    pytest.param(Kernel("trixie", ARM64), id="6.12-arm64"),
]

BTF = "/sys/kernel/btf/vmlinux"
BLOCK_BYTES = 8192
SECTOR_BYTES = 512
CAPABILITIES = "+bpf,+perfmon,+sys_ptrace,+dac_read_search"
UNPRIVILEGED = (
    "setpriv --reuid=1000 --regid=1000 --clear-groups"
    f" --inh-caps={CAPABILITIES} --ambient-caps={CAPABILITIES}"
)


@pytest.fixture(scope="module", params=KERNELS)
def boot(request, tmp_path_factory):
    kernel = request.param
    program, sysroot = Path(PGIOTOP), Path("/")
    if kernel.architecture == ARM64:
        program, sysroot = cross_build(ARM64, tmp_path_factory.mktemp("arm64")), sysroot_for(ARM64)

    @contextmanager
    def booted(options=""):
        with Guest(kernel, program, sysroot, options) as guest:
            if int(guest.release.split(".")[0]) >= 7:
                # These skip a probe on a CPU while a task is preempted inside it, and emulation
                # makes that common. Tasks of one real-time priority do not preempt each other.
                guest.run("chrt --fifo --pid 1 $$")
            yield guest
            assert "Call Trace" not in guest.console and "Oops" not in guest.console

    return booted


@pytest.fixture(scope="class")
def guest(boot):
    with boot() as guest:
        yield guest


@contextmanager
def reporting(guest, arguments, prefix=""):
    """As observe.reporting(), in the guest."""
    window = Window()
    guest.run(
        "rm -f /tmp/ready /tmp/stop /tmp/report; mkfifo -m 666 /tmp/ready /tmp/stop;"
        f" {{ {prefix} pgiotop report --format json {arguments} -o /tmp/report"
        " -- sh -c 'echo ready; read word </tmp/stop'; } >/tmp/ready 2>/tmp/remarks & observer=$!;"
        " read -r word </tmp/ready || { cat /tmp/remarks; false; }"
    )
    try:
        yield window
    finally:
        window.output = guest.run(
            "echo >/tmp/stop; wait $observer && cat /tmp/report || { cat /tmp/remarks; false; }")
    assert window["lost_events"] == 0


@contextmanager
def hiding(guest, tracepoint):
    """Renames it in the BTF that programs see."""
    rename = f"s/btf_trace_{tracepoint}/btf_trace_{tracepoint.upper()}/"
    guest.run(f"sed {rename} {BTF} >/tmp/btf && mount --bind /tmp/btf {BTF}")
    try:
        yield
    finally:
        guest.run(f"umount {BTF}")


def serve(guest, io_method, direct=True, target=""):
    return guest.serve(target, io_method=io_method, debug_io_direct="data" if direct else "")


def evict(session):
    session.run("SELECT pg_buffercache_evict_relation('t')")


def disk_bytes(guest):
    return int(guest.run("cat /sys/block/vdb/stat").split()[2]) * SECTOR_BYTES


def blocks_of(explained, kind):
    return sum(explained[part][f"Shared {kind} Blocks"] for part in ("Plan", "Planning"))


def observe_scans(guest, session, workloads, arguments, prefix="", cold=False):
    """Checks the counts against the server's own. Returns the report and what the disk gave."""
    for workload in workloads:
        session.explain(workload)
    table_path = session.value("SELECT pg_relation_filepath('t')")
    evict(session)
    before = session.io()
    with reporting(guest, arguments, prefix) as window:
        if cold:
            guest.run(f"dd if={guest.pgdata}/{table_path} iflag=nocache count=0")
        bytes_before = disk_bytes(guest)
        plans = [session.explain(workload) for workload in workloads]
        bytes_from_disk = disk_bytes(guest) - bytes_before
    counted = session.io() - before

    row = window.backend(session.pid)
    assert counted.reads > 0
    assert (row["reads"], row["read_bytes"]) == (counted.reads, counted.read_bytes)
    assert row["async_reads"] + row["sync_reads"] == counted.reads
    assert sum(bucket["count"] for bucket in row["latency_histogram"]) == counted.reads
    assert row["blocks_read"] == sum(blocks_of(plan, "Read") for plan in plans)
    assert row["blocks_hit"] == sum(blocks_of(plan, "Hit") for plan in plans)
    return window, bytes_from_disk


# Synchronous reads, then single blocks in flight together, then what is left in vectored reads.
MIXED_SCANS = [index_scan("id", limit=100), BITMAP_SCAN, SEQ_SCAN]


class TestOrdinaryBoot:
    def test_check_finds_every_hook(self, guest):
        serve(guest, "io_uring")
        output = guest.run(f"pgiotop check -D {guest.pgdata}")
        assert "missing" not in output and "every metric" in output

    def test_deep_and_statements(self, guest):
        session = serve(guest, "io_uring")
        window, _ = observe_scans(guest, session, MIXED_SCANS, f"--deep -p {session.pid}")
        row = window.backend(session.pid)
        assert sum(relation["blocks_hit"] for relation in window["relations"]) == row["blocks_hit"]
        assert row["lookahead_avg"] > 1 and row["blocks_unused"] == 0
        index = window.statement("ORDER BY id LIMIT")
        assert (index["calls"], index["sync_reads"], index["async_reads"]) == (1, 100, 0)
        assert "100" not in index["query"]

    def test_without_tracefs(self, guest):
        session = serve(guest, "io_uring")
        assert "missing tracefs" in guest.run(f"{UNPRIVILEGED} pgiotop check -D {guest.pgdata}")
        observe_scans(guest, session, MIXED_SCANS, f"-p {session.pid}", UNPRIVILEGED)

    @pytest.mark.parametrize("io_method", ["io_uring", "worker"])
    def test_direct_io(self, guest, io_method):
        session = serve(guest, io_method)
        window, from_disk = observe_scans(guest, session, MIXED_SCANS, f"-p {session.pid}")
        row = window.backend(session.pid)
        assert row["device_bytes"] == row["read_bytes"] == from_disk
        assert row["os_cache_hit_ratio"] is None
        assert row["async_reads"] > row["sync_reads"] >= 100
        assert 0 < row["stalls"] <= row["reads"] and 0 < row["stall_ms"] < row["active_ms"]

    def test_short_lived_backend_in_cluster_mode(self, guest):
        evict(serve(guest, "worker"))
        count = f"SELECT count(*) FROM t WHERE ctid < '({GUEST_TABLE_BLOCKS // 2},0)'"
        with reporting(guest, f"-D {guest.pgdata}") as window:
            pid, explained = guest.run(
                "psql -XAt -h /tmp -U postgres -c 'SELECT pg_backend_pid()'"
                f' -c "EXPLAIN (ANALYZE, FORMAT JSON) {count}"').split("\n", 1)
            guest.run(f"while [ -e /proc/{pid} ]; do sleep 0.05; done")
        row, statement = window.backend(int(pid)), window.statement("WHERE ctid")
        assert row["blocks_read"] == row["read_bytes"] // BLOCK_BYTES
        assert row["blocks_hit"] > 0
        assert statement["blocks_read"] >= blocks_of(json.loads(explained)[0], "Read") > 0

    @pytest.mark.parametrize("io_method", ["worker", "io_uring"])
    def test_buffered_io_cold_then_warm(self, guest, io_method):
        session = serve(guest, io_method, direct=False)
        arguments = f"-p {session.pid}"
        # Without readahead, no read of single blocks can find another's in the page cache.
        guest.run("blockdev --setra 0 /dev/vdb")
        window, from_disk = observe_scans(guest, session, MIXED_SCANS, arguments, cold=True)
        cold = window.backend(session.pid)
        assert cold["device_bytes"] == from_disk == cold["read_bytes"]
        assert cold["os_cache_hit_ratio"] < 0.5 and cold["stalls"] > 0

        window, _ = observe_scans(guest, session, MIXED_SCANS, arguments)
        warm = window.backend(session.pid)
        assert (warm["os_cache_hit_ratio"], warm["device_bytes"]) == (1, 0)

    def test_dm_linear_is_counted_once(self, guest):
        session = serve(guest, "io_uring", target="linear {disk} 0")
        window, from_disk = observe_scans(guest, session, MIXED_SCANS, f"-p {session.pid}")
        assert window["total"]["device_bytes"] == window["total"]["read_bytes"] == from_disk

    def test_dm_crypt_is_exact_or_unknown(self, guest):
        session = serve(guest, "io_uring", target="crypt cipher_null-ecb - 0 {disk} 0")
        window, from_disk = observe_scans(guest, session, MIXED_SCANS, f"-p {session.pid}")
        assert window["total"]["device_bytes"] in (from_disk, None)

    def test_missing_block_hook_costs_only_its_columns(self, guest):
        session = serve(guest, "io_uring")
        with hiding(guest, "block_rq_complete"):
            window, _ = observe_scans(guest, session, MIXED_SCANS, f"-p {session.pid}")
        total = window["total"]
        assert {total[name] for name in total if name.startswith("device_")} == {None}
        assert total["stalls"] > 0 and total["depth_max"] > 0 and total["latency_p50_us"] > 0

    def test_missing_io_uring_hook_costs_only_that_method(self, guest):
        with hiding(guest, "io_uring_complete"):
            session = serve(guest, "io_uring")
            session.explain(SEQ_SCAN)
            evict(session)
            with reporting(guest, f"-p {session.pid}") as window:
                plan = session.explain(SEQ_SCAN)
            row = window.backend(session.pid)
            assert row["reads"] is None and row["unknown"]["reads"]
            assert row["blocks_read"] == blocks_of(plan, "Read") and row["active_ms"] > 0

            session = serve(guest, "worker")
            observe_scans(guest, session, MIXED_SCANS, f"-p {session.pid}")

    def test_missing_signal_hook_costs_no_column(self, guest):
        session = serve(guest, "worker")
        with hiding(guest, "signal_generate"):
            assert "missing signal" in guest.run(f"pgiotop check -D {guest.pgdata}")
            window, _ = observe_scans(guest, session, MIXED_SCANS, f"-p {session.pid}")
        assert window["total"]["stalls"] > 0

    def test_missing_scheduler_hook_is_named(self, guest):
        with hiding(guest, "sched_switch"):
            assert "scheduler's tracepoints" in guest.run("pgiotop report -p $$ -n 1", status=1)

    def test_missing_btf_is_named(self, guest):
        guest.run("mount -t tmpfs none /sys/kernel/btf")
        try:
            assert "BTF" in guest.run("pgiotop report -p $$ -n 1", status=1)
        finally:
            guest.run("umount /sys/kernel/btf")


def test_lockdown_is_named(boot):
    with boot("lockdown=confidentiality") as guest:
        assert "lockdown (confidentiality" in guest.run("pgiotop report -p $$ -n 1", status=1)
        guest.run("umount /sys/kernel/security")  # as in a container
        assert "lockdown (confidentiality" in guest.run("pgiotop check", status=1)


def test_integrity_lockdown_is_no_obstacle(boot):
    with boot("lockdown=integrity") as guest:
        assert "[integrity]" in guest.run("cat /sys/kernel/security/lockdown")
        session = serve(guest, "worker")
        observe_scans(guest, session, MIXED_SCANS, f"-p {session.pid}")
