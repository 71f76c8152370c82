/* bench doctor. */
#include "core/cli/command.h"
#include "core/supervisor/diagnosis.h"
#include "core/supervisor/environment.h"
#include "core/supervisor/rounds.h"
#include "core/supervisor/schedule.h"

#include <math.h>
#include <string.h>

/* The first are worth a line even when they are not set. */
static const char MAIN_VARIABLES[] = "CUDA_VISIBLE_DEVICES LD_LIBRARY_PATH";
static const char MORE_VARIABLES[] =
    "NVIDIA_VISIBLE_DEVICES LD_PRELOAD CUDA_HOME CUDA_PATH CUDNN_ROOT BENCH_PLUGIN_PATH";

/* The backends that show whether the installation works; others may come and go. */
static const char FILTERS[] = "gpu-cublas gpu-cudnn elementwise/gpu-cuda/* matmul/cpu*";

typedef struct {
    worker_link link;
    catalog plugins;
    char *suite_path;
    config suite;
    machine host;
    plan cases;
    json_t *replies; /* by the case's position */
    char last_cause[512];
    int outcomes[SKIPPED + 1];
} visit;

static void print_variables(const char *names, bool unset_too, json_t *shown) {
    char name[64];
    while (next_word(&names, name, sizeof name)) {
        const char *value = getenv(name);
        if ((!value && !unset_too) || json_object_get(shown, name))
            continue;
        put(shown, name, json_true());
        printf("  %s%s", name, value ? "=" : " is not set");
        print_plain(stdout, value ? value : "");
        putchar('\n');
    }
}

static void print_environment(void) {
    json_auto_t *shown = json_object();
    puts("Environment");
    print_variables(MAIN_VARIABLES, true, shown);
    print_variables(MORE_VARIABLES, false, shown);
    print_variables(recorded_variables, false, shown);
}

static void print_finding(visit *check, const char *subject, finding found) {
    static const char *const words[] = {"ok", "FAILED", "skipped"};
    check->outcomes[found.outcome]++;
    printf("  %-9s%-23s ", words[found.outcome], subject);
    print_plain(stdout, found.detail);
    if (found.cause[0] && strcmp(found.cause, check->last_cause) == 0) {
        printf("\n%11scause and remedy: as above", "");
    } else if (found.cause[0]) {
        printf("\n%11slikely cause: ", "");
        print_plain(stdout, found.cause);
        printf("\n%11sremedy: %s", "", found.remedy);
    }
    putchar('\n');
    text_set(check->last_cause, sizeof check->last_cause, "%s", found.cause);
}

/* ---- The cases ---- */

static bool run_suite(visit *check, error *err) {
    json_auto_t *filters = json_array(), *lines = json_array();
    char word[64];
    for (const char *list = FILTERS; next_word(&list, word, sizeof word);)
        push(filters, json_text(word));
    /* The checks so far should be on the screen if a case hangs. */
    (void)fflush(stdout);
    if (!plan_build(&check->cases, &check->suite, &check->host, filters, false, &check->link,
                    err) ||
        !schedule_run(&check->cases, NULL, NULL, (run_modes){.lines = lines}, &check->link, NULL,
                      err))
        return false;
    for (size_t i = 0; i < check->cases.count; i++)
        push(check->replies, json_null());
    size_t index;
    json_t *line;
    json_array_foreach (lines, index, line)
        if (json_array_set(check->replies, (size_t)get_int(line, "case"), line) != 0)
            return fail(err, "a reply belongs to no case");
    return true;
}

static double seconds_of(const json_t *reply) {
    return has_status(reply, "ok") ? round_time(reply).median : NAN;
}

/* Of the fastest CPU backend that did the same work, or NaN. */
static double cpu_seconds(const visit *check, const workload *work) {
    double least = NAN;
    for (size_t i = 0; i < check->cases.count; i++)
        if (check->cases.cases[i].work == work && check->cases.cases[i].gpu < 0)
            least = fmin(least, seconds_of(json_array_get(check->replies, i)));
    return least;
}

static void print_case(visit *check, const char *title, const planned_case *item,
                       const json_t *reply) {
    finding found = {PASSED};
    if (has_status(reply, "ok")) {
        double seconds = seconds_of(reply), on_cpu = cpu_seconds(check, item->work);
        text_set(found.detail, sizeof found.detail, "%s, error %.1e", format_seconds(seconds).text,
                 get_real(reply, "rel_l2_error"));
        if (isfinite(on_cpu))
            text_add(found.detail, sizeof found.detail, "; the CPU takes %s: a speed-up of %s",
                     format_seconds(on_cpu).text, format_number(on_cpu / seconds, "×").text);
    } else {
        found = diagnose_case(&check->host, item->device, reply);
    }
    AUTO_FREE char *detail = xformat("%s", found.detail);
    text_set(found.detail, sizeof found.detail, "%s on %s: %s", item->backend->entry->name,
             case_device(item), detail);
    print_finding(check, title, found);
}

