/*
 * A read stream uses its reads in the order in which it submitted them. So when a backend sleeps on
 * read k, having submitted n, the stream is exactly n - k + 1 reads ahead, however many of them
 * have finished. Unlike depth, that does not depend on the speed of the disk or of the machine.
 */
#include "state.h"

#define MOST_READS_AHEAD 65536

/* A stream that hits hold at a distance of one or two blocks is at most this many reads ahead. */
#define COLLAPSED_READS 2

/* Ramping up, a stream can stall twice in a row at the same distance, but no more. */
#define EQUAL_STALLS_AT_PLATEAU 3

/* How much longer than the gaps in a burst of submissions the pause before it must be. */
#define PAUSE_IN_GAPS 3

/* A stream that drains less often loses next to nothing by it. */
#define LONGEST_PERIOD_BLOCKS 1024

void stream_submit(struct backend *backend, struct read *read)
{
    struct stream *stream = &backend->symptoms.stream;
    uint64_t now_ns = read->facts.submitted_ns;
    read->symptoms.before = stream->submitted;
    if (backend->depth == 0)
        read->symptoms.pause_ns = excess(now_ns, MAX(stream->submitted_ns, stream->woke_ns));
    stream->submitted.reads++;
    stream->submitted.blocks += read->symptoms.blocks;
    stream->submitted_ns = now_ns;
}

static bool reaches(uint64_t amount, int32_t limit)
{
    return limit > 0 && amount >= (uint64_t)limit;
}

/* CEILINGS if no setting is reached. */
static enum ceiling setting_reached(const struct backend *backend, const struct read *read,
                                    uint32_t reads_ahead, bool maintenance)
{
    const struct server_record *server = backend->entry.row.server;
    if (!server)
        return CEILING_UNNAMED;

    const struct session_settings *session = &backend->sample.settings;
    int32_t concurrency =
        maintenance ? session->maintenance_io_concurrency : session->effective_io_concurrency;
    int32_t handles = server->settings.io_max_concurrency;
    if (handles < concurrency && reaches(reads_ahead, handles))
        return CEILING_HANDLES;
    if (concurrency > 0 && reads_ahead == (uint32_t)concurrency)
        return maintenance ? CEILING_MAINTENANCE : CEILING_CONCURRENCY;

    /* The next read must fit whole, beside the few pins that the executor holds. */
    const uint64_t other_pins = 4;
    uint64_t pins = backend->symptoms.stream.submitted.blocks - read->symptoms.before.blocks;
    if (reaches(pins + pins / reads_ahead + other_pins, server->settings.pin_limit))
        return CEILING_PINS;
    return reaches(reads_ahead, concurrency) ? CEILING_UNNAMED : CEILINGS;
}

/* A tablespace's concurrency and a strategy's ring are not visible, but their effect is. */
static void find_plateau(struct stream *stream, const struct read *read, uint32_t reads_ahead,
                         uint8_t flags)
{
    if (read->statement != stream->statement) {
        stream->statement = read->statement;
        stream->plateau = 0;
    }
    bool equal = reads_ahead == stream->stall.reads_ahead && !(flags & WAKE_AFTER_HITS);
    stream->equal_stalls = equal ? stream->equal_stalls + 1 : 0;

    /*
     * A stream that yields stalls at equal distances too, but never with reads left over. Nor does
     * one whose two reads always finish together, and a limit of 2 is likelier than such a batch.
     */
    bool slides = read->symptoms.before.reads < stream->at_stall.reads;
    bool next_block =
        read->symptoms.blocks == 1 && read->symptoms.before.reads <= stream->at_stall.reads;
    stream->single_block_stalls = next_block ? stream->single_block_stalls + 1 : 0;
    bool tiny = reads_ahead <= 2 && stream->single_block_stalls > EQUAL_STALLS_AT_PLATEAU;
    if (stream->equal_stalls >= EQUAL_STALLS_AT_PLATEAU &&
        (slides || tiny || flags & WAKE_IN_MAINTENANCE))
        stream->plateau = reads_ahead;
    else if (reads_ahead > stream->plateau ||
             (reads_ahead <= COLLAPSED_READS && flags & WAKE_AFTER_HITS))
        stream->plateau = 0;
}

/*
 * A stream that starts again fills up to its ceiling at once, and then waits for the first read. A
 * preempted backend pauses before a burst too, but not after the same number of blocks each time.
 */
