#include "core/config/plan.h"

#include "core/config/given.h"
#include "core/config/kernel.h"
#include "core/config/names.h"
#include "core/config/values.h"
#include "core/devices/device.h"

#include <inttypes.h>

enum { NAME_BYTES = 2048 };

/* The settings that are part of a case's identity. */
static const char *const MODES[] = {"cache", "load", "transfers", "iterations"};

typedef struct {
    plan *all;
    const json_t *filters;
    bool dry_run;
    worker_link *link;
    json_t *seen;      /* hashes of the cases so far */
    json_t *said;      /* notices already given */
    json_t *settings;  /* the few distinct ones, shared between workloads */
    json_t *summaries; /* of the current benchmark's given tensors */
} planner;

/* ---- One case ---- */

static json_t *case_tuning(const planned_case *item) {
    json_t *tuning = json_copy(item->backend->defaults);
    sweep_apply(item->backend->tuning, item->backend->entry->params, item->tuning_index, tuning);
    return tuning;
}

json_t *case_identity(const planned_case *item) {
    const benchmark *source = item->work->source;
    json_t *identity = json_object(), *defaults = json_copy(source->defaults);
    put_all(defaults, item->backend->defaults);
    put_text(identity, "plugin", source->problem->name);
    put_int(identity, "revision", source->problem->revision);
    put_text(identity, "backend", item->backend->entry->name);
    put(identity, "params", json_loads(item->work->params, 0, NULL));
    put(identity, "tuning", case_tuning(item));
    put(identity, "defaults", defaults);
    put_text(identity, "inputs", item->work->inputs);
    for (size_t i = 0; i < COUNT(MODES); i++)
        put(identity, MODES[i], json_incref(json_object_get(item->work->settings, MODES[i])));
    return identity;
}

json_t *case_key(const planned_case *item) {
    json_t *key = case_identity(item);
    /* The same case with other expectations, or another kernel of the same name, runs again. */
    if (item->work->source->expected)
        put_text(key, "place", item->work->source->place);
    if (item->backend->kernel)
        put(key, "kernel", kernel_identity(item->backend->kernel));
    return key;
}

static void add_parts(char *text, size_t size, json_t *values, const json_t *hidden) {
    const char *key;
    json_t *value;
    json_object_foreach (values, key, value)
        if (!json_equal(value, json_object_get(hidden, key))) {
            text_add(text, size, "/%s=", key);
            add_value(text, size, value);
        }
}

void case_name(const planned_case *item, bool brief, char *text, size_t size) {
    const benchmark *source = item->work->source;
    json_auto_t *params = json_loads(item->work->params, 0, NULL), *tuning = case_tuning(item);
    text_set(text, size, "%s/%s", source->problem->name, item->backend->entry->name);
    add_parts(text, size, params, brief ? source->defaults : NULL);
    add_parts(text, size, tuning, brief ? item->backend->defaults : NULL);
    for (size_t i = 0; i <= COUNT(MODES); i++) {
        const bench_param *mode = i < COUNT(MODES) ? param_find(timing_params, MODES[i])
                                                   : param_find(checking_params, "distribution");
        char value[64] = "";
        add_value(value, sizeof value, json_object_get(item->work->settings, mode->name));
        if (!brief || strcmp(value, mode->default_value) != 0)
            text_add(text, size, "/%s=%s", mode->name, value);
    }
}

const char *case_device(const planned_case *item) {
    return item->device ? get_text(item->device, "label") : "gpu0";
}

json_t *workload_request(const plan *all, const workload *work, const char *verb) {
    json_auto_t *params = json_loads(work->params, 0, NULL);
    return problem_request(work->source->problem, verb, all->source->folder, params);
}

