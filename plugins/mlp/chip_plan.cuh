/* How one cluster of blocks holds a network in shared memory.
 *
 * Each block owns a slice of the first hidden layer's units, with the weights that lead to them
 * (the front layer) and from them (the middle layer). The rest is the tail, which every block holds
 * in full. A network without a hidden layer has no front: its inputs are sliced instead. */
#ifndef MLP_CHIP_PLAN_CUH
#define MLP_CHIP_PLAN_CUH

#include "mlp/chip_products.cuh"
#include "mlp/formulas.h"

constexpr int CLUSTER_BLOCKS = 16, ROW_MULTIPLE = 32;
constexpr int CHIP_FLOATS = HOPPER_SHARED_BYTES / sizeof(float);
/* The start of shared memory, in floats: two barriers, the number 1, and two passes. */
constexpr int AT_PARTIALS_BARRIER = 0, AT_ROWS_BARRIER = 2, AT_ONE = 4, AT_PASSES = 8,
              AT_MATRICES = 24;

/* What a plan has room for. A smaller network of as many layers fits too, padded with zeros. */
typedef struct {
    int layers;
    int64_t batch, width[MLP_MAX_LAYERS + 1];
} chip_sizes;

typedef struct {
    tile_shape front_forward, middle_forward, tail_backward, middle_backward;
    tile_shape front_gradients, middle_gradients, tail_gradients;
} chip_tiles;

constexpr tile_shape BIAS_TILES = {1, 4, 4, 8, 8, 1};

/* Weights are [outputs, inputs], but the middle layer's [slice, outputs]. The front's biases are a
 * last column, which meets a 1 in x. Adam's moments lie part_size and twice that further. */
typedef struct {
    chip_matrix weights;
    int rows;
    tiling gradients;
} chip_parameters;

typedef struct {
    chip_parameters parameters;
    int inputs, outputs;
    int column;     /* of its outputs, in a row of the tail */
    int lane_shift; /* in the tail, 2^lane_shift lanes share an output's sum */
    tiling forward, backward;
} chip_layer;

typedef struct {
    int64_t floats; /* over CHIP_FLOATS, the rest of the plan is void */
    int layers, middle, slice, rows, part_size;
    int x_buffers; /* with 2, the next batch arrives during a step */
    int tail_columns;
    chip_matrix x, hidden, hidden_deltas; /* [rows, inputs and a 1], and twice [rows, slice] */
    chip_matrix partials;                 /* [own rows, blocks] of the middle layer's outputs */
    chip_matrix tail, tail_deltas;        /* [rows, tail_columns] */
    chip_parameters biases;               /* of all layers but the front, as one row of the tail */
    chip_layer layer[MLP_MAX_LAYERS];
} chip_plan;

CHIP_CONSTEXPR int padded(int64_t columns) {
    return (int)groups_of(QUAD, columns) * QUAD;
}

/* An odd number of quads in a row spreads a column over all banks. */
CHIP_CONSTEXPR int odd_stride(int64_t columns) {
    return padded(columns) | QUAD;
}

CHIP_CONSTEXPR chip_matrix take_matrix(chip_plan &p, int64_t rows, int stride) {
    chip_matrix matrix = {(int)p.floats, stride};
    p.floats += rows * stride;
    return matrix;
}

CHIP_CONSTEXPR chip_parameters take_parameters(chip_plan &p, int rows, int columns) {
    return {take_matrix(p, rows, odd_stride(columns)), rows};
}

