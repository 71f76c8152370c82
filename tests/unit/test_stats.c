#include "unit.h"

#include "results/stats.h"

#include <bench/numeric.h>

enum { TRIALS = 4000 };

static void medians_of_few_samples(void **state) {
    const double samples[] = {5, 1, 4, 2};
    assert_true(median_of_samples(samples, 4).median == 3);
    assert_true(median_of_samples(samples, 3).median == 4);
    assert_true(median_of_samples(samples, 1).median == 5);
    assert_true(isnan(median_of_samples(samples, 1).low));
    assert_true(isnan(median_of_samples(samples, 0).median));
}

static void the_interval_of_skewed_samples_covers_their_median(void **state) {
    uint64_t position = 0;
    for (size_t count = 6; count <= 200; count *= 3) {
        int covered = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            double samples[200];
            for (size_t i = 0; i < count; i++)
                samples[i] = exp(bench_normal(1, position++));
            estimate found = median_of_samples(samples, count);
            covered += found.low <= 1 && 1 <= found.high;
        }
        assert_in_range(covered, TRIALS * 94 / 100, TRIALS * 995 / 1000);
    }
}

static void check_coverage_of_rounds(double deviation) {
    uint64_t position = 0;
    for (size_t count = 2; count <= 9; count++) {
        int covered = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            estimate rounds[9];
            for (size_t i = 0; i < count; i++) {
                double median = 100 + deviation * bench_normal(2, position++);
                rounds[i] = (estimate){median, median - 0.01, median + 0.01};
            }
            estimate found = combine_rounds(rounds, count);
            covered += found.low <= 100 && 100 <= found.high;
        }
        assert_in_range(covered, TRIALS * 92 / 100, TRIALS * 97 / 100);
    }
}

static void the_interval_of_rounds_covers_noise_between_processes(void **state) {
    check_coverage_of_rounds(0.3);
    check_coverage_of_rounds(1);
    check_coverage_of_rounds(3);
    check_coverage_of_rounds(10);
}

static void near_rounds_are_averaged_and_a_far_one_counts_as_one_percent(void **state) {
    const estimate near[] = {{100}, {100.6}, {100}}, far[] = {{100}, {900}, {100}, {100}};
    assert_true(fabs(combine_rounds(near, 3).median - 100.2) < 1e-9);
    assert_true(fabs(combine_rounds(far, 4).median - 100.25) < 1e-9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(medians_of_few_samples),
        cmocka_unit_test(the_interval_of_skewed_samples_covers_their_median),
        cmocka_unit_test(near_rounds_are_averaged_and_a_far_one_counts_as_one_percent),
        cmocka_unit_test(the_interval_of_rounds_covers_noise_between_processes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
