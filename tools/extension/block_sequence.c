#include "block_sequence.h"

#include "common/pg_prng.h"

static void fill_strided(BlockNumber *blocks, BlockNumber count, uint32 stride)
{
    for (uint32 start = 0; start < Min(stride, count); start++)
        for (uint64 block = start; block < count; block += stride)
            *blocks++ = block;
}

static void fill_descending(BlockNumber *blocks, BlockNumber count)
{
    for (BlockNumber i = 0; i < count; i++)
        blocks[i] = count - 1 - i;
}

static void fill_shuffled(BlockNumber *blocks, BlockNumber count, pg_prng_state *random)
{
    for (BlockNumber i = 0; i < count; i++) {
        BlockNumber other = pg_prng_uint64_range(random, 0, i);

        blocks[i] = i;
        blocks[i] = blocks[other];
        blocks[other] = i;
    }
}

/* Every block of the table, once. */
static BlockNumber *permutation(const struct block_pattern *pattern, BlockNumber count,
                                pg_prng_state *random)
{
    BlockNumber *blocks = palloc_array(BlockNumber, count);

    if (strcmp(pattern->order, "ascending") == 0)
        fill_strided(blocks, count, 1);
    else if (strcmp(pattern->order, "strided") == 0)
        fill_strided(blocks, count, pattern->stride);
    else if (strcmp(pattern->order, "descending") == 0)
        fill_descending(blocks, count);
    else if (strcmp(pattern->order, "random") == 0)
        fill_shuffled(blocks, count, random);
    else
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("unknown block order \"%s\"", pattern->order),
                errhint("Use ascending, descending, random or strided."));
    return blocks;
}

struct block_sequence block_sequence_make(const struct block_pattern *pattern,
                                          BlockNumber table_blocks)
{
    BlockNumber count = pattern->blocks ? Min(pattern->blocks, table_blocks) : table_blocks;
    struct block_sequence sequence = {
        .blocks = palloc_array(BlockNumber, (uint64)count * (1 + pattern->revisits)),
    };
    pg_prng_state random;

    pg_prng_seed(&random, pattern->seed);
    BlockNumber *fresh = permutation(pattern, table_blocks, &random);

    for (BlockNumber i = 0; i < count; i++) {
        BlockNumber oldest_recent = i - Min(i, pattern->revisit_window);

        sequence.blocks[sequence.length++] = fresh[i];
        for (uint32 revisit = 0; i > 0 && revisit < pattern->revisits; revisit++)
            sequence.blocks[sequence.length++] =
                fresh[pg_prng_uint64_range(&random, oldest_recent, i - 1)];
    }
    pfree(fresh);
    return sequence;
}
