/* lstm's forward pass by our own kernel. cuBLASLt multiplies each layer's inputs by weight_ih, many
 * steps at a time, and the persistent kernel runs the recurrence on those projections. */
#include "common/cublaslt.h"
#include "common/cuda_try.h"
#include "common/sizes.h"
#include "lstm/pack.h"
#include "lstm/schedule.h"

#include <stdlib.h>

enum { F16_BYTES = 2 };

typedef struct {
    lstm shape;
    team_shape team;
    schedule plan;
    /* The projections of all steps of x, of all steps of the stack below, and of one stage for
     * each layer in a stack but the first. */
    lt_product of_x, of_stack, of_stage;
    /* Offsets in the packed memory; sweep follows sweep in each. */
    size_t x_weights, inner_weights, state_weights, constants;
    /* Offsets in the workspace. */
    size_t projections, sequence, stage_projections, stage_sequences, memories;
} state;

/* ---- Where things lie ---------------------------------------------------------------------- */

static int64_t sweep_rows(const state *s) {
    return GATES * s->team.units;
}

/* Of the padded f16 vectors between layers. */
static int64_t inner_width(const state *s) {
    return s->shape.directions * s->team.units;
}

static int64_t stage_rows(const state *s) {
    return s->plan.stage_steps * s->shape.batch;
}

static int64_t x_weight_bytes(const state *s) {
    return sweep_rows(s) * s->shape.input * (int64_t)bench_dtype_bytes(s->shape.dtype);
}

static int64_t inner_weight_bytes(const state *s) {
    return sweep_rows(s) * inner_width(s) * F16_BYTES;
}

static int64_t state_weight_bytes(const state *s) {
    return sweep_rows(s) * s->team.columns * F16_BYTES;
}

static int64_t memory_bytes(const state *s) {
    return (int64_t)persistent_memory_bytes(&s->team, s->plan.split);
}

static char *input_weights(const state *s, char *packed, int sweep) {
    int above = sweep - s->shape.directions;
    return above < 0 ? packed + s->x_weights + sweep * x_weight_bytes(s)
                     : packed + s->inner_weights + above * inner_weight_bytes(s);
}

static char *state_weights(const state *s, char *packed, int sweep) {
    return packed + s->state_weights + sweep * state_weight_bytes(s);
}

static unit_constants *constants(const state *s, char *packed, int sweep) {
    return (unit_constants *)(packed + s->constants) + sweep * s->team.units;
}

static char *element(const state *s, void *tensor, int64_t at) {
    return (char *)tensor + at * (int64_t)bench_dtype_bytes(s->shape.dtype);
}

/* ---- Running ------------------------------------------------------------------------------- */

static sweep_part describe_part(const state *s, const bench_buffers *b, int sweep, int64_t stage) {
    const lstm *shape = &s->shape;
    char *work = b->workspace;
    int layer = sweep / shape->directions, direction = sweep % shape->directions;
    int level = layer % s->plan.stack_layers;
    int64_t first = stage * s->plan.stage_steps,
            row = lstm_time(shape, sweep, first) * shape->batch;
    sweep_part part = {.weights = state_weights(s, b->packed, sweep),
                       .constants = constants(s, b->packed, sweep),
                       .projection_stride = (int)(shape->directions * sweep_rows(s)),
                       .memory = work + s->memories + sweep * memory_bytes(s),
                       .steps = (int)smaller(s->plan.stage_steps, shape->steps - first),
                       .time_step = direction ? -1 : 1,
                       .writes_y = layer == shape->layers - 1};
    part.projections = level == 0 ? (float *)(work + s->projections) +
                                        row * part.projection_stride + direction * sweep_rows(s)
                                  : (float *)(work + s->stage_projections) +
                                        (level - 1) * stage_rows(s) * sweep_rows(s);
    part.output_stride = (int)(part.writes_y ? lstm_width(shape, shape->layers) : inner_width(s));
    if (part.writes_y)
        part.output =
            element(s, b->data[TENSOR_Y], row * part.output_stride + direction * shape->hidden);
    else if (level == s->plan.stack_layers - 1)
        part.output =
            work + s->sequence + (row * part.output_stride + direction * s->team.units) * F16_BYTES;
    else
        part.output =
            work + s->stage_sequences + level * stage_rows(s) * part.output_stride * F16_BYTES;
    if (first + part.steps == shape->steps) {
        part.h_n = element(s, b->data[TENSOR_H_N], sweep * shape->batch * shape->hidden);
        part.c_n = element(s, b->data[TENSOR_C_N], sweep * shape->batch * shape->hidden);
    }
    return part;
}

