/* matmul by cuBLASLt: the fastest of its heuristic's candidates.
 *
 * Its fast tensor-core kernels want rows in multiples of 16 bytes, the 8-bit ones k contiguous
 * too, and its integer kernels have no epilogue. For those cases run also repacks the operands, and
 * if need be finishes padded sums in a kernel of its own. */
#include "common/cublaslt.h"
#include "common/sizes.h"
#include "matmul/bias_probe.h"
#include "matmul/staging.h"

#include <stdlib.h>

enum { ALIGNMENT = 16 };

/* The search ends once its candidates' calls add up to this. Products that take so long fill the
 * GPU with any tiling, and the heuristic's first choices are as good as the rest. */
static const double SEARCHED_CALLS_S = 0.08;

/* A near tie goes to the heuristic's order, so that runs agree on the kernel. One step of the clock
 * between two timings can reverse a close call. */
static const double NEAR_TIE = 0.997, CLOSE_CALL = 0.008;
/* Shorter kernels tie often, and differ more from process to process than from each other. */
static const double WORTH_A_REMATCH_S = 10e-6;
/* Below this, copying wider operands costs more than a better kernel gains. */
static const double WORTH_PADDING_FLOPS = 1e9;

typedef enum { DIRECT, REPACKED, FINISHED, ROUTE_COUNT } route_kind;

typedef struct {
    route_kind route;
    cublasLtMatmulAlgo_t algorithm;
} plan;

typedef struct {
    matmul shape;
    route_kind route;
    lt_shape inner; /* what cuBLASLt is given */
    lt_product product;
    bool repack_a, repack_b;
    int64_t untried; /* of the candidates that the search may time */
    size_t a_at, b_at, sums_at, probe_at, workspace_bytes;
} state;

static lt_shape inner_shape(const matmul *shape, route_kind route) {
    static const cublasLtEpilogue_t epilogues[] = {
        CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU_BIAS};
    lt_shape inner = {shape->m,
                      shape->n,
                      shape->k,
                      shape->batch,
                      shape->trans_a,
                      shape->trans_b,
                      .dtype = shape->dtype,
                      .out_dtype = shape->out_dtype,
                      .epilogue = epilogues[shape->epilogue]};
    if (route != DIRECT) {
        inner.k = round_up(shape->k, ALIGNMENT);
        inner.trans_a = false;
        inner.trans_b = true;
    }
    if (route == FINISHED) {
        inner.m = round_up(shape->m, ALIGNMENT);
        inner.n = round_up(shape->n, ALIGNMENT);
        inner.out_dtype =
            bench_dtype_bytes(shape->out_dtype) < sizeof(float) ? BENCH_F32 : shape->out_dtype;
        inner.epilogue = CUBLASLT_EPILOGUE_DEFAULT;
    }
    return inner;
}

static bool may_round_twice(const state *s) {
    return s->shape.epilogue != EPILOGUE_NONE && bench_dtype_bytes(s->inner.out_dtype) == 2;
}

static bench_status open_route(bench_case *c, route_kind route) {
    state *s = c->state;
    const matmul *shape = &s->shape;
    const lt_shape inner = s->inner = inner_shape(shape, route);
    s->route = route;
    s->repack_a = inner.trans_a != shape->trans_a || inner.m != shape->m || inner.k != shape->k;
    s->repack_b = inner.trans_b != shape->trans_b || inner.n != shape->n || inner.k != shape->k;
    int64_t per_row = inner.batch * inner.k * (int64_t)bench_dtype_bytes(inner.dtype);
    int64_t sums = inner.batch * inner.m * inner.n * (int64_t)bench_dtype_bytes(inner.out_dtype);
    s->workspace_bytes = LT_WORKSPACE_BYTES;
    s->a_at = reserve_bytes(&s->workspace_bytes, s->repack_a ? inner.m * per_row : 0);
    s->b_at = reserve_bytes(&s->workspace_bytes, s->repack_b ? inner.n * per_row : 0);
    s->sums_at = reserve_bytes(&s->workspace_bytes, route == FINISHED ? sums : 0);
    s->probe_at = reserve_bytes(&s->workspace_bytes, may_round_twice(s) ? 2 * shape->n : 0);
    lt_close(&s->product);
    return lt_open(c, &s->product, &inner);
}

