#include "results/show.h"

#include "results/grid.h"
#include "results/reading.h"
#include "results/show_folds.h"
#include "results/show_runs.h"
#include "results/stats.h"

#include <math.h>
#include <string.h>

enum { MAX_LISTED_REFUSALS = 3 };

/* What makes two rows the same work, whichever backend and device did it. */
static json_t *workload_of(const case_row *row) {
    json_t *fields = json_loads(row->params, 0, NULL);
    if (!json_is_object(fields)) {
        json_decref(fields);
        fields = json_object();
    }
    put_text(fields, "inputs", row->inputs);
    put_text(fields, "cache", row->cache);
    put_text(fields, "load", row->load);
    put(fields, "transfers", json_boolean(row->transfers));
    put_int(fields, "iterations", row->iterations);
    return fields;
}

/* One plugin's rows, looked over before they are printed. */
typedef struct {
    const results *all;
    const char *plugin;
    json_t *shared, *varying; /* workload fields */
    json_t *slowest;          /* by workload: [seconds, timed rows] */
    json_t *settings; /* by backend on a workload: the fastest verified row, and its rivals */
    json_t *figures;  /* names */
    json_t *tuned;    /* backends with other than their default tuning */
    bool details;
    const fold *folds;
    json_t *refusals; /* how often each backend gave each reason */
} section;

static void note_fields(section *part, json_t *fields) {
    const char *key;
    json_t *value;
    if (!part->shared)
        part->shared = json_copy(fields);
    json_object_foreach (fields, key, value)
        if (!json_equal(value, json_object_get(part->shared, key)))
            put(part->varying, key, json_true());
}

/* What the tuning settings of one backend have in common. */
static char *tuning_group(const results *all, const case_row *row, const json_t *fields) {
    AUTO_FREE char *workload = json_compact(fields);
    /* Merged runs spread the settings over the devices of a model. */
    const device_row *device = device_of(all, row);
    return xformat("%s %s %s %s", device->name, row_count(all, RUNS) > 1 ? "" : device->label,
                   row->backend, workload);
}

static void note_setting(section *part, size_t index, const json_t *fields) {
    const case_row *row = row_at(part->all, CASES, index);
    if (strcmp(row->tuning, "{}") == 0)
        return;
    AUTO_FREE char *key = tuning_group(part->all, row, fields);
    if (!json_object_get(part->settings, key))
        put(part->settings, key, json_object());
    json_t *group = json_object_get(part->settings, key);
    put_int(group, "rows", get_int(group, "rows") + 1);
    if (row->verified && isfinite(row->median_s) && !(get_real(group, "time") <= row->median_s)) {
        put_real(group, "time", row->median_s);
        put_int(group, "best", (int64_t)index);
    }
}

static bool is_best_setting(const section *part, size_t index, const json_t *fields) {
    AUTO_FREE char *key = tuning_group(part->all, row_at(part->all, CASES, index), fields);
    const json_t *group = json_object_get(part->settings, key);
    return get_int(group, "rows") > 1 && json_object_get(group, "best") &&
           (size_t)get_int(group, "best") == index;
}

static char *refusal_of(const case_row *row) {
    return strcmp(row->status, "unsupported") == 0 ? xformat("%s: %s", row->backend, row->message)
                                                   : NULL;
}

/* A backend that takes none of a sweep gets one line, not a row for each case. */
static bool is_summed_up(const section *part, const case_row *row) {
    AUTO_FREE char *refusal = refusal_of(row);
    return refusal && get_int(part->refusals, refusal) > MAX_LISTED_REFUSALS;
}

static void survey(section *part, size_t index) {
    const case_row *row = row_at(part->all, CASES, index);
    AUTO_FREE char *refusal = refusal_of(row);
    if (refusal && !part->details)
        put_int(part->refusals, refusal, get_int(part->refusals, refusal) + 1);
    json_auto_t *fields = workload_of(row);
    note_fields(part, fields);
    note_setting(part, index, fields);
    json_auto_t *defaults = json_loads(row->defaults, 0, NULL),
                *tuning = json_loads(row->tuning, 0, NULL);
    const char *key;
    json_t *value;
    json_object_foreach (tuning, key, value)
        if (!json_equal(value, json_object_get(defaults, key)))
            put(part->tuned, row->backend, json_true());
    if (isfinite(row->median_s)) {
        AUTO_FREE char *workload = json_compact(fields);
        const json_t *known = json_object_get(part->slowest, workload);
        json_t *updated = json_array();
        push(updated, json_real(fmax(row->median_s, json_number_value(json_array_get(known, 0)))));
        push(updated, json_integer(json_integer_value(json_array_get(known, 1)) + 1));
        put(part->slowest, workload, updated);
    }
    size_t count;
    const figure_row *figure = rows_of_case(part->all, FIGURES, index, &count);
    for (size_t i = 0; i < count; i++)
        if (part->details || !figure[i].text[0])
            put(part->figures, figure[i].name, json_true());
}

