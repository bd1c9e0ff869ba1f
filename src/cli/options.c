#include "commands.h"
#include "process.h"
#include "values.h"

#include <argp.h>
#include <string.h>

#define MAX_DURATION_NS (UINT64_C(366) * 86400 * NS_PER_SECOND)
#define MAX_COMMANDS 16

const char *argp_program_version = "pgiotop " PGIOTOP_VERSION;

enum long_option {
    OPTION_DURATION = 256,
    OPTION_DEEP,
    OPTION_NAMES,
    OPTION_LITERALS,
    OPTION_FORMAT,
    OPTION_BY,
    OPTION_SAVE,
    OPTION_FAIL_ON_REGRESSION,
};

static const struct argp_option option_table[] = {
    {.doc = "What to watch (by default, every cluster on the host):"},
    {"pid", 'p', "PID[,PID]", 0,
     "These backends and their parallel workers; a postmaster's cluster; or any other process", 0},
    {"pgdata", 'D', "DIR", 0, "The cluster with this data directory", 0},
    {"read", 'r', "FILE", 0, "A capture, instead of the live system", 0},
    {"deep", OPTION_DEEP, NULL, 0,
     "Add per-block probes, for hits by relation and look-ahead; slows cached scans", 0},
    {"names", OPTION_NAMES, "CONNINFO", OPTION_ARG_OPTIONAL,
     "Connect to the server to name databases and relations", 0},
    {"literals", OPTION_LITERALS, NULL, 0, "Keep constants and comments in statement text", 0},

    {.doc = "For how long (besides Ctrl-C, and the end of COMMAND or of what is watched):"},
    {"duration", OPTION_DURATION, "SECONDS", 0, "Stop after this long", 0},
    {"interval", 'i', "SECONDS", 0, "Length of an interval: 1 by default, down to 0.01", 0},
    {"count", 'n', "N", 0, "Stop after N intervals", 0},

    {.doc = "Output:"},
    {"output", 'o', "FILE", 0, "Write to FILE instead of stdout", 0},
    {"format", OPTION_FORMAT, "FORMAT", 0,
     "export: csv, jsonl, perfetto or openmetrics; report: text, json, csv or html; diff: text, "
     "json or html",
     0},
    {"by", OPTION_BY, "WHAT", 0,
     "The report's CSV table: backend, statement, relation, depth, stall or latency", 0},
    {"batch", 'b', NULL, 0, "Plain lines instead of the console", 0},
    {"save", OPTION_SAVE, "FILE", 0, "Also write a capture of the same window", 0},
    {"fail-on-regression", OPTION_FAIL_ON_REGRESSION, NULL, 0,
     "diff: exit with status 3 if AFTER prefetches worse", 0},
    {"verbose", 'v', NULL, 0, "Show libbpf's and the verifier's messages", 0},
    {NULL, 'h', NULL, OPTION_HIDDEN, "", 0},
    {0},
};

static const char *const format_names[] = {
    [FORMAT_TEXT] = "text",   [FORMAT_CSV] = "csv",           [FORMAT_JSON] = "json",
    [FORMAT_JSONL] = "jsonl", [FORMAT_PERFETTO] = "perfetto", [FORMAT_OPENMETRICS] = "openmetrics",
    [FORMAT_HTML] = "html",
};

static const char *const table_names[] = {
    [BY_BACKEND] = "backend", [BY_STATEMENT] = "statement", [BY_RELATION] = "relation",
    [BY_DEPTH] = "depth",     [BY_STALL] = "stall",         [BY_LATENCY] = "latency",
};

/* What can be judged only once the command is known. */
struct parse {
    struct options *options;
    const char *format;
    const char *by;
};

static void take_operand(struct options *options, const char *text)
{
    if (!options->command) {
        const char *names[MAX_COMMANDS];
        for (size_t i = 0; i < command_count; i++)
            names[i] = commands[i].name;
        options->command = &commands[parse_choice("command", text, names, command_count, ~0U)];
    } else if (options->command->run == run_diff && !options->after_path) {
        *(options->before_path ? &options->after_path : &options->before_path) = text;
    } else if (options->names && !options->conninfo) {
        misuse("unexpected '%s'; join a connection string to its option: --names=CONNINFO", text);
    } else {
        misuse("unexpected '%s'; a capture follows -r, a PID -p, and a command to run --", text);
    }
}

static char *without_trailing_slashes(char *path)
{
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/'; length--)
        path[length - 1] = '\0';
    return path;
}

