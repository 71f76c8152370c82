#include "core/supervisor/schedule.h"

#include "core/supervisor/environment.h"
#include "core/supervisor/progress.h"
#include "core/supervisor/relay.h"
#include "core/supervisor/rounds.h"
#include "results/grid.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

enum { MAX_BLOCK_CASES = 1000, NO_GPU = -1 };

/* A block's first round takes about a third of the time that its rounds are spread over. */
static const double FIRST_ROUND_S = 10;
/* No CPU backend does more; a case that needs an hour even so deserves a warning. */
static const double FLOPS_PER_THREAD = 1e11, LONG_CASE_S = 300;

/* What a later round takes over from the earlier ones. */
static const char *const CARRIED[] = {"plan", "method", "call_estimate_s", "passed", "verified"};
/* And a round from an attempt at it whose setup needed more of the memory budget. */
static const char *const FORESEEN[] = {"packed_bytes", "workspace_bytes"};

typedef struct {
    size_t position;
    rounds done;
    int64_t planned_rounds;
    json_t *earlier;
    bool slows; /* it leaves its worker unfit for other backends */
} open_case;

/* What the schedulers of one run have in common; all but `stopped` only under the lock. */
typedef struct {
    pthread_mutex_t lock;
    progress shown;
    bool warned_of_sharing;
    atomic_bool stopped; /* by a failure, which `err` explains */
    error *err;
} common;

/* Feeds one worker at a time with the cases in `order`. */
typedef struct {
    const plan *all;
    const json_t *header;
    run_modes modes;
    relay workers;
    journal *log;
    common *shared;
    size_t *order, count;
    int64_t threads; /* the worker's share of the CPU; 0 for all of it */
    double block_started;
} scheduler;

/* A plain mutex fails only when it is misused. */
static progress *enter(common *shared) {
    if (pthread_mutex_lock(&shared->lock) != 0)
        abort();
    return &shared->shown;
}

static void leave(common *shared) {
    if (pthread_mutex_unlock(&shared->lock) != 0)
        abort();
}

static void redraw(void *shared) {
    progress_redraw(enter(shared));
    leave(shared);
}

static bool goes_on(const scheduler *run) {
    return !run->shared->stopped && !interrupted();
}

static json_t *measure_request(const scheduler *run, const open_case *open) {
    const planned_case *item = &run->all->cases[open->position];
    const benchmark *source = item->work->source;
    json_t *request = case_request(run->all, item, "measure");
    put_int(request, "seed", run->all->source->seed);
    put_int(request, "round", open->done.count);
    put_int(request, "rounds", open->planned_rounds);
    put_int(request, "threads", run->threads);
    put(request, "settings", json_incref(item->work->settings));
    put(request, "inputs", source->inputs ? json_incref(source->inputs) : json_object());
    put(request, "expected", source->expected ? json_incref(source->expected) : json_object());
    put(request, "tolerance", json_incref(source->tolerance));
    put(request, "earlier", json_incref(open->earlier));
    put(request, "verify_only", json_boolean(run->modes.verify_only));
    put(request, "exact_buffers", json_boolean(run->modes.exact_buffers));
    if (run->modes.save_tensors && open->done.count == 0) {
        AUTO_FREE char *file = journal_tensor_file(run->log->path, open->position);
        put_text(request, "tensor_file", file);
    }
    return request;
}

static int64_t usual_rounds(const scheduler *run, const planned_case *item) {
    const json_t *settings = item->work->settings;
    if (run->modes.verify_only || get_int(settings, "rounds") > 0)
        return run->modes.verify_only ? 1 : get_int(settings, "rounds");
    return run->workers.link->in_process || get_int(settings, "iterations") > 0 ? 1 : USUAL_ROUNDS;
}

static int64_t rounds_needed(const scheduler *run, const open_case *open) {
    const planned_case *item = &run->all->cases[open->position];
    int64_t usual = usual_rounds(run, item);
    if (usual == 1 || get_int(item->work->settings, "rounds") > 0)
        return usual;
    return rounds_wanted(&open->done, get_real(item->work->settings, "precision"),
                         item->gpu != NO_GPU, now() - run->block_started);
}

static void carry(open_case *open, const json_t *reply, const char *const *keys, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (json_object_get(reply, keys[i]))
            put(open->earlier, keys[i], json_incref(json_object_get(reply, keys[i])));
}

