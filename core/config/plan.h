/* A config expanded into the list of cases to run, each checked by its problem. */
#ifndef CONFIG_PLAN_H
#define CONFIG_PLAN_H

#include "core/config/config.h"
#include "core/supervisor/machine.h"

/* What the backends of one case have in common. It is kept as text, which is small. */
typedef struct {
    const benchmark *source;
    char *params;
    json_t *settings;
    char *inputs; /* the distribution, and a hash of each given tensor */
    double tensor_bytes, flops;
} workload;

typedef struct {
    const workload *work;
    const chosen_backend *backend;
    size_t tuning_index;
    int gpu;         /* CUDA's number, or -1 for the CPU */
    json_t *device;  /* its row; NULL for a GPU that a dry run only supposes */
    size_t position; /* in the whole sweep; the same on all devices */
} planned_case;

typedef struct {
    config *source;
    const machine *host;
    planned_case *cases;
    size_t count;
    workload **workloads;
    size_t workload_count;
    uint64_t hash; /* of every case's identity, in order */
} plan;

/* Whether the GPUs must be looked for. */
bool config_may_use_gpu(const config *source);

/* Keeps the cases that match any of `filters`, or all if there is none. A dry run also plans GPU
 * backends that this machine cannot run. The caller frees `all`, also after a failure. */
bool plan_build(plan *all, config *source, const machine *host, const json_t *filters, bool dry_run,
                worker_link *link, error *err);
void plan_free(plan *all);

/* The columns that identify a case in the results, but for its device. */
json_t *case_identity(const planned_case *item);
/* Those, and what else makes it a case of its own in a plan. */
json_t *case_key(const planned_case *item);
/* "matmul/gpu-cublas/m=64/n=64/...". `brief` leaves out values that are the default. */
void case_name(const planned_case *item, bool brief, char *text, size_t size);
/* "cpu", "gpu0", or "gpu0.1" for a part of a GPU. */
const char *case_device(const planned_case *item);
/* A request to a worker about a workload's problem. */
json_t *workload_request(const plan *all, const workload *work, const char *verb);
/* The same about a case: with its backend and its device. */
json_t *case_request(const plan *all, const planned_case *item, const char *verb);

#endif
