/* Medians with their 95% intervals. */
#ifndef RESULTS_STATS_H
#define RESULTS_STATS_H

#include "support/json.h"

#include <stddef.h>

/* What the data cannot give is NaN. */
typedef struct {
    double median, low, high;
} estimate;

void sort_numbers(double *numbers, size_t count);

/* The interval lies between two of the samples and assumes no distribution. */
estimate median_of_samples(const double *samples, size_t count);
estimate median_of_list(const json_t *list);

/* The mean of the rounds' medians, each held within 1% of the middle one. The interval is
 * Student's, from how far the rounds disagree, and never narrower than the samples within them
 * support. */
estimate combine_rounds(const estimate *rounds, size_t count);

double relative_half_width(estimate value);

/* The relative deviation of one round that an estimate from `count` of them implies. */
double round_deviation(estimate value, size_t count);

#endif