static void print_cases(visit *check) {
    json_auto_t *suite = json_loads(check->suite.text, 0, NULL);
    for (size_t index = 0; index < check->suite.count; index++) {
        const char *title =
            get_text(json_array_get(json_object_get(suite, "benchmarks"), index), "comment");
        bool on_gpu = false;
        for (size_t i = 0; i < json_array_size(check->replies); i++) {
            const planned_case *item = &check->cases.cases[i];
            const json_t *reply = json_array_get(check->replies, i);
            /* A backend that defers to others may refuse a sound GPU, or the case. */
            bool specialised = item->backend->entry->preference < 0;
            if (item->work->source != &check->suite.benchmarks[index] || specialised ||
                (item->gpu < 0 && has_status(reply, "ok")))
                continue;
            on_gpu = on_gpu || item->gpu >= 0;
            print_case(check, title, item, reply);
        }
        if (!on_gpu)
            print_finding(check, title,
                          check->cases.source ? (finding){SKIPPED, "its GPU backend is missing"}
                                              : (finding){SKIPPED, "needs a GPU"});
    }
}

static void check_cases(visit *check, bool has_gpu) {
    json_auto_t *overrides = json_object();
    error err;
    puts("\nCases, each checked against float64");
    check->suite_path = beside_program(BENCH_SUITE_DIR "/doctor.json");
    bool ran = config_load(&check->suite, check->suite_path, overrides, &check->plugins, &err) &&
               (!has_gpu || run_suite(check, &err));
    if (interrupted())
        return;
    if (ran) {
        print_cases(check);
        return;
    }
    finding broken = {FAILED, "", "plugins or files of bench itself are missing",
                      "see `bench list`, and build and install bench again"};
    text_set(broken.detail, sizeof broken.detail, "%s", err.text);
    print_finding(check, "all of them", broken);
}

/* ---- The command ---- */

/* Fails only for bad usage: what is wrong with the machine is for the checks to find. */
static bool look_around(visit *check, const char *devices, error *err) {
    if (!machine_choose(&check->host, devices, err))
        return false;
    if (check->host.choice == USE_CPU)
        return fail(
            err, "doctor checks GPUs; `bench run doctor --devices cpu` runs its cases on the CPU");
    return catch_interrupts(err) && catalog_load(&check->plugins, NULL, &check->link, err) &&
           (machine_probe(&check->host, true, &check->link, err) ||
            !has_status(check->host.facts, "ok") || !machine_device(&check->host, 0)) &&
           !interrupted();
}

static int examine(visit *check, const arguments *given, error *err) {
    if (!look_around(check, option_text(given, "devices"), err))
        return interrupted() ? EXIT_INTERRUPTED : EXIT_USAGE;
    print_environment();
    puts("\nInstallation");
    finding gpus = diagnose_gpus(&check->host);
    print_finding(check, "driver", diagnose_driver(&check->host));
    print_finding(check, "runtime", diagnose_runtime(&check->host));
    print_finding(check, "GPU", gpus);
    print_finding(check, "cuBLAS", diagnose_library(&check->plugins, "cuBLAS", "gpu-cublas"));
    print_finding(check, "cuDNN", diagnose_library(&check->plugins, "cuDNN", "gpu-cudnn"));
    check_cases(check, gpus.outcome == PASSED);
    if (interrupted())
        return EXIT_INTERRUPTED;
    const int *outcomes = check->outcomes;
    if (outcomes[FAILED] + outcomes[SKIPPED] == 0) {
        printf("\n%d checks: all passed\n", outcomes[PASSED]);
        return EXIT_OK;
    }
    printf("\n%d failed, %d skipped, %d ok\n", outcomes[FAILED], outcomes[SKIPPED],
           outcomes[PASSED]);
    return EXIT_FAILED;
}

static int doctor(const arguments *given, error *err) {
    visit check = {.host.survey = true, .replies = json_array()};
    int status = examine(&check, given, err);
    link_stop(&check.link);
    plan_free(&check.cases);
    machine_free(&check.host);
    config_free(&check.suite);
    catalog_free(&check.plugins);
    json_decref(check.replies);
    free(check.suite_path);
    return status;
}

const command doctor_command = {
    .name = "doctor",
    .operands = "",
    .summary = "Check that the CUDA installation works, and say what to do if not.",
    .options =
        (const option_spec[]){
            {"devices", "LIST", "GPU numbers such as 0,1, or all; GPU 0 by default"}, {0}},
    .run = doctor,
};
