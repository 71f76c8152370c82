/* Results in memory: flat tables of fixed rows. Each table's columns are listed once, here, and
 * that list drives the journal, the HDF5 file and the exports. docs/format.md explains them. */
#ifndef RESULTS_RECORDS_H
#define RESULTS_RECORDS_H

#include "support/json.h"

#include <string.h>

enum { FORMAT_VERSION = 1, MAX_SHARDS = 10000 };

/* clang-format off */
#define RUN_COLUMNS(X) \
    X(TEXT, name) X(TEXT, started) X(TEXT, bench_version) X(TEXT, host) X(TEXT, os) X(TEXT, cpu) \
    X(TEXT, compiler) X(INT, seed) X(INT, planned_cases) X(FLAG, complete) X(TEXT, plan_hash) \
    X(TEXT, command) X(TEXT, config) X(INT, shard) X(INT, shard_count) X(TEXT, sweep_hash)

#define PROPERTY_COLUMNS(X) X(INT, run) X(TEXT, kind) X(TEXT, name) X(TEXT, value)

#define DEVICE_COLUMNS(X) \
    X(INT, run) X(TEXT, label) X(TEXT, name) X(TEXT, uuid) X(TEXT, pci_address) X(TEXT, vbios) \
    X(TEXT, driver_version) X(TEXT, cuda_version) X(TEXT, compute_capability) \
    X(INT, memory_bytes) X(INT, cache_bytes) X(INT, processors) X(REAL, clock_hz) \
    X(REAL, memory_clock_hz) X(REAL, power_limit_w) X(REAL, peak_bytes_per_s) \
    X(INT, memory_limit_bytes) X(FLAG, unified_memory)

#define CASE_COLUMNS(X) \
    X(INT, run) X(INT, device) X(TEXT, plugin) X(INT, revision) X(TEXT, backend) X(JSON, params) \
    X(JSON, tuning) X(JSON, defaults) X(TEXT, inputs) X(TEXT, cache) X(TEXT, load) \
    X(FLAG, transfers) X(INT, iterations) X(TEXT, status) X(TEXT, message) X(FLAG, verified) \
    X(REAL, median_s) X(REAL, ci_low_s) X(REAL, ci_high_s) X(REAL, call_s) X(REAL, total_s) \
    X(REAL, setup_s) X(REAL, rel_l2_error) X(REAL, max_abs_error) X(TEXT, checksum) \
    X(TEXT, reference) X(REAL, flops) X(REAL, bytes) X(REAL, peak_flops) X(TEXT, method) \
    X(INT, rounds) X(INT, calls_per_sample) X(INT, buffer_sets) X(FLAG, throttled) \
    X(TEXT, throttle_reasons) X(REAL, temperature_c) X(REAL, power_w) X(REAL, energy_j) \
    X(INT, other_processes) X(FLAG, tight_budget) X(TEXT, round_ratios) X(INT, position)

#define SAMPLE_COLUMNS(X) X(INT, case_row) X(INT, round) X(REAL, time_s) X(REAL, clock_hz)

#define FIGURE_COLUMNS(X) \
    X(INT, case_row) X(TEXT, name) X(REAL, value) X(TEXT, unit) X(TEXT, better) X(TEXT, text)

#define TENSOR_COLUMNS(X) \
    X(INT, case_row) X(TEXT, name) X(TEXT, role) X(TEXT, dtype) X(JSON, shape) X(INT, count)
/* clang-format on */

typedef enum { COLUMN_TEXT, COLUMN_JSON, COLUMN_INT, COLUMN_FLAG, COLUMN_REAL } column_type;

/* Texts are never NULL; an unknown real is NaN. */
#define FIELD_TEXT const char *
#define FIELD_JSON const char *
#define FIELD_INT int64_t
#define FIELD_FLAG int64_t
#define FIELD_REAL double
#define DECLARE_FIELD(type, name) FIELD_##type name;

typedef struct {
    RUN_COLUMNS(DECLARE_FIELD)
} run_row;

typedef struct {
    PROPERTY_COLUMNS(DECLARE_FIELD)
} property_row;

typedef struct {
    DEVICE_COLUMNS(DECLARE_FIELD)
} device_row;

typedef struct {
    CASE_COLUMNS(DECLARE_FIELD)
} case_row;

typedef struct {
    SAMPLE_COLUMNS(DECLARE_FIELD)
} sample_row;

typedef struct {
    FIGURE_COLUMNS(DECLARE_FIELD)
} figure_row;

typedef struct {
    TENSOR_COLUMNS(DECLARE_FIELD)
    /* Where the values are, which is not stored: in a dataset of an HDF5 file or, if `dataset` is
     * NULL, in a journal's file of float64, from element `offset` on. */
    const char *file, *dataset;
    int64_t offset;
} tensor_row;

typedef struct {
    const char *name;
    column_type type;
    size_t offset;
} column;

typedef struct {
    const char *name;
    size_t row_size;
    const column *columns;
    size_t column_count;
} schema;

/* The last three are sorted by case_row, which is their first column. */
typedef enum { RUNS, PROPERTIES, DEVICES, CASES, SAMPLES, FIGURES, TENSORS, TABLE_COUNT } table_id;

extern const schema schemas[TABLE_COUNT];

typedef struct {
    char *rows;
    size_t count;
} row_list;

/* All zero when empty. It owns its texts. */
typedef struct {
    row_list tables[TABLE_COUNT];
    struct text_block *texts;
} results;

void results_free(results *all);

/* A copy that lasts as long as the results. */
const char *results_keep(results *all, const char *text, size_t length);

/* Makes every field of a row empty. */
void row_clear(table_id id, void *row);
/* Appends an empty row; earlier pointers into this table become invalid. */
void *row_add(results *all, table_id id);
/* Sets the fields for which `fields` has a member other than null. */
void row_update(results *all, table_id id, void *row, const json_t *fields);
json_t *row_to_json(table_id id, const void *row);

static inline size_t row_count(const results *all, table_id id) {
    return all->tables[id].count;
}

static inline void *row_at(const results *all, table_id id, size_t index) {
    return all->tables[id].rows + index * schemas[id].row_size;
}

/* For rows_of_case. */
static inline size_t case_index(const results *all, const case_row *row) {
    return (size_t)(row - (const case_row *)row_at(all, CASES, 0));
}

static inline const device_row *device_of(const results *all, const case_row *row) {
    return row_at(all, DEVICES, (size_t)row->device);
}

static inline bool is_ok(const case_row *row) {
    return strcmp(row->status, "ok") == 0;
}

static inline bool is_text(const column *field) {
    return field->type == COLUMN_TEXT || field->type == COLUMN_JSON;
}

/* The samples, figures or tensors of one case. */
const void *rows_of_case(const results *all, table_id id, size_t case_index, size_t *count);

#endif
