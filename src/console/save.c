/* The files that keys write, in the current directory. */
#include "fields.h"
#include "labels.h"
#include "messages.h"
#include "output.h"
#include "output_file.h"
#include "state.h"

#include <math.h>
#include <sys/stat.h>
#include <time.h>

/* A name that is not taken. The caller frees it. */
static char *new_file_name(const char *extension)
{
    time_t now = time(NULL);
    struct tm parts;
    char stem[48] = "pgiotop";
    if (localtime_r(&now, &parts))
        strftime(stem, sizeof(stem), "pgiotop-%Y%m%d-%H%M%S", &parts);

    char *name = xformat("%s.%s", stem, extension);
    struct stat status;
    for (unsigned copy = 2; lstat(name, &status) == 0; copy++) {
        free(name);
        name = xformat("%s-%u.%s", stem, copy, extension);
    }
    return name;
}

static struct figures figures_at(const struct console *console, size_t line)
{
    return figures_of(&console->perspective, console_snapshot(console),
                      console->listing->lines[line].row);
}

/* The columns of `report --format csv`, for the rows and the span that are on show. */
static void write_report_table(FILE *out, const struct console *console)
{
    const struct listing *listing = console->listing;
    struct row *copies = xalloc(listing->count, sizeof(*copies));
    struct rows rows = {xalloc(listing->count, sizeof(struct row *)), listing->count};
    for (size_t i = 0; i < listing->count; i++) {
        copies[i] = *listing->lines[i].row;
        copies[i].total = *figures_at(console, i).tally;
        rows.items[i] = &copies[i];
    }
    struct snapshot shown = *console_snapshot(console);
    shown.backends = shown.statements = shown.relations = rows;
    write_csv_rows(out, &shown, listing->view->report_table, true);
    free(rows.items);
    free(copies);
}

/* The names are those of workers and devices, which hold nothing that needs quoting. */
static void write_own_columns(FILE *out, const struct console *console)
{
    const struct placement *columns = console->listing->view->columns;
    fputs("name", out);
    for (const struct placement *at = columns; at->column; at++) {
        if (at->column->kind == COLUMN_NUMBER)
            fprintf(out, ",%s", column_name(at->column));
    }
    fputc('\n', out);

    for (size_t line = 0; line < console->listing->count; line++) {
        struct figures figures = figures_at(console, line);
        figures.cumulative = true; /* counts, as in every other CSV, and not rates */
        char *name = row_name(figures.row);
        fputs(name, out);
        free(name);
        for (const struct placement *at = columns; at->column; at++) {
            if (at->column->kind != COLUMN_NUMBER)
                continue;
            double value = column_value(at->column, &figures);
            fputc(',', out);
            if (isfinite(value))
                write_number(out, value);
        }
        fputc('\n', out);
    }
}

void save_view(struct console *console, int unused)
{
    char *path = new_file_name("csv");
    struct output_file file;
    if (output_open(&file, path, MODE_SHARED) == 0) {
        output_begin(&file);
        if (console->listing->view->has_report_table)
            write_report_table(file.stream, console);
        else
            write_own_columns(file.stream, console);
        output_flush(&file);
        if (output_close(&file) == 0)
            remark("saved %s", path);
    }
    free(path);
}

void toggle_recording(struct console *console, int unused)
{
    struct player *player = &console->player;
    if (player->ended) {
        messages_hint("There is nothing left to record.");
    } else if (player->recording_path) {
        player_stop_recording(player);
    } else {
        player_start_recording(player, new_file_name("pgio"));
        char *hint = xformat("Recording to %s; w stops.", player->recording_path);
        messages_hint(hint);
        free(hint);
    }
}