static bench_status project(bench_case *c, const bench_buffers *b, const lt_product *product,
                            int layer, const void *inputs, size_t projections) {
    const state *s = c->state;
    return lt_run(c, product,
                  (lt_operands){.a = inputs,
                                .b = input_weights(s, b->packed, layer * s->shape.directions),
                                .out = (char *)b->workspace + projections,
                                .workspace = b->workspace,
                                .stream = b->stream});
}

static bench_status run_stack(bench_case *c, const bench_buffers *b, int bottom) {
    const state *s = c->state;
    const lstm *shape = &s->shape;
    const char *work = b->workspace;
    BENCH_TRY(bottom == 0
                  ? project(c, b, &s->of_x, 0, b->data[TENSOR_X], s->projections)
                  : project(c, b, &s->of_stack, bottom, work + s->sequence, s->projections));
    int64_t stages = ceil_div(shape->steps, s->plan.stage_steps);
    for (int64_t launch = 0; launch < stages + s->plan.stack_layers - 1; launch++) {
        /* It also multiplies for layers that are idle, and nothing reads those results. */
        if (launch > 0)
            BENCH_TRY(project(c, b, &s->of_stage, bottom + 1, work + s->stage_sequences,
                              s->stage_projections));
        persistent_job job = {(int)shape->batch, (int)shape->hidden, shape->dtype, s->plan.split};
        for (int i = 0; i < s->plan.stack_layers * shape->directions; i++) {
            int64_t stage = launch - i / shape->directions;
            if (stage >= 0 && stage < stages)
                job.parts[job.count++] = describe_part(s, b, bottom * shape->directions + i, stage);
        }
        BENCH_TRY(persistent_launch(c, &s->team, &job, b->stream));
    }
    return BENCH_OK;
}

static bench_status run(bench_case *c, const bench_buffers *b) {
    const state *s = c->state;
    CUDA_TRY(c, cudaMemsetAsync((char *)b->workspace + s->memories, 0,
                                (size_t)(lstm_sweeps(&s->shape) * memory_bytes(s)), b->stream));
    for (int bottom = 0; bottom < s->shape.layers; bottom += s->plan.stack_layers)
        BENCH_TRY(run_stack(c, b, bottom));
    return BENCH_OK;
}

/* ---- Setting up ---------------------------------------------------------------------------- */

static bench_status open_product(bench_case *c, lt_product *product, int64_t rows, int64_t width,
                                 int count, bench_dtype dtype) {
    const state *s = c->state;
    const lt_shape shape = {rows,
                            s->shape.directions * sweep_rows(s),
                            width,
                            count,
                            .trans_b = true,
                            .dtype = dtype,
                            .out_dtype = BENCH_F32};
    return lt_open_untuned(c, product, &shape);
}

static bench_status plan_products(bench_case *c, state *s) {
    const lstm *shape = &s->shape;
    int64_t rows = shape->steps * shape->batch;
    int upper = s->plan.stack_layers - 1;
    bool several_stacks = shape->layers > s->plan.stack_layers;
    BENCH_TRY(open_product(c, &s->of_x, rows, shape->input, 1, shape->dtype));
    if (several_stacks)
        BENCH_TRY(open_product(c, &s->of_stack, rows, inner_width(s), 1, BENCH_F16));
    if (upper > 0)
        BENCH_TRY(open_product(c, &s->of_stage, stage_rows(s), inner_width(s), upper, BENCH_F16));
    int64_t projection_bytes = GATES * inner_width(s) * (int64_t)sizeof(float);
    size_t total = LT_WORKSPACE_BYTES;
    s->projections = reserve_bytes(&total, rows * projection_bytes);
    s->sequence = reserve_bytes(&total, several_stacks ? rows * inner_width(s) * F16_BYTES : 0);
    s->stage_projections = reserve_bytes(&total, upper * stage_rows(s) * projection_bytes);
    s->stage_sequences = reserve_bytes(&total, upper * stage_rows(s) * inner_width(s) * F16_BYTES);
    s->memories = reserve_bytes(&total, lstm_sweeps(shape) * memory_bytes(s));
    bench_figure(c, "workspace", (double)total / (1 << 20), "MiB", BENCH_NEITHER);
    return bench_workspace(c, total) ? BENCH_OK : BENCH_UNSUPPORTED;
}

