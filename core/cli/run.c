/* bench run. */
#include "core/cli/command.h"
#include "core/config/shard.h"
#include "core/supervisor/environment.h"
#include "core/supervisor/kernels.h"
#include "core/supervisor/resume.h"
#include "core/supervisor/schedule.h"
#include "results/grid.h"
#include "results/show.h"
#include "results/store.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const char RESULTS_FOLDER[] = "bench-results";

typedef struct {
    const arguments *given;
    worker_link link;
    catalog plugins;
    char *config_path, *output;
    config source;
    machine host;
    plan cases;
    shard part;
    json_t *tags, *header;
    journal log;
    bool *finished;
} session;

/* A file, or else the name of a suite that comes with the program. */
static char *find_config(const char *typed) {
    struct stat file;
    AUTO_FREE char *relative = xformat(BENCH_SUITE_DIR "/%s.json", typed);
    AUTO_FREE char *suite = beside_program(relative);
    bool is_file = stat(typed, &file) == 0 && !S_ISDIR(file.st_mode);
    return xformat("%s",
                   !is_file && !strchr(typed, '/') && access(suite, F_OK) == 0 ? suite : typed);
}

static bool prepare(session *run, error *err) {
    const arguments *given = run->given;
    const char *devices = option_text(given, "devices");
    json_auto_t *overrides = option_pairs(given, "set", err);
    run->tags = overrides ? option_pairs(given, "tag", err) : NULL;
    run->config_path = find_config(given->operands[0]);
    if (!run->tags || !shard_parse(&run->part, option_text(given, "shard"), err) ||
        !machine_choose(&run->host, devices, err) || !catch_interrupts(err) ||
        !catalog_load(&run->plugins, option_list(given, "plugin-dir"), &run->link, err) ||
        !config_load(&run->source, run->config_path, overrides, &run->plugins, err))
        return false;
    if (!machine_configure(&run->host, run->source.device_settings, err))
        return fail_within(err, "%s", run->config_path);
    bool with_gpus = run->host.choice != USE_DEFAULT || config_may_use_gpu(&run->source);
    bool planned = machine_probe(&run->host, with_gpus, &run->link, err) &&
                   (!run->link.in_process || run->host.gpu_count <= 1 ||
                    fail(err, "--in-process takes one GPU, not %d", run->host.gpu_count)) &&
                   plan_build(&run->cases, &run->source, &run->host, option_list(given, "filter"),
                              option_given(given, "dry-run"), &run->link, err) &&
                   kernels_check(&run->cases, err);
    if (planned)
        shard_select(&run->part, &run->cases);
    return planned;
}

static void print_plan(const plan *all) {
    for (const planned_case *item = all->cases; item < all->cases + all->count; item++) {
        char name[2048];
        case_name(item, false, name, sizeof name);
        print_plain(stdout, name);
        printf("  %s  %s\n", case_device(item), format_bytes(item->work->tensor_bytes).text);
    }
    say("%zu case%s would run", all->count, all->count == 1 ? "" : "s");
}

static bool invent_output(session *run, error *err) {
    char name[64], stamp[32];
    text_set(name, sizeof name, "%s", run->source.name);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == name || *at != '-'))
            *at = '_';
    struct tm local;
    time_t seconds = time(NULL);
    if (!localtime_r(&seconds, &local) ||
        strftime(stamp, sizeof stamp, "%Y%m%d-%H%M%S", &local) == 0 ||
        (mkdir(RESULTS_FOLDER, 0777) != 0 && errno != EEXIST))
        return fail(err, "cannot make %s: %s", RESULTS_FOLDER, strerror(errno));
    /* Making the journal's folder claims the name against runs that start in the same second. */
    for (int attempt = 1;; attempt++) {
        free(run->output);
        run->output = attempt == 1
                          ? xformat("%s/%s-%s.h5", RESULTS_FOLDER, name, stamp)
                          : xformat("%s/%s-%s-%d.h5", RESULTS_FOLDER, name, stamp, attempt);
        AUTO_FREE char *folder = journal_file(run->output, "");
        if (access(run->output, F_OK) != 0 && (mkdir(folder, 0777) == 0 || errno != EEXIST))
            return true;
    }
}

/* `*complete` is set if the run that was asked for has already ended. */
static bool resume(session *run, bool *complete, error *err) {
    results earlier = {0};
    *complete = !journal_exists(run->output);
    bool read = *complete ? store_read_summary(run->output, &earlier, err)
                          : journal_resume(&run->log, run->output, err) &&
                                journal_read(run->output, &earlier, &run->finished, err);
    bool resumable = read && resume_allowed(run->header, &earlier, err) &&
                     (!*complete || ((const run_row *)row_at(&earlier, RUNS, 0))->complete ||
                      fail(err, "its journal, %s.partial, is gone", run->output));
    results_free(&earlier);
    /* Cut off before its first line: there is nothing to keep. */
    if (!read && run->log.descriptor >= 0 && lseek(run->log.descriptor, 0, SEEK_END) == 0)
        return journal_append(&run->log, run->header, err);
    return resumable || fail_within(err, "cannot resume %s", run->output);
}