/* The heading names what all rows share, but for switches that are off. */
static void show_heading(const section *part, FILE *out) {
    char text[2048] = "";
    const char *key;
    json_t *value;
    json_object_foreach (part->shared, key, value) {
        bool off = json_is_false(value) ||
                   (strcmp(key, "iterations") == 0 && json_integer_value(value) == 0) ||
                   (json_is_string(value) && json_string_length(value) == 0);
        if (off || json_object_get(part->varying, key))
            continue;
        text_add(text, sizeof text, " %s=", key);
        add_value(text, sizeof text, value);
    }
    fputc('\n', out);
    print_line(out, "%s %s", part->plugin, text);
}

/* In the order of the plugin's parameters; the headings where `fields` is NULL. */
static void add_workload_cells(const section *part, const json_t *fields, grid *table) {
    const char *key;
    json_t *example;
    json_object_foreach (part->shared, key, example) {
        char text[128] = "";
        add_value(text, sizeof text, json_object_get(fields, key));
        if (json_object_get(part->varying, key) && fields)
            grid_cell(table, text);
        else if (json_object_get(part->varying, key))
            grid_heading(table, key, json_is_number(example));
    }
}

static void add_headings(const section *part, grid *table) {
    static const char *const numbers[] = {"time",     "±",     "total",  "rate",     "of peak",
                                          "speed-up", "error", "energy", "one call", "setup"};
    add_workload_cells(part, NULL, table);
    grid_heading(table, "backend", false);
    grid_heading(table, "tuning", false);
    grid_heading(table, "device", false);
    for (size_t i = 0; i < COUNT(numbers); i++)
        grid_heading(table, numbers[i], true);
    grid_heading(table, "method", false);
    grid_heading(table, "verdict", false);
    grid_heading(table, "fastest", true);
    grid_heading(table, "slowest", false);
    const char *name;
    json_t *unused;
    json_object_foreach (part->figures, name, unused)
        grid_heading(table, name, false);
}

static quantity format_rate(const case_row *row) {
    if (is_arithmetic(row))
        return format_number(row->flops / row->median_s / 1e12, " TFLOP/s");
    return format_number(row->bytes > 0 ? row->bytes / row->median_s / 1e9 : NAN, " GB/s");
}

static quantity format_as(const char *format, double value) {
    quantity result = {""};
    if (isfinite(value))
        text_set(result.text, sizeof result.text, format, value);
    return result;
}

static void add_verdict(const results *all, const case_row *row, grid *table) {
    char verdict[256];
    text_set(verdict, sizeof verdict, "%s",
             is_ok(row) && !row->verified ? "UNVERIFIED" : row->status);
    add_cautions(verdict, sizeof verdict, all, row);
    grid_cell(table, verdict);
}

static void add_figure_cells(const section *part, size_t index, grid *table) {
    size_t count;
    const figure_row *figure = rows_of_case(part->all, FIGURES, index, &count);
    const char *name;
    json_t *unused;
    json_object_foreach (part->figures, name, unused) {
        char text[256] = "";
        for (size_t i = 0; i < count; i++)
            if (strcmp(figure[i].name, name) == 0)
                text_set(text, sizeof text, "%s%s%s%s", figure[i].text,
                         format_as(figure[i].value == rint(figure[i].value) ? "%.10g" : "%.4g",
                                   figure[i].value)
                             .text,
                         figure[i].unit[0] ? " " : "", figure[i].unit);
        grid_cell(table, text);
    }
}

static void add_origin(char *text, size_t size, const results *all, const fold *repeats) {
    if (repeats->count > 1)
        text_add(text, size, "%zu × %s", repeats->count, device_of(all, repeats->median)->name);
    else if (row_count(all, DEVICES) > 1)
        add_place(text, size, all, repeats->median);
}

static void add_range_cells(const results *all, const fold *repeats, grid *table) {
    bool has_range = repeats->count > 1 && isfinite(repeats->slowest->median_s);
    char slowest[256];
    text_set(slowest, sizeof slowest, "%s on ", format_seconds(repeats->slowest->median_s).text);
    add_place(slowest, sizeof slowest, all, repeats->slowest);
    grid_cell(table, has_range ? format_seconds(repeats->fastest->median_s).text : "");
    grid_cell(table, has_range ? slowest : "");
}

