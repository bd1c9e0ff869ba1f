/* The lines above the table: pgiotop's own state, the clusters, the totals and the views. */
#include "fields.h"
#include "labels.h"
#include "state.h"

#include <math.h>
#include <string.h>
#include <time.h>

#define ROOMY_WIDTH 70
#define WIDTH_FOR_SETTING_NAMES 190

static const char *mode_name(const struct player *player)
{
    if (player->seeking)
        return "SEEKING";
    if (player->ended)
        return "ENDED";
    if (player->paused)
        return "PAUSED";
    return player_is_replay(player) ? "REPLAY" : "LIVE";
}

static void put_cost(struct area *line, const struct console *console)
{
    const struct snapshot *snapshot = console_snapshot(console);
    bool cumulative = console->perspective.cumulative;
    const struct observer_cost *cost =
        cumulative ? &snapshot->total_cost : &snapshot->interval_cost;
    uint64_t span_ns = cumulative ? snapshot_window_ns(snapshot) : snapshot->interval_ns;
    double spent_ns = (double)cost->own_cpu_ns + (double)cost->probe_cost_ns;
    struct phrase text = {"-"};
    if (span_ns > 0)
        snprintf(text.text, sizeof(text.text), "%s%%%s",
                 display_value(100 * spent_ns / (double)span_ns, UNIT_LEVEL).text,
                 line->width >= (int)strlen("cost 10.0% CPU") ? " CPU" : "");
    put_field(line, "cost", STYLE_STRONG, text.text);
}

static void put_clock(struct area *line, const struct snapshot *snapshot)
{
    time_t seconds = (time_t)(snapshot_unix_time_ns(snapshot, snapshot->now_ns) / NS_PER_SECOND);
    struct tm parts;
    char clock[16];
    if (line->width >= (int)strlen("00:00:00") && localtime_r(&seconds, &parts) &&
        strftime(clock, sizeof(clock), "%T", &parts))
        put_right(line, STYLE_PLAIN, clock);
}

void draw_status(const struct console *console, struct area *screen)
{
    const struct player *player = &console->player;
    const struct snapshot *snapshot = console_snapshot(console);
    struct area line = cut_top(screen, 1);
    if (line.width >= ROOMY_WIDTH)
        put_field(&line, "", STYLE_HEADING, "pgiotop");
    put(&line, player->paused || player->ended ? STYLE_ALARM : STYLE_GOOD, mode_name(player));
    if (player->speed > 1)
        put_format(&line, STYLE_STRONG, " x%u", player->speed);
    if (player->recording_path)
        put(&line, STYLE_ALARM, player->recording_begun ? " REC" : " REC soon");
    cut_left(&line, 1);
    put_field(&line, "", STYLE_STRONG,
              elapsed_text(snapshot_window_ns(snapshot), player->options.interval_ns).text);

    uint64_t lost = snapshot->total_cost.lost_events;
    put_field(&line, screen->width >= ROOMY_WIDTH ? "lost events" : "lost",
              lost ? STYLE_ALARM : STYLE_STRONG, display_value((double)lost, UNIT_COUNT).text);
    put_cost(&line, console);
    put_field(&line, "every", STYLE_STRONG, span_text(player->options.interval_ns).text);
    if (snapshot->window.head.flags & WINDOW_DEEP)
        put_field(&line, "", STYLE_STRONG, "--deep");
    if (player_is_replay(player) && !isnan(session_progress(player->session)))
        put_field(&line, "file", STYLE_STRONG,
                  display_value(session_progress(player->session), UNIT_RATIO).text);
    put_clock(&line, snapshot);
}

