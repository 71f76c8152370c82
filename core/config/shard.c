#include "core/config/shard.h"

#include "core/devices/device.h"
#include "results/records.h"

#include <inttypes.h>

/* A nominal machine, the same everywhere. Only the proportions matter. */
static const double GPU_FLOPS = 1e14, GPU_BYTES_PER_S = 1e12, CPU_FLOPS = 1e11,
                    CPU_BYTES_PER_S = 1e10, USUAL_CALLS = 100, LEAST_CASE_S = 0.01;

bool shard_parse(shard *part, const char *text, error *err) {
    *part = (shard){0};
    if (!text)
        return true;
    char index[10], count[10], more;
    if (sscanf(text, " %9[0-9] / %9[0-9] %c", index, count, &more) != 2)
        return fail(err, "--shard needs I/N, such as 0/4 for the first of four, not '%s'", text);
    *part = (shard){strtol(index, NULL, 10), strtol(count, NULL, 10)};
    if (part->count < 1 || part->count > MAX_SHARDS)
        return fail(err, "--shard %s: N must be from 1 to %d", text, MAX_SHARDS);
    return part->index < part->count ||
           fail(err, "--shard %s: I counts from 0, so the last shard is %" PRId64 "/%" PRId64, text,
                part->count - 1, part->count);
}

/* A case, on however many devices. */
typedef struct {
    const planned_case *item;
    double cost_s;
} unit;

static double cost_of(const planned_case *item) {
    const workload *work = item->work;
    bool gpu = item->backend->entry->gpu;
    double call_s = fmax(work->flops / (gpu ? GPU_FLOPS : CPU_FLOPS),
                         work->tensor_bytes / (gpu ? GPU_BYTES_PER_S : CPU_BYTES_PER_S));
    return LEAST_CASE_S + call_s * fmax(USUAL_CALLS, (double)get_int(work->settings, "iterations"));
}

/* Equal costs are dealt out backend by backend, since one may be much slower than it looks. */
static int dearest_first(const void *left, const void *right) {
    const unit *a = left, *b = right;
    if (a->cost_s != b->cost_s)
        return a->cost_s > b->cost_s ? -1 : 1;
    int order = strcmp(a->item->backend->entry->name, b->item->backend->entry->name);
    return order ? order : (a->item > b->item) - (a->item < b->item);
}

typedef struct {
    double cost_s;
    size_t count, last_turn;
} share;

/* In a tie the one served last goes first, so that no shard always gets the same backend. */
static bool comes_before(const share *a, const share *b) {
    return a->cost_s < b->cost_s || (a->cost_s == b->cost_s && a->last_turn > b->last_turn);
}

/* Each case goes to the cheapest shard with room, so that counts differ by one at most. */
static void deal(unit *units, size_t count, size_t shard_count, int64_t *owners) {
    AUTO_FREE share *shares = xcalloc(shard_count, sizeof *shares);
    size_t least = count / shard_count, spare = count % shard_count;
    qsort(units, count, sizeof *units, dearest_first);
    for (size_t turn = 0; turn < count; turn++) {
        size_t best = 0, room = least + (spare > 0);
        for (size_t i = 1; i < shard_count; i++)
            if (shares[best].count >= room ||
                (shares[i].count < room && comes_before(&shares[i], &shares[best])))
                best = i;
        spare -= shares[best].count == least;
        shares[best] =
            (share){shares[best].cost_s + units[turn].cost_s, shares[best].count + 1, turn + 1};
        owners[units[turn].item->position] = (int64_t)best;
    }
}

static uint64_t hash_of(const planned_case *item) {
    json_auto_t *identity = case_key(item);
    AUTO_FREE char *text = json_compact(identity);
    return hash_bytes(text, strlen(text));
}

void shard_select(shard *part, plan *all) {
    if (part->count == 0)
        return;
    size_t count = all->cases[all->count - 1].position + 1, kept = 0;
    AUTO_FREE unit *units = xcalloc(count, sizeof *units);
    AUTO_FREE int64_t *owners = xcalloc(count, sizeof *owners);
    for (const planned_case *item = all->cases; item < all->cases + all->count; item++)
        units[item->position] = (unit){item, cost_of(item)};
    deal(units, count, (size_t)part->count, owners);
    /* With the owners, so that a machine that dealt otherwise cannot go unnoticed. */
    part->sweep_hash = (uint64_t)all->source->seed;
    for (size_t i = 0; i < count; i++)
        part->sweep_hash = bench_random(
            part->sweep_hash, hash_of(units[i].item) + (uint64_t)owners[units[i].item->position]);
    for (size_t i = 0; i < all->count; i++)
        if (owners[all->cases[i].position] == part->index)
            all->cases[kept++] = all->cases[i];
    all->count = kept;
    all->hash = bench_random(bench_random(all->hash, (uint64_t)part->count), (uint64_t)part->index);
}

void shard_describe(const shard *part, bool verify_only, json_t *run) {
    if (part->count == 0)
        return;
    AUTO_FREE char *hash = xformat("%016" PRIx64, part->sweep_hash + verify_only);
    put_int(run, "shard", part->index);
    put_int(run, "shard_count", part->count);
    put_text(run, "sweep_hash", hash);
}
