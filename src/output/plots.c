/* The SVG plots over time. Coordinates are whole pixels, which no locale can alter. */
#include "fields.h"
#include "html.h"
#include "plot_data.h"

#include <math.h>
#include <string.h>

#define PLOT_WIDTH 960
#define LEFT_MARGIN 60
#define INNER_WIDTH PLOT_SLOTS
#define TOP_MARGIN 10
#define BOTTOM_MARGIN 22
#define TALL 150
#define SHORT 50
#define PIXELS_PER_X_TICK 110
#define PIXELS_PER_Y_TICK 30

struct frame {
    double from_ns; /* the time axis, counted from zero_ns */
    double to_ns;
    uint64_t zero_ns;
    double top; /* the value at the upper edge */
    int height;
};

static int x_of_offset(const struct frame *frame, double offset_ns)
{
    double share = (offset_ns - frame->from_ns) / (frame->to_ns - frame->from_ns);
    return LEFT_MARGIN + (int)lround(fmin(fmax(share, 0), 1) * INNER_WIDTH);
}

static int x_of(const struct frame *frame, uint64_t time_ns)
{
    return x_of_offset(frame, (double)excess(time_ns, frame->zero_ns));
}

static int y_of(const struct frame *frame, double value)
{
    return TOP_MARGIN + (int)lround((1 - fmin(value / frame->top, 1)) * frame->height);
}

/* The least of 1, 2 or 5 times a power of ten that is no smaller. */
static double round_step(double least)
{
    double power = pow(10, floor(log10(least)));
    double digit = least / power;
    return power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
}

static void write_value_axis(FILE *out, struct frame *frame)
{
    double step = round_step(fmax(1, frame->top * PIXELS_PER_Y_TICK / frame->height));
    int step_count = (int)fmax(1, ceil(frame->top / step));
    frame->top = step * step_count;
    for (int i = 0; i <= step_count; i++) {
        int y = y_of(frame, i * step);
        fprintf(out, "<path class=\"rule\" d=\"M%d %dh%d\"/>", LEFT_MARGIN, y, INNER_WIDTH);
        fprintf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">", LEFT_MARGIN - 6, y + 4);
        write_number(out, i * step);
        fputs("</text>\n", out);
    }
}

static void write_time_axis(FILE *out, const struct frame *frame)
{
    double step_ns = round_step((frame->to_ns - frame->from_ns) * PIXELS_PER_X_TICK / INNER_WIDTH);
    bool in_seconds = frame->to_ns >= NS_PER_SECOND;
    double first_ns = ceil(frame->from_ns / step_ns) * step_ns;
    int bottom = y_of(frame, 0);
    for (int i = 0; i <= INNER_WIDTH / PIXELS_PER_X_TICK; i++) {
        double at_ns = first_ns + i * step_ns;
        if (at_ns > frame->to_ns)
            break;
        int x = x_of_offset(frame, at_ns);
        fprintf(out, "<path class=\"rule\" d=\"M%d %dv4\"/>", x, bottom);
        fprintf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">", x, bottom + 16);
        write_number(out, at_ns / (double)(in_seconds ? NS_PER_SECOND : NS_PER_MS));
        fprintf(out, " %s</text>\n", in_seconds ? "s" : "ms");
    }
}

static void open_caption(FILE *out, const struct plot_data *data, const char *title)
{
    fprintf(out, "<figure><figcaption>%s", title);
    if (data->name)
        fprintf(out, ", %s", data->name);
}

static void write_key(FILE *out, const char *class, const char *inert)
{
    fprintf(out, "<span><i class=\"%s\"></i>", class);
    write_escaped(out, inert);
    fputs("</span>", out);
}

/* Rounds the frame's top up to a tick. */
static void open_plot(FILE *out, struct frame *frame)
{
    frame->to_ns = fmax(frame->to_ns, frame->from_ns * (1 + 1e-9) + 1);
    fprintf(out, "</figcaption>\n<svg viewBox=\"0 0 %d %d\">\n", PLOT_WIDTH,
            TOP_MARGIN + frame->height + BOTTOM_MARGIN);
    write_value_axis(out, frame);
    write_time_axis(out, frame);
}

