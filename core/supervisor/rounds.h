/* The rounds of one case so far, and whether they are enough. */
#ifndef SUPERVISOR_ROUNDS_H
#define SUPERVISOR_ROUNDS_H

#include "results/stats.h"

enum { USUAL_ROUNDS = 3 };

/* All zero when empty; the owner frees `times`. */
typedef struct {
    estimate *times;
    int64_t count;
    double lowest_hz, highest_hz; /* of the SM clock; 0 on the CPU */
} rounds;

/* The median of the samples in a worker's reply, or in a journal's line. */
estimate round_time(const json_t *reply);

/* Takes in a worker's reply, and returns the case's time so far. */
estimate rounds_add(rounds *done, const json_t *reply);

/* How many to plan for, now that the case's block has taken `block_s`. */
int64_t rounds_wanted(const rounds *done, double precision, bool on_gpu, double block_s);

#endif