static bench_status claim_workspace(bench_case *c, const bench_buffers *b) {
    size_t bytes = ((const state *)c->state)->workspace_bytes;
    return b->workspace_bytes >= bytes || bench_workspace(c, bytes) ? BENCH_OK : BENCH_UNSUPPORTED;
}

static bench_status repack(bench_case *c, const bench_buffers *b, int tensor,
                           const void **operand) {
    const state *s = c->state;
    bool is_a = tensor == TENSOR_A;
    *operand = b->data[tensor];
    if (!(is_a ? s->repack_a : s->repack_b))
        return BENCH_OK;
    const repacking job = {.batch = s->shape.batch,
                           .rows = is_a ? s->shape.m : s->shape.n,
                           .columns = s->shape.k,
                           .padded_rows = is_a ? s->inner.m : s->inner.n,
                           .padded_columns = s->inner.k,
                           .transposed = is_a ? s->shape.trans_a : !s->shape.trans_b,
                           .element_bytes = bench_dtype_bytes(s->shape.dtype)};
    void *packed = (char *)b->workspace + (is_a ? s->a_at : s->b_at);
    *operand = packed;
    return staging_repack(c, &job, b->data[tensor], packed, b->stream);
}

static bench_status run(bench_case *c, const bench_buffers *b) {
    const state *s = c->state;
    bool finishes = s->route == FINISHED;
    lt_operands operands = {.bias = finishes ? NULL : matmul_bias(&s->shape, b),
                            .out = finishes ? (char *)b->workspace + s->sums_at : b->data[TENSOR_C],
                            .workspace = b->workspace,
                            .stream = b->stream};
    BENCH_TRY(repack(c, b, TENSOR_A, &operands.a));
    BENCH_TRY(repack(c, b, TENSOR_B, &operands.b));
    BENCH_TRY(lt_run(c, &s->product, operands));
    return finishes ? staging_finish(c, &s->shape, operands.out, s->inner.out_dtype, s->inner.m,
                                     s->inner.n, b)
                    : BENCH_OK;
}

/* Times the leader and the present candidate again, back to back, and averages. */
static bench_status rematch(bench_case *c, const plan *leader, double *leader_seconds,
                            double *seconds) {
    lt_product *product = &((state *)c->state)->product;
    const cublasLtMatmulAlgo_t candidate = product->algorithm;
    double theirs = 0, ours = 0;
    product->algorithm = leader->algorithm;
    BENCH_TRY(bench_time(c, run, &theirs));
    product->algorithm = candidate;
    BENCH_TRY(bench_time(c, run, &ours));
    *leader_seconds = (*leader_seconds + theirs) / 2;
    *seconds = (*seconds + ours) / 2;
    return BENCH_OK;
}

/* Gives BENCH_UNSUPPORTED if none of the route's candidates runs. */
static bench_status try_route(bench_case *c, const bench_buffers *b, route_kind route, plan *best,
                              double *best_seconds) {
    state *s = c->state;
    cublasLtMatmulHeuristicResult_t candidates[LT_MAX_CANDIDATES];
    int count = 0;
    BENCH_TRY(open_route(c, route));
    BENCH_TRY(lt_candidates(c, &s->product, &s->inner, candidates, &count));
    bench_status outcome =
        bench_unsupported(c, "cuBLASLt has no %s kernel for this shape on this GPU",
                          bench_dtype_name(s->shape.dtype));
    if (count > 0)
        BENCH_TRY(claim_workspace(c, b));
    double searched_s = 0;
    for (int i = 0; i < count && s->untried > 0 && searched_s < SEARCHED_CALLS_S; i++) {
        double seconds = 0;
        s->product.algorithm = candidates[i].algo;
        bench_status status = bench_time(c, run, &seconds);
        if (status == BENCH_OK && best->route == route &&
            fabs(seconds / *best_seconds - 1) < CLOSE_CALL && seconds > WORTH_A_REMATCH_S &&
            searched_s + 3 * seconds < SEARCHED_CALLS_S) {
            status = rematch(c, best, best_seconds, &seconds);
            searched_s += 2 * seconds;
        }
        bool wins = seconds < NEAR_TIE * *best_seconds;
        if (status == BENCH_OK && wins && may_round_twice(s))
            status =
                probe_single_rounding(c, b, &s->shape, run, (char *)b->workspace + s->probe_at);
        if (status == BENCH_UNSUPPORTED)
            continue;
        BENCH_TRY(status);
        outcome = BENCH_OK;
        s->untried--;
        searched_s += seconds;
        if (wins) {
            *best_seconds = seconds;
            *best = (plan){route, candidates[i].algo};
        }
    }
    return outcome;
}