json_t *case_request(const plan *all, const planned_case *item, const char *verb) {
    const catalog_entry *backend = item->backend->entry;
    json_t *request = workload_request(all, item->work, verb);
    put_text(request, "backend", backend->name);
    put_text(request, "backend_path", backend->file.path);
    if (backend->kernel)
        put(request, "kernel", json_incref(backend->kernel));
    put(request, "tuning", case_tuning(item));
    put_text(request, "reference_path", item->work->source->problem->reference.path);
    put_text(request, "gpu_library", all->host->gpu_library);
    /* A dry run plans for a GPU that may not be there. */
    put_int(request, "gpu", item->device ? item->gpu : -1);
    put(request, "device",
        json_incref(item->device ? item->device : machine_device(all->host, -1)));
    return request;
}

static bool passes_filters(const planner *in, const planned_case *item) {
    if (json_array_size(in->filters) == 0)
        return true;
    char name[NAME_BYTES];
    case_name(item, false, name, sizeof name);
    return name_passes(name, in->filters);
}

/* ---- Which backends run ---- */

static void say_once(planner *in, const char *notice, const char *detail) {
    AUTO_FREE char *line = xformat("%s%s", notice, detail);
    if (!json_object_get(in->said, line))
        say("%s", line);
    put(in->said, line, json_true());
}

static bool has_gpu_backend(const benchmark *item) {
    for (size_t i = 0; i < item->backend_count; i++)
        if (item->backends[i].entry->gpu)
            return true;
    return false;
}

bool config_may_use_gpu(const config *source) {
    for (size_t i = 0; i < source->count; i++)
        if (has_gpu_backend(&source->benchmarks[i]))
            return true;
    return false;
}

static bool is_wanted(const planner *in, const benchmark *item, const catalog_entry *backend) {
    const machine *host = in->all->host;
    if (item->selection == BACKENDS_NAMED)
        return !backend->gpu || host->choice != USE_CPU;
    if (item->selection == BACKENDS_ALL)
        return !backend->gpu || host->gpu_count > 0;
    return backend->gpu == (host->gpu_count > 0 && has_gpu_backend(item));
}

/* A backend that the config named must be able to run; another is only passed over. */
static bool can_run(planner *in, const benchmark *item, const catalog_entry *backend, bool *runs,
                    error *err) {
    const machine *host = in->all->host;
    *runs = !backend->unavailable;
    if (backend->unavailable && item->selection == BACKENDS_NAMED)
        return fail(err, "%s.backend: '%s' is unavailable: %s", item->place, backend->name,
                    backend->unavailable);
    if (backend->unavailable)
        say_once(in, "warning: skipping a backend: ", backend->unavailable);
    else if (backend->gpu && host->gpu_count == 0 && !in->dry_run)
        return fail(err, "%s.backend: '%s' needs a GPU, and %s", item->place, backend->name,
                    why_no_gpu(host));
    else if (item->selection != BACKENDS_NAMED && host->gpu_count == 0 &&
             host->choice == USE_DEFAULT && (has_gpu_backend(item) || !host->gpu_library))
        say_once(in, "running the CPU backends, since ", why_no_gpu(host));
    return true;
}

/* ---- Expanding ---- */

static bool check_given(planner *in, benchmark *item, workload *work, const json_t *tensors,
                        error *err) {
    AUTO_FREE char *inputs_place = xformat("%s.inputs", item->place);
    AUTO_FREE char *expected_place = xformat("%s.expected", item->place);
    const char *folder = in->all->source->folder;
    if (!given_check(&item->inputs, false, tensors, folder, in->summaries, inputs_place, err) ||
        !given_check(&item->expected, true, tensors, folder, in->summaries, expected_place, err))
        return false;
    size_t index;
    json_t *tensor;
    json_array_foreach (tensors, index, tensor) {
        const char *name = get_text(tensor, "name");
        work->tensor_bytes += (double)get_int(tensor, "bytes");
        if (!json_object_get(item->inputs, name))
            continue;
        AUTO_FREE char *before = work->inputs;
        work->inputs = xformat("%s %s:%s", before, name,
                               get_text(json_object_get(in->summaries, name), "hash"));
    }
    return true;
}

