/* Weights by bin, stored only over the range of bins in use. All zeros is an empty histogram. */
#pragma once

#include "base.h"

struct histogram {
    uint64_t *weights; /* weights[i] belongs to bin first_bin + i */
    uint32_t first_bin;
    uint32_t bin_count;
};

void histogram_cover(struct histogram *histogram, uint32_t bin);

static inline void histogram_add(struct histogram *histogram, uint32_t bin, uint64_t weight)
{
    if (bin - histogram->first_bin >= histogram->bin_count)
        histogram_cover(histogram, bin);
    histogram->weights[bin - histogram->first_bin] += weight;
}

uint64_t histogram_weight(const struct histogram *histogram, uint32_t bin);
uint64_t histogram_sum(const struct histogram *histogram);
void histogram_merge(struct histogram *into, const struct histogram *from);
void histogram_clear(struct histogram *histogram);
void histogram_free(struct histogram *histogram);

/* Durations use 32 bins for each doubling, so a bin's middle is within 1.6% of all it holds. */
#define DURATION_BIN_BITS 5
#define DURATION_BINS_PER_DOUBLING (1U << DURATION_BIN_BITS)

static inline uint32_t duration_bin(uint64_t duration_ns)
{
    /* In 1/1024 microseconds, so that each doubling starts at a whole power of two of them. */
    uint64_t units = duration_ns * 1024 / NS_PER_US;
    uint32_t shift = 63 - DURATION_BIN_BITS - __builtin_clzll(units | DURATION_BINS_PER_DOUBLING);
    return (shift << DURATION_BIN_BITS) + (uint32_t)(units >> shift);
}

/* The bin holds durations from this up to, but without, the next bin's. */
double duration_bin_low_ns(uint32_t bin);

/* NAN when empty. */
double duration_percentile_ns(const struct histogram *histogram, double share);

/* A histogram's bar: from low up to, but without, high. */
struct bucket {
    double low;
    double high;
    double weight;
};

#define MAX_DURATION_BUCKETS 64

/* One bucket for each doubling, in microseconds, from the first in use to the last. */
size_t duration_buckets(const struct histogram *histogram,
                        struct bucket buckets[MAX_DURATION_BUCKETS]);
