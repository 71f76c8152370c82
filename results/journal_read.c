/* Folds a journal's rounds into results. Finished and recovered runs both come through here. */
#include "results/journal.h"

#include "results/stats.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum { MAX_PLANNED = 1 << 24, MAX_ROUNDS_LISTED = 20 };

/* A case, with the rows that will point to it. Its samples are most of a journal, so they are left
 * there until their turn comes, and never held twice. */
typedef struct {
    case_row row;
    results owned;
    estimate *rounds;
    off_t *lines; /* where the samples of each round are */
    double *calls_s;
    size_t call_count;
    bool finished;
} entry;

static void entry_free(entry *item) {
    if (!item)
        return;
    results_free(&item->owned);
    free(item->rounds);
    free(item->lines);
    free(item->calls_s);
    free(item);
}

/* The rows go to `target` and their texts to `all`. Their first column, which points to their
 * owner, is not the journal's to give. */
static void add_rows(results *all, results *target, table_id id, const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        int64_t *row = row_add(target, id);
        row_update(all, id, row, json_array_get(list, i));
        *row = 0;
    }
}

static void add_timing(entry *item, const json_t *line, off_t start) {
    const json_t *seconds = json_object_get(line, "samples_s");
    if (json_array_size(seconds) == 0)
        return;
    item->lines = grow(item->lines, (size_t)item->row.rounds, sizeof *item->lines);
    item->lines[item->row.rounds] = start;
    item->rounds = grow(item->rounds, (size_t)item->row.rounds, sizeof *item->rounds);
    item->rounds[item->row.rounds++] = median_of_list(seconds);
    if (isfinite(get_real(line, "call_s"))) {
        item->calls_s = grow(item->calls_s, item->call_count, sizeof *item->calls_s);
        item->calls_s[item->call_count++] = get_real(line, "call_s");
    }
}

static void fold_round(results *all, entry *item, const json_t *line, off_t start) {
    const case_row before = item->row;
    row_update(all, CASES, &item->row, line);
    item->row.run = 0;
    item->row.rounds = before.rounds;
    item->row.rel_l2_error = fmax(before.rel_l2_error, item->row.rel_l2_error);
    item->row.max_abs_error = fmax(before.max_abs_error, item->row.max_abs_error);
    item->finished = get_flag(line, "final");
    add_timing(item, line, start);
    if (get_int(line, "round") == 0) {
        add_rows(all, &item->owned, FIGURES, json_object_get(line, "figures"));
        add_rows(all, &item->owned, TENSORS, json_object_get(line, "tensors"));
    }
}

static void add_case(results *all, entry *item, const char *path, size_t position) {
    case_row *row = &item->row;
    bool ok = is_ok(row);
    /* A case that failed in any round gets no time. */
    if (!ok) {
        row->verified = false;
        row->energy_j = NAN;
        row->rounds = 0;
        item->call_count = 0;
    }
    estimate time = combine_rounds(item->rounds, (size_t)row->rounds);
    row->median_s = time.median;
    row->ci_low_s = time.low;
    row->ci_high_s = time.high;
    char ratios[1024] = "";
    for (int64_t i = 0; i < row->rounds && i < MAX_ROUNDS_LISTED; i++)
        text_add(ratios, sizeof ratios, "%s%.5g", i ? " " : "",
                 item->rounds[i].median / time.median);
    row->round_ratios = results_keep(all, ratios, strlen(ratios));
    row->call_s = median_of_samples(item->calls_s, item->call_count).median;
    row->total_s = row->iterations > 0 ? time.median * (double)row->iterations : NAN;

    int64_t offset = 0;
    for (size_t i = 0; i < row_count(&item->owned, TENSORS); i++) {
        tensor_row *tensor = row_at(&item->owned, TENSORS, i);
        AUTO_FREE char *file = journal_tensor_file(path, position);
        tensor->file = results_keep(all, file, strlen(file));
        tensor->offset = offset;
        offset = (int64_t)((uint64_t)offset + (uint64_t)tensor->count);
    }
    for (table_id id = FIGURES; id < TABLE_COUNT; id++)
        for (size_t i = 0; i < row_count(&item->owned, id); i++) {
            int64_t *owner =
                memcpy(row_add(all, id), row_at(&item->owned, id, i), schemas[id].row_size);
            *owner = (int64_t)row_count(all, CASES);
        }
    *(case_row *)row_add(all, CASES) = *row;
}