static bool describe(planner *in, benchmark *item, workload *work, error *err) {
    work->inputs = xformat("%s", get_text(work->settings, "distribution"));
    json_auto_t *request = workload_request(in->all, work, "describe");
    json_auto_t *reply = link_call(in->link, request, get_real(work->settings, "timeout_s"));
    work->flops = get_real(reply, "flops");
    if (has_status(reply, "ok"))
        return check_given(in, item, work, json_object_get(reply, "tensors"), err);
    /* Anything but a refusal costs only this case, when its turn comes. */
    if (!has_status(reply, "error") && !interrupted())
        return true;
    char values[NAME_BYTES] = "";
    add_pairs(values, sizeof values, json_object_get(request, "params"), " ");
    return fail(err, "%s: %s, with %s", item->place, get_text(reply, "message"), values);
}

/* A case that is already planned is left out. */
static void add_case(planner *in, planned_case item) {
    plan *all = in->all;
    json_auto_t *identity = case_key(&item);
    put_text(identity, "device", case_device(&item));
    AUTO_FREE char *text = json_compact(identity);
    uint64_t hash = hash_bytes(text, strlen(text));
    AUTO_FREE char *key = xformat("%" PRIx64, hash);
    if (json_object_get(in->seen, key))
        return;
    put(in->seen, key, json_true());
    AUTO_FREE char *settings = json_compact(item.work->settings);
    all->hash = bench_random(all->hash, hash + hash_bytes(settings, strlen(settings)));
    all->cases = grow(all->cases, all->count, sizeof *all->cases);
    all->cases[all->count++] = item;
}

/* A GPU backend runs on every logical device. */
static void add_on_devices(planner *in, planned_case item) {
    const machine *host = in->all->host;
    bool on_gpu = item.backend->entry->gpu;
    item.position = in->all->count ? in->all->cases[in->all->count - 1].position + 1 : 0;
    for (size_t i = 0; i == 0 || (on_gpu && i < json_array_size(host->logical)); i++) {
        item.device = on_gpu ? json_array_get(host->logical, i) : machine_device(host, -1);
        item.gpu = on_gpu ? (int)get_int(item.device, "gpu") : -1;
        add_case(in, item);
    }
}

static bool add_backends(planner *in, benchmark *item, workload *work, error *err) {
    for (const chosen_backend *backend = item->backends;
         backend < item->backends + item->backend_count; backend++) {
        size_t tunings =
            is_wanted(in, item, backend->entry) ? (size_t)sweep_count(backend->tuning) : 0;
        for (size_t tuning = 0; tuning < tunings; tuning++) {
            planned_case next = {work, backend, tuning, -1};
            bool runs = passes_filters(in, &next);
            if (runs && !can_run(in, item, backend->entry, &runs, err))
                return false;
            if (runs && !work->inputs && !describe(in, item, work, err))
                return false;
            if (runs)
                add_on_devices(in, next);
        }
    }
    return true;
}

/* In the order of the problem's table, so that equal cases have equal text. */
static char *params_text(const benchmark *item, const json_t *point, error *err) {
    json_auto_t *ordered = json_object();
    for (const bench_param *param = item->problem->params; param->name; param++) {
        json_t *value = json_object_get(point, param->name);
        if (value) {
            put(ordered, param->name, json_incref(value));
        } else if (!param->sets) {
            error_set(err, "%s: parameter '%s' has no default and must be given", item->place,
                      param->name);
            return NULL;
        }
    }
    return json_compact(ordered);
}