/* Other layouts may get a kernel too, but a slow one. */
static bool suits_fast_kernels(const bench_case *c, const matmul *shape, route_kind route) {
    int64_t bytes = (int64_t)bench_dtype_bytes(shape->dtype), multiple = ALIGNMENT / bytes;
    if (shape->dtype == BENCH_F32 || shape->dtype == BENCH_F64 ||
        (bytes > 1 && c->flops < WORTH_PADDING_FLOPS))
        return true;
    bool along_k = !shape->trans_a && shape->trans_b;
    bool a_suits = (shape->trans_a ? shape->m : shape->k) % multiple == 0;
    bool b_suits = (shape->trans_b ? shape->k : shape->n) % multiple == 0;
    return shape->n % multiple == 0 &&
           (route != DIRECT || (a_suits && b_suits && (along_k || bytes > 1)));
}

static bench_status search(bench_case *c, const bench_buffers *b, plan *best) {
    state *s = c->state;
    const matmul *shape = &s->shape;
    double best_seconds = INFINITY;
    s->untried = bench_int(c, "candidates");
    for (route_kind route = DIRECT; route < ROUTE_COUNT && s->untried > 0; route++) {
        bool lacks_epilogue = shape->dtype == BENCH_I8 && shape->epilogue != EPILOGUE_NONE;
        if (route != FINISHED && lacks_epilogue)
            continue;
        bench_status status = try_route(c, b, route, best, &best_seconds);
        if (status != BENCH_UNSUPPORTED)
            BENCH_TRY(status);
        if (status == BENCH_OK && suits_fast_kernels(c, shape, route))
            break;
    }
    return isfinite(best_seconds) ? BENCH_OK : BENCH_UNSUPPORTED;
}

static bench_status setup(bench_case *c, const bench_buffers *b) {
    static const char *const routes[] = {"direct", "operands repacked",
                                         "operands repacked, sums finished separately"};
    state *s = c->state = calloc(1, sizeof *s);
    if (!s)
        return bench_error(c, "out of memory");
    s->shape = matmul_of(c);
    plan chosen = {DIRECT};
    if (c->plan_bytes == sizeof chosen)
        memcpy(&chosen, c->plan, sizeof chosen);
    else
        BENCH_TRY(search(c, b, &chosen));
    bench_save_plan(c, &chosen, sizeof chosen);
    BENCH_TRY(open_route(c, chosen.route));
    s->product.algorithm = chosen.algorithm;
    char algorithm[128];
    BENCH_TRY(lt_describe(c, &s->product, algorithm, sizeof algorithm));
    bench_note(c, "algorithm", algorithm);
    bench_note(c, "route", routes[chosen.route]);
    return claim_workspace(c, b);
}

static void teardown(bench_case *c) {
    state *s = c->state;
    if (s)
        lt_close(&s->product);
    free(s);
}

static const bench_param tuning[] = {{"candidates", BENCH_INT, "24",
                                      "kernels to time, in the order of cuBLASLt's heuristic",
                                      .min = 1, .max = ROUTE_COUNT * LT_MAX_CANDIDATES},
                                     BENCH_END};

static const bench_backend backends[] = {
    {"gpu-cublas", "matmul", "cuBLASLt, the fastest of its heuristic's candidates", BENCH_CUDA,
     .setup = setup, .run = run, .teardown = teardown, .tuning = tuning},
    BENCH_END};

BENCH_PLUGIN(.backends = backends, .libraries = lt_libraries)
