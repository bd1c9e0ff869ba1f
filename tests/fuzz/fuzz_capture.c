/*
 * A capture through the reader, the model, the findings and every output. The first byte picks the
 * command line. The rest is records, which are compressed here because no mutation would pass the
 * checksum, unless that byte says that they are so already.
 */
#include "capture.h"
#include "commands.h"
#include "fuzz.h"
#include "session.h"

#include <stdio.h>
#include <zstd.h>

#define ALREADY_COMPRESSED 0x80
#define MAX_WORDS 16

static const char *const command_lines[] = {
    "report -r @",
    "report -r @ --format=json",
    "report -r @ --format=html",
    "report -r @ --by=backend -p 101",
    "report -r @ --by=statement -D /srv/pg",
    "report -r @ --by=relation -n 1",
    "report -r @ --by=depth",
    "report -r @ --by=latency --duration=0.5",
    "top -r @ -b",
    "export -r @ -i 0.01",
    "export -r @ --format=jsonl",
    "export -r @ --format=perfetto",
    "export -r @ --format=openmetrics",
    "record -r @ -o /dev/null",
    "diff @ @ --format=html",
    "diff @ @ --format=json --fail-on-regression",
};

static void append_frame(int fd, const void *records, size_t bytes)
{
    size_t capacity = ZSTD_compressBound(bytes);
    void *frame = xalloc(capacity, 1);
    append(fd, frame, ZSTD_compress(frame, capacity, records, bytes, 1));
    free(frame);
}

static void run(const char *command_line, char *path)
{
    char *line = xformat("pgiotop %s", command_line), *rest = line;
    char *words[MAX_WORDS] = {0};
    int count = 0;
    while (rest) {
        char *word = strsep(&rest, " ");
        words[count++] = *word == '@' ? path : word;
    }
    struct options options;
    options_parse(&options, count, words);
    options.command->run(&options);
    options_free(&options);
    free(line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    if (bytes == 0)
        return 0;
    static const struct capture_header header = CAPTURE_HEADER;
    int fd = file_of(&header, sizeof(header));
    (data[0] & ALREADY_COMPRESSED ? append : append_frame)(fd, data + 1, bytes - 1);
    char *path = xformat("/proc/self/fd/%d", fd);
    run(command_lines[data[0] % LENGTH_OF(command_lines)], path);
    free(path);
    close(fd);

    /* A session takes Ctrl-C over from libFuzzer. */
    if (session_signalled())
        _exit(EXIT_FAILURE);
    return 0;
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t bytes, size_t max_bytes);

struct span {
    size_t at;
    size_t bytes;
};

/* Any whole record but the window's, each as likely as the others; empty if there is none. */
static struct span pick_record(const uint8_t *data, size_t bytes, unsigned *seed)
{
    struct span picked = {0};
    struct record head;
    for (size_t at = 1, seen = 0; at + sizeof(head) <= bytes; at += head.bytes, seen++) {
        memcpy(&head, data + at, sizeof(head));
        if (head.bytes < sizeof(head) || head.bytes > bytes - at)
            break;
        if (seen > 0 && rand_r(seed) % seen == 0)
            picked = (struct span){at, head.bytes};
    }
    return picked;
}

/* Most blind mutations break the framing, and the reader stops there. These keep it. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t bytes, size_t max_bytes, unsigned seed)
{
    struct span record = pick_record(data, bytes, &seed), place = pick_record(data, bytes, &seed);
    int choice = rand_r(&seed) % 8;
    if (record.bytes == 0 || choice == 0)
        return LLVMFuzzerMutate(data, bytes, max_bytes);
    if (choice == 1) {
        memmove(data + record.at, data + record.at + record.bytes,
                bytes - record.at - record.bytes);
        return bytes - record.bytes;
    }
    if (choice == 2 && bytes + record.bytes <= max_bytes) {
        memmove(data + place.at + record.bytes, data + place.at, bytes - place.at);
        size_t moved_to = record.at + (record.at >= place.at ? record.bytes : 0);
        memcpy(data + place.at, data + moved_to, record.bytes);
        return bytes + record.bytes;
    }
    if (choice == 3) {
        data[0] = (uint8_t)(rand_r(&seed) % LENGTH_OF(command_lines));
        return bytes;
    }
    size_t kept = offsetof(struct record, type);
    LLVMFuzzerMutate(data + record.at + kept, record.bytes - kept, record.bytes - kept);
    return bytes;
}