static json_t *settings_at(planner *in, const benchmark *item, size_t index, error *err) {
    AUTO_FREE char *key = xformat("%s %zu", item->place, index);
    if (!json_object_get(in->settings, key)) {
        json_t *settings = param_defaults(timing_params, err);
        json_auto_t *checking = param_defaults(checking_params, err);
        put_all(settings, checking);
        sweep_apply(item->checking, checking_params,
                    sweep_apply(item->timing, timing_params, index, settings), settings);
        put(in->settings, key, settings);
    }
    return json_incref(json_object_get(in->settings, key));
}

static bool add_point(planner *in, benchmark *item, const json_t *point, error *err) {
    plan *all = in->all;
    size_t count = (size_t)(sweep_count(item->timing) * sweep_count(item->checking));
    for (size_t index = 0; index < count; index++) {
        workload *work = xcalloc(1, sizeof *work);
        all->workloads = grow(all->workloads, all->workload_count, sizeof(workload *));
        all->workloads[all->workload_count++] = work;
        work->source = item;
        work->settings = settings_at(in, item, index, err);
        work->params = params_text(item, point, err);
        if (!work->params || !add_backends(in, item, work, err))
            return false;
    }
    return !interrupted() || fail(err, "interrupted");
}

static bool add_benchmark(planner *in, benchmark *item, error *err) {
    const bench_param *params = item->problem->params;
    json_auto_t *summaries = json_object();
    in->summaries = summaries;
    size_t position;
    json_t *listed;
    json_array_foreach (item->cases, position, listed) {
        size_t count = (size_t)(sweep_count(item->params) * sweep_count(listed) *
                                sweep_count(item->overrides));
        for (size_t index = 0; index < count; index++) {
            json_auto_t *point = json_copy(item->defaults);
            size_t rest = sweep_apply(item->params, params, index, point);
            sweep_apply(item->overrides, params, sweep_apply(listed, params, rest, point), point);
            if (!add_point(in, item, point, err))
                return false;
        }
    }
    for (size_t i = 0; i < item->backend_count; i++)
        if (item->selection == BACKENDS_NAMED && !is_wanted(in, item, item->backends[i].entry))
            say_once(in, "running on the CPU only, without the backend ",
                     item->backends[i].entry->name);
    return true;
}

static bool check_size(const planner *in, error *err) {
    const plan *all = in->all;
    double cases = 0;
    for (const benchmark *item = all->source->benchmarks;
         item < all->source->benchmarks + all->source->count; item++) {
        double points = benchmark_points(item);
        for (const chosen_backend *backend = item->backends;
             backend < item->backends + item->backend_count; backend++)
            if (is_wanted(in, item, backend->entry))
                cases += points * sweep_count(backend->tuning) *
                         (backend->entry->gpu ? fmax((double)json_array_size(all->host->logical), 1)
                                              : 1);
    }
    return cases <= MAX_CASES || fail(err, "%.6g cases, above the limit of %d", cases, MAX_CASES);
}

bool plan_build(plan *all, config *source, const machine *host, const json_t *filters, bool dry_run,
                worker_link *link, error *err) {
    *all = (plan){.source = source, .host = host, .hash = (uint64_t)source->seed};
    json_auto_t *seen = json_object(), *said = json_object(), *settings = json_object();
    planner in = {all, filters, dry_run, link, seen, said, settings};
    bool built = check_size(&in, err);
    for (size_t i = 0; built && i < source->count; i++)
        built = add_benchmark(&in, &source->benchmarks[i], err);
    if (built && all->count == 0)
        built =
            fail(err, "%s",
                 json_array_size(filters)
                     ? "--filter matches no case; --dry-run without it lists their names"
                     : "no backend can run on the chosen devices; `bench list` shows the backends");
    return built || fail_within(err, "%s", source->path);
}

void plan_free(plan *all) {
    for (size_t i = 0; i < all->workload_count; i++) {
        free(all->workloads[i]->params);
        free(all->workloads[i]->inputs);
        json_decref(all->workloads[i]->settings);
        free(all->workloads[i]);
    }
    free(all->workloads);
    free(all->cases);
    *all = (plan){0};
}