/* NULL at the end, and for a last line that a crash cut off. */
static json_t *read_line(FILE *file, bool *damaged) {
    AUTO_FREE char *text = NULL;
    size_t capacity = 0;
    ssize_t length = getline(&text, &capacity, file);
    if (length <= 0 || text[length - 1] != '\n') {
        *damaged = ferror(file);
        return NULL;
    }
    json_t *line = json_loadb(text, (size_t)length, 0, NULL);
    *damaged = !line && fgetc(file) != EOF;
    return line;
}

/* For the case that was added last. */
static bool add_samples(FILE *file, results *all, const entry *item) {
    for (int64_t round = 0; round < item->row.rounds; round++) {
        bool damaged = false;
        json_auto_t *line =
            fseeko(file, item->lines[round], SEEK_SET) == 0 ? read_line(file, &damaged) : NULL;
        if (!line)
            return false;
        const json_t *seconds = json_object_get(line, "samples_s");
        const json_t *clocks = json_object_get(line, "samples_clock_hz");
        for (size_t i = 0; i < json_array_size(seconds); i++) {
            const json_t *clock = json_array_get(clocks, i);
            *(sample_row *)row_add(all, SAMPLES) =
                (sample_row){.case_row = (int64_t)row_count(all, CASES) - 1,
                             .round = round,
                             .time_s = json_number_value(json_array_get(seconds, i)),
                             .clock_hz = json_is_number(clock) ? json_number_value(clock) : NAN};
        }
    }
    return true;
}

static bool read_rounds(FILE *file, results *all, entry **entries, size_t planned) {
    for (;;) {
        bool damaged = false;
        off_t start = ftello(file);
        json_auto_t *line = read_line(file, &damaged);
        if (!line)
            return !damaged;
        size_t position = (size_t)get_int(line, "case");
        if (position >= planned || (size_t)get_int(line, "device") >= row_count(all, DEVICES))
            return false;
        if (get_int(line, "round") == 0) {
            entry_free(entries[position]);
            entries[position] = xcalloc(1, sizeof(entry));
            row_clear(CASES, &entries[position]->row);
        }
        if (!entries[position])
            return false;
        fold_round(all, entries[position], line, start);
    }
}

static bool read_journal(FILE *file, const char *path, results *all, bool **finished, error *err) {
    bool damaged = false;
    json_auto_t *header = read_line(file, &damaged);
    run_row *run = row_add(all, RUNS);
    row_update(all, RUNS, run, json_object_get(header, "run"));
    if (!header && !damaged)
        return fail(err, "%s: the run has not begun", path);
    /* Only a shard may be empty. */
    if (run->planned_cases < (run->shard_count > 0 ? 0 : 1) || run->planned_cases > MAX_PLANNED)
        return fail(err, "%s: the journal's first line is damaged", path);
    add_rows(all, all, DEVICES, json_object_get(header, "devices"));
    add_rows(all, all, PROPERTIES, json_object_get(header, "properties"));

    size_t planned = (size_t)run->planned_cases;
    AUTO_FREE entry **entries = xcalloc(planned, sizeof(entry *));
    bool whole = read_rounds(file, all, entries, planned);
    if (finished)
        *finished = xcalloc(planned, sizeof **finished);
    run->complete = true;
    for (size_t position = 0; position < planned; position++) {
        bool done = entries[position] && entries[position]->finished;
        run->complete = run->complete && done;
        if (finished)
            (*finished)[position] = done;
        if (entries[position]) {
            add_case(all, entries[position], path, position);
            whole = add_samples(file, all, entries[position]) && whole;
        }
        entry_free(entries[position]);
    }
    return whole || fail(err, "%s: the journal is damaged", path);
}

bool journal_read(const char *path, results *all, bool **finished, error *err) {
    AUTO_FREE char *name = journal_file(path, "journal");
    FILE *file = fopen(name, "re");
    if (!file)
        return fail(err, "%s: %s", name, strerror(errno));
    bool read = read_journal(file, path, all, finished, err);
    (void)fclose(file);
    return read;
}
