/* Runs a plan: blocks of cases, each measured in a few rounds, each round in a fresh worker.
 * Several GPUs work at the same time, each with a thread here and a worker of its own. */
#ifndef SUPERVISOR_SCHEDULE_H
#define SUPERVISOR_SCHEDULE_H

#include "core/config/plan.h"
#include "results/journal.h"

typedef struct {
    bool verify_only, save_tensors, exact_buffers, in_turn;
    json_t
        *lines; /* if set, this list gets the journal's lines instead, and no progress is shown */
} run_modes;

/* Runs the cases that are not `finished` (which may be NULL) into the journal, until all are done
 * or the user interrupts. A case that fails is no failure here. */
bool schedule_run(const plan *all, const bool *finished, const json_t *header, run_modes modes,
                  worker_link *link, journal *log, error *err);

#endif
