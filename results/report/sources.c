#include "results/report/sources.h"

#include "results/compare/fleet.h"

#include <string.h>

enum { DATE_LENGTH = sizeof "2000-01-01" - 1 };

side side_copy(const side *from) {
    side copy = *from;
    size_t bytes = from->count * sizeof(const case_row *);
    copy.rows = memcpy(xmalloc(bytes), from->rows, bytes);
    return copy;
}

const char *source_started(const side *source) {
    const run_row *run =
        source->count ? side_run(source, source->rows[0]) : row_at(source->all, RUNS, 0);
    return run->started;
}

static void add_side(source_list *sources, side added) {
    sources->sides = grow(sources->sides, sources->count, sizeof added);
    sources->sides[sources->count++] = added;
}

/* ---- Histories ---- */

static bool in_run(const side *from, const case_row *row, const void *run) {
    return (size_t)row->run == *(const size_t *)run;
}

static int by_start(const void *left, const void *right) {
    const side *a = left, *b = right;
    int order = strcmp(source_started(a), source_started(b));
    return order ? order : (a->rows[0] > b->rows[0]) - (a->rows[0] < b->rows[0]);
}

static source_list runs_of(const side *operand) {
    source_list runs = {0};
    for (size_t run = 0; run < row_count(operand->all, RUNS); run++) {
        side part = side_copy(operand);
        side_keep(&part, in_run, &run);
        text_add(part.label, sizeof part.label, "@run=%zu", run);
        if (part.count > 0)
            add_side(&runs, part);
        else
            side_free(&part);
    }
    if (runs.count > 1)
        qsort(runs.sides, runs.count, sizeof(side), by_start);
    return runs;
}

static bool is_rerun(const side *file, const case_row *first, const case_row *second,
                     bool at_once) {
    const run_row *a = side_run(file, first), *b = side_run(file, second);
    char here[PLACE_BYTES], there[PLACE_BYTES];
    place_of(file, first, here);
    place_of(file, second, there);
    return (!at_once && strncmp(a->started, b->started, DATE_LENGTH) != 0) ||
           (strcmp(here, there) == 0 &&
            strcmp(side_device(file, first)->label, side_device(file, second)->label) == 0);
}

/* Whether a case ran again, on the same device or another day. Shards and fleets are no history. */
static bool is_history(const source_list *runs) {
    matching cases = match_cases(runs->sides, runs->count);
    /* A job may run over midnight. */
    bool found = false, at_once = is_fleet_job(runs->sides);
    for (size_t line = 0; line < cases.count && !found; line++) {
        const case_row *first = NULL;
        for (size_t run = 0; run < runs->count; run++) {
            const case_row *row = matched_row(&cases, line, run);
            found |= first && row && is_rerun(runs->sides, first, row, at_once);
            first = first ? first : row;
        }
    }
    matching_free(&cases);
    return found;
}

static void add_operand(source_list *sources, const side *operand, size_t hidden_length) {
    side named = *operand;
    text_set(named.label, sizeof named.label, "%s", operand->label + hidden_length);
    source_list runs = runs_of(&named);
    if (runs.count > 1 && !operand->is_reference && is_history(&runs))
        for (size_t run = 0; run < runs.count; run++)
            add_side(sources, side_copy(&runs.sides[run]));
    else
        add_side(sources, side_copy(&named));
    sources_free(&runs);
}

/* ---- All sources ---- */

/* Folders that all files share tell nothing apart. Baselines have a name and no folder. */
static size_t shared_folder_length(const side *operands, size_t count, const char *label) {
    size_t length = strlen(label);
    for (size_t i = 0; i < count; i++)
        while (!operands[i].is_reference && length > 0 &&
               (label[length - 1] != '/' || strncmp(label, operands[i].label, length) != 0))
            length--;
    return length;
}

source_list sources_of(const side *operands, size_t count) {
    source_list sources = {0};
    for (const side *operand = operands; operand < operands + count; operand++)
        add_operand(&sources, operand,
                    operand->is_reference ? 0
                                          : shared_folder_length(operands, count, operand->label));
    sources.numbers = xcalloc(sources.count, sizeof *sources.numbers);
    for (size_t index = 0; index < sources.count; index++) {
        const side *source = &sources.sides[index];
        sources.numbers[index] = xcalloc(row_count(source->all, CASES), sizeof(int64_t));
        for (size_t i = 0; i < source->count; i++)
            sources.numbers[index][side_case_index(source, source->rows[i])] =
                (int64_t)sources.case_count++;
        if (sources.latest == 0 ||
            strcmp(source_started(source), source_started(&sources.sides[sources.latest])) >= 0)
            sources.latest = index;
    }
    return sources;
}

void sources_free(source_list *sources) {
    for (size_t index = 0; index < sources->count; index++) {
        side_free(&sources->sides[index]);
        free(sources->numbers ? sources->numbers[index] : NULL);
    }
    free(sources->sides);
    free(sources->numbers);
    *sources = (source_list){0};
}
