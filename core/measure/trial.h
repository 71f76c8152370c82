/* One round of one case inside a worker: the state that the files of this folder share. */
#ifndef MEASURE_TRIAL_H
#define MEASURE_TRIAL_H

#include "core/measure/budget.h"
#include "core/measure/pool.h"
#include "core/measure/watchdog.h"
#include "results/array.h"
#include "support/json.h"

/* An open device. */
typedef struct {
    const device *dev;
    void *stream;
    size_t cache_bytes;
    pool memory, pinned;
    size_t budget_bytes;        /* 0 for none */
    region flush;               /* zeros that a GPU reads to empty its cache */
    pool_mark kept;             /* memory below this outlives a case */
    double rated_hz, rested_hz; /* the SM clock by the data sheet, and after a long rest */
    double fresh_launch_cycles; /* what empty launches took before the first case */
} site;

/* Equal copies of a tensor, `stride` apart, each between two guards. */
typedef struct {
    char *base;
    size_t bytes, stride;
    int copies;
    uint64_t checksum; /* of what the core last wrote */
    void *staging;     /* the host's side of `transfers` */
} buffer;

typedef struct {
    const char *name;
    bench_value value;
    char *owned_text;
} named_value;

/* A verification in progress. */
typedef struct {
    site *where;
    void *const *data;
    tally *tallies;
    bool use_expected;
    bench_status verdict; /* of the first comparison that failed */
    int failed_tensor;
    error reason;
} check;

typedef struct {
    bench_case c; /* first, so that a plugin's pointer is the trial's */
    const bench_problem *problem;
    const bench_backend *backend;
    const bench_reference *reference;
    json_t *job, *settings, *reply;

    named_value *values;
    size_t value_count;
    bench_tensor *tensors[BENCH_MAX_TENSORS];
    array given[BENCH_MAX_TENSORS]; /* from `inputs` and `expected` */

    site *site, *host;
    buffer buffers[BENCH_MAX_TENSORS + 2]; /* the tensors, packed constants, the workspace */
    size_t guard_bytes;
    budget funds;
    int max_sets, set_count;
    bench_buffers sets[BENCH_MAX_SETS];
    void **pointers;
    bool cold, transfers;

    check *check;
    enum { DESCRIBING, SETTING_UP, RUNNING } stage;

    error message; /* the plugin's */
    error misuse;  /* a service that it used wrongly */
    error err;
    bench_status failure; /* what `err` amounts to */
} trial;

/* Fails a trial with another status than BENCH_ERROR. */
#define fail_as(t, status, ...) ((t)->failure = (status), fail(&(t)->err, __VA_ARGS__))

/* ---- case.c: the case as plugins see it ---- */
trial *trial_new(json_t *job, const bench_problem *problem, const bench_backend *backend);
void trial_free(trial *t);
/* Has the problem declare its tensors. */
bool trial_describe(trial *t);
/* The declarations: name, role, dtype, shape and bytes of each. */
json_t *trial_tensors(const trial *t);
/* Turns what a plugin returned from `phase` into the trial's failure. */
bool plugin_ok(trial *t, const char *phase, bench_status status);
/* Calls into the plugin, if `step` exists, under the time limit. */
bool call_step(trial *t, const char *phase, bench_step step, const bench_buffers *b);
/* Whether a service is in order; records the misuse if not. */
bool service_allowed(trial *t, bool allowed, const char *service, const char *rule);

/* ---- buffers.c: tensors in memory ---- */
bool buffers_allocate(trial *t);
void buffers_free(trial *t);
/* The memory that one set keeps busy. */
size_t buffers_footprint(const trial *t);
/* Fills the tensors of one role in set 0. A decoy ignores the user's values. */
bool buffers_fill(trial *t, bench_role role, uint64_t seed, bool decoy);
/* Poisons set 0's outputs and makes the other sets in use equal to it. */
bool buffers_reset(trial *t);
/* Takes note of the packed constants, which must not change from here on. */
bool buffers_seal(trial *t);
/* Checks guards and inputs, and gives a checksum of each set's outputs. */
bool buffers_audit(trial *t, uint64_t *output_sums);
bool buffers_evict(trial *t);
/* Copies a set's inputs from the host, or its outputs to the host. */
bool buffers_transfer(trial *t, bench_role role, int set, error *err);
bool is_poison(const bench_tensor *tensor, const unsigned char *element);
void *service_workspace(bench_case *c, size_t bytes);
void *service_packed(bench_case *c, size_t bytes);

/* ---- verify.c: the verdict on outputs ---- */
/* `first_filling` also checks the user's `expected` and reports the error figures. */
bool verify_set(trial *t, int set, bool first_filling);
void *service_scratch(bench_case *c, size_t bytes);
double *service_read(bench_case *c, int tensor);
bench_status service_expect(bench_case *c, const bench_expectation *expectation, size_t size);

/* ---- sampler.c: timing ---- */
typedef struct {
    trial *t;
    bench_step step;
    batch work;
    bool evicts, recorded;
    bool guessed; /* the estimate is the first call, which may have been slow for being the first */
    double first_call_s, call_estimate_s;
    double enqueue_s; /* how long the latest plain call kept the host */
} sampler;

/* One call on set 0, waited for. */
bool sampler_call(sampler *s, double *seconds);
/* Chooses how many calls and sets make a sample, prepares those sets and records the batch. */
bool sampler_plan(sampler *s);
/* Adds the samples, and what else was observed, to the reply. */
bool sampler_measure(sampler *s);
/* Runs the batch once more; the outputs' checksums are those at the end of the timed interval. */
bool sampler_replay(sampler *s, uint64_t *output_sums);
bench_status service_time(bench_case *c, bench_step candidate, double *seconds);

/* ---- wear.c: what a case leaves behind ---- */
bool wear_before(trial *t);
/* Resets the device. The reply's "spent" asks for a new process, and "slowed" for one before any
 * other backend runs. */
void wear_after(trial *t);

/* ---- round.c: the steps in order ---- */
/* Measures and verifies; the outcome is in t->reply. */
void trial_run(trial *t);
/* Puts the status and the message into t->reply. */
void trial_conclude(trial *t, bool passed);

#endif