#define LIMIT(field, short_label, meaning)                                                         \
    {                                                                                              \
        {#field, offsetof(struct server_settings, field)}, short_label, meaning                    \
    }

/* The last go first when the line is short. */
static const struct {
    struct setting setting;
    const char *label;
    const char *help;
} limits[] = {
    LIMIT(effective_io_concurrency, "eic",
          "effective_io_concurrency for the cluster; a session may have set its own"),
    LIMIT(io_workers, "workers", "io_workers, or io_max_workers from version 19 on"),
    LIMIT(io_max_concurrency, "max",
          "io_max_concurrency: reads that one process may have in flight"),
    LIMIT(pin_limit, "pins", "Buffers that one backend may pin, which bounds its look-ahead"),
    LIMIT(io_combine_limit, "combine", "io_combine_limit, in blocks"),
    LIMIT(maintenance_io_concurrency, "maint", "maintenance_io_concurrency"),
};

void draw_server(struct area line, const struct snapshot *snapshot,
                 const struct server_record *server)
{
    const struct server_settings *settings = &server->settings;
    bool long_names = line.width >= WIDTH_FOR_SETTING_NAMES;
    put_field(&line, line.width >= ROOMY_WIDTH ? "PostgreSQL" : "PG", STYLE_STRONG,
              server->version);
    if (server->head.flags & SERVER_STOPPED)
        put_field(&line, "", STYLE_ALARM, "stopped");

    char *method = xformat("%s%s", io_method_name(server), uses_direct_io(server) ? " direct" : "");
    put_field(&line, long_names ? "io_method" : "", STYLE_STRONG, method);
    free(method);
    char *postmaster = xformat("%u", server->head.pid);
    if (snapshot->server_count > 1)
        put_field(&line, "pid", STYLE_STRONG, postmaster);
    free(postmaster);

    for (size_t i = 0; i < LENGTH_OF(limits); i++) {
        const struct setting *setting = &limits[i].setting;
        double value = setting_value(setting, settings);
        bool unused = setting->offset == offsetof(struct server_settings, io_workers) &&
                      settings->io_method != IO_METHOD_WORKER;
        if (!isnan(value) && !unused)
            put_field(&line, long_names ? setting->name : limits[i].label, STYLE_STRONG,
                      display_value(value, UNIT_COUNT).text);
    }
    put_field(&line, "", STYLE_PLAIN, server->data_directory);
}

void draw_servers(const struct console *console, struct area *screen, int max_lines)
{
    const struct snapshot *snapshot = console_snapshot(console);
    size_t shown = MIN(snapshot->server_count, (size_t)max_lines);
    for (size_t i = 0; i < shown; i++) {
        struct area line = cut_top(screen, 1);
        if (i == shown - 1 && shown < snapshot->server_count) {
            char *more = xformat(" +%zu more", snapshot->server_count - shown);
            put_right(&line, STYLE_PLAIN, more);
            free(more);
        }
        draw_server(line, snapshot, snapshot->servers[i]);
    }
}

static double get_summed_depth(const struct figures *figures)
{
    bool known = figures->span_ns > 0 && !histogram_unknown_reason(HISTOGRAM_DEPTH, figures->tally);
    return known ? (double)figures->tally->n.depth_area_ns / (double)figures->span_ns : NAN;
}

static const struct column summed_depth = {.compute = get_summed_depth, .unit = UNIT_LEVEL};

static const struct {
    const char *label;
    const struct column *column;
} totals[] = {
    {"reads", METRIC_COLUMN(READS)},
    {"in flight", &summed_depth},
    {"stalled", &stall_share_column},
    {"prefetched", METRIC_COLUMN(PREFETCH_HIT_RATIO)},
    {"", METRIC_COLUMN(READ_BYTES)},
    {"buffer hits", METRIC_COLUMN(BUFFER_HIT_RATIO)},
    {"OS cache hits", METRIC_COLUMN(OS_CACHE_HIT_RATIO)},
};

void draw_totals(const struct console *console, struct area *screen)
{
    const struct snapshot *snapshot = console_snapshot(console);
    struct figures figures = figures_of(&console->perspective, snapshot, snapshot->all);
    struct figures before = figures_at_baseline(&console->perspective, &figures);
    struct area line = cut_top(screen, 1);
    for (size_t i = 0; i < LENGTH_OF(totals) && snapshot->interval_ns > 0; i++) {
        const struct column *column = totals[i].column;
        struct short_text change = column_change(column, &figures, &before);
        char *text = xformat("%s%s%s%s%s", column_text(column, &figures).text,
                             column_is_rate(column, figures.cumulative) ? "/s" : "",
                             *change.text ? " (" : "", change.text, *change.text ? ")" : "");
        put_field(&line, totals[i].label, STYLE_STRONG, text);
        free(text);
    }
}

/* What makes the table differ from a plain one. The caller frees it. */
static char *describe_choices(const struct console *console, bool briefly)
{
    const struct listing *listing = console->listing;
    const struct perspective *perspective = &console->perspective;
    const struct column *sort = listing->view->columns[listing->sort].column;
    bool sort_hidden = listing->widths[listing->sort] == 0 && !briefly;
    return xformat("%s%s%s%s%s%s%s", *listing->filter ? " /" : "", listing->filter,
                   console->active_only ? " active" : "",
                   !perspective->marked_ns ? ""
                   : briefly               ? " base"
                                           : " baseline",
                   !perspective->cumulative ? ""
                   : briefly                ? " sum"
                                            : " cumulative",
                   sort_hidden ? " by " : "",
                   sort_hidden ? column_title(sort, perspective->cumulative).text : "");
}

static int tabs_width(void)
{
    int width = 0;
    for (size_t i = 0; i < VIEW_COUNT; i++)
        width += (int)(strlen(" 1  ") + strlen(views[i].title));
    return width;
}

void draw_tabs(const struct console *console, struct area line)
{
    const struct listing *listing = console->listing;
    char *choices = describe_choices(console, line.width < ROOMY_WIDTH);
    bool all_titles = tabs_width() + text_width(choices) <= line.width;
    for (size_t i = 0; i < VIEW_COUNT; i++) {
        bool current = listing->view == &views[i];
        if (current)
            put_format(&line, STYLE_CHOSEN, "[%zu %s]", i + 1, views[i].title);
        else if (all_titles)
            put_format(&line, STYLE_PLAIN, " %zu %s ", i + 1, views[i].title);
        else
            put_format(&line, STYLE_PLAIN, " %zu ", i + 1);
    }

    char *position =
        xformat("  %zu/%zu", listing->count ? listing->selected + 1 : 0, listing->count);
    if (text_width(choices) + text_width(position) <= line.width)
        put_right(&line, STYLE_PLAIN, position);
    put_right(&line, STYLE_LIMIT, choices);
    free(position);
    free(choices);
}

void draw_header_help(struct area *page)
{
    draw_help_entry(page, "lost events",
                    "Events dropped since the start. Figures that they leave partial carry a ~");
    draw_help_entry(
        page, "cost",
        "pgiotop's own CPU time plus an estimate for its probes, as a share of one core");
    for (size_t i = 0; i < LENGTH_OF(limits); i++)
        draw_help_entry(page, limits[i].label, limits[i].help);
    draw_help_entry(page, "in flight",
                    "Depth summed over all backends, averaged over elapsed time");
}