static void add_row(const section *part, const fold *repeats, grid *table) {
    const results *all = part->all;
    const case_row *row = repeats->median;
    size_t index = case_index(all, row);
    json_auto_t *fields = workload_of(row), *tuning = json_loads(row->tuning, 0, NULL);
    AUTO_FREE char *workload = json_compact(fields);
    const json_t *slowest = json_object_get(part->slowest, workload);
    bool has_rival = json_integer_value(json_array_get(slowest, 1)) > 1;
    char settings[256] = "", origin[256] = "";
    add_origin(origin, sizeof origin, all, repeats);
    if (part->details || json_object_get(part->tuned, row->backend))
        add_pairs(settings, sizeof settings, tuning, " ");
    if (is_best_setting(part, index, fields))
        text_add(settings, sizeof settings, " (best)");

    add_workload_cells(part, fields, table);
    grid_cell(table, row->backend);
    grid_cell(table, settings);
    grid_cell(table, origin);
    grid_cell(table, format_seconds(row->median_s).text);
    grid_cell(table, format_as("%.1f%%", 100 * relative_half_width((estimate){
                                                   row->median_s, row->ci_low_s, row->ci_high_s}))
                         .text);
    grid_cell(table, format_seconds(row->total_s).text);
    grid_cell(table, format_rate(row).text);
    grid_cell(table, format_as("%.0f%%", 100 * share_of_peak(all, row)).text);
    grid_cell(
        table,
        format_number(
            has_rival ? json_number_value(json_array_get(slowest, 0)) / row->median_s : NAN, "×")
            .text);
    grid_cell(table, format_as(row->rel_l2_error == 0 ? "%.0f" : "%.1e", row->rel_l2_error).text);
    grid_cell(table, format_number(row->energy_j, " J").text);
    grid_cell(table, format_seconds(part->details ? row->call_s : NAN).text);
    grid_cell(table, format_seconds(part->details ? row->setup_s : NAN).text);
    grid_cell(table, part->details ? row->method : "");
    add_verdict(all, row, table);
    add_range_cells(all, repeats, table);
    add_figure_cells(part, index, table);
}

static void show_message(const section *part, const fold *repeats, FILE *out) {
    const case_row *row = repeats->median;
    json_auto_t *fields = workload_of(row), *tuning = json_loads(row->tuning, 0, NULL);
    char name[1024];
    text_set(name, sizeof name, "%s", row->backend);
    const char *key;
    json_t *value;
    json_object_foreach (fields, key, value)
        if (json_object_get(part->varying, key)) {
            text_add(name, sizeof name, " %s=", key);
            add_value(name, sizeof name, value);
        }
    add_pairs(name, sizeof name, tuning, " ");
    if (row_count(part->all, DEVICES) > 1)
        text_add(name, sizeof name, " on ");
    add_origin(name, sizeof name, part->all, repeats);
    print_line(out, "  %s: %s: %s", row->status, name, row->message);
}

static bool in_section(const section *part, size_t index) {
    return part->folds[index].count > 0 &&
           strcmp(part->folds[index].median->plugin, part->plugin) == 0;
}

static void show_section(const results *all, const fold *folds, const char *plugin, bool details,
                         FILE *out) {
    section part = {all,           plugin,        NULL,          json_object(),
                    json_object(), json_object(), json_object(), json_object(),
                    details,       folds,         json_object()};
    size_t count = row_count(all, CASES);
    for (size_t i = 0; i < count; i++)
        if (in_section(&part, i))
            survey(&part, case_index(all, folds[i].median));
    show_heading(&part, out);
    grid table = {0};
    add_headings(&part, &table);
    for (size_t i = 0; i < count; i++)
        if (in_section(&part, i) && !is_summed_up(&part, folds[i].median))
            add_row(&part, &folds[i], &table);
    grid_print(&table, "  ", out);
    for (size_t i = 0; i < count; i++)
        if (in_section(&part, i) && !is_ok(folds[i].median) &&
            !is_summed_up(&part, folds[i].median))
            show_message(&part, &folds[i], out);
    const char *refusal;
    json_t *cases;
    json_object_foreach (part.refusals, refusal, cases)
        if (json_integer_value(cases) > MAX_LISTED_REFUSALS)
            print_line(out, "  unsupported: %lld cases of %s", json_integer_value(cases), refusal);
    json_decref(part.refusals);
    json_decref(part.shared);
    json_decref(part.varying);
    json_decref(part.slowest);
    json_decref(part.settings);
    json_decref(part.figures);
    json_decref(part.tuned);
}

void show_results(const results *all, bool details, FILE *out) {
    show_runs(all, details, out);
    AUTO_FREE fold *folds = fold_cases(all, details);
    json_auto_t *shown = json_object(), *counts = json_object();
    for (size_t i = 0; i < row_count(all, CASES); i++) {
        const case_row *row = row_at(all, CASES, i);
        const char *status = case_state(row);
        put_int(counts, status, get_int(counts, status) + 1);
        if (!json_object_get(shown, row->plugin))
            show_section(all, folds, row->plugin, details, out);
        put(shown, row->plugin, json_true());
    }
    char summary[512] = "";
    const char *status;
    json_t *count;
    json_object_foreach (counts, status, count)
        text_add(summary, sizeof summary, "%s %lld %s", summary[0] ? "," : ":",
                 json_integer_value(count), status);
    fputc('\n', out);
    print_line(out, "%zu case%s%s", row_count(all, CASES), row_count(all, CASES) == 1 ? "" : "s",
               summary);
}
