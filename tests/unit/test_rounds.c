#include "unit.h"

#include "core/supervisor/rounds.h"

static const double PRECISION = 0.005, SHORT_S = 1, LONG_S = 10;

typedef struct {
    double microseconds, megahertz;
} outcome;

/* The rounds that a GPU case takes if they turn out like these, in turn and over again. */
static int64_t rounds_taken(const outcome outcomes[static 3], double block_s) {
    rounds done = {0};
    do {
        outcome next = outcomes[done.count % 3];
        json_auto_t *reply = json_pack("{s[f]s[f]}", "samples_s", 1e-6 * next.microseconds,
                                       "samples_clock_hz", 1e6 * next.megahertz);
        rounds_add(&done, reply);
    } while (done.count < rounds_wanted(&done, PRECISION, true, block_s));
    free(done.times);
    return done.count;
}

static void rounds_that_agree_are_three_and_slow_calls_get_one(void **state) {
    const outcome close[] = {{100, 1980}, {100.9, 1980}, {100.2, 1980}};
    const outcome slow[] = {{2e6, 1980}, {3e6, 1980}, {4e6, 1980}};
    assert_int_equal(rounds_taken(close, SHORT_S), 3);
    assert_int_equal(rounds_taken(slow, SHORT_S), 1);
}

static void rounds_that_disagree_get_more_the_shorter_their_block(void **state) {
    const outcome far[] = {{100, 1980}, {110, 1980}, {105, 1980}};
    assert_int_equal(rounds_taken(far, LONG_S), 5);
    assert_int_equal(rounds_taken(far, SHORT_S), 9);
}

static void a_step_of_the_clock_is_excused_in_a_long_block_but_throttling_is_not(void **state) {
    const outcome stepped[] = {{100, 1995}, {101.5, 1980}, {100, 1995}};
    const outcome steady[] = {{100, 1980}, {101.5, 1980}, {100, 1980}};
    const outcome throttled[] = {{100, 1980}, {110, 1800}, {100, 1980}};
    assert_int_equal(rounds_taken(stepped, LONG_S), 3);
    assert_true(rounds_taken(stepped, SHORT_S) > 3);
    assert_true(rounds_taken(steady, LONG_S) > 3);
    assert_int_equal(rounds_taken(throttled, LONG_S), 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rounds_that_agree_are_three_and_slow_calls_get_one),
        cmocka_unit_test(rounds_that_disagree_get_more_the_shorter_their_block),
        cmocka_unit_test(a_step_of_the_clock_is_excused_in_a_long_block_but_throttling_is_not)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
