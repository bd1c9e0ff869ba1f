#include "display.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

struct step {
    double size;
    const char *suffix;
};

static const struct step count_steps[] = {{1, ""},    {1e3, "k"},  {1e6, "M"},
                                          {1e9, "G"}, {1e12, "T"}, {0, NULL}};
static const struct step byte_steps[] = {{1, "B"},       {0x1p10, "kB"}, {0x1p20, "MB"},
                                         {0x1p30, "GB"}, {0x1p40, "TB"}, {0, NULL}};
static const struct step microsecond_steps[] = {{1, "us"},     {1e3, "ms"},   {1e6, "s"},
                                                {60e6, "min"}, {3600e6, "h"}, {0, NULL}};

static struct short_text scaled(double value, const struct step *step)
{
    while (step[1].size > 0 && value / step->size >= 999.5)
        step++;
    value /= step->size;

    /* Printed as integers, because %f would follow the locale. */
    struct short_text out;
    long tenths = lround(fmin(value, 1e6) * 10);
    bool whole = step->size == 1 && value == floor(value);
    if (whole || tenths >= (strlen(step->suffix) > 2 ? 100 : 1000))
        snprintf(out.text, sizeof(out.text), "%d%s", (int)lround(fmin(value, 1e6)), step->suffix);
    else
        snprintf(out.text, sizeof(out.text), "%d.%d%s", (short)(tenths / 10), (int)(tenths % 10),
                 step->suffix);
    return out;
}

struct short_text display_value(double value, enum metric_unit unit)
{
    struct short_text out = {"-"};
    if (isnan(value))
        return out;

    switch (unit) {
    case UNIT_COUNT:
        return scaled(value, count_steps);
    case UNIT_BYTES:
        return scaled(round(value), byte_steps);
    case UNIT_MILLISECONDS:
        return value == 0 ? (struct short_text){"0"} : scaled(value * 1e3, microsecond_steps);
    case UNIT_MICROSECONDS:
        return value == 0 ? (struct short_text){"0"} : scaled(value, microsecond_steps);
    case UNIT_RATIO:
        snprintf(out.text, sizeof(out.text), "%d%%", (int)lround(value * 100));
        break;
    case UNIT_LEVEL:
        if (value >= 99.95)
            return scaled(round(value), count_steps);
        int tenths = (int)lround(value * 10);
        snprintf(out.text, sizeof(out.text), "%d.%d", tenths / 10, tenths % 10);
        break;
    }
    return out;
}

/* Returns the length of the character at text, or 0 if the bytes are not valid UTF-8. */
static size_t decode_utf8(const unsigned char *text, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *character = text[0];
    if (text[0] < 0x80)
        return 1;

    size_t length = __builtin_clz(~((unsigned)text[0] << 24));
    if (length < 2 || length > 4)
        return 0;
    *character &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (text[i] & 0x3f);
    }
    bool surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character < least[length] || *character > 0x10ffff || surrogate ? 0 : length;
}

static bool is_control(uint32_t character)
{
    return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

char *inert_text(const char *text)
{
    char *inert = xstrdup(text ? text : "");
    char *to = inert;
    for (const char *from = inert; *from;) {
        uint32_t character;
        size_t length = decode_utf8((const unsigned char *)from, &character);
        if (length == 0 || is_control(character)) {
            *to++ = strchr("\t\n\r", *from) ? ' ' : '?';
            from += MAX(length, 1);
        } else {
            memmove(to, from, length);
            to += length;
            from += length;
        }
    }
    *to = '\0';
    return inert;
}

size_t depth_buckets(const struct tally *tally, struct bucket *buckets, size_t max_buckets)
{
    if (tally->n.active_ns == 0 || max_buckets == 0)
        return 0;

    size_t width = tally->depth_max / max_buckets + 1;
    size_t count = tally->depth_max / width + 1;
    for (size_t i = 0; i < count; i++)
        buckets[i] = (struct bucket){.low = (double)(i * width), .high = (double)((i + 1) * width)};
    for (uint32_t depth = 0; depth <= tally->depth_max; depth++)
        buckets[depth / width].weight += (double)tally_ns_at_depth(tally, depth) / NS_PER_MS;
    return count;
}
