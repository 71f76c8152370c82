#include "core/worker/worker.h"

#include "core/kernel/backend.h"
#include "core/worker/loader.h"
#include "core/worker/sites.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

static json_t *list_params(const bench_param *params) {
    json_t *list = json_array();
    for (const bench_param *param = params; param->name; param++) {
        json_t *entry = json_object();
        put_text(entry, "name", param->name);
        put_int(entry, "type", param->type);
        put_text(entry, "default", param->default_value);
        put_text(entry, "help", param->help);
        put_real(entry, "min", param->min);
        put_real(entry, "max", param->max);
        put_text(entry, "choices", param->choices);
        put_text(entry, "sets", param->sets);
        push(list, entry);
    }
    return list;
}

static json_t *add_entry(json_t *list, const char *name, const char *help,
                         const bench_param *params) {
    json_t *entry = json_object();
    put_text(entry, "name", name);
    put_text(entry, "help", help);
    put(entry, "params", list_params(params));
    push(list, entry);
    return entry;
}

static bool inspect(const char *path, json_t *reply, error *err) {
    const bench_plugin *plugin = plugin_load(path, err);
    if (!plugin)
        return false;
    json_t *problems = json_array(), *backends = json_array(), *references = json_array();
    for (const bench_problem *problem = plugin->problems; problem->name; problem++)
        put_int(add_entry(problems, problem->name, problem->help, problem->params), "revision",
                problem->revision);
    for (const bench_backend *backend = plugin->backends; backend->name; backend++) {
        json_t *entry = add_entry(backends, backend->name, backend->help, backend->tuning);
        put_text(entry, "problem", backend->problem);
        put(entry, "gpu", json_boolean(backend->device == BENCH_CUDA));
        put_int(entry, "preference", backend->preference);
    }
    for (const bench_reference *reference = plugin->references; reference->problem; reference++)
        push(references, json_text(reference->problem));
    char libraries[1024] = "";
    if (plugin->libraries)
        plugin->libraries(libraries, sizeof libraries - 1);
    put(reply, "problems", problems);
    put(reply, "backends", backends);
    put(reply, "references", references);
    put_text(reply, "libraries", libraries);
    return true;
}

static bool find_problem(const json_t *job, const bench_problem **found, error *err) {
    const bench_plugin *plugin = plugin_load(get_text(job, "problem_path"), err);
    if (!plugin)
        return false;
    for (*found = plugin->problems; (*found)->name; ++*found)
        if (strcmp((*found)->name, get_text(job, "plugin")) == 0)
            return true;
    return fail(err, "%s changed during the run", get_text(job, "problem_path"));
}

static bool find_backend(const json_t *job, const bench_backend **found, error *err) {
    *found = &kernel_backend;
    if (json_is_object(json_object_get(job, "kernel")))
        return true;
    const bench_plugin *plugin = plugin_load(get_text(job, "backend_path"), err);
    if (!plugin)
        return false;
    for (*found = plugin->backends; (*found)->name; ++*found)
        if (strcmp((*found)->name, get_text(job, "backend")) == 0 &&
            strcmp((*found)->problem, get_text(job, "plugin")) == 0)
            return true;
    return fail(err, "%s changed during the run", get_text(job, "backend_path"));
}

static bool find_reference(const json_t *job, const bench_reference **found, error *err) {
    const char *path = get_text(job, "reference_path");
    if (!path[0])
        return true;
    const bench_plugin *plugin = plugin_load(path, err);
    if (!plugin)
        return false;
    for (const bench_reference *reference = plugin->references; reference->problem; reference++)
        if (strcmp(reference->problem, get_text(job, "plugin")) == 0)
            *found = reference;
    return true;
}

static bool describe(json_t *job, json_t *reply, error *err) {
    const bench_problem *problem = NULL;
    if (!find_problem(job, &problem, err))
        return false;
    trial *t = trial_new(job, problem, NULL);
    trial_conclude(t, trial_describe(t));
    put_all(reply, t->reply);
    put(reply, "tensors", trial_tensors(t));
    trial_free(t);
    return true;
}

