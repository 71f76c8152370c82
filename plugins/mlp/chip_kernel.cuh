/* All steps and the prediction in one kernel. The blocks meet twice in a step, each time by writing
 * to each other's shared memory and waiting for the bytes that they expect:
 *   1. Each has a part of the middle layer's sums, and sends row r to block r mod CLUSTER_BLOCKS.
 *   2. That block takes the row through the tail and the loss, and sends the outcome to all.
 * All then repeat the tail's backward pass and update, with equal results, and do their own slice.
 * A block sends only after it has heard from all in the meeting before, and they spoke only when
 * done with the buffer that it now writes. So there is no other synchronisation between blocks. */
#ifndef MLP_CHIP_KERNEL_CUH
#define MLP_CHIP_KERNEL_CUH

#include "mlp/chip_records.cuh"

HOPPER_INLINE uint32_t barrier_at(int position) {
    return shared_address(chip_at(position));
}

/* Stores to the same place in another block, and counts the bytes on a barrier there. */
HOPPER_INLINE void send_quad(int block, float *to, floats<QUAD> quad, int barrier) {
    asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32"
                 " [%0], {%2, %3, %4, %5}, [%1];" ::"r"(cluster_address(shared_address(to), block)),
                 "r"(cluster_address(barrier_at(barrier), block)), "f"(quad.at[0]), "f"(quad.at[1]),
                 "f"(quad.at[2]), "f"(quad.at[3])
                 : "memory");
}

/* A warp copies part of a row to all other blocks, with WIDTH lanes for each. */
template <int WIDTH> HOPPER_INLINE void broadcast(float *row, int first, int end) {
#pragma unroll 1
    for (; first < end; first += WIDTH * QUAD) {
        int column = first + own_lane() % WIDTH * QUAD;
        if (column >= end)
            break;
        floats<QUAD> quad = floats_at<QUAD>(row + column);
#pragma unroll
        for (int i = 0; i < CLUSTER_BLOCKS; i += WARP / WIDTH)
            if (int distance = i + own_lane() / WIDTH; distance > 0 && distance < CLUSTER_BLOCKS)
                send_quad((own_block() + distance) & (CLUSTER_BLOCKS - 1), row + column, quad,
                          AT_ROWS_BARRIER);
    }
}

HOPPER_INLINE void expect_messages(const chip_plan &p) {
    int others_rows = p.rows - p.rows / CLUSTER_BLOCKS;
    mbarrier_arrive_expect(barrier_at(AT_PARTIALS_BARRIER),
                           p.rows * p.partials.stride * sizeof(float));
    mbarrier_arrive_expect(barrier_at(AT_ROWS_BARRIER),
                           others_rows * p.tail_columns * sizeof(float));
}

/* ---- Forward ---- */

template <int COUNT>
HOPPER_INLINE floats<COUNT> activated(const chip_plan &p, int l, floats<COUNT> sums) {
#pragma unroll
    for (float &sum : sums.at)
        sum = sum < 0 && l + 1 < p.layers ? 0 : sum;
    return sums;
}

template <tile_shape S> HOPPER_INLINE void forward_front(const chip_plan &p, chip_matrix x) {
    const chip_layer &front = p.layer[0];
    if (p.middle > 0) {
        multiply_on_chip<S, K_ALONG_ROWS, K_ALONG_ROWS>(
            front.forward, x, front.parameters.weights,
            [&]<int COUNT>(int row, int unit, floats<COUNT> sums) {
                floats_at<COUNT>(chip_at(p.hidden, row, unit)) = activated(p, 0, sums);
            });
        return;
    }
    int first = own_block() * p.slice, owned = min(p.slice, front.inputs - first);
#pragma unroll 1
    for (int row = own_warp(); row < p.rows; row += BLOCK_WARPS)
#pragma unroll 1
        for (int input = own_lane(); input < owned; input += WARP)
            *chip_at(p.hidden, row, input) = *chip_at(x, row, first + input);
}

template <tile_shape S> HOPPER_INLINE void send_partials(const chip_plan &p) {
    const chip_layer &middle = p.layer[p.middle];
    multiply_on_chip<S, K_ALONG_ROWS, K_DOWN_COLUMNS>(
        middle.forward, p.hidden, middle.parameters.weights,
        [&](int row, int unit, floats<QUAD> sums) {
            int owner = row & (CLUSTER_BLOCKS - 1);
            send_quad(owner, chip_at(p.partials, row - owner + own_block(), unit), sums,
                      AT_PARTIALS_BARRIER);
        });
}

