#include "diff.h"
#include "fields.h"

#include <math.h>
#include <string.h>

struct changes {
    struct changed_setting *items;
    size_t count;
};

static void compare_texts(struct changes *changes, const char *name, const char *before,
                          const char *after)
{
    if (strcmp(before, after) == 0 || changes->count == MAX_CHANGED_SETTINGS)
        return;
    struct changed_setting *change = &changes->items[changes->count++];
    change->name = name;
    COPY_TEXT(change->values[BEFORE], before);
    COPY_TEXT(change->values[AFTER], after);
}

static struct field_text setting_text(const struct run *run, const struct setting *setting)
{
    struct field_text out = {""};
    double value = run->has_server ? setting_value(setting, &run->server.settings) : NAN;
    if (!isnan(value))
        snprintf(out.text, sizeof(out.text), "%d", (int)value);
    return out;
}

static const char *method_of(const struct run *run)
{
    const char *name = run->has_server ? io_method_name(&run->server) : NULL;
    return name ? name : "";
}

static const char *deep_of(const struct run *run)
{
    return run->window.head.flags & WINDOW_DEEP ? "on" : "off";
}

size_t changed_settings(const struct run runs[SIDES],
                        struct changed_setting changes[MAX_CHANGED_SETTINGS])
{
    const struct run *before = &runs[BEFORE], *after = &runs[AFTER];
    struct changes found = {.items = changes};
    compare_texts(&found, "version", before->server.version, after->server.version);
    compare_texts(&found, "build_id", before->server.build_id, after->server.build_id);
    compare_texts(&found, "io_method", method_of(before), method_of(after));
    for (const struct setting *setting = numeric_settings;
         setting < numeric_settings + SETTING_COUNT; setting++)
        compare_texts(&found, setting->name, setting_text(before, setting).text,
                      setting_text(after, setting).text);
    compare_texts(&found, "kernel", before->window.kernel_release, after->window.kernel_release);
    compare_texts(&found, "--deep", deep_of(before), deep_of(after));
    return found.count;
}