static void close_plot(FILE *out)
{
    fputs("</svg></figure>\n", out);
}

static uint64_t slot_start_ns(const struct plot_data *data, size_t slot)
{
    return data->first_ns + ((uint64_t)slot << data->slot_shift);
}

static struct frame whole_frame(const struct plot_data *data, double top, int height)
{
    uint64_t zero_ns = data->window_start_ns;
    return (struct frame){
        .from_ns = (double)excess(data->first_ns, zero_ns),
        .to_ns = (double)excess(slot_start_ns(data, data->slot_count), zero_ns),
        .zero_ns = zero_ns,
        .top = top,
        .height = height,
    };
}

typedef double slot_value(const struct plot_data *data, size_t slot);

static double mean_depth(const struct plot_data *data, size_t slot)
{
    return ldexp((double)data->slots[slot].depth_area_ns, -(int)data->slot_shift);
}

static double peak_depth(const struct plot_data *data, size_t slot)
{
    return data->slots[slot].depth_max;
}

static double mean_stalled(const struct plot_data *data, size_t slot)
{
    return ldexp((double)data->slots[slot].stall_ns, -(int)data->slot_shift);
}

static double highest(struct plot_data *const *sets, size_t count, slot_value *value)
{
    double top = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t slot = 0; slot < sets[i]->slot_count; slot++)
            top = fmax(top, value(sets[i], slot));
    }
    return top;
}

static void write_area(FILE *out, const struct frame *frame, const struct plot_data *data,
                       slot_value *value, const char *class)
{
    fprintf(out, "<path class=\"%s\" d=\"M%d %d", class, LEFT_MARGIN, y_of(frame, 0));
    for (size_t slot = 0; slot < data->slot_count; slot++)
        fprintf(out, "V%dH%d", y_of(frame, value(data, slot)),
                x_of(frame, slot_start_ns(data, slot + 1)));
    fprintf(out, "V%dz\"/>\n", y_of(frame, 0));
}

static void plot_depth(FILE *out, const struct plot_data *data, double top)
{
    struct frame frame = whole_frame(data, top, TALL);
    open_caption(out, data, "Reads in flight");
    write_key(out, "c0", "mean, summed over backends");
    write_key(out, "c0 wash", "peak of any one backend");
    open_plot(out, &frame);
    write_area(out, &frame, data, peak_depth, "c0 wash");
    write_area(out, &frame, data, mean_depth, "c0 fill");
    close_plot(out);
}

static void plot_stalls(FILE *out, const struct plot_data *data, double top)
{
    struct frame frame = whole_frame(data, top, SHORT);
    open_caption(out, data, "Backends stalled");
    write_key(out, "stall", "mean; 1 is one backend waiting all the time");
    open_plot(out, &frame);
    write_area(out, &frame, data, mean_stalled, "stall fill");
    close_plot(out);
}

/* A span with no depth fills the frame's height. */
static void write_spans(FILE *out, const struct frame *frame, const struct span *spans,
                        size_t count, const char *class)
{
    int bottom = y_of(frame, 0);
    fprintf(out, "<path class=\"%s\" d=\"", class);
    for (const struct span *span = spans; span < spans + count; span++)
        fprintf(out, "M%d %dV%dH%dV%dz", x_of(frame, span->from_ns), bottom,
                span->depth ? y_of(frame, span->depth) : TOP_MARGIN, x_of(frame, span->to_ns),
                bottom);
    fputs("\"/>\n", out);
}

