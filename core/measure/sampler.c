/* Timing: how many calls on how many sets make a sample, and when there are enough samples. */
#include "core/measure/trial.h"
#include "results/stats.h"

enum { MIN_SAMPLES = 5, FEWER_SAMPLES = 3, MAX_SAMPLES = 1000, MAX_PLAIN_CALLS = 31 };

/* Above this, one call is a sample that needs no warm-up of its own. */
static const double LONG_CALL_S = 5e-3;
/* Above this, one sample says as much about a later round as several. */
static const double STEADY_CALL_S = 30e-3;
/* Below this, a call is sure to get all its rounds. */
static const double REPEATED_CALL_S = 0.5;
/* Above this, one sample must do, and the first call stands for the plain ones. */
static const double VERY_LONG_CALL_S = 5;
/* An H100 idles within 0.8% of its rated clock. Just after heavy work it runs below that clock
 * or, for a while, 1.5% above it. */
static const double ON_CLOCK_WITHIN = 0.011, THROTTLED_BELOW = 0.97;
/* Shares of a long first call: the most that the host takes, and its distance from a sample. */
static const double PROMPT_WITHIN = 0.03, TYPICAL_WITHIN = 0.01;
/* Shorter calls need only the absolute precision of one this long: launches differ by more from
 * process to process, however many samples there are. */
static const double SHORT_GPU_CALL_S = 4e-6;
static const double CPU_SAMPLES_PER_S = 500;
static const double REST_STEP_S = 2e-3, MAX_REST_S = 0.3;
static const double SUSTAINED_SAMPLE_S = 0.02, SETTLE_WINDOW_S = 0.25, MAX_SETTLE_S = 5;
static const double SETTLED_WITHIN = 0.005, ENERGY_WINDOW_S = 0.6;

static const char *const METHOD_NAMES[] = {"graph", "gated-events", "events", "clock"};

typedef struct {
    double seconds[MAX_SAMPLES], clock_hz[MAX_SAMPLES];
    size_t count;
} samples;

static bool enqueue_calls(void *context, int64_t calls, error *err) {
    const sampler *s = context;
    trial *t = s->t;
    int set = 0;
    t->message.text[0] = '\0';
    for (int64_t call = 0; call < calls; call++) {
        if (t->transfers && !buffers_transfer(t, BENCH_INPUT, set, err))
            return false;
        bench_status status = s->step(&t->c, &t->sets[set]);
        if (status != BENCH_OK)
            return plugin_ok(t, "run", status);
        if (t->transfers && !buffers_transfer(t, BENCH_OUTPUT, set, err))
            return false;
        set = set + 1 == t->set_count ? 0 : set + 1;
    }
    return true;
}

static int64_t total_calls(const sampler *s) {
    return s->work.calls * s->work.repeats + s->work.extra;
}

static bool is_sustained(const trial *t) {
    return strcmp(get_text(t->settings, "load"), "sustained") == 0;
}

bool sampler_call(sampler *s, double *seconds) {
    trial *t = s->t;
    watchdog_enter("run", 0);
    if (!t->site->dev->wait(&t->err))
        return false;
    double start = now();
    if (!enqueue_calls(s, 1, &t->err))
        return false;
    s->enqueue_s = now() - start;
    bool finished = t->site->dev->wait(&t->err);
    *seconds = now() - start;
    if (!finished || !t->site->dev->wait_all(&t->err))
        return fail_within(&t->err, "run");
    return plugin_ok(t, "run", BENCH_OK);
}

static bool is_near(double clock_hz, double usual_hz) {
    return fabs(clock_hz - usual_hz) <= ON_CLOCK_WITHIN * usual_hz;
}

/* Waits until the card is back at its boost clock. A card that stays at another, because it is
 * locked or boosts past its rating, is held to that one from then on. */
