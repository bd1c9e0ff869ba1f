#include "diff.h"
#include "commands.h"
#include "output_file.h"

static int status_of(const struct verdict *verdict)
{
    if (verdict->outcome == OUTCOME_UNKNOWN) {
        remark("no verdict: %s", verdict->reason);
        return EXIT_FAILURE;
    }
    return verdict->outcome == OUTCOME_REGRESSION ? EXIT_REGRESSION : EXIT_SUCCESS;
}

static int compare(const struct options *options, const struct run runs[SIDES],
                   struct output_file *file)
{
    struct verdict verdict = judge(runs);
    output_begin(file);
    if (options->format == FORMAT_JSON) {
        write_diff_json(file->stream, runs, &verdict);
    } else {
        struct page page = {file->stream,
                            options->format == FORMAT_HTML ? &html_format : &text_format};
        write_diff_page(&page, runs, &verdict);
    }
    output_flush(file);
    return options->fail_on_regression ? status_of(&verdict) : EXIT_SUCCESS;
}

int run_diff(const struct options *options)
{
    struct output_file file;
    if (output_open(&file, options->output_path, MODE_SHARED) < 0)
        return EXIT_FAILURE;

    bool with_plots = options->format == FORMAT_HTML;
    struct run runs[SIDES] = {0};
    int status = EXIT_FAILURE;
    if (run_load(&runs[BEFORE], options->before_path, BEFORE, with_plots) == 0 &&
        run_load(&runs[AFTER], options->after_path, AFTER, with_plots) == 0)
        status = compare(options, runs, &file);

    run_free(&runs[BEFORE]);
    run_free(&runs[AFTER]);
    return output_close(&file) < 0 ? EXIT_FAILURE : status;
}