template <int COUNT> HOPPER_INLINE float2 add_in_pairs(const float *first, int stride) {
    if constexpr (COUNT == 1) {
        return *(const float2 *)first;
    } else {
        float2 low = add_in_pairs<COUNT / 2>(first, stride);
        float2 high = add_in_pairs<COUNT / 2>(first + COUNT / 2 * stride, stride);
        return {low.x + high.x, low.y + high.y};
    }
}

/* The next three are each the work of one warp on one row. */
HOPPER_INLINE void add_partials(const chip_plan &p, int row) {
#pragma unroll 1
    for (int first = 0; first < p.partials.stride; first += 2 * WARP) {
        int unit = first + 2 * own_lane();
        if (unit >= p.partials.stride)
            break;
        floats<2> biases = floats_at<2>(chip_at(p.biases.weights, 0, unit));
        float2 sums = add_in_pairs<CLUSTER_BLOCKS>(chip_at(p.partials, row - own_block(), unit),
                                                   p.partials.stride);
        floats_at<2>(chip_at(p.tail, row, unit)) =
            activated<2>(p, p.middle, {sums.x + biases.at[0], sums.y + biases.at[1]});
    }
}

HOPPER_INLINE void forward_tail(const chip_plan &p, int l, int row) {
    const chip_layer &layer = p.layer[l];
    float *inputs = chip_at(p.tail, row, p.layer[l - 1].column);
    int lanes = 1 << layer.lane_shift, part = own_lane() & (lanes - 1);
#pragma unroll 1
    for (int first = 0; first < layer.outputs; first += WARP) {
        int wanted = first + (own_lane() >> layer.lane_shift),
            unit = min(wanted, layer.outputs - 1);
        float bias = *chip_at(p.biases.weights, 0, layer.column + unit), sums[QUAD] = {};
#pragma unroll 1
        for (int done = 0; done < layer.inputs; done += QUAD * lanes) {
            int k = done + QUAD * part;
            if (k >= layer.inputs)
                break;
            floats<QUAD> values = floats_at<QUAD>(inputs + k);
            floats<QUAD> weights = floats_at<QUAD>(chip_at(layer.parameters.weights, unit, k));
#pragma unroll
            for (int i = 0; i < QUAD; i++)
                sums[i] += values.at[i] * weights.at[i];
        }
        float sum = lanes_sum((sums[0] + sums[1]) + (sums[2] + sums[3]), lanes) + bias;
        if (wanted == unit && part == 0)
            *chip_at(p.tail, row, layer.column + unit) = activated<1>(p, l, {sum}).at[0];
    }
}

HOPPER_INLINE void find_loss(const chip_job &job, const chip_plan &p, const chip_pass &pass,
                             int row, int32_t label) {
    const chip_layer &last = p.layer[p.layers - 1];
    int outputs = last.outputs > 1 ? (int)job.net.outputs : 1, sample = pass.first_sample + row;
    int64_t trained = pass.epoch * job.net.samples + sample;
    float *deltas = chip_at(p.tail_deltas, row, last.column);
    softmax_job loss = {.dtype = BENCH_F32,
                        .classes = outputs,
                        .logits = chip_at(p.tail, row, last.column),
                        .labels = &label,
                        .deltas = deltas,
                        .losses = tensor_at(job, TENSOR_SAMPLE_LOSS, trained),
                        .likeliest = (int32_t *)job.tensors[TENSOR_SAMPLE_CLASS] + trained,
                        .loss_scale = 1};
    if (pass.tensor == TENSOR_TEST_X)
        loss.probabilities = tensor_at(job, TENSOR_PREDICTIONS, (int64_t)sample * outputs);
    if (row >= pass.rows) {
#pragma unroll 1
        for (int output = own_lane(); output < outputs; output += WARP)
            deltas[output] = 0;
    } else if (outputs > 1) {
        softmax_across(&loss, 0, own_lane(), WARP);
    } else if (own_lane() == 0) {
        loss.classes = 2;
        loss.first_output = 1;
        softmax_across(&loss, 0, 0, 1);
    }
}

