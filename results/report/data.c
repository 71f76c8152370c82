#include "results/report/data.h"

#include "results/compare/differences.h"
#include "results/reading.h"
#include "results/report/columns.h"
#include "results/report/ratios.h"
#include "results/stats.h"

#include <math.h>

/* Samples are most of a page. Past this many, every case gives up some of its own. */
enum { SAMPLE_BUDGET = 400000, LEAST_SAMPLES = 12, MOST_SAMPLES = 2000 };

/* A page gets sent on, so it holds only what it shows: no command, config or path. */
static const char RUN_FIELDS[] = "name started host complete";
static const char DEVICE_FIELDS[] = "label name driver_version cuda_version peak_bytes_per_s";
static const char CASE_FIELDS[] =
    "plugin backend params tuning defaults inputs cache load transfers iterations message median_s "
    "ci_low_s "
    "ci_high_s call_s total_s setup_s rel_l2_error max_abs_error flops bytes peak_flops method "
    "rounds calls_per_sample throttled throttle_reasons energy_j";
static const char FIGURE_FIELDS[] = "name value unit text";

typedef struct {
    columns runs, devices, cases, figures;
    size_t samples_per_case;
} tables;

static json_t *fields_of(table_id id, const void *row, const char *names) {
    json_auto_t *whole = row_to_json(id, row);
    json_t *chosen = json_object();
    for (char name[64]; next_word(&names, name, sizeof name);)
        put(chosen, name, json_incref(json_object_get(whole, name)));
    return chosen;
}

static double five_digits(double value) {
    double unit = pow(10, floor(log10(value)) - 4);
    return value > 0 ? rint(value / unit) * unit : value;
}

/* Evenly picked, in stretches of [round, clock in MHz or 0, nanoseconds...]. */
static json_t *samples_to_json(const sample_row *samples, size_t count, size_t most) {
    json_t *stretches = json_array(), *stretch = NULL;
    size_t kept = count < most ? count : most;
    int64_t round = 0, clock = 0;
    for (size_t i = 0; i < kept; i++) {
        const sample_row *sample = &samples[i * count / kept];
        int64_t megahertz = isfinite(sample->clock_hz) ? llrint(sample->clock_hz / 1e6) : 0;
        if (!stretch || sample->round != round || megahertz != clock) {
            round = sample->round;
            clock = megahertz;
            stretch = json_array();
            push(stretch, json_integer(round));
            push(stretch, json_integer(clock));
            push(stretches, stretch);
        }
        push(stretch, json_finite(five_digits(1e9 * sample->time_s)));
    }
    return stretches;
}

static json_t *case_to_json(const side *source, const case_row *row, size_t most_samples) {
    json_t *object = fields_of(CASES, row, CASE_FIELDS);
    char cautions[256] = "";
    add_cautions(cautions, sizeof cautions, source->all, row);
    put_text(object, "cautions", cautions);
    put_text(object, "state", case_state(row));
    put(object, "arithmetic", json_boolean(is_arithmetic(row)));
    put_real(object, "share", five_digits(share_of_peak(source->all, row)));
    put_real(
        object, "half_width",
        five_digits(relative_half_width((estimate){row->median_s, row->ci_low_s, row->ci_high_s})));
    size_t count;
    const sample_row *samples =
        rows_of_case(source->all, SAMPLES, side_case_index(source, row), &count);
    put(object, "samples", samples_to_json(samples, count, most_samples));
    put_int(object, "sample_count", (int64_t)count);
    return object;
}

static void add_figures(tables *page, const side *source, const case_row *row, int64_t number) {
    size_t count;
    const figure_row *figures =
        rows_of_case(source->all, FIGURES, side_case_index(source, row), &count);
    for (size_t i = 0; i < count; i++) {
        json_t *figure = fields_of(FIGURES, &figures[i], FIGURE_FIELDS);
        put_int(figure, "case_row", number);
        columns_add(&page->figures, figure);
    }
}

/* Only the runs and devices of a source's cases are added. Each maps to its number plus one. */
static void add_source(tables *page, const side *source, size_t index) {
    AUTO_FREE int64_t *runs = xcalloc(row_count(source->all, RUNS), sizeof *runs);
    AUTO_FREE int64_t *devices = xcalloc(row_count(source->all, DEVICES), sizeof *devices);
    for (size_t i = 0; i < source->count; i++) {
        const case_row *row = source->rows[i];
        if (!runs[row->run]) {
            json_t *run = fields_of(RUNS, side_run(source, row), RUN_FIELDS);
            put_int(run, "number", row->run);
            runs[row->run] = 1 + columns_add(&page->runs, run);
        }
        if (!devices[row->device])
            devices[row->device] =
                1 + columns_add(&page->devices,
                                fields_of(DEVICES, side_device(source, row), DEVICE_FIELDS));
        json_t *object = case_to_json(source, row, page->samples_per_case);
        put_int(object, "source", (int64_t)index);
        put_int(object, "run", runs[row->run] - 1);
        put_int(object, "device", devices[row->device] - 1);
        add_figures(page, source, row, columns_add(&page->cases, object));
    }
}

static void add_sources(json_t *data, const source_list *sources) {
    double share = SAMPLE_BUDGET / fmax((double)sources->case_count, 1);
    tables page = {columns_begin(data, "runs"), columns_begin(data, "devices"),
                   columns_begin(data, "cases"), columns_begin(data, "figures"),
                   (size_t)fmin(fmax(share, LEAST_SAMPLES), MOST_SAMPLES)};
    columns list = columns_begin(data, "sources");
    for (size_t index = 0; index < sources->count; index++) {
        json_t *source = json_object();
        put_text(source, "label", sources->sides[index].label);
        put_text(source, "started", source_started(&sources->sides[index]));
        columns_add(&list, source);
        add_source(&page, &sources->sides[index], index);
    }
    columns *all[] = {&page.runs, &page.devices, &page.cases, &page.figures, &list};
    for (size_t i = 0; i < COUNT(all); i++)
        columns_end(all[i]);
}

json_t *report_data(const side *operands, size_t count, double threshold) {
    source_list sources = sources_of(operands, count);
    json_t *data = json_object();
    add_sources(data, &sources);
    put_int(data, "latest", (int64_t)sources.latest);
    put(data, "differences", environment_differences(sources.sides, sources.count));
    put(data, "in_common", environment_in_common(sources.sides, sources.count));
    put(data, "comparisons", report_comparisons(&sources, threshold));
    put(data, "fleet", report_fleet(&sources, threshold));
    sources_free(&sources);
    return data;
}
