#include "core/worker/sites.h"

#include <dlfcn.h>
#include <glob.h>
#include <omp.h>
#include <unistd.h>

/* Holds a full rotation of small tensors and their reference values on common GPUs. */
static const size_t GPU_SLAB_BYTES = (size_t)512 << 20;
/* Small enough to leave OpenBLAS its buffers under `ulimit -v`; it would wait for them for ever. */
static const size_t HOST_SLAB_BYTES = (size_t)64 << 20;
/* Linux grants more than it has, and then ends processes, perhaps the user's others. */
static const double HOST_MEMORY_SHARE = 0.9;

static bool file_starts_with(const char *folder, const char *name, const char *prefix) {
    AUTO_FREE char *path = path_from(folder, name);
    char line[32];
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool matches = fgets(line, sizeof line, file) && strncmp(line, prefix, strlen(prefix)) == 0;
    (void)fclose(file);
    return matches;
}

/* CUDA reports a machine without a GPU and one with a broken driver alike. */
static bool has_nvidia_hardware(void) {
    bool found = access("/dev/nvidiactl", F_OK) == 0;
    glob_t cards;
    if (glob("/sys/bus/pci/devices/*", 0, NULL, &cards) == 0)
        for (size_t i = 0; i < cards.gl_pathc; i++)
            found = found || (file_starts_with(cards.gl_pathv[i], "vendor", "0x10de") &&
                              file_starts_with(cards.gl_pathv[i], "class", "0x03"));
    globfree(&cards);
    return found;
}

static const device *load_gpu_library(const char *path, error *err) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const device *dev = library ? dlsym(library, GPU_DEVICE_SYMBOL) : NULL;
    if (!dev)
        error_set(err, "%s", dlerror());
    return dev;
}

static json_t *describe(const device *dev, int index, error *err) {
    device_facts facts;
    if (!dev->describe(index, &facts, err))
        return NULL;
    json_t *row = json_object(), *peaks = json_object();
    AUTO_FREE char *label = dev->is_gpu ? xformat("gpu%d", index) : xformat("cpu");
    put_text(row, "label", label);
    if (dev->is_gpu)
        put_int(row, "gpu", index);
    put_text(row, "name", facts.name);
    put_text(row, "uuid", facts.uuid);
    put_text(row, "pci_address", facts.pci);
    put_text(row, "vbios", facts.vbios);
    put_text(row, "driver_version", facts.driver);
    put_text(row, "cuda_version", facts.cuda);
    put_text(row, "compute_capability", facts.capability);
    put_int(row, "memory_bytes", facts.memory_bytes);
    put_int(row, "cache_bytes", facts.cache_bytes);
    put_int(row, "processors", facts.processors);
    put_real(row, "clock_hz", facts.clock_hz);
    put_real(row, "memory_clock_hz", facts.memory_clock_hz);
    put_real(row, "power_limit_w", facts.power_limit_w);
    put_real(row, "peak_bytes_per_s", facts.peak_bytes_per_s);
    for (size_t dtype = 0; dtype < COUNT(facts.peak_flops); dtype++)
        if (facts.peak_flops[dtype] > 0)
            put_real(peaks, bench_dtype_name((bench_dtype)dtype), facts.peak_flops[dtype]);
    put(row, "peak_flops", peaks);
    put(row, "oversubscribes", json_boolean(facts.oversubscribes));
    return row;
}

/* `dev` is NULL if the library did not load, and `failure` if CUDA works. */
static json_t *survey(const device *dev, const error *failure) {
    installation found = {.has_card = has_nvidia_hardware()};
    if (dev)
        dev->survey(&found);
    json_t *cuda = json_object();
    put(cuda, "loads", json_boolean(dev));
    put(cuda, "has_card", json_boolean(found.has_card));
    put_int(cuda, "driver", found.driver);
    put_int(cuda, "runtime", found.runtime);
    put_text(cuda, "architectures", found.architectures);
    put_text(cuda, "failure", failure ? failure->text : NULL);
    return cuda;
}