static bool rest(trial *t) {
    site *gpu = t->site;
    double wiping_s = gpu->memory.quiet_at - now();
    if (wiping_s > 0)
        pause_for(wiping_s);
    double deadline = now() + MAX_REST_S, clock_hz = 0;
    while (gpu->dev->clock && !is_sustained(t)) {
        if (!gpu->dev->clock(&clock_hz, &t->err))
            return false;
        if (now() > deadline)
            gpu->rested_hz = clock_hz;
        if (is_near(clock_hz, gpu->rated_hz) || is_near(clock_hz, gpu->rested_hz))
            break;
        pause_for(REST_STEP_S);
    }
    return true;
}

static bool take_sample(sampler *s, double *seconds, double *clock_hz) {
    trial *t = s->t;
    timing_method method;
    watchdog_enter("run", 3 * s->call_estimate_s * (double)(total_calls(s) - 1));
    do {
        method = s->work.method;
        if (!rest(t) || (s->evicts && !buffers_evict(t)) ||
            !t->site->dev->time(&s->work, seconds, clock_hz, &t->err))
            return false;
    } while (s->work.method != method);
    *seconds /= (double)total_calls(s);
    return true;
}

/* ---- Planning a sample ---- */

static bool record(sampler *s, int64_t calls, int64_t repeats, int64_t extra) {
    trial *t = s->t;
    /* A lone call on set 0 is the same every time, and thousands of launches record slowly. */
    if (s->recorded && total_calls(s) == 1 && calls * repeats + extra == 1)
        return true;
    t->site->dev->discard(&s->work);
    s->work = (batch){.enqueue = enqueue_calls,
                      .context = s,
                      .calls = calls,
                      .repeats = repeats,
                      .extra = extra,
                      .method = s->work.method};
    watchdog_enter("run", 0);
    s->recorded = t->site->dev->record(&s->work, &t->err);
    /* A call that failed under capture only chose the method. */
    t->failure = BENCH_ERROR;
    return s->recorded;
}

static bool time_one_call(sampler *s) {
    double clock_hz;
    s->evicts = s->t->cold;
    return record(s, 1, 1, 0) && take_sample(s, &s->call_estimate_s, &clock_hz);
}

/* A power of two, so that noise in the estimate seldom changes it. */
static int64_t calls_per_sample(const sampler *s) {
    const device *dev = s->t->site->dev;
    double calls = exp2(round(log2(dev->sample_seconds / fmax(s->call_estimate_s, 1e-9))));
    return (int64_t)fmin(fmax(calls, 1), (double)dev->max_calls);
}

/* Sets that together overflow the cache evict one another, and a sample then starts with the
 * write-backs that its predecessor left. Fewer sets are each used once, after a flush. */
static int64_t choose_sets(sampler *s, int64_t calls) {
    trial *t = s->t;
    bool overflows = (size_t)t->max_sets * buffers_footprint(t) >= 3 * t->site->cache_bytes;
    bool rotates = overflows && t->max_sets <= 2 * calls;
    s->evicts = t->cold && !rotates;
    t->set_count = rotates || calls > t->max_sets ? t->max_sets : (int)calls;
    return s->evicts ? t->set_count : (int64_t)round_up((size_t)calls, (size_t)t->set_count);
}

static bool estimate_call(sampler *s) {
    const json_t *earlier = json_object_get(s->t->job, "earlier");
    for (size_t i = 0; i < COUNT(METHOD_NAMES); i++)
        if (strcmp(get_text(earlier, "method"), METHOD_NAMES[i]) == 0) {
            s->work.method = (timing_method)i;
            s->call_estimate_s = get_real(earlier, "call_estimate_s");
            return true;
        }
    s->guessed = s->first_call_s > VERY_LONG_CALL_S && get_int(s->t->settings, "iterations") == 0;
    s->call_estimate_s = s->guessed ? s->first_call_s : 0;
    return s->guessed || time_one_call(s);
}

