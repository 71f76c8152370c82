#include "core/supervisor/rounds.h"

#include <math.h>

enum { MORE_ROUNDS = 5, MOST_ROUNDS = 9 };

/* Rounds that disagree get more; the most only while their block has taken less than this. */
static const double SHORT_BLOCK_S = 3.5;
/* A call this long is measured in one round. */
static const double SLOW_CALL_S = 1;
/* Two of an H100's steps of 15 MHz. More than that is throttling. */
static const double MOST_CLOCK_STEP = 0.016;
/* A GPU's timer does not resolve less, however many rounds there are. */
static const double GPU_RESOLUTION_S = 50e-9;

estimate round_time(const json_t *reply) {
    return median_of_list(json_object_get(reply, "samples_s"));
}

estimate rounds_add(rounds *done, const json_t *reply) {
    double clock_hz = median_of_list(json_object_get(reply, "samples_clock_hz")).median;
    done->lowest_hz = done->count == 0 ? clock_hz : fmin(done->lowest_hz, clock_hz);
    done->highest_hz = fmax(done->highest_hz, clock_hz);
    done->times = grow(done->times, (size_t)done->count, sizeof *done->times);
    done->times[done->count++] = round_time(reply);
    return combine_rounds(done->times, (size_t)done->count);
}

static double range_of(const rounds *done) {
    double lowest = INFINITY, highest = 0;
    for (int64_t i = 0; i < done->count; i++) {
        lowest = fmin(lowest, done->times[i].median);
        highest = fmax(highest, done->times[i].median);
    }
    return highest - lowest;
}

int64_t rounds_wanted(const rounds *done, double precision, bool on_gpu, double block_s) {
    estimate time = combine_rounds(done->times, (size_t)done->count);
    if (done->count < USUAL_ROUNDS)
        return time.median > SLOW_CALL_S ? done->count : USUAL_ROUNDS;
    bool is_short = block_s < SHORT_BLOCK_S;
    double allowed = 2 * precision;
    /* A card steps its clock for seconds on end, which two more rounds cannot average out. */
    if (!is_short && done->lowest_hz > 0)
        allowed += fmin(done->highest_hz / done->lowest_hz - 1, MOST_CLOCK_STEP);
    bool agree = relative_half_width(time) <= 2 * precision ||
                 range_of(done) <= allowed * time.median ||
                 (on_gpu && time.high - time.median <= GPU_RESOLUTION_S);
    bool enough = agree || done->count >= (is_short ? MOST_ROUNDS : MORE_ROUNDS);
    return enough ? done->count : done->count + 1;
}