HOPPER_INLINE void finish_own_rows(const chip_job &job, const chip_plan &p, const chip_pass &pass,
                                   int index) {
#pragma unroll 1
    for (int first = 0; first < p.rows; first += CLUSTER_BLOCKS * BLOCK_WARPS) {
        int row = first + own_block() + CLUSTER_BLOCKS * own_warp();
        if (row >= p.rows)
            break;
        const int32_t *labels = (const int32_t *)job.tensors[TENSOR_LABELS] + pass.first_sample;
        int32_t label = pass.tensor == TENSOR_X && row < pass.rows ? __ldg(labels + row) : -1;
        mbarrier_wait(barrier_at(AT_PARTIALS_BARRIER), index & 1);
        add_partials(p, row);
        __syncwarp();
        for (int l = p.middle + 1; l < p.layers; l++) {
            broadcast<16>(chip_at(p.tail, row, 0), p.layer[l - 1].column, p.layer[l].column);
            forward_tail(p, l, row);
            __syncwarp();
        }
        find_loss(job, p, pass, row, label);
        __syncwarp();
        broadcast<2>(chip_at(p.tail_deltas, row, 0), p.layer[p.layers - 1].column, p.tail_columns);
    }
}

/* ---- Backward ---- */

/* Applies Adam to neighbours in a row of a group. */
template <bool CHECKED, int COUNT>
HOPPER_INLINE void learn(const chip_job &job, const chip_plan &p, const chip_pass &pass, int group,
                         chip_matrix weights, int row, int column, floats<COUNT> sums) {
    float *first = chip_at(weights, row, column);
    floats<COUNT> state[STATE_PARTS];
#pragma unroll
    for (int part = 0; part < STATE_PARTS; part++)
        state[part] = floats_at<COUNT>(first + part * p.part_size);
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        float &weight = state[STATE_WEIGHTS].at[i], &mean = state[STATE_MEAN].at[i],
              &square = state[STATE_SQUARE].at[i];
        parameter_state before = {weight, mean, square};
        adam_update(&pass.factors, sums.at[i], &weight, &mean, &square);
        if (CHECKED)
            record_update(job, pass.check, group, row, column + i,
                          sums.at[i] * pass.factors.gradient_factor, before,
                          {weight, mean, square});
    }
#pragma unroll
    for (int part = 0; part < STATE_PARTS; part++)
        floats_at<COUNT>(first + part * p.part_size) = state[part];
}

/* The gradients of a group are the sums of a(row, i) b(row, j) over the batch. */
template <tile_shape S, bool CHECKED>
HOPPER_INLINE void update(const chip_job &job, const chip_plan &p, const chip_pass &pass, int group,
                          const chip_parameters &held, chip_matrix a, chip_matrix b) {
    multiply_on_chip<S, K_DOWN_COLUMNS, K_DOWN_COLUMNS>(
        held.gradients, a, b, [&](int row, int column, auto sums) {
            learn<CHECKED>(job, p, pass, group, held.weights, row, column, sums);
        });
}

/* What a product of deltas and weights ends with: they pass where the ReLU did. */
HOPPER_INLINE auto gated_into(chip_matrix deltas, chip_matrix activations) {
    return [=]<int COUNT>(int row, int unit, floats<COUNT> sums) {
        floats<COUNT> gates = floats_at<COUNT>(chip_at(activations, row, unit));
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            sums.at[i] = gates.at[i] > 0 ? sums.at[i] : 0;
        floats_at<COUNT>(chip_at(deltas, row, unit)) = sums;
    };
}

HOPPER_INLINE chip_matrix from_column(chip_matrix matrix, int column) {
    return {matrix.first + column, matrix.stride};
}