bool sampler_plan(sampler *s) {
    trial *t = s->t;
    if (!estimate_call(s))
        return false;
    int64_t iterations = get_int(t->settings, "iterations"), repeats = 1, extra = 0;
    int64_t calls = choose_sets(s, iterations ? t->site->dev->max_calls : calls_per_sample(s));
    if (iterations) {
        calls = iterations < calls ? iterations : calls;
        t->set_count = calls < t->set_count ? (int)calls : t->set_count;
        s->evicts = t->cold;
        repeats = iterations / calls;
        extra = iterations % calls;
    } else if (is_sustained(t) && !s->evicts) {
        repeats =
            (int64_t)ceil(SUSTAINED_SAMPLE_S / (fmax(s->call_estimate_s, 1e-8) * (double)calls));
    }
    if (!buffers_reset(t) || !t->site->dev->wait(&t->err))
        return false;
    for (int set = 1; set < t->set_count; set++)
        if (!call_step(t, "prepare", t->backend->prepare, &t->sets[set]))
            return false;
    return record(s, calls, repeats, extra);
}

/* Half a sample's length, with the cache treated as it will be later: candidates that differ by a
 * percent change places otherwise. Sets that would need preparing are left out. */
static bool time_candidate(sampler *s, double *seconds) {
    trial *t = s->t;
    double clock_hz, sample = 0;
    if (!rest(t) || !sampler_call(s, seconds))
        return false;
    /* The host loads code before it launches, so a long call that began at once was a fair one. */
    if (*seconds > STEADY_CALL_S && s->enqueue_s < PROMPT_WITHIN * *seconds) {
        *seconds -= s->enqueue_s;
        return true;
    }
    if (!time_one_call(s))
        return false;
    *seconds = s->call_estimate_s;
    if (*seconds > LONG_CALL_S || get_flag(t->job, "verify_only"))
        return true;
    int64_t calls =
        t->cold && t->backend->prepare ? 1 : choose_sets(s, (calls_per_sample(s) + 1) / 2);
    if (!buffers_reset(t) || !record(s, calls, 1, 0))
        return false;
    *seconds = INFINITY;
    for (int i = 0; i < FEWER_SAMPLES; i++) {
        if (!take_sample(s, &sample, &clock_hz))
            return false;
        /* The first is a warm-up, and misses the write-backs of a call before it. */
        *seconds = i == 0 ? *seconds : fmin(*seconds, sample);
    }
    return true;
}

bench_status service_time(bench_case *c, bench_step candidate, double *seconds) {
    trial *t = (trial *)c;
    if (!service_allowed(t, t->stage == SETTING_UP, "bench_time", "is for setup only"))
        return BENCH_ERROR;
    sampler s = {.t = t, .step = candidate};
    bool transfers = t->transfers;
    t->transfers = false;
    bool timed = time_candidate(&s, seconds);
    t->set_count = 1;
    t->site->dev->discard(&s.work);
    t->transfers = transfers;
    watchdog_enter("setup", 0);
    if (timed)
        return BENCH_OK;
    bench_status status = t->failure;
    t->message = t->err;
    t->failure = BENCH_ERROR;
    return status;
}

/* ---- Sampling ---- */

static bool add_sample(sampler *s, samples *taken) {
    timing_method method = s->work.method;
    double seconds, clock_hz;
    if (!take_sample(s, &seconds, &clock_hz))
        return false;
    /* Samples by different methods do not mix. */
    if (s->work.method != method)
        taken->count = 0;
    if (taken->count < MAX_SAMPLES) {
        taken->seconds[taken->count] = seconds;
        taken->clock_hz[taken->count++] = clock_hz;
    }
    return true;
}

/* The CPU's samples can last microseconds, and with a cold cache they scatter too widely for any
 * number to reach the precision. Thousands a case would only fill the journal and the memory. */
static size_t most_samples(const trial *t) {
    double most = get_real(t->settings, "max_time_s") * CPU_SAMPLES_PER_S;
    return t->site->dev->is_gpu ? MAX_SAMPLES : (size_t)fmin(most, MAX_SAMPLES);
}