static void write_round(scheduler *run, const open_case *open, json_t *identity, json_t *reply) {
    const planned_case *item = &run->all->cases[open->position];
    json_auto_t *line = json_object();
    put_int(line, "case", (int64_t)open->position);
    put_int(line, "round", open->done.count - 1);
    put(line, "final", json_boolean(open->done.count == open->planned_rounds));
    if (open->done.count == 1) {
        const json_t *peaks = json_object_get(item->device, "peak_flops");
        put_all(line, identity);
        put_int(line, "position", (int64_t)item->position);
        put_int(line, "device", environment_device_row(run->header, item));
        put_real(line, "peak_flops",
                 get_real(peaks, get_text(json_object_get(identity, "params"), "dtype")));
    }
    put_all(line, reply);
    if (run->modes.lines)
        push(run->modes.lines, json_incref(line));
    /* A line that failed may be cut off, which only the last one may be. */
    else if (!run->shared->stopped && !journal_append(run->log, line, run->shared->err))
        run->shared->stopped = true;
}

static void warn_if_long(scheduler *run, const planned_case *item, const char *name) {
    double threads = (double)get_int(machine_device(run->all->host, NO_GPU), "processors");
    double least_s = item->work->flops / (FLOPS_PER_THREAD * threads);
    if (item->gpu != NO_GPU ||
        !(least_s > fmin(LONG_CASE_S, get_real(item->work->settings, "timeout_s"))))
        return;
    progress_clear(&run->shared->shown);
    say("warning: one call of %s will take at least %.0f s on this CPU; timeout_s is %g", name,
        least_s, get_real(item->work->settings, "timeout_s"));
}

static void report(scheduler *run, const open_case *open, const char *name, const json_t *reply,
                   estimate time) {
    if (get_int(reply, "other_processes") > 0 && !run->shared->warned_of_sharing) {
        run->shared->warned_of_sharing = true;
        progress_clear(&run->shared->shown);
        say("warning: another process is using the GPU, which disturbs the timings");
    }
    if (open->done.count < open->planned_rounds || run->shared->stopped)
        return;
    bool ok = has_status(reply, "ok");
    AUTO_FREE char *outcome =
        ok ? xformat("%s%s", isfinite(time.median) ? format_seconds(time.median).text : "ok",
                     get_flag(open->earlier, "verified") ? "" : ", UNVERIFIED")
           : xformat("%s: %s", get_text(reply, "status"), get_text(reply, "message"));
    progress_case_ends(&run->shared->shown, name, outcome,
                       !ok && !has_status(reply, "unsupported"));
}

static json_t *measure(scheduler *run, open_case *open) {
    for (;;) {
        json_auto_t *request = measure_request(run, open);
        json_auto_t *reply =
            relay_measure(&run->workers, &run->all->cases[open->position], request);
        if (!get_flag(reply, "again"))
            return json_incref(reply);
        carry(open, reply, FORESEEN, COUNT(FORESEEN));
    }
}

static void run_round(scheduler *run, open_case *open) {
    const planned_case *item = &run->all->cases[open->position];
    char name[512];
    case_name(item, true, name, sizeof name);
    if (item->gpu != NO_GPU && json_array_size(run->all->host->logical) > 1)
        text_add(name, sizeof name, " on %s", case_device(item));
    progress *shown = enter(run->shared);
    if (open->done.count == 0)
        warn_if_long(run, item, name);
    progress_round_begins(shown, name, open->done.count);
    leave(run->shared);

    double start = now();
    json_auto_t *identity = case_identity(item), *reply = measure(run, open);
    if (has_status(reply, "interrupted"))
        return;
    estimate time = rounds_add(&open->done, reply);
    carry(open, reply, CARRIED, COUNT(CARRIED));
    if (open->done.count == 1)
        open->slows = get_flag(reply, "slowed");
    int64_t needed = has_status(reply, "ok") ? rounds_needed(run, open) : open->done.count;
    enter(run->shared);
    progress_expect(shown, needed - open->planned_rounds);
    progress_round_ends(shown, open->done.count == 1, now() - start);
    open->planned_rounds = needed;
    write_round(run, open, identity, reply);
    report(run, open, name, reply, time);
    leave(run->shared);
}

