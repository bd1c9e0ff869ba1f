-- Reads a table's blocks through PostgreSQL's own read stream, and returns how many it consumed.
CREATE FUNCTION stream_scan(
    relation regclass,
    block_order text DEFAULT 'random', -- or ascending, descending, strided
    blocks int DEFAULT 0,              -- distinct blocks to visit; 0 for the whole table
    stride int DEFAULT 2,              -- for strided order, which wraps round to the blocks skipped
    seed int DEFAULT 1,                -- for random order and for revisits
    revisits int DEFAULT 0,            -- returns to a recent block after each new one
    revisit_window int DEFAULT 8,      -- how many blocks count as recent
    batch_blocks int DEFAULT 0,        -- yield after looking this many ahead; 0 for never
    cpu_us int DEFAULT 0,              -- work done on each block consumed
    stop_after int DEFAULT 0           -- stop early, as LIMIT does; 0 for never
) RETURNS bigint
AS 'MODULE_PATHNAME' LANGUAGE C STRICT;
