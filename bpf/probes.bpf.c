/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One object for all the probes: before 1.5, libbpf cannot link two that name the same kfunc. */
/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "block.bpf.c"
#include "io_uring.bpf.c"
#include "lifecycle.bpf.c"
#include "postgres.bpf.c"
#include "read_calls.bpf.c"
#include "scheduler.bpf.c"
/* NOLINTEND(bugprone-suspicious-include) */