/* Opens cases from `*next` on until the block is full, and runs them to the end. */
static void run_block(scheduler *run, size_t *next) {
    AUTO_FREE open_case *block = xcalloc(MAX_BLOCK_CASES, sizeof *block);
    size_t size = 0;
    run->block_started = now();
    double deadline = run->block_started + FIRST_ROUND_S;
    while (goes_on(run) && *next < run->count && size < MAX_BLOCK_CASES && now() < deadline) {
        size_t position = run->order[(*next)++];
        block[size] = (open_case){.position = position,
                                  .planned_rounds = usual_rounds(run, &run->all->cases[position]),
                                  .earlier = json_object()};
        run_round(run, &block[size++]);
    }
    for (bool unfinished = true; unfinished && goes_on(run);) {
        relay_renew(&run->workers);
        unfinished = false;
        for (int last = 0; last <= 1; last++)
            for (size_t i = 0; i < size && goes_on(run); i++)
                if (block[i].done.count < block[i].planned_rounds && block[i].slows == last) {
                    run_round(run, &block[i]);
                    unfinished = true;
                }
    }
    for (size_t i = 0; i < size; i++) {
        free(block[i].done.times);
        json_decref(block[i].earlier);
    }
}

static void run_cases(scheduler *run) {
    worker_link *link = run->workers.link;
    link->on_wait = redraw;
    link->context = run->shared;
    for (size_t next = 0; next < run->count && goes_on(run);)
        run_block(run, &next);
    link->on_wait = NULL;
    link->context = NULL;
    relay_close(&run->workers);
}

static void *run_with_own_worker(void *context) {
    scheduler run = *(scheduler *)context;
    worker_link link = {0};
    run.workers.link = &link;
    run_cases(&run);
    link_stop(&link);
    return NULL;
}

/* The workers share the CPU's threads, so that one's reference does not hold up another's launches.
 */
static void run_together(scheduler *lanes, int count) {
    common *shared = lanes->shared;
    int64_t processors = get_int(machine_device(lanes->all->host, NO_GPU), "processors");
    pthread_t threads[MAX_GPUS];
    int started = 0, status = 0;
    shared->shown.workers = count;
    link_retire(lanes->workers.link);
    while (started < count && status == 0) {
        lanes[started].threads = processors > count ? processors / count : 1;
        status = pthread_create(&threads[started], NULL, run_with_own_worker, &lanes[started]);
        started += status == 0;
    }
    enter(shared);
    if (status != 0 && !atomic_exchange(&shared->stopped, true))
        error_set(shared->err, "cannot start a thread for each GPU: %s", strerror(status));
    leave(shared);
    for (int i = 0; i < started; i++)
        if (pthread_join(threads[i], NULL) != 0)
            abort();
    shared->shown.workers = 1;
}

/* Cases that time the CPU, or copies through the host's memory, need the machine to themselves. */
static bool runs_alone(const scheduler *run, const planned_case *item) {
    return run->modes.in_turn || run->all->host->gpu_count < 2 || item->gpu == NO_GPU ||
           get_flag(item->work->settings, "transfers");
}

static void assign(scheduler *run, size_t position) {
    run->order = grow(run->order, run->count, sizeof *run->order);
    run->order[run->count++] = position;
}

bool schedule_run(const plan *all, const bool *finished, const json_t *header, run_modes modes,
                  worker_link *link, journal *log, error *err) {
    common shared = {.lock = PTHREAD_MUTEX_INITIALIZER, .err = err};
    scheduler alone = {all, header, modes, {.link = link}, log, &shared};
    const scheduler idle = alone;
    scheduler lanes[MAX_GPUS];
    int lane_count = 0;
    size_t count = 0;
    int64_t later_rounds = 0;
    /* GPU by GPU, since a worker serves one; CPU cases go with the first. */
    for (int turn = 0; turn == 0 || turn < all->host->gpu_count; turn++) {
        lanes[lane_count] = idle;
        for (size_t i = 0; i < all->count; i++) {
            const planned_case *item = &all->cases[i];
            if ((finished && finished[i]) ||
                (item->gpu == NO_GPU ? turn > 0 : item->gpu != all->host->gpus[turn]))
                continue;
            assign(runs_alone(&alone, item) ? &alone : &lanes[lane_count], i);
            later_rounds += usual_rounds(&alone, item) - 1;
            count++;
        }
        lane_count += lanes[lane_count].count > 0;
    }
    /* The worker that looked at every plugin holds most of a gigabyte of GPU libraries. */
    if (all->host->gpu_count == 0)
        link_retire(link);
    progress_start(&shared.shown, all->count, all->count - count, modes.lines);
    progress_expect(&shared.shown, later_rounds);
    if (lane_count > 0)
        run_together(lanes, lane_count);
    run_cases(&alone);
    progress_clear(&shared.shown);
    for (int i = 0; i < lane_count; i++)
        free(lanes[i].order);
    free(alone.order);
    return !shared.stopped;
}