/* Later rounds are there for the differences between processes, which dwarf those within. */
static size_t least_samples(const sampler *s) {
    const trial *t = s->t;
    double call_s = s->call_estimate_s;
    bool later = get_int(t->job, "round") > 0, on_gpu = t->site->dev->is_gpu;
    bool more_follow = on_gpu && get_int(t->job, "rounds") > 1 && call_s < REPEATED_CALL_S;
    if (call_s > (later || more_follow ? STEADY_CALL_S : VERY_LONG_CALL_S))
        return 1;
    /* By the third, a heavy call has reached the power limit and must rest. */
    if (later && on_gpu && call_s > LONG_CALL_S)
        return 2;
    return later || call_s > LONG_CALL_S ? FEWER_SAMPLES : MIN_SAMPLES;
}

static bool is_precise(const trial *t, const samples *taken) {
    estimate time = median_of_samples(taken->seconds, taken->count);
    double scale_s = fmax(time.median, t->site->dev->is_gpu ? SHORT_GPU_CALL_S : 0);
    return (time.high - time.low) / 2 <= get_real(t->settings, "precision") * scale_s;
}

static bool sample_until_precise(sampler *s, samples *taken) {
    size_t least = least_samples(s);
    double deadline = now() + get_real(s->t->settings, "max_time_s");
    for (;;) {
        if (!add_sample(s, taken))
            return false;
        if (least == 1 || (taken->count >= least && (taken->count >= most_samples(s->t) ||
                                                     now() > deadline || is_precise(s->t, taken))))
            return true;
    }
}

static bool sample_for(sampler *s, double seconds, samples *taken, double *calls) {
    double deadline = now() + seconds;
    do {
        if (!add_sample(s, taken))
            return false;
        *calls += (double)total_calls(s);
    } while (now() < deadline);
    return true;
}

/* Runs without pause until two windows in a row take the time of the one before. */
static bool settle(sampler *s, samples *window) {
    double deadline = now() + MAX_SETTLE_S, previous = NAN, calls = 0;
    for (int steady = 0; steady < 2 && now() < deadline; window->count = 0) {
        if (!sample_for(s, SETTLE_WINDOW_S, window, &calls))
            return false;
        double median = median_of_samples(window->seconds, window->count).median;
        steady = fabs(median / previous - 1) <= SETTLED_WITHIN ? steady + 1 : 0;
        previous = median;
    }
    return true;
}

/* The energy counter moves in steps of about 0.1 s, so both ends of the window wait for one. */
static bool sample_until_energy_steps(sampler *s, samples *taken, double *calls, double *joules) {
    double before = s->t->site->dev->energy_j(), deadline = now() + ENERGY_WINDOW_S;
    do {
        if (!sample_for(s, SUSTAINED_SAMPLE_S / 2, taken, calls))
            return false;
        *joules = s->t->site->dev->energy_j();
    } while (*joules == before && now() < deadline);
    return true;
}

static bool sample_with_energy(sampler *s, samples *taken) {
    double first_j = NAN, last_j = NAN, calls_before = 0, calls = 0;
    if (!sample_until_energy_steps(s, taken, &calls_before, &first_j) ||
        !sample_for(s, ENERGY_WINDOW_S, taken, &calls) ||
        !sample_until_energy_steps(s, taken, &calls, &last_j))
        return false;
    put_real(s->t->reply, "energy_j", last_j > first_j ? (last_j - first_j) / calls : NAN);
    return true;
}

static bool measure_plain_calls(sampler *s) {
    trial *t = s->t;
    if (s->call_estimate_s > LONG_CALL_S && get_int(t->job, "round") > 0)
        return true;
    if (s->call_estimate_s > VERY_LONG_CALL_S ||
        (s->call_estimate_s > STEADY_CALL_S &&
         fabs(s->first_call_s / s->call_estimate_s - 1) < TYPICAL_WITHIN)) {
        put_real(t->reply, "call_s", s->first_call_s);
        return true;
    }
    double seconds[MAX_PLAIN_CALLS], deadline = now() + t->site->dev->sample_seconds;
    size_t count = 0;
    if (!rest(t))
        return false;
    do {
        if ((t->cold && !buffers_evict(t)) || !sampler_call(s, &seconds[count++]))
            return false;
    } while (count < MAX_PLAIN_CALLS && now() < deadline);
    put_real(t->reply, "call_s", median_of_samples(seconds, count).median);
    return true;
}

