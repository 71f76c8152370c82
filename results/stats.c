#include "results/stats.h"

#include "support/support.h"

#include <math.h>
#include <string.h>

static const double Z_95 = 1.959964, STEADIED_WITHIN = 0.01;

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

void sort_numbers(double *numbers, size_t count) {
    qsort(numbers, count, sizeof *numbers, ascending);
}

estimate median_of_samples(const double *samples, size_t count) {
    if (count < 2)
        return (estimate){count ? samples[0] : NAN, NAN, NAN};
    AUTO_FREE double *sorted =
        memcpy(xmalloc(count * sizeof *samples), samples, count * sizeof *samples);
    sort_numbers(sorted, count);
    /* How many samples lie below the true median is binomial. */
    double rank = floor(((double)count + 1 - Z_95 * sqrt((double)count)) / 2);
    size_t outside = rank > 1 ? (size_t)rank - 1 : 0;
    return (estimate){(sorted[(count - 1) / 2] + sorted[count / 2]) / 2, sorted[outside],
                      sorted[count - 1 - outside]};
}

estimate median_of_list(const json_t *list) {
    AUTO_FREE double *numbers = xcalloc(json_array_size(list), sizeof *numbers);
    for (size_t i = 0; i < json_array_size(list); i++)
        numbers[i] = json_number_value(json_array_get(list, i));
    return median_of_samples(numbers, json_array_size(list));
}

static double student_95(size_t freedom) {
    static const double exact[] = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447};
    double n = (double)freedom;
    return freedom <= COUNT(exact) ? exact[freedom - 1] : Z_95 + 2.3723 / n + 3.2 / (n * n);
}

/* A GPU's rounds fall into groups a clock step apart, and a plain median would jump between them.
 */
static double steadied_median(const double *medians, size_t count) {
    double median = median_of_samples(medians, count).median, limit = STEADIED_WITHIN * median;
    double shift = 0;
    for (size_t i = 0; i < count; i++)
        shift += fmin(fmax(medians[i] - median, -limit), limit);
    return median + shift / (double)count;
}

estimate combine_rounds(const estimate *rounds, size_t count) {
    if (count < 2)
        return count ? rounds[0] : (estimate){NAN, NAN, NAN};
    AUTO_FREE double *medians = xmalloc(count * sizeof *medians);
    double n = (double)count, mean = 0, squares = 0, within = 0;
    for (size_t i = 0; i < count; i++) {
        medians[i] = rounds[i].median;
        mean += medians[i] / n;
        within += (rounds[i].high - rounds[i].low) / 2 / n;
    }
    for (size_t i = 0; i < count; i++)
        squares += (medians[i] - mean) * (medians[i] - mean);
    double deviation = sqrt(squares / (n - 1)), median = steadied_median(medians, count);
    /* Of rounds far apart it is the median, which varies about a sixth more than their mean. */
    bool far_apart = count > 2 && deviation > 2 * STEADIED_WITHIN * median;
    double between = student_95(count - 1) * deviation * (far_apart ? 1.16 : 1);
    double half = fmax(between, within) / sqrt(n);
    return (estimate){median, fmax(median - half, 0), median + half};
}

double relative_half_width(estimate value) {
    return (value.high - value.low) / 2 / value.median;
}

double round_deviation(estimate value, size_t count) {
    /* The lower end may have been cut off at zero. */
    double half = (value.high - value.median) / value.median;
    return half * sqrt((double)count) / (count > 1 ? student_95(count - 1) : Z_95);
}