static bool check_kernel(json_t *job, json_t *reply, error *err) {
    const bench_problem *problem = NULL;
    int gpu = (int)get_int(job, "gpu");
    if (!find_problem(job, &problem, err) ||
        (gpu >= 0 && !site_open(get_text(job, "gpu_library"), gpu, false, err)))
        return false;
    trial *t = trial_new(job, problem, NULL);
    /* A case that cannot be described says so itself, when its turn comes. */
    bool passed = !trial_describe(t) || kernel_check(t, reply, err);
    trial_free(t);
    return passed;
}

static bool load(const json_t *job, error *err) {
    const bench_backend *backend = NULL;
    const char *path;
    json_t *unused;
    json_object_foreach (json_object_get(job, "also"), path, unused)
        if (!plugin_load(path, err))
            return false;
    return find_backend(job, &backend, err) &&
           site_open(get_text(job, "gpu_library"), (int)get_int(job, "gpu"),
                     get_flag(job, "exact_buffers"), err);
}

static bool measure(json_t *job, json_t *reply, error *err) {
    const bench_problem *problem = NULL;
    const bench_backend *backend = NULL;
    const bench_reference *reference = NULL;
    bool exact = get_flag(job, "exact_buffers");
    site *host = site_open(NULL, -1, exact, err);
    site *where =
        host ? site_open(get_text(job, "gpu_library"), (int)get_int(job, "gpu"), exact, err) : NULL;
    watchdog_enter("loading", 0);
    if (!where || !find_problem(job, &problem, err) || !find_backend(job, &backend, err) ||
        (where != host && !find_reference(job, &reference, err)))
        return false;
    trial *t = trial_new(job, problem, backend);
    t->reference = reference;
    t->host = host;
    t->site = where;
    site_configure(where, job);
    trial_run(t);
    put_all(reply, t->reply);
    trial_free(t);
    return true;
}

json_t *worker_answer(json_t *request) {
    const char *verb = get_text(request, "do");
    json_t *reply = json_object();
    put_text(reply, "status", "ok");
    put_text(reply, "message", "");
    error err;
    watchdog_enter("loading", 0);
    bool answered;
    if (strcmp(verb, "inspect") == 0)
        answered = inspect(get_text(request, "path"), reply, &err);
    else if (strcmp(verb, "devices") == 0)
        answered = sites_describe(request, reply, &err);
    else if (strcmp(verb, "hold") == 0)
        answered = sites_hold(get_text(request, "gpu_library"), &err);
    else if (strcmp(verb, "load") == 0)
        answered = load(request, &err);
    else if (strcmp(verb, "check_kernel") == 0)
        answered = check_kernel(request, reply, &err);
    else if (strcmp(verb, "describe") == 0)
        answered = describe(request, reply, &err);
    else
        answered = measure(request, reply, &err);
    if (!answered) {
        put_text(reply, "status", "error");
        put_text(reply, "message", err.text);
    }
    return reply;
}

int worker_serve(void) {
    watchdog *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, WORKER_WATCHDOG, 0);
    FILE *requests = shared == MAP_FAILED ? NULL : fdopen(WORKER_SOCKET, "r");
    /* A worker must not outlive its supervisor and keep the GPU. */
    if (!requests || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 ||
        fcntl(WORKER_SOCKET, F_SETFD, FD_CLOEXEC) != 0) {
        say("workers are started by `bench run`");
        return 2;
    }
    watchdog_attach(shared);
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, requests) > 0) {
        json_auto_t *request = json_loads(line, 0, NULL);
        json_auto_t *reply = request ? worker_answer(request) : NULL;
        /* What a plugin printed comes out before the worker can be replaced. */
        (void)fflush(stdout);
        if (!reply || !json_write_line(WORKER_SOCKET, reply))
            return 2;
    }
    return 0;
}
