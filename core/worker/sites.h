/* The devices of this machine, as a worker finds and opens them. */
#ifndef WORKER_SITES_H
#define WORKER_SITES_H

#include "core/measure/trial.h"

/* Adds "cpu" and "gpus" to `reply`, as rows of the devices table; the GPUs only if the request has
 * a "gpu_library". If it asks for a "survey", also adds "cuda", even on failure, and "links". */
bool sites_describe(const json_t *request, json_t *reply, error *err);

/* Initialises the driver, without opening a GPU. */
bool sites_hold(const char *gpu_library, error *err);

/* The CPU for an index below 0. `exact` gives every buffer its own allocation. */
site *site_open(const char *gpu_library, int index, bool exact, error *err);

/* Takes the device's rates and memory budget, and the worker's share of the CPU, from a job. */
void site_configure(site *where, const json_t *job);

#endif
