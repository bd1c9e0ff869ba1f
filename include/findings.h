/* Why reads are slow, and where the active time went. */
#pragma once

#include "snapshot.h"

#define FINDING_KINDS 15

struct finding {
    const char *id;
    char summary[160];
    char evidence[480];
    char advice[480];     /* what to change, and what will not help */
    double cost_ms;       /* NAN when unknown */
    double period_blocks; /* NAN except for lookahead-drains */
};

/* Costliest first, and never empty. */
struct findings {
    struct finding items[FINDING_KINDS];
    size_t count;
};

/* The tally is that of the snapshot's total, a backend or a statement. */
void findings_diagnose(struct findings *findings, const struct snapshot *snapshot,
                       const struct tally *tally);

/* How often look-ahead drained at one fixed period. All 0 if no period stands out. */
struct drain_rhythm {
    uint64_t drains;
    uint32_t period_blocks;
};

struct drain_rhythm drain_rhythm_of(const struct tally *tally);

enum budget_part {
    BUDGET_CPU,
    BUDGET_SUBMISSION,
    BUDGET_OWN_STALLS,
    BUDGET_OTHERS_READS,
    BUDGET_WRITES,
    BUDGET_RUN_QUEUE,
    BUDGET_OTHER_WAITS,
    BUDGET_PARTS,
};

struct budget_label {
    const char *name; /* for JSON */
    const char *title;
};

extern const struct budget_label budget_labels[BUDGET_PARTS];

/* The parts add up to active_ms. An unknown value is NAN. */
struct time_budget {
    double part_ms[BUDGET_PARTS];
    double hidden_from_explain_ms; /* waiting for reads that EXPLAIN's I/O timing leaves out */
};

struct time_budget time_budget_of(const struct tally *tally);
