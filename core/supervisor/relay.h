/* Hands cases to one worker after another: when to replace it, and how to do that quickly. */
#ifndef SUPERVISOR_RELAY_H
#define SUPERVISOR_RELAY_H

#include "core/config/plan.h"

/* All zero but `link` before the first call. */
typedef struct {
    worker_link *link;
    worker_link anchor; /* an idle process without a context, which keeps the driver initialised */
    bool anchored;
    bool stale, on_gpu; /* of the present worker */
    int gpu;
    const catalog_entry *slowed_by; /* the backend that made its launches slower */
    json_t *gpu_backends;           /* the files used so far */
} relay;

/* Has a worker that is fit for the case answer a request to measure it. */
json_t *relay_measure(relay *workers, const planned_case *item, json_t *request);
/* The next case gets a fresh worker. */
void relay_renew(relay *workers);
/* Kills the worker, which the owner of `link` still has to wait for. */
void relay_close(relay *workers);

#endif
