#include "histogram.h"

#include <math.h>
#include <string.h>

/* Growing in steps keeps a drifting distribution from being copied at every new bin. */
#define GROWTH_BINS 16U

void histogram_cover(struct histogram *histogram, uint32_t bin)
{
    if (bin - histogram->first_bin < histogram->bin_count)
        return;

    uint32_t first = bin - bin % GROWTH_BINS;
    uint32_t end = first + GROWTH_BINS;
    if (histogram->bin_count > 0) {
        first = MIN(first, histogram->first_bin);
        end = MAX(end, histogram->first_bin + histogram->bin_count);
    }
    uint64_t *weights = xalloc(end - first, sizeof(*weights));
    if (histogram->bin_count > 0)
        memcpy(weights + (histogram->first_bin - first), histogram->weights,
               histogram->bin_count * sizeof(*weights));
    free(histogram->weights);
    *histogram = (struct histogram){weights, first, end - first};
}

uint64_t histogram_weight(const struct histogram *histogram, uint32_t bin)
{
    uint32_t index = bin - histogram->first_bin;
    return index < histogram->bin_count ? histogram->weights[index] : 0;
}

uint64_t histogram_sum(const struct histogram *histogram)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < histogram->bin_count; i++)
        sum += histogram->weights[i];
    return sum;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
    if (from->bin_count == 0)
        return;
    histogram_cover(into, from->first_bin);
    histogram_cover(into, from->first_bin + from->bin_count - 1);
    uint64_t *weights = into->weights + (from->first_bin - into->first_bin);
    for (uint32_t i = 0; i < from->bin_count; i++)
        weights[i] += from->weights[i];
}

void histogram_clear(struct histogram *histogram)
{
    if (histogram->bin_count > 0)
        memset(histogram->weights, 0, histogram->bin_count * sizeof(*histogram->weights));
}

void histogram_free(struct histogram *histogram)
{
    free(histogram->weights);
    *histogram = (struct histogram){0};
}

double duration_bin_low_ns(uint32_t bin)
{
    uint32_t shift = MAX(bin >> DURATION_BIN_BITS, 1) - 1;
    return ldexp(bin - (shift << DURATION_BIN_BITS), (int)shift) * NS_PER_US / 1024;
}

double duration_percentile_ns(const struct histogram *histogram, double share)
{
    double rank = fmax(1, ceil(share * (double)histogram_sum(histogram)));
    uint64_t seen = 0;
    for (uint32_t i = 0; i < histogram->bin_count; i++) {
        seen += histogram->weights[i];
        uint32_t bin = histogram->first_bin + i;
        if ((double)seen >= rank)
            return (duration_bin_low_ns(bin) + duration_bin_low_ns(bin + 1)) / 2;
    }
    return NAN;
}

size_t duration_buckets(const struct histogram *histogram,
                        struct bucket buckets[MAX_DURATION_BUCKETS])
{
    const uint32_t first_whole_bin = duration_bin(NS_PER_US);
    size_t count = 0;
    for (uint32_t i = 0; i < histogram->bin_count; i++) {
        if (histogram->weights[i] == 0)
            continue;

        /* Everything under a microsecond shares one bucket. */
        uint32_t bin = histogram->first_bin + i;
        int doublings =
            bin < first_whole_bin ? 0 : (int)((bin - first_whole_bin) >> DURATION_BIN_BITS) + 1;
        double high_us = ldexp(1, doublings);
        if (count == 0)
            buckets[count++] = (struct bucket){doublings ? high_us / 2 : 0, high_us, 0};
        for (; buckets[count - 1].high < high_us; count++)
            buckets[count] =
                (struct bucket){buckets[count - 1].high, buckets[count - 1].high * 2, 0};
        buckets[count - 1].weight += (double)histogram->weights[i];
    }
    return count;
}
