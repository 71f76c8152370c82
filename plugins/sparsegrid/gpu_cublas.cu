#include "common/cublaslt.h"
#include "sparsegrid/matrix.h"

enum { CHUNK_BYTES = 512 << 20, THREADS = 256, TERMS_EACH = 16 };

struct cublas_state {
    matrix_plan plan;
    lt_product whole, last; /* the last chunk may be shorter */
    size_t library, staged; /* offsets in the workspace */
};

template <bench_dtype DTYPE>
static __global__ void tabulate_kernel(const __grid_constant__ matrix_chunk job) {
    int point = blockIdx.x * THREADS + threadIdx.x;
    if (point < job.points)
        tabulate(&job, DTYPE, point, blockIdx.y);
}

template <bench_dtype DTYPE>
static __global__ void fill_kernel(const __grid_constant__ matrix_chunk job) {
    unsigned i = blockIdx.x * THREADS + threadIdx.x;
    int64_t first = (int64_t)(i / job.points) * TERMS_EACH;
    for (int64_t term = first; term < smaller(first + TERMS_EACH, job.terms); term++)
        fill_entry(&job, DTYPE, term, i % job.points);
}

template <bench_dtype DTYPE> static void make_matrix(const matrix_chunk &job, cudaStream_t stream) {
    dim3 lines((unsigned)ceil_div(job.points, THREADS), job.functions.dims);
    int64_t threads = ceil_div(job.terms, TERMS_EACH) * job.points;
    tabulate_kernel<DTYPE><<<lines, THREADS, 0, stream>>>(job);
    fill_kernel<DTYPE><<<(unsigned)ceil_div(threads, THREADS), THREADS, 0, stream>>>(job);
}

static bench_status open_product(bench_case *c, const matrix_plan *plan, int64_t points,
                                 lt_product *product) {
    lt_shape shape = {points, plan->outputs, plan->terms, 1, true};
    shape.dtype = shape.out_dtype = plan->dtype;
    return lt_open_untuned(c, product, &shape);
}

static size_t result_bytes(const matrix_plan *plan, int64_t points) {
    return (size_t)points * plan->outputs * bench_dtype_bytes(plan->dtype);
}

/* The short chunks of a very large grid can leave y unaligned for cuBLASLt. */
static bool needs_staging(const matrix_plan *plan) {
    return plan->chunk < plan->batch && result_bytes(plan, plan->chunk) % 256 != 0;
}

static bench_status plan(bench_case *c, grid *g, image *packed, void *memory) {
    cublas_state *state = (cublas_state *)memory;
    matrix_plan *chunks = &state->plan;
    BENCH_TRY(matrix_prepare(c, g, packed, CHUNK_BYTES, upload_to_gpu, chunks));
    BENCH_TRY(open_product(c, chunks, chunks->chunk, &state->whole));
    if (chunks->batch % chunks->chunk)
        BENCH_TRY(open_product(c, chunks, chunks->batch % chunks->chunk, &state->last));
    state->library = reserve_bytes(&chunks->workspace_bytes, LT_WORKSPACE_BYTES);
    if (needs_staging(chunks))
        state->staged =
            reserve_bytes(&chunks->workspace_bytes, result_bytes(chunks, chunks->chunk));
    return bench_workspace(c, chunks->workspace_bytes) ? BENCH_OK : BENCH_UNSUPPORTED;
}

static bench_status setup(bench_case *c, const bench_buffers *b) {
    return backend_setup(c, sizeof(cublas_state), plan);
}

static bench_status run(bench_case *c, const bench_buffers *b) {
    const cublas_state *state = (const cublas_state *)c->state;
    const matrix_plan *chunks = &state->plan;
    cudaStream_t stream = (cudaStream_t)b->stream;
    char *workspace = (char *)b->workspace;
    for (int64_t first = 0; first < chunks->batch; first += chunks->chunk) {
        const matrix_chunk job = chunk_at(chunks, b, first);
        (chunks->dtype == BENCH_F64 ? make_matrix<BENCH_F64> : make_matrix<BENCH_F32>)(job, stream);
        CUDA_TRY(c, cudaGetLastError());
        void *out = needs_staging(chunks) ? workspace + state->staged : job.y;
        BENCH_TRY(lt_run(c, job.points == chunks->chunk ? &state->whole : &state->last,
                         {job.matrix, packed_at(b, chunks->coefficients), NULL, out,
                          workspace + state->library, stream}));
        if (out != job.y)
            CUDA_TRY(c, cudaMemcpyAsync(job.y, out, result_bytes(chunks, job.points),
                                        cudaMemcpyDeviceToDevice, stream));
    }
    return BENCH_OK;
}

static void teardown(bench_case *c) {
    if (cublas_state *state = (cublas_state *)c->state) {
        lt_close(&state->whole);
        lt_close(&state->last);
    }
    backend_teardown(c);
}

static const bench_backend backends[] = {{.name = "gpu-cublas",
                                          .problem = "sparsegrid",
                                          .help = "the basis matrix in chunks, then cuBLASLt",
                                          .device = BENCH_CUDA,
                                          .setup = setup,
                                          .run = run,
                                          .teardown = teardown},
                                         BENCH_END};

BENCH_PLUGIN(.backends = backends, .libraries = lt_libraries)