static bool opens_refill(struct stream *stream, const struct read *read, uint32_t reads_ahead)
{
    if (read->symptoms.before.reads == stream->at_stall.reads)
        return stream->stall.ceiling == CEILINGS && !stream->ramping_up;
    uint64_t burst_ns = excess(stream->submitted_ns, read->facts.submitted_ns);
    if (reads_ahead == 1 || read->symptoms.pause_ns <= burst_ns / (reads_ahead - 1) * PAUSE_IN_GAPS)
        return false;

    uint64_t period_blocks = read->symptoms.before.blocks - stream->paused_blocks;
    uint64_t shorter = MIN(period_blocks, stream->pause_period_blocks);
    uint64_t longer = MAX(period_blocks, stream->pause_period_blocks);
    stream->paused_blocks = read->symptoms.before.blocks;
    stream->pause_period_blocks = period_blocks;
    /* A refill that caused no stall went unseen. */
    return longer == shorter || longer == 2 * shorter;
}

static void note_drain(struct backend *backend, uint64_t at_blocks)
{
    struct stream *stream = &backend->symptoms.stream;
    uint64_t period_blocks = excess(at_blocks, stream->drained_blocks);
    if (stream->drained_blocks && period_blocks > 0 && period_blocks <= LONGEST_PERIOD_BLOCKS)
        IN_TALLIES(histogram_add(&tally->drain_periods, (uint32_t)period_blocks, 1),
                   BACKEND_ROWS(backend));
    stream->drained_blocks = MAX(at_blocks, stream->drained_blocks);
}

void stream_read_announced(struct backend *backend, const struct read *read)
{
    struct stream *stream = &backend->symptoms.stream;
    if (!read->announced)
        note_drain(backend, stream->submitted.blocks);
    stream->submitted.blocks += read->symptoms.blocks;
}

/*
 * Below its ceiling, a stream that was paused has submitted all of its batch. One that was reset or
 * is new ramps up from a single block, after the hits of whatever set it up.
 */
static void follow_cycle(struct backend *backend, const struct read *read, uint32_t reads_ahead,
                         uint8_t flags)
{
    struct stream *stream = &backend->symptoms.stream;
    bool alone = read->symptoms.before.reads >= stream->at_stall.reads && reads_ahead == 1 &&
                 read->symptoms.blocks == 1;
    if (alone && (flags & WAKE_AFTER_HITS || !stream->ramping_up)) {
        stream->ramping_up = flags & WAKE_AFTER_HITS;
        note_drain(backend, read->symptoms.before.blocks + !stream->ramping_up);
        return;
    }
    /* A ramp-up submits more after each stall, and never starts afresh at the distance it had. */
    bool stopped = stream->submitted.reads == stream->at_stall.reads;
    if (stopped || stream->equal_stalls > 1 ||
        (flags & WAKE_AFTER_HITS && reads_ahead > COLLAPSED_READS))
        stream->ramping_up = false;
    if (!stream->ramping_up)
        note_drain(backend, stream->submitted.blocks);
}

static struct stall_shape shape_of(struct backend *backend, const struct read *read, uint8_t flags)
{
    struct stream *stream = &backend->symptoms.stream;
    uint64_t submitted_since = excess(stream->submitted.reads, read->symptoms.before.reads);
    uint32_t reads_ahead = (uint32_t)MIN(MAX(submitted_since, 1), MOST_READS_AHEAD);
    bool maintenance = flags & WAKE_IN_MAINTENANCE;
    /* VACUUM hits its maps for every block. Hits in the stream itself would leave a gap. */
    if (maintenance && read->symptoms.adjacent)
        flags &= ~WAKE_AFTER_HITS;
    find_plateau(stream, read, reads_ahead, flags);

    enum ceiling ceiling = setting_reached(backend, read, reads_ahead, maintenance);
    if (ceiling == CEILINGS && reads_ahead == stream->plateau)
        ceiling = maintenance ? CEILING_RING : CEILING_UNNAMED;
    bool among_hits = flags & WAKE_AFTER_HITS && reads_ahead <= COLLAPSED_READS;
    bool stays_among_hits = among_hits && stream->stall_was_among_hits;
    stream->stall_was_among_hits = among_hits;

    struct stall_shape shape = {reads_ahead, STALL_AFTER_DRAIN, ceiling};
    if (flags & WAKE_STARTING_READ || (ceiling == CEILINGS && stays_among_hits))
        shape.kind = STALL_AMONG_HITS;
    else if (ceiling == CEILINGS)
        follow_cycle(backend, read, reads_ahead, flags);
    else if (backend->entry.row.server && opens_refill(stream, read, reads_ahead))
        note_drain(backend, read->symptoms.before.blocks);
    else
        shape.kind = STALL_AT_CEILING;
    return shape;
}

struct stall_shape stream_stall(struct backend *backend, const struct read *read, uint8_t flags)
{
    struct stream *stream = &backend->symptoms.stream;
    stream->stall = shape_of(backend, read, flags);
    stream->at_stall = stream->submitted;
    if (stream->stall.ceiling != CEILINGS)
        stream->ramping_up = false;
    return stream->stall;
}