static void report(const sampler *s, const samples *taken) {
    trial *t = s->t;
    json_t *seconds = json_array(), *clocks = json_array();
    for (size_t i = 0; i < taken->count; i++) {
        push(seconds, json_finite(taken->seconds[i]));
        push(clocks, json_finite(round(taken->clock_hz[i] / 1e6) * 1e6));
    }
    put(t->reply, "samples_s", seconds);
    put(t->reply, "samples_clock_hz", clocks);
    put_text(t->reply, "method", METHOD_NAMES[s->work.method]);
    put_real(t->reply, "call_estimate_s", s->call_estimate_s);
    put_int(t->reply, "calls_per_sample", total_calls(s));
    put_int(t->reply, "buffer_sets", t->set_count);
    if (!t->site->dev->health)
        return;
    if (median_of_samples(taken->clock_hz, taken->count).median <
        THROTTLED_BELOW * t->site->rated_hz)
        put(t->reply, "throttled", json_true());
    if (get_int(t->job, "round") > 0)
        return;
    device_health health;
    t->site->dev->health(&health);
    put_real(t->reply, "temperature_c", health.temperature_c);
    put_real(t->reply, "power_w", health.power_w);
    put_text(t->reply, "throttle_reasons", health.throttle_reasons);
    put_int(t->reply, "other_processes", health.other_processes);
}

bool sampler_measure(sampler *s) {
    trial *t = s->t;
    const device *dev = t->site->dev;
    AUTO_FREE samples *taken = xcalloc(1, sizeof *taken);
    bool counted = get_int(t->settings, "iterations") > 0;
    if (!measure_plain_calls(s) || !buffers_reset(t) || (is_sustained(t) && !settle(s, taken)))
        return false;
    /* A graph's first launch is slower than the rest. */
    if (!counted && s->call_estimate_s < LONG_CALL_S && !add_sample(s, taken))
        return false;
    taken->count = 0;
    bool sampled = counted                            ? add_sample(s, taken)
                   : is_sustained(t) && dev->energy_j ? sample_with_energy(s, taken)
                                                      : sample_until_precise(s, taken);
    if (!sampled)
        return false;
    if (s->guessed && taken->seconds[0] < VERY_LONG_CALL_S) {
        s->first_call_s = taken->seconds[0];
        return sampler_plan(s) && sampler_measure(s);
    }
    report(s, taken);
    return dev->wait_all(&t->err) && plugin_ok(t, "run", BENCH_OK);
}

bool sampler_replay(sampler *s, uint64_t *output_sums) {
    trial *t = s->t;
    const device *dev = t->site->dev;
    watchdog_enter("run", 3 * s->call_estimate_s * (double)s->work.calls);
    if (s->work.recording) {
        batch once = s->work;
        once.repeats = 1;
        once.extra = 0;
        double seconds, clock_hz;
        return buffers_reset(t) && dev->time(&once, &seconds, &clock_hz, &t->err) &&
               buffers_audit(t, output_sums);
    }
    /* Without a graph, nothing has shown that the work is on the timed stream. Work on another
     * stream comes before this late poisoning or after the first checksum, and either shows. */
    uint64_t settled_sums[BENCH_MAX_SETS];
    if ((dev->hold && !dev->hold(2 * dev->sample_seconds, &t->err)) || !buffers_reset(t) ||
        !enqueue_calls(s, t->set_count, &t->err) || !buffers_audit(t, output_sums) ||
        !dev->wait_all(&t->err) || !buffers_audit(t, settled_sums))
        return false;
    return memcmp(output_sums, settled_sums, (size_t)t->set_count * sizeof *output_sums) == 0 ||
           fail_as(t, BENCH_WRONG,
                   "the outputs changed after the timed interval: run leaves work on another "
                   "stream or thread without joining it");
}