static bool measure(session *run, error *err) {
    const arguments *given = run->given;
    const run_modes modes = {option_given(given, "verify-only"),
                             option_given(given, "save-tensors"),
                             option_given(given, "exact-buffers"), option_given(given, "in-turn")};
    /* A run cannot go on in another mode than it began in. */
    run->cases.hash += (uint64_t)modes.verify_only + 2 * (uint64_t)modes.save_tensors;
    run->header = environment_describe(&run->cases, given->line, run->tags, err);
    if (option_given(given, "output"))
        run->output = xformat("%s", option_text(given, "output"));
    if (!run->header || (!run->output && !invent_output(run, err)))
        return false;
    shard_describe(&run->part, modes.verify_only, json_object_get(run->header, "run"));
    bool complete = false;
    bool resuming = option_given(given, "resume") &&
                    (journal_exists(run->output) || access(run->output, F_OK) == 0);
    if (!(resuming ? resume(run, &complete, err)
                   : journal_create(&run->log, run->output, run->header, err)))
        return false;
    if (complete)
        return true;
    bool ran =
        schedule_run(&run->cases, run->finished, run->header, modes, &run->link, &run->log, err);
    if (ran && journal_finish(&run->log, err))
        return true;
    text_add(err->text, sizeof err->text, "; the cases so far are kept, and --resume continues");
    return false;
}

/* An unsupported case fails a run only if the config named its backend, or if nothing ran,
 * which a shard cannot know of its sweep. */
static bool all_passed(const plan *planned, const results *all) {
    bool any_ran = false;
    for (size_t i = 0; i < row_count(all, CASES) && i < planned->count; i++) {
        const char *status = ((const case_row *)row_at(all, CASES, i))->status;
        if (strcmp(status, "ok") == 0)
            any_ran = true;
        else if (strcmp(status, "unsupported") != 0 ||
                 planned->cases[i].work->source->selection == BACKENDS_NAMED)
            return false;
    }
    return any_ran || ((const run_row *)row_at(all, RUNS, 0))->shard_count > 0;
}

static int conclude(const session *run, error *err) {
    results all = {0};
    int status = EXIT_USAGE;
    if (store_read_summary(run->output, &all, err)) {
        show_results(&all, false, stdout);
        /* The table comes before the last message; main reports a failure to write it. */
        (void)fflush(stdout);
        bool complete = ((const run_row *)row_at(&all, RUNS, 0))->complete;
        say(complete ? "results are in %s"
                     : "interrupted; the cases so far are in %s, and --resume with -o continues",
            run->output);
        status = !complete                       ? EXIT_INTERRUPTED
                 : all_passed(&run->cases, &all) ? EXIT_OK
                                                 : EXIT_FAILED;
    }
    results_free(&all);
    return status;
}

static int run_session(session *run, error *err) {
    if (option_given(run->given, "resume") && !option_given(run->given, "output")) {
        error_set(err, "--resume needs -o with the file of the run to continue");
        return EXIT_USAGE;
    }
    if (!prepare(run, err))
        return interrupted() ? EXIT_INTERRUPTED : EXIT_USAGE;
    if (!option_given(run->given, "dry-run"))
        return measure(run, err) ? conclude(run, err) : EXIT_USAGE;
    print_plan(&run->cases);
    return EXIT_OK;
}

static int run_main(const arguments *given, error *err) {
    session run = {
        .given = given, .link.in_process = option_given(given, "in-process"), .log.descriptor = -1};
    int status = run_session(&run, err);
    link_stop(&run.link);
    journal_close(&run.log);
    plan_free(&run.cases);
    machine_free(&run.host);
    config_free(&run.source);
    catalog_free(&run.plugins);
    json_decref(run.tags);
    json_decref(run.header);
    free(run.finished);
    free(run.output);
    free(run.config_path);
    return status;
}

static const option_spec OPTIONS[] = {
    {"output", "FILE.h5", "where results go; a new name under bench-results/ by default", 'o'},
    {"devices", "LIST", "GPU numbers such as 0,1, or all, or cpu; GPU 0 by default"},
    {"in-turn", NULL, "use several GPUs one after the other, not at the same time"},
    {"set", "KEY=VALUE", "override a parameter or setting: size=512, dtype=f16,bf16; repeatable"},
    {"filter", "GLOB", "run only cases whose name, or a part of it, matches; repeatable"},
    {"shard", "I/N", "run part I, from 0, of N even parts; `bench merge` joins their files"},
    {"dry-run", NULL, "check the config and list its cases"},
    {"verify-only", NULL, "check the answers without timing"},
    {"resume", NULL, "continue the run in -o that was cut off"},
    {"tag", "KEY=VALUE", "store a label with the run; repeatable"},
    {"save-tensors", NULL, "store every case's inputs and outputs"},
    {"plugin-dir", "DIR", "also load the plugins in this folder; repeatable"},
    {"in-process", NULL, "use no workers, for profilers and debuggers; no time limit applies"},
    {"exact-buffers", NULL, "allocate each buffer alone and unguarded, for memory checkers"},
    {0}};

const command run_command = {
    .name = "run",
    .operands = "CONFIG",
    .summary = "Verify and time the cases of a config file, or of a suite such as `quick`.",
    .least_operands = 1,
    .most_operands = 1,
    .options = OPTIONS,
    .run = run_main,
};
