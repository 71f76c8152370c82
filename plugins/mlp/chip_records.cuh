/* Between the tensors and a block's shared memory. */
#ifndef MLP_CHIP_RECORDS_CUH
#define MLP_CHIP_RECORDS_CUH

#include "mlp/chip_plan.cuh"

#include <cuda_pipeline.h>

/* The grid is one cluster. */
HOPPER_INLINE int own_block(void) {
    return (int)blockIdx.x;
}

HOPPER_INLINE int own_warp(void) {
    return (int)(threadIdx.x / WARP);
}

HOPPER_INLINE int own_lane(void) {
    return (int)(threadIdx.x % WARP);
}

HOPPER_INLINE float *tensor_at(const chip_job &job, int tensor, int64_t position) {
    return (float *)job.tensors[tensor] + position;
}

/* ---- Parameters. They come in groups: one for each layer, and last the biases. ---- */

/* An element's place in a vector of parameters, or -1 for padding. */
HOPPER_INLINE int parameter_at(const chip_job &job, int group, int row, int column) {
    const chip_plan &p = job.plan;
    int l = group, output = row, input = column, first_owned = own_block() * p.slice;
    bool is_bias = group == p.layers;
    if (is_bias) {
        for (l = p.layers - 1; p.layer[l].column > column;)
            l--;
        output = column - p.layer[l].column;
    } else if (group < p.middle) {
        output = first_owned + row;
        is_bias = column == p.layer[0].inputs;
    } else if (group == p.middle) {
        output = column;
        input = first_owned + row;
    }
    int inputs = (int)job.net.width[l], outputs = (int)job.net.width[l + 1];
    if (output >= outputs || (!is_bias && input >= inputs))
        return -1;
    return (int)job.net.first_parameter[l] +
           (is_bias ? outputs * inputs + output : output * inputs + input);
}

/* Starts copies, like load_batch. */
HOPPER_INLINE void load_weights(const chip_job &job) {
    const chip_plan &p = job.plan;
    for (int group = 0; group <= p.layers; group++) {
        const chip_parameters &held = group < p.layers ? p.layer[group].parameters : p.biases;
        for (int row = own_warp(); row < held.rows; row += BLOCK_WARPS)
            for (int column = own_lane(); column < held.weights.stride; column += WARP)
                if (int parameter = parameter_at(job, group, row, column); parameter >= 0)
                    __pipeline_memcpy_async(chip_at(held.weights, row, column),
                                            tensor_at(job, TENSOR_WEIGHTS, parameter),
                                            sizeof(float));
    }
}

typedef struct {
    float part[STATE_PARTS];
} parameter_state;

HOPPER_INLINE void record_update(const chip_job &job, int check, int group, int row, int column,
                                 float gradient, parameter_state before, parameter_state after) {
    int parameter = parameter_at(job, group, row, column), count = (int)job.net.parameters;
    if (parameter < 0 || (group > job.plan.middle && own_block() > 0))
        return;
    *tensor_at(job, TENSOR_STEP_GRADIENTS, check * count + parameter) = gradient;
    for (int part = 0; part < STATE_PARTS; part++) {
        int at = (check * STATE_PARTS + part) * count + parameter;
        *tensor_at(job, TENSOR_STATE_BEFORE, at) = before.part[part];
        *tensor_at(job, TENSOR_STATE_AFTER, at) = after.part[part];
    }
    if (check == job.net.checks - 1)
        *tensor_at(job, TENSOR_TRAINED_WEIGHTS, parameter) = after.part[STATE_WEIGHTS];
}

/* ---- Samples and units ---- */

/* These are the last warps, since the first are busy with rows of the tail. */
constexpr int LOADING_WARPS = BLOCK_WARPS / 2;

template <int COUNT>
HOPPER_INLINE void load_rows(const float *from, int rows, int columns, chip_matrix to) {
#pragma unroll 1
    for (int row = own_warp() - (BLOCK_WARPS - LOADING_WARPS); row >= 0 && row < rows;
         row += LOADING_WARPS)
#pragma unroll 1
        for (int column = COUNT * own_lane(); column < columns; column += COUNT * WARP)
            __pipeline_memcpy_async(chip_at(to, row, column), from + row * columns + column,
                                    COUNT * sizeof(float));
}

/* Starts copies. Past a short batch, older samples stay; their deltas will be zero. */
HOPPER_INLINE void load_batch(const chip_job &job, const chip_pass &pass, chip_matrix x) {
    int inputs = (int)job.net.width[0];
    const float *from = tensor_at(job, pass.tensor, (int64_t)pass.first_sample * inputs);
    if (inputs % QUAD == 0)
        load_rows<QUAD>(from, pass.rows, inputs, x);
    else
        load_rows<1>(from, pass.rows, inputs, x);
}

HOPPER_INLINE chip_pass *pass_slot(int index) {
    return (chip_pass *)chip_at(AT_PASSES) + (index & 1);
}

/* Starts a copy. A plain load would hold up a step for as long as its products take. */
HOPPER_INLINE void load_pass(const chip_job &job, int index) {
    constexpr unsigned WORDS = sizeof(chip_pass) / sizeof(float);
    if (unsigned word = BLOCK_THREADS - 1 - threadIdx.x; word < WORDS)
        __pipeline_memcpy_async((float *)pass_slot(index) + word,
                                (const float *)&job.passes[index] + word, sizeof(float));
}

HOPPER_INLINE void finish_loading(void) {
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
}

/* Writes the block's slice of all rows, and the tail of its own rows. */
HOPPER_INLINE void record_rows(const chip_job &job, const chip_plan &p, int tensor,
                               int64_t first_row, int rows, chip_matrix slice, chip_matrix tail) {
    float *to = tensor_at(job, tensor, first_row * job.net.units);
    int units = (int)job.net.units, first_owned = own_block() * p.slice;
    int owned = p.middle ? min(p.slice, (int)job.net.width[1] - first_owned) : 0;
#pragma unroll 1
    for (int row = (int)threadIdx.x / QUAD; row < rows; row += BLOCK_THREADS / QUAD)
#pragma unroll 1
        for (int unit = (int)threadIdx.x % QUAD; unit < owned; unit += QUAD)
            to[row * units + first_owned + unit] = *chip_at(slice, row, unit);
#pragma unroll 1
    for (int row = own_block() + CLUSTER_BLOCKS * (BLOCK_WARPS - 1 - own_warp()); row < rows;
         row += CLUSTER_BLOCKS * BLOCK_WARPS)
        for (int l = p.middle; l < p.layers; l++)
#pragma unroll 1
            for (int unit = own_lane(); unit < (int)job.net.width[l + 1]; unit += WARP)
                to[row * units + (int)job.net.first_unit[l] + unit] =
                    *chip_at(tail, row, p.layer[l].column + unit);
}

#endif
