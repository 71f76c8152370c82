/* One column of a comparison: any selection of the cases in a file. */
#ifndef COMPARE_SIDE_H
#define COMPARE_SIDE_H

#include "results/records.h"

/* The results must outlast it. */
typedef struct {
    const results *all;
    const case_row **rows;
    size_t count;
    char label[256];
    char backend[128]; /* if it was narrowed to one */
    bool names_device; /* it was narrowed by device or UUID */
    bool is_reference; /* it was not meant to hold the same cases as the others */
} side;

/* All cases of a file. */
side side_of(const results *all, const char *label);
void side_free(side *selection);

void side_keep(side *selection, bool (*wanted)(const side *, const case_row *, const void *context),
               const void *context);

#define SIDE_KEYS "backend device uuid host run"
/* Keeps the cases with this value under one of SIDE_KEYS; it is an error if there are none. */
bool side_narrow(side *selection, const char *key, const char *value, error *err);

static inline const run_row *side_run(const side *selection, const case_row *row) {
    return row_at(selection->all, RUNS, (size_t)row->run);
}

static inline const device_row *side_device(const side *selection, const case_row *row) {
    return device_of(selection->all, row);
}

static inline size_t side_case_index(const side *selection, const case_row *row) {
    return case_index(selection->all, row);
}

#endif