static void plot_close_up(FILE *out, const struct plot_data *data, double top)
{
    const struct close_up *close_up = &data->close_up;
    if (close_up->depth_count == 0)
        return;
    uint64_t zero_ns = close_up->depths[0].from_ns;
    struct frame frame = {
        .to_ns = (double)excess(close_up->depths[close_up->depth_count - 1].to_ns, zero_ns),
        .zero_ns = zero_ns,
        .top = top,
        .height = TALL,
    };
    bool shows_limit = close_up->concurrency_limit > 0 && close_up->concurrency_limit <= 2 * top;
    if (shows_limit)
        frame.top = fmax(top, close_up->concurrency_limit);

    open_caption(out, data, "Close-up");
    fprintf(out, "<span>PID %u from ", close_up->pid);
    write_decimal(out, excess(zero_ns, data->window_start_ns) / NS_PER_MS, 3);
    fputs(" s</span>", out);
    write_key(out, "c0", "reads in flight");
    write_key(out, "stall wash", "stalled");
    if (shows_limit)
        write_key(out, "c1", "effective_io_concurrency");
    open_plot(out, &frame);
    write_spans(out, &frame, close_up->stalls, close_up->stall_count, "stall wash");
    write_spans(out, &frame, close_up->depths, close_up->depth_count, "c0 fill");
    if (shows_limit)
        fprintf(out, "<path class=\"c1 line\" stroke-dasharray=\"6 4\" d=\"M%d %dh%d\"/>\n",
                LEFT_MARGIN, y_of(&frame, close_up->concurrency_limit), INNER_WIDTH);
    close_plot(out);
}

static size_t colour_of(const struct plot_data *data, const struct position *position)
{
    for (size_t i = 0; i < data->relation_count; i++) {
        if (memcmp(&data->relations[i], &position->relation, sizeof(position->relation)) == 0)
            return i;
    }
    return NAMED_RELATIONS;
}

static void plot_positions(FILE *out, const struct plot_data *data)
{
    static const char *const colours[NAMED_RELATIONS + 1] = {"c0", "c1", "c2", "c3", "c4"};
    const struct position *end = data->positions + data->position_count;
    struct frame frame = whole_frame(data, 0, TALL);
    for (const struct position *position = data->positions; position < end; position++)
        frame.top = fmax(frame.top, (double)position->block);

    open_caption(out, data, "Block read, within its file");
    for (size_t i = 0; i < data->relation_count; i++)
        write_key(out, colours[i], data->relation_labels[i]);
    if (data->position_count < data->read_count)
        fprintf(out, "<span>a sample of %zu reads</span>", data->position_count);
    open_plot(out, &frame);
    for (size_t colour = LENGTH_OF(colours); colour-- > 0;) {
        fprintf(out, "<path class=\"dots %s\" d=\"", colours[colour]);
        for (const struct position *position = data->positions; position < end; position++) {
            if (colour_of(data, position) == colour)
                fprintf(out, "M%d %dh0", x_of(&frame, position->time_ns),
                        y_of(&frame, (double)position->block));
        }
        fputs("\"/>\n", out);
    }
    close_plot(out);
}

void write_plots(FILE *out, struct plot_data *const *all_sets, size_t all_count)
{
    struct plot_data *sets[MAX_SERIES];
    size_t count = 0;
    for (size_t i = 0; i < all_count; i++) {
        if (all_sets[i]->slot_count > 0)
            sets[count++] = all_sets[i];
    }
    if (count == 0)
        fputs("<p>No read or stall was seen.</p>\n", out);

    /* Two runs share each scale, so that they can be compared by eye. */
    double peak = highest(sets, count, peak_depth);
    double depth_top = fmax(peak, highest(sets, count, mean_depth));
    double stall_top = highest(sets, count, mean_stalled);
    for (size_t i = 0; i < count; i++) {
        plot_depth(out, sets[i], depth_top);
        plot_stalls(out, sets[i], stall_top);
    }
    for (size_t i = 0; i < count; i++)
        plot_close_up(out, sets[i], peak);
    for (size_t i = 0; i < count; i++)
        plot_positions(out, sets[i]);
}