/* A square matrix, with null on its diagonal. */
static bool add_links(const device *dev, int count, json_t *reply, error *err) {
    json_t *links = json_array();
    put(reply, "links", links);
    for (int from = 0; from < count; from++) {
        json_t *row = json_array();
        push(links, row);
        for (int to = 0; to < count; to++) {
            const char *kind = NULL;
            if (from != to && !dev->link(from, to, &kind, err))
                return fail_within(err, "the link from GPU %d to GPU %d", from, to);
            push(row, json_text(kind));
        }
    }
    return true;
}

bool sites_describe(const json_t *request, json_t *reply, error *err) {
    const char *gpu_library = get_text(request, "gpu_library");
    json_t *gpus = json_array(), *cpu = describe(&cpu_device, 0, err);
    put(reply, "gpus", gpus);
    if (!cpu)
        return false;
    put(reply, "cpu", cpu);
    if (!gpu_library[0])
        return true;
    int count = 0;
    const device *dev = load_gpu_library(gpu_library, err);
    bool works = dev && dev->count(&count, err), thorough = get_flag(request, "survey");
    if (!works || thorough)
        put(reply, "cuda", survey(dev, works ? NULL : err));
    if (!works)
        return !get_flag(json_object_get(reply, "cuda"), "has_card") ||
               fail_within(err, "this machine has an NVIDIA GPU, but CUDA does not work");
    for (int index = 0; index < count; index++) {
        json_t *row = describe(dev, index, err);
        if (!row)
            return fail_within(err, "GPU %d", index);
        push(gpus, row);
    }
    return !thorough || add_links(dev, count, reply, err);
}

bool sites_hold(const char *gpu_library, error *err) {
    const device *dev = load_gpu_library(gpu_library, err);
    int count = 0;
    return dev && dev->count(&count, err);
}

site *site_open(const char *gpu_library, int index, bool exact, error *err) {
    static site cpu, gpu;
    static int open_gpu;
    site *wanted = index < 0 ? &cpu : &gpu;
    if (wanted->dev) {
        if (index < 0 || index == open_gpu)
            return wanted;
        error_set(err, "one process serves one GPU");
        return NULL;
    }
    watchdog_enter("opening the device", 0);
    const device *dev = index < 0 ? &cpu_device : load_gpu_library(gpu_library, err);
    if (!dev || !dev->open(index, &wanted->stream, &wanted->cache_bytes, err))
        return NULL;
    open_gpu = index < 0 ? open_gpu : index;
    wanted->dev = dev;
    size_t slab_bytes =
        dev->is_gpu ? GPU_SLAB_BYTES + CACHES_TO_EVICT * wanted->cache_bytes : HOST_SLAB_BYTES;
    wanted->memory = (pool){.dev = dev, .slab_bytes = exact ? 0 : slab_bytes};
    if (!dev->is_gpu)
        wanted->memory.limit = (size_t)(HOST_MEMORY_SHARE * (double)physical_memory());
    wanted->pinned = (pool){.dev = dev, .kind = MEMORY_PINNED};
    return wanted;
}

void site_configure(site *where, const json_t *job) {
    const json_t *facts = json_object_get(job, "device");
    where->rated_hz = get_real(facts, "clock_hz");
    /* Half the rate seen on an H100. */
    where->memory.wipe_bytes_per_s = get_real(facts, "peak_bytes_per_s") / 16;
    where->memory.kind = get_flag(facts, "unified_memory") ? MEMORY_MANAGED : MEMORY_PLAIN;
    where->budget_bytes = (size_t)get_int(facts, "memory_limit_bytes");
    /* A reference that finds no room on a GPU moves to the CPU, where it has no such way out. */
    size_t own = where->dev->own_bytes;
    if (where->dev->is_gpu)
        where->memory.limit = where->budget_bytes > own ? where->budget_bytes - own : 0;
    if (get_int(job, "threads") > 0)
        omp_set_num_threads((int)get_int(job, "threads"));
}
