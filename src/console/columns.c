#include "columns.h"

#include "fields.h"

#include <math.h>
#include <string.h>

enum metric_unit column_unit(const struct column *column)
{
    return column->metric ? column->metric->unit : column->unit;
}

static bool adds_up(const struct column *column)
{
    return column->metric ? column->metric->adds_up : column->adds_up;
}

bool column_is_rate(const struct column *column, bool cumulative)
{
    return !cumulative && adds_up(column) && column_unit(column) != UNIT_MILLISECONDS;
}

struct short_text column_title(const struct column *column, bool cumulative)
{
    struct short_text title;
    snprintf(title.text, sizeof(title.text), "%s%s",
             column->title ? column->title : column->metric->title,
             column_is_rate(column, cumulative) ? "/s" : "");
    return title;
}

const char *column_name(const struct column *column)
{
    return column->name ? column->name : column->metric->name;
}

const char *column_help(const struct column *column)
{
    return column->help ? column->help : column->metric->help;
}

static double plain_value(const struct column *column, const struct figures *figures)
{
    return column->compute ? column->compute(figures)
                           : metric_value(column->metric, figures->tally);
}

static double per_second(double value, uint64_t span_ns)
{
    return span_ns ? value * NS_PER_SECOND / (double)span_ns : NAN;
}

double column_value(const struct column *column, const struct figures *figures)
{
    double value = plain_value(column, figures);
    return column_is_rate(column, figures->cumulative) ? per_second(value, figures->span_ns)
                                                       : value;
}

struct short_text column_text(const struct column *column, const struct figures *figures)
{
    double value = column_value(column, figures);
    bool exact = column->metric && column->metric->survives_loss &&
                 (figures->row->kind == ROW_BACKEND || figures->row->kind == ROW_TOTAL);
    bool partial = tally_is_partial(figures->tally) && !exact && !isnan(value);
    struct short_text out;
    snprintf(out.text, sizeof(out.text), "%s%.12s", partial ? "~" : "",
             display_value(value, column_unit(column)).text);
    return out;
}

/* Per second of work, so that a short query compares with a long one and idle time drops out. */
static double comparable_value(const struct column *column, const struct figures *figures)
{
    double value = plain_value(column, figures);
    if (!adds_up(column))
        return value;
    uint64_t active_ns = figures->tally->n.active_ns;
    return per_second(value, active_ns ? active_ns : figures->span_ns);
}

static struct short_text signed_text(double change, double least, enum metric_unit unit)
{
    struct short_text out = {"="};
    if (fabs(change) >= least)
        snprintf(out.text, sizeof(out.text), "%c%.12s", change < 0 ? '-' : '+',
                 display_value(fabs(change), unit).text);
    return out;
}

struct short_text column_change(const struct column *column, const struct figures *now,
                                const struct figures *before)
{
    struct short_text out = {""};
    if (!before->tally || !tally_is_active(now->tally) ||
        column->metric == &metrics[METRIC_ACTIVE_MS])
        return out;
    double is = comparable_value(column, now);
    double was = comparable_value(column, before);
    if (isnan(is) || isnan(was))
        return out;

    if (column_unit(column) == UNIT_RATIO)
        return signed_text(round((is - was) * 100), 1, UNIT_COUNT);
    if (column_unit(column) == UNIT_LEVEL)
        return signed_text(is - was, 0.05, UNIT_LEVEL);
    if (was == 0)
        return is == 0 ? (struct short_text){"="} : (struct short_text){"was 0"};
    if (is < 2 * was)
        return signed_text(is / was - 1, 0.005, UNIT_RATIO);
    snprintf(out.text, sizeof(out.text), "x%.12s", display_value(is / was, UNIT_LEVEL).text);
    return out;
}