static bench_status pack_weights(bench_case *c, const bench_buffers *b, state *s) {
    const lstm *shape = &s->shape;
    int sweeps = lstm_sweeps(shape), hidden = (int)shape->hidden, input = (int)shape->input;
    size_t total = 0;
    s->x_weights = reserve_bytes(&total, shape->directions * x_weight_bytes(s));
    s->inner_weights = reserve_bytes(&total, (sweeps - shape->directions) * inner_weight_bytes(s));
    s->state_weights = reserve_bytes(&total, sweeps * state_weight_bytes(s));
    s->constants = reserve_bytes(&total, sweeps * s->team.units * (int64_t)sizeof(unit_constants));
    char *packed = bench_packed(c, total);
    if (!packed)
        return BENCH_UNSUPPORTED;
    for (int sweep = 0; sweep < sweeps; sweep++) {
        void *const *weights = b->data + lstm_weight(shape, sweep, 0);
        char *to = input_weights(s, packed, sweep);
        const sweep_packing job = {
            shape->dtype,
            hidden,
            sweep < shape->directions
                ? (matrix_packing){weights[WEIGHT_IH], to, 1, input, input, false}
                : (matrix_packing){weights[WEIGHT_IH], to, shape->directions, hidden, s->team.units,
                                   true},
            {weights[WEIGHT_HH], state_weights(s, packed, sweep), 1, hidden, s->team.columns, true},
            weights[BIAS_IH],
            weights[BIAS_HH],
            constants(s, packed, sweep)};
        BENCH_TRY(pack_sweep(c, &job, b->stream));
    }
    return BENCH_OK;
}

static void note_method(bench_case *c, const state *s) {
    const schedule *plan = &s->plan;
    char text[200];
    (void)snprintf(text, sizeof text, "%s products with x, scaled f16 with h, f32 sums and cells",
                   bench_dtype_name(s->shape.dtype));
    bench_note(c, "arithmetic", text);
    (void)snprintf(
        text, sizeof text,
        "%s, teams %d x %d blocks, tiles %d x %d entries, layers at once %d, stage %lld steps",
        s->team.clustered ? "cluster" : "l2", plan->split.teams, s->team.blocks, plan->split.tiles,
        plan->split.tile_entries, plan->stack_layers, (long long)plan->stage_steps);
    bench_note(c, "algorithm", text);
}

static bench_status setup(bench_case *c, const bench_buffers *b) {
    state *s = c->state = calloc(1, sizeof *s);
    if (!s)
        return bench_error(c, "out of memory");
    s->shape = lstm_of(c);
    if (s->shape.training)
        return bench_unsupported(c, "has only the forward pass");
    if (s->shape.dtype == BENCH_F32)
        return bench_unsupported(c, "multiplies with 10-bit mantissas, too few for f32; try tf32");
    if (s->shape.batch > MAX_BATCH)
        return bench_unsupported(c, "takes a batch of at most %d", MAX_BATCH);
    BENCH_TRY(persistent_choose(c, s->shape.hidden, bench_int(c, "clusters"), &s->team));
    BENCH_TRY(
        schedule_choose(c, &s->shape, &s->team, (int)bench_int(c, "layers_at_once"), &s->plan));
    note_method(c, s);
    BENCH_TRY(plan_products(c, s));
    return pack_weights(c, b, s);
}

static void teardown(bench_case *c) {
    state *s = c->state;
    if (!s)
        return;
    lt_close(&s->of_x);
    lt_close(&s->of_stack);
    lt_close(&s->of_stage);
    free(s);
}

static const bench_param tuning[] = {
    {"clusters", BENCH_BOOL, "true",
     "exchange h within clusters where they are large enough, not through L2"},
    {"layers_at_once", BENCH_INT, "0", "layers that overlap in time; 0 chooses",
     .max = MAX_SWEEPS_AT_ONCE},
    BENCH_END};

/* gpu-default stays cuDNN, which also trains. */
static const bench_backend backends[] = {
    {"gpu-cuda", "lstm", "a persistent kernel for Hopper with weight_hh in registers; forward only",
     BENCH_CUDA, .setup = setup, .run = run, .teardown = teardown, .tuning = tuning,
     .preference = -1},
    BENCH_END};

BENCH_PLUGIN(.backends = backends, .libraries = lt_libraries)
