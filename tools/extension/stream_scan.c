/*
 * Stands in for an index scan with prefetching, which no released PostgreSQL has: it feeds the
 * server's own read stream a chosen sequence of blocks. The arguments are in stream_scan.sql.
 */
#include "block_sequence.h"
#include "pausable_stream.h"

#include "access/relation.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "portability/instr_time.h"
#include "utils/builtins.h"
#include "utils/rel.h"

PG_MODULE_MAGIC;

enum argument {
    ARG_RELATION,
    ARG_BLOCK_ORDER,
    ARG_BLOCKS,
    ARG_STRIDE,
    ARG_SEED,
    ARG_REVISITS,
    ARG_REVISIT_WINDOW,
    ARG_BATCH_BLOCKS,
    ARG_CPU_US,
    ARG_STOP_AFTER,
};

struct scan {
    struct pausable_stream pausable;
    struct block_sequence sequence;
    uint64 position;
    uint32 batch_blocks;
    uint32 blocks_in_batch;
    bool has_yielded;
};

static BlockNumber next_block(ReadStream *stream, void *argument, void *per_buffer_data)
{
    struct scan *scan = argument;

    if (scan->position == scan->sequence.length)
        return InvalidBlockNumber;
    if (scan->batch_blocks > 0 && scan->blocks_in_batch == scan->batch_blocks) {
        scan->has_yielded = true;
        return pausable_stream_pause(&scan->pausable);
    }
    scan->blocks_in_batch++;
    return scan->sequence.blocks[scan->position++];
}

/* After a yield, looking ahead resumes only once the stream has drained: that is the fault. */
static Buffer next_buffer(struct scan *scan)
{
    Buffer buffer = read_stream_next_buffer(scan->pausable.stream, NULL);

    if (BufferIsValid(buffer) || !scan->has_yielded)
        return buffer;
    scan->has_yielded = false;
    scan->blocks_in_batch = 0;
    pausable_stream_resume(&scan->pausable);
    return read_stream_next_buffer(scan->pausable.stream, NULL);
}

static void spin(uint32 duration_us)
{
    instr_time start, elapsed;

    if (duration_us == 0)
        return;
    INSTR_TIME_SET_CURRENT(start);
    do {
        INSTR_TIME_SET_CURRENT(elapsed);
        INSTR_TIME_SUBTRACT(elapsed, start);
    } while (INSTR_TIME_GET_MICROSEC(elapsed) < duration_us);
}

static int64 consume(struct scan *scan, uint32 cpu_us, uint32 stop_after)
{
    int64 consumed = 0;

    while (stop_after == 0 || consumed < stop_after) {
        Buffer buffer = next_buffer(scan);

        if (!BufferIsValid(buffer))
            break;
        spin(cpu_us);
        ReleaseBuffer(buffer);
        consumed++;
        CHECK_FOR_INTERRUPTS();
    }
    return consumed;
}

static uint32 argument_at_least(FunctionCallInfo fcinfo, enum argument argument, int32 minimum)
{
    int32 value = PG_GETARG_INT32(argument);

    if (value < minimum)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("argument %d of stream_scan must be at least %d", argument + 1, minimum));
    return value;
}

PG_FUNCTION_INFO_V1(stream_scan);

Datum stream_scan(PG_FUNCTION_ARGS)
{
    struct block_pattern pattern = {
        .order = text_to_cstring(PG_GETARG_TEXT_PP(ARG_BLOCK_ORDER)),
        .blocks = argument_at_least(fcinfo, ARG_BLOCKS, 0),
        .stride = argument_at_least(fcinfo, ARG_STRIDE, 1),
        .seed = PG_GETARG_INT32(ARG_SEED),
        .revisits = argument_at_least(fcinfo, ARG_REVISITS, 0),
        .revisit_window = argument_at_least(fcinfo, ARG_REVISIT_WINDOW, 1),
    };
    struct scan scan = {.batch_blocks = argument_at_least(fcinfo, ARG_BATCH_BLOCKS, 0)};
    uint32 cpu_us = argument_at_least(fcinfo, ARG_CPU_US, 0);
    uint32 stop_after = argument_at_least(fcinfo, ARG_STOP_AFTER, 0);
    Relation relation = relation_open(PG_GETARG_OID(ARG_RELATION), AccessShareLock);

    if (!RELKIND_HAS_STORAGE(relation->rd_rel->relkind))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" has no blocks to read", RelationGetRelationName(relation)));

    scan.sequence = block_sequence_make(&pattern, RelationGetNumberOfBlocks(relation));
    scan.pausable.stream = read_stream_begin_relation(READ_STREAM_DEFAULT, NULL, relation,
                                                      MAIN_FORKNUM, next_block, &scan, 0);
    int64 consumed = consume(&scan, cpu_us, stop_after);

    read_stream_end(scan.pausable.stream);
    relation_close(relation, AccessShareLock);
    PG_RETURN_INT64(consumed);
}
