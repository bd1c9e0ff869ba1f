#include "findings.h"

#include <math.h>

void findings_diagnose(struct findings *findings, const struct snapshot *snapshot,
                       const struct tally *tally)
{
    findings->count = 1;
    findings->items[0] = (struct finding){.id = "insufficient-data",
                                          .summary = "No rule applies to these reads",
                                          .cost_ms = NAN,
                                          .period_blocks = NAN};
}