template <chip_tiles T, bool CHECKED>
HOPPER_INLINE void backward(const chip_job &job, const chip_plan &p, const chip_pass &pass,
                            chip_matrix x) {
    const chip_layer &middle = p.layer[p.middle];
    for (int l = p.layers - 1; l > p.middle; l--) {
        int below = p.layer[l - 1].column;
        multiply_on_chip<T.tail_backward, K_ALONG_ROWS, K_DOWN_COLUMNS>(
            p.layer[l].backward, from_column(p.tail_deltas, p.layer[l].column),
            p.layer[l].parameters.weights,
            gated_into(from_column(p.tail_deltas, below), from_column(p.tail, below)));
        __syncthreads();
    }
    multiply_on_chip<T.middle_backward, K_ALONG_ROWS, K_ALONG_ROWS>(
        middle.backward, p.tail_deltas, middle.parameters.weights,
        gated_into(p.hidden_deltas, p.hidden));
    update<BIAS_TILES, CHECKED>(job, p, pass, p.layers, p.biases, {AT_ONE, 0}, p.tail_deltas);
    for (int l = p.middle + 1; l < p.layers; l++)
        update<T.tail_gradients, CHECKED>(job, p, pass, l, p.layer[l].parameters,
                                          from_column(p.tail_deltas, p.layer[l].column),
                                          from_column(p.tail, p.layer[l - 1].column));
    __syncthreads();
    if (p.middle > 0)
        update<T.front_gradients, CHECKED>(job, p, pass, 0, p.layer[0].parameters, p.hidden_deltas,
                                           x);
    update<T.middle_gradients, CHECKED>(job, p, pass, p.middle, middle.parameters, p.hidden,
                                        p.tail_deltas);
    if (CHECKED) {
        int64_t first = job.net.first_record[pass.check];
        record_rows(job, p, TENSOR_STEP_ACTIVATIONS, first, pass.rows, p.hidden, p.tail);
        record_rows(job, p, TENSOR_STEP_DELTAS, first, pass.rows, p.hidden_deltas, p.tail_deltas);
    }
}

/* ---- The whole run ---- */

HOPPER_INLINE void start(const chip_job &job, const chip_plan &p, const chip_pass &first) {
    for (int i = AT_MATRICES + QUAD * (int)threadIdx.x; i < (int)p.floats;
         i += QUAD * BLOCK_THREADS)
        floats_at<QUAD>(chip_at(i)) = {};
    __syncthreads();
    load_weights(job);
    load_batch(job, first, p.x);
    load_pass(job, 1);
    for (int row = (int)threadIdx.x; row < p.x_buffers * p.rows; row += BLOCK_THREADS)
        *chip_at(p.x, row, p.layer[0].inputs) = 1;
    if (threadIdx.x == 0) {
        *chip_at(AT_ONE) = 1;
        mbarrier_init(barrier_at(AT_PARTIALS_BARRIER), 1);
        mbarrier_init(barrier_at(AT_ROWS_BARRIER), 1);
        mbarrier_init_fence();
    }
    cluster_sync();
}

HOPPER_INLINE chip_matrix x_of_pass(const chip_plan &p, int index) {
    return from_column(p.x, (index & (p.x_buffers - 1)) * p.rows * p.x.stride);
}

/* `p` equals job.plan, but may be a constant. */
template <chip_tiles T> HOPPER_INLINE void run_passes(const chip_job &job, const chip_plan &p) {
    __builtin_assume(threadIdx.x < BLOCK_THREADS && blockIdx.x < CLUSTER_BLOCKS);
    chip_pass pass = job.passes[0];
    start(job, p, pass);
    for (int index = 0; pass.rows > 0; index++) {
        finish_loading();
        forward_front<T.front_forward>(p, x_of_pass(p, index));
        if (threadIdx.x == BLOCK_THREADS - 1)
            expect_messages(p);
        __syncthreads();
        send_partials<T.middle_forward>(p);
        chip_pass next = *pass_slot(index + 1);
        load_pass(job, index + 2);
        finish_own_rows(job, p, pass, index);
        if (p.x_buffers > 1)
            load_batch(job, next, x_of_pass(p, index + 1));
        /* One warp waits for all: the last that does not load. */
        if (own_warp() == BLOCK_WARPS - LOADING_WARPS - 1)
            mbarrier_wait(barrier_at(AT_ROWS_BARRIER), index & 1);
        __syncthreads();
        if (pass.tensor == TENSOR_TEST_X)
            record_rows(job, p, TENSOR_TEST_ACTIVATIONS, pass.first_sample, pass.rows, p.hidden,
                        p.tail);
        else if (pass.check < 0)
            backward<T, false>(job, p, pass, x_of_pass(p, index));
        else
            backward<T, true>(job, p, pass, x_of_pass(p, index));
        if (p.x_buffers == 1) {
            __syncthreads();
            load_batch(job, next, p.x);
        }
        pass = next;
    }
    /* No block may leave while its messages are under way. */
    cluster_sync();
}

#endif