CHIP_CONSTEXPR void place_matrices(chip_plan &p, int64_t rows) {
    p.floats = AT_MATRICES;
    for (int l = 0; l < p.layers; l++) {
        chip_layer &layer = p.layer[l];
        layer.parameters = l < p.middle ? take_parameters(p, p.slice, layer.inputs + 1)
                           : l == p.middle
                               ? take_parameters(p, p.slice, layer.outputs)
                               : take_parameters(p, padded(layer.outputs), layer.inputs);
    }
    p.biases = take_parameters(p, 1, p.tail_columns);
    p.part_size = (int)(p.floats - AT_MATRICES);
    p.floats += (STATE_PARTS - 1) * (p.floats - AT_MATRICES);
    p.hidden = take_matrix(p, rows, odd_stride(p.slice));
    p.hidden_deltas = take_matrix(p, rows, p.hidden.stride);
    p.partials = take_matrix(p, rows, padded(p.layer[p.middle].outputs));
    p.tail = take_matrix(p, rows, odd_stride(p.tail_columns));
    p.tail_deltas = take_matrix(p, rows, p.tail.stride);
    p.x = take_matrix(p, rows, odd_stride(p.layer[0].inputs + 1));
    p.x_buffers = p.floats + rows * p.x.stride <= CHIP_FLOATS ? 2 : 1;
    take_matrix(p, (p.x_buffers - 1) * rows, p.x.stride);
    p.rows = (int)rows;
}

CHIP_CONSTEXPR void share_products(chip_plan &p, const chip_tiles &tiles) {
    chip_layer &front = p.layer[0], &middle = p.layer[p.middle];
    int next_thread = 0;
    if (p.middle > 0) {
        front.forward = tiling_of(tiles.front_forward, p.rows, p.slice, front.inputs + 1, 0);
        middle.backward = tiling_of(tiles.middle_backward, p.rows, p.slice, middle.outputs, 0);
        front.parameters.gradients =
            tiling_of(tiles.front_gradients, p.slice, front.inputs + 1, p.rows, 0);
        next_thread = front.parameters.gradients.next_thread;
    }
    middle.forward = tiling_of(tiles.middle_forward, p.rows, middle.outputs, p.slice, 0);
    middle.parameters.gradients =
        tiling_of(tiles.middle_gradients, p.slice, middle.outputs, p.rows, next_thread);
    tiling last = p.biases.gradients =
        tiling_of(BIAS_TILES, 1, p.tail_columns, p.rows, middle.backward.next_thread);
    for (int l = p.middle + 1; l < p.layers; l++) {
        chip_layer &layer = p.layer[l];
        layer.backward = tiling_of(tiles.tail_backward, p.rows, layer.inputs, layer.outputs, 0);
        last = layer.parameters.gradients =
            tiling_of(tiles.tail_gradients, layer.outputs, layer.inputs, p.rows, last.next_thread);
        while (layer.outputs << (layer.lane_shift + 1) <= WARP)
            layer.lane_shift++;
    }
}

CHIP_CONSTEXPR chip_plan plan_for(const chip_sizes &sizes, const chip_tiles &tiles) {
    chip_plan p = {.layers = sizes.layers, .middle = sizes.layers > 1};
    p.slice = padded(groups_of(CLUSTER_BLOCKS, sizes.width[p.middle]));
    for (int l = 0; l < p.layers; l++) {
        p.layer[l].inputs = (int)sizes.width[l];
        p.layer[l].outputs = (int)sizes.width[l + 1];
        p.layer[l].column = p.tail_columns;
        p.tail_columns += l < p.middle ? 0 : padded(sizes.width[l + 1]);
    }
    place_matrices(p, groups_of(ROW_MULTIPLE, sizes.batch) * ROW_MULTIPLE);
    if (p.floats <= CHIP_FLOATS)
        share_products(p, tiles);
    return p;
}

/* One batch on its way through the network: a step of training, or some of the test samples. */
typedef struct alignas(16) {
    int rows, first_sample, epoch, check;
    adam_factors factors;
    int tensor; /* of the samples */
} chip_pass;
static_assert(AT_PASSES * sizeof(float) + 2 * sizeof(chip_pass) == AT_MATRICES * sizeof(float));

typedef struct {
    chip_plan plan;
    const chip_pass *passes; /* the last two have no rows */
    void *tensors[TENSOR_STATE_AFTER + 1];
    mlp net;
} chip_job;

#endif
