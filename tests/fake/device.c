/* GPUs that do not exist, in place of cuda-device.so: their memory and arithmetic are the CPU's.
 * FAKE_CUDA describes them in JSON, as tests/e2e/fake.py writes it. */
#include "core/devices/device.h"
#include "support/json.h"

#include <fcntl.h>
#include <omp.h>
#include <unistd.h>

enum { MIB = 1 << 20, OWN_BYTES = 4096, MAX_BLOCKS = 4096, PATIENCE_S = 60 };

__attribute__((visibility("default"))) device bench_gpu_device;

static json_t *setting;
static int open_index;
static struct {
    void *start;
    size_t bytes;
} blocks[MAX_BLOCKS];
static size_t held = OWN_BYTES;

static const json_t *gpu_at(int index) {
    return json_array_get(json_object_get(setting, "gpus"), (size_t)index);
}

static char *file_named(const char *name, int index) {
    return xformat("%s/%s%d", get_text(setting, "folder"), name, index);
}

/* Appends "PID GPU WHAT NUMBER" to the log that all workers share. */
static void log_event(const char *what, size_t number) {
    AUTO_FREE char *path = path_from(get_text(setting, "folder"), "log");
    int log = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (log < 0 || dprintf(log, "%d %d %s %zu\n", getpid(), open_index, what, number) < 0 ||
        close(log) != 0)
        abort();
}

static bool fake_count(int *count, error *err) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES"), *failure = get_text(setting, "failure");
    *count = visible && !visible[0] ? 0 : (int)json_array_size(json_object_get(setting, "gpus"));
    log_event("count", 0);
    if (get_flag(setting, "crashes"))
        abort();
    return !failure[0] || fail(err, "%s", failure);
}

static void fake_survey(installation *found) {
    *found = (installation){get_flag(setting, "has_card"), (int)get_int(setting, "driver"), 13000,
                            "80-real 90-real"};
}

static bool fake_describe(int index, device_facts *facts, error *err) {
    const json_t *gpu = gpu_at(index);
    *facts = (device_facts){.name = "Fake GPU",
                            .cuda = "13.0",
                            .memory_bytes = get_int(gpu, "mib") * MIB,
                            .cache_bytes = MIB,
                            .processors = 7,
                            .clock_hz = 1.5e9,
                            .memory_clock_hz = 2e9,
                            .power_limit_w = 300,
                            .peak_bytes_per_s = 1e12,
                            .peak_flops[BENCH_F32] = 2e13,
                            .oversubscribes = get_flag(gpu, "oversubscribes")};
    text_set(facts->driver, sizeof facts->driver, "580.%d",
             (int)get_int(setting, "driver") % 1000 + 1);
    text_set(facts->uuid, sizeof facts->uuid, "GPU-fake-%d", index);
    text_set(facts->capability, sizeof facts->capability, "%s", get_text(gpu, "capability"));
    return true;
}

/* Neighbours pair up. */
static bool fake_link(int from, int to, const char **kind, error *err) {
    *kind = from / 2 == to / 2 ? "NVLink" : "PCIe";
    return true;
}

/* Returns only when the first `count` GPUs have all been opened, which takes a worker each. */
static bool meet(int count, error *err) {
    AUTO_FREE char *own = file_named("opened", open_index);
    if (close(creat(own, 0666)) != 0)
        return fail(err, "cannot make %s", own);
    double deadline = now() + PATIENCE_S;
    for (int other = 0; other < count; other++) {
        AUTO_FREE char *theirs = file_named("opened", other);
        for (; access(theirs, F_OK) != 0; pause_for(0.005))
            if (now() > deadline)
                return fail(err, "GPU %d was not opened at the same time", other);
    }
    return true;
}

static bool fake_open(int index, void **stream, size_t *cache_bytes, error *err) {
    open_index = index;
    *stream = NULL;
    *cache_bytes = MIB;
    log_event("open", 0);
    return meet((int)get_int(setting, "meeting"), err);
}

/* Every round ends here. */
static bool fake_reset(bool *changed, error *err) {
    log_event("round", (size_t)omp_get_max_threads());
    return true;
}

static void *fake_allocate(size_t bytes, memory_kind kind) {
    size_t capacity = (size_t)get_int(gpu_at(open_index), "mib") * MIB, slot = 0;
    while (slot < MAX_BLOCKS && blocks[slot].start)
        slot++;
    if (slot == MAX_BLOCKS || (kind == MEMORY_PLAIN && held + bytes > capacity))
        return NULL;
    blocks[slot].start = cpu_device.allocate(bytes, kind);
    blocks[slot].bytes = kind == MEMORY_PINNED || !blocks[slot].start ? 0 : bytes;
    held += blocks[slot].bytes;
    log_event(kind == MEMORY_PINNED    ? "pinned"
              : kind == MEMORY_MANAGED ? "managed"
                                       : "plain",
              held);
    return blocks[slot].start;
}

static void fake_release(void *memory, memory_kind kind) {
    for (size_t slot = 0; slot < MAX_BLOCKS; slot++)
        if (blocks[slot].start == memory) {
            held -= blocks[slot].bytes;
            blocks[slot].start = NULL;
        }
    cpu_device.release(memory, kind);
}

/* A GPU's "fault" strikes cases whose first input has "fault_at" floats, or all. */
static bool fake_checksum(const region *regions, size_t count, uint64_t *sums, error *err) {
    const json_t *gpu = gpu_at(open_index);
    const char *fault = get_text(gpu, "fault");
    size_t bytes = (size_t)get_int(gpu, "fault_at") * sizeof(float);
    if (!fault[0] || (bytes && bytes != regions->bytes))
        return cpu_device.checksum(regions, count, sums, err);
    log_event("fault", 0);
    if (strcmp(fault, "crash") == 0)
        abort();
    if (strcmp(fault, "hang") == 0)
        pause_for(10 * PATIENCE_S);
    return fail(err, "%s", fault);
}

static bool fake_evict(const region *regions, size_t count, error *err) {
    const region *zeros = regions;
    if (count != 1 || !zeros->start || zeros->start[0] || zeros->start[zeros->bytes - 1])
        return fail(err, "a GPU is flushed with one region of zeros");
    log_event("flush", zeros->bytes);
    return true;
}

__attribute__((constructor)) static void assemble(void) {
    const char *text = getenv("FAKE_CUDA");
    setting = json_loads(text ? text : "{}", 0, NULL);
    device *gpu = &bench_gpu_device;
    *gpu = cpu_device;
    gpu->is_gpu = true;
    gpu->max_calls = 64;
    gpu->own_bytes = OWN_BYTES;
    gpu->count = fake_count;
    gpu->survey = fake_survey;
    gpu->describe = fake_describe;
    gpu->link = fake_link;
    gpu->open = fake_open;
    gpu->reset = fake_reset;
    gpu->allocate = fake_allocate;
    gpu->release = fake_release;
    gpu->checksum = fake_checksum;
    gpu->evict = fake_evict;
}
