#include "core/supervisor/relay.h"

static const double ANCHOR_LIMIT_S = 30;

void relay_renew(relay *workers) {
    workers->stale = true;
}

static bool is_unfit(const relay *workers, const planned_case *item) {
    bool other_gpu = workers->on_gpu && item->gpu != workers->gpu;
    bool slowed = workers->slowed_by && workers->slowed_by != item->backend->entry;
    return workers->stale || (item->gpu >= 0 && (other_gpu || slowed));
}

/* When its last process ends, the driver tears down what the next must build again: 0.15 s on an
 * H100 in persistence mode. An anchor that fails costs only that time. */
static void drop_anchor(relay *workers, const json_t *job) {
    json_auto_t *request = json_object();
    put_text(request, "do", "hold");
    put_text(request, "gpu_library", get_text(job, "gpu_library"));
    json_decref(link_call(&workers->anchor, request, ANCHOR_LIMIT_S));
    workers->anchored = true;
}

/* A GPU worker takes 0.1 s to end, which its successor spends loading libraries. */
static void start_successor(relay *workers, json_t *job, double timeout_s) {
    json_auto_t *request = json_copy(job);
    put_text(request, "do", "load");
    put(request, "also",
        get_int(job, "gpu") >= 0 ? json_incref(workers->gpu_backends) : json_null());
    json_auto_t *reply = link_call(workers->link, request, timeout_s);
    /* A GPU in exclusive mode opens only once the other has gone. */
    if (!has_status(reply, "ok"))
        link_retire(workers->link);
    link_reap(workers->link);
}

static void note_use(relay *workers, const planned_case *item) {
    if (!workers->link->pid) {
        workers->on_gpu = false;
        workers->slowed_by = NULL;
    }
    if (item->gpu < 0)
        return;
    workers->on_gpu = true;
    workers->gpu = item->gpu;
    if (!workers->gpu_backends)
        workers->gpu_backends = json_object();
    if (!item->backend->entry->kernel)
        put(workers->gpu_backends, item->backend->entry->file.path, json_true());
}

json_t *relay_measure(relay *workers, const planned_case *item, json_t *request) {
    worker_link *link = workers->link;
    double timeout_s = get_real(item->work->settings, "timeout_s");
    if (link->pid && is_unfit(workers, item)) {
        if (workers->on_gpu && !workers->anchored)
            drop_anchor(workers, request);
        link_retire(link);
    }
    note_use(workers, item);
    if (link->retired)
        start_successor(workers, request, timeout_s);
    json_t *reply = link_call(link, request, timeout_s);
    /* A GPU error can be sticky, and a wrong kernel may have written anywhere. */
    workers->stale =
        get_flag(reply, "spent") || (!has_status(reply, "ok") && !has_status(reply, "unsupported"));
    if (get_flag(reply, "slowed"))
        workers->slowed_by = item->backend->entry;
    return reply;
}

void relay_close(relay *workers) {
    link_retire(workers->link);
    link_stop(&workers->anchor);
    json_decref(workers->gpu_backends);
}