static error_t take_option(int key, char *value, struct argp_state *state)
{
    struct parse *parse = state->input;
    struct options *options = parse->options;
    switch (key) {
    case 'p':
        parse_pids(options, value);
        break;
    case 'D':
        options->data_directory = without_trailing_slashes(value);
        break;
    case 'r':
        options->capture_path = value;
        break;
    case OPTION_DEEP:
        options->deep = true;
        break;
    case OPTION_NAMES:
        options->names = true;
        options->conninfo = value;
        break;
    case OPTION_LITERALS:
        options->literals = true;
        break;
    case OPTION_DURATION:
        options->duration_ns = parse_time_ns("--duration", value, MIN_INTERVAL_NS, MAX_DURATION_NS);
        break;
    case 'i':
        options->interval_ns = parse_time_ns("--interval", value, MIN_INTERVAL_NS, MAX_INTERVAL_NS);
        break;
    case 'n':
        options->interval_count = parse_count("--count", value, UINT32_MAX);
        break;
    case 'o':
        options->output_path = value;
        break;
    case OPTION_FORMAT:
        parse->format = value;
        break;
    case OPTION_BY:
        parse->by = value;
        break;
    case 'b':
        options->batch = true;
        break;
    case OPTION_SAVE:
        options->save_path = value;
        break;
    case OPTION_FAIL_ON_REGRESSION:
        options->fail_on_regression = true;
        break;
    case 'v':
        options->verbose = true;
        break;
    case 'h':
        argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
        break;
    case ARGP_KEY_ARG:
        take_operand(options, value);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static char *add_commands_to_help(int key, const char *text, void *input)
{
    if (key != ARGP_KEY_HELP_PRE_DOC)
        return text ? xstrdup(text) : NULL;
    char *help = xformat("%s\n\nCommands:", text);
    for (size_t i = 0; i < command_count; i++) {
        char *longer = xformat("%s\n  %-6s %-13s%s", help, commands[i].name, commands[i].operands,
                               commands[i].help);
        free(help);
        help = longer;
    }
    return help;
}

static const struct argp parser = {
    .options = option_table,
    .parser = take_option,
    .args_doc = "[top|export|report|record|check] [-- COMMAND...]\ndiff BEFORE AFTER",
    .doc = "top for PostgreSQL's asynchronous I/O.\v"
           "Examples:\n"
           "  sudo pgiotop                                    every cluster, live\n"
           "  sudo pgiotop report -p 4242 --duration 10       why are its reads slow?\n"
           "  sudo pgiotop record -o new.pgio -- psql -f q.sql\n"
           "  pgiotop diff old.pgio new.pgio --fail-on-regression\n\n"
           "Exit status: 0 success, 1 failure, 2 misuse, 3 regression; or that of a\n"
           "COMMAND that failed.",
    .help_filter = add_commands_to_help,
};

static void settle_format(const struct parse *parse)
{
    struct options *options = parse->options;
    const struct command *command = options->command;
    options->format = parse->by ? FORMAT_CSV : command->default_format;
    if (parse->format && command->formats == 0)
        misuse("%s has no --format", command->name);
    if (parse->format)
        options->format = parse_choice("format", parse->format, format_names,
                                       LENGTH_OF(format_names), command->formats);
    if (parse->by && (command->run != run_report || options->format != FORMAT_CSV))
        misuse("--by picks the table of report --format csv; the other reports have them all");
    if (parse->by)
        options->by = parse_choice("--by", parse->by, table_names, LENGTH_OF(table_names), ~0U);
}

static void refuse_overwriting(const char *written_path, const char *other_path)
{
    struct stat written, other;
    if (written_path && other_path && stat(written_path, &written) == 0 &&
        stat(other_path, &other) == 0 && is_same_file(&written, &other) && S_ISREG(written.st_mode))
        misuse("writing %s would destroy the capture %s", written_path, other_path);
}

static void check_combination(const struct options *options)
{
    bool is_diff = options->command->run == run_diff;
    bool replays = options->capture_path || is_diff;
    if (is_diff && (!options->after_path || options->capture_path || options->save_path))
        misuse("diff takes two captures and no others: pgiotop diff BEFORE AFTER");
    if (options->fail_on_regression && !is_diff)
        misuse("--fail-on-regression belongs to diff");
    if (options->command->run == run_record && (!options->output_path || options->save_path))
        misuse("record takes its file from -o: pgiotop record -o FILE");
    if (options->child_argv && (replays || options->command->run == run_check))
        misuse("a COMMAND runs only while the live system is watched");
    if (options->child_argv && !options->child_argv[0])
        misuse("a command must follow --");
    if (replays && (options->deep || options->names || options->literals))
        remark("--deep, --names and --literals act when recording; a capture shows what it holds");
    if (options->save_path &&
        strcmp(options->save_path, options->output_path ? options->output_path : "-") == 0)
        misuse("--save needs a file of its own");

    const char *captures[] = {options->capture_path, options->before_path, options->after_path};
    for (size_t i = 0; i < LENGTH_OF(captures); i++) {
        refuse_overwriting(options->output_path, captures[i]);
        refuse_overwriting(options->save_path, captures[i]);
    }
}

void options_parse(struct options *options, int argc, char **argv)
{
    *options = (struct options){.interval_ns = NS_PER_SECOND};
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--") == 0) {
            options->child_argv = &argv[i + 1];
            argc = i;
        }
    }

    static char program_name[] = "pgiotop";
    argv[0] = program_name;
    argp_err_exit_status = EXIT_MISUSE;
    struct parse parse = {.options = options};
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &parse);
    if (!options->command)
        options->command = &commands[0];
    settle_format(&parse);
    check_combination(options);
}

void options_free(struct options *options)
{
    free(options->pids);
}
