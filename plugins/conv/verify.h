/* conv's check, for problem.c on the CPU and reference.cu on the GPU: the defining sums, in
 * float64.
 *
 * Every result is read as [image][group][channel][plane]; grad_w has one image, and a whole filter
 * for a plane. Neighbouring channels of a group have one factor of every term in common, so a
 * bundle of them is summed together. */
#ifndef CONV_VERIFY_H
#define CONV_VERIFY_H

#include "common/reference.h"
#include "conv/conv.h"

enum { BUNDLE = 8 };

/* grad_w has few, long sums. A GPU needs them cut into parts to have work for its threads. */
#ifdef __CUDACC__
enum { MIN_PARTS = 32, MAX_PARTS = 2048 };
#else
enum { MIN_PARTS = 1, MAX_PARTS = 1 };
#endif

typedef struct {
    double sum, squares; /* of the terms */
} total;

typedef struct {
    conv shape;
    noise model, bias_model;
    const double *x, *w, *y, *bias; /* row-major; NULL unless the result depends on it */
    const double *result; /* the backend's, if the user gave inputs, which need not be finite */
    int64_t groups, channels, plane, parts;
    int64_t first_bundle, first; /* where the chunk starts, in bundles and in elements */
    total *totals;               /* [element][part] */
    double *values, *slack;
} chunk_job;

/* One place in the plane, for a bundle of channels. */
typedef struct {
    int64_t image, group, channel, place;
    int members;
    unsigned spoilt; /* a bit for each member that multiplying the padding would make a NaN */
    total totals[BUNDLE];
} bundle;

/* Adds `count` terms to each member: a common factor times one of its own. */
BENCH_INLINE void add_terms(bundle *sums, int64_t count, const double *common, int64_t common_step,
                            const double *own, int64_t own_step, int64_t member_step) {
    for (int64_t i = 0; i < count; i++) {
        double factor = common[i * common_step];
        for (int member = 0; member < BUNDLE; member++)
            if (member < sums->members) {
                double term = factor * own[i * own_step + member * member_step];
                sums->totals[member].sum += term;
                sums->totals[member].squares += term * term;
            }
    }
}

/* For terms whose common factor is padding. Backends may skip them or multiply by zero. */
BENCH_INLINE void meet_padding(const chunk_job *job, bundle *sums, int64_t count, const double *own,
                               int64_t own_step, int64_t member_step) {
    for (int member = 0; job->result && member < sums->members; member++)
        for (int64_t i = 0; i < count; i++)
            if (!isfinite(own[i * own_step + member * member_step]))
                sums->spoilt |= 1U << member;
}

BENCH_INLINE bool inside(int64_t row, int64_t column, int64_t height, int64_t width) {
    return row >= 0 && row < height && column >= 0 && column < width;
}

BENCH_INLINE void sum_y(const chunk_job *job, bundle *sums) {
    const conv *s = &job->shape;
    int64_t pixels = s->height * s->width, taps = s->kernel * s->kernel,
            filter = s->group_channels * taps;
    const double *x = job->x + (sums->image * s->groups + sums->group) * s->group_channels * pixels;
    const double *w = job->w + (sums->group * s->group_out_channels + sums->channel) * filter;
    int64_t out_row = sums->place / s->out_width, out_column = sums->place % s->out_width;
    for (int64_t down = 0; down < s->kernel; down++)
        for (int64_t across = 0; across < s->kernel; across++, w++) {
            int64_t row = conv_source(s, out_row, down),
                    column = conv_source(s, out_column, across);
            if (inside(row, column, s->height, s->width))
                add_terms(sums, s->group_channels, x + row * s->width + column, pixels, w, taps,
                          filter);
            else
                meet_padding(job, sums, s->group_channels, w, taps, filter);
        }
}

/* The row or column of y that reads `source` through a tap, or a negative number. */
BENCH_INLINE int64_t reader_of(const conv *shape, int64_t source, int64_t tap) {
    int64_t distance = source - conv_source(shape, 0, tap);
    return distance >= 0 && distance % shape->stride == 0 ? distance / shape->stride : -1;
}

BENCH_INLINE void sum_grad_x(const chunk_job *job, bundle *sums) {
    const conv *s = &job->shape;
    int64_t pixels = s->out_height * s->out_width, taps = s->kernel * s->kernel,
            filter = s->group_channels * taps, first_filter = sums->group * s->group_out_channels;
    const double *y = job->y + (sums->image * s->out_channels + first_filter) * pixels;
    const double *w = job->w + first_filter * filter + sums->channel * taps;
    for (int64_t down = 0; down < s->kernel; down++)
        for (int64_t across = 0; across < s->kernel; across++, w++) {
            int64_t row = reader_of(s, sums->place / s->width, down),
                    column = reader_of(s, sums->place % s->width, across);
            if (inside(row, column, s->out_height, s->out_width))
                add_terms(sums, s->group_out_channels, y + row * s->out_width + column, pixels, w,
                          filter, taps);
            else
                meet_padding(job, sums, s->group_out_channels, w, filter, taps);
        }
}

/* Without x, this is the gradient of the bias: a weight whose input is always 1. */
BENCH_INLINE void sum_grad_w(const chunk_job *job, bundle *sums, int64_t part) {
    const conv *s = &job->shape;
    const double one = 1;
    int64_t pixels = s->height * s->width, out_pixels = s->out_height * s->out_width;
    int64_t down = sums->place / s->kernel % s->kernel, across = sums->place % s->kernel;
    int64_t channel = sums->group * s->group_channels + sums->place / (s->kernel * s->kernel);
    const double *y = job->y + (sums->group * job->channels + sums->channel) * out_pixels;
    for (int64_t pixel = part; pixel < out_pixels; pixel += job->parts) {
        int64_t row = conv_source(s, pixel / s->out_width, down),
                column = conv_source(s, pixel % s->out_width, across);
        if (!job->x)
            add_terms(sums, s->batch, &one, 0, y + pixel, s->out_channels * out_pixels, out_pixels);
        else if (inside(row, column, s->height, s->width))
            add_terms(sums, s->batch, job->x + channel * pixels + row * s->width + column,
                      s->channels * pixels, y + pixel, s->out_channels * out_pixels, out_pixels);
        else
            meet_padding(job, sums, s->batch, y + pixel, s->out_channels * out_pixels, out_pixels);
    }
}

/* The position in the result of a bundle's first element. */
BENCH_INLINE int64_t bundle_start(const chunk_job *job, int64_t number) {
    int64_t per_group = ceil_div(job->channels, BUNDLE);
    return (number / per_group * job->channels + number % per_group * BUNDLE) * job->plane;
}

BENCH_INLINE void sum_bundle(const chunk_job *job, int64_t i) {
    int64_t part = i % job->parts, number = job->first_bundle + i / job->parts / job->plane;
    int64_t per_group = ceil_div(job->channels, BUNDLE), channel = number % per_group * BUNDLE;
    bundle sums = {number / per_group / job->groups, number / per_group % job->groups, channel,
                   i / job->parts % job->plane, (int)smaller(BUNDLE, job->channels - channel)};
    if (job->shape.pass == FORWARD)
        sum_y(job, &sums);
    else if (job->shape.pass == BACKWARD_DATA)
        sum_grad_x(job, &sums);
    else
        sum_grad_w(job, &sums, part);
    int64_t element = bundle_start(job, number) + sums.place - job->first;
    for (int member = 0; member < BUNDLE; member++)
        if (member < sums.members) {
            int64_t at = element + member * job->plane;
            if (sums.spoilt >> member & 1 && isnan(job->result[job->first + at]))
                sums.totals[member].sum = NAN;
            job->totals[at * job->parts + part] = sums.totals[member];
        }
}
REFERENCE_MAP(sum_bundle, chunk_job)

BENCH_INLINE void finish_value(const chunk_job *job, int64_t i) {
    double sum = 0, squares = 0;
    for (int64_t part = 0; part < job->parts; part++) {
        sum += job->totals[i * job->parts + part].sum;
        squares += job->totals[i * job->parts + part].squares;
    }
    double bias =
        job->bias ? job->bias[(job->first + i) / job->plane % job->shape.out_channels] : 0;
    job->values[i] = sum + bias;
    /* The bias is only added, so its share of the error is that of f32 additions. */
    job->slack[i] =
        noise_slack(job->model, sqrt(squares), sum) + noise_slack(job->bias_model, fabs(bias), 0);
}
REFERENCE_MAP(finish_value, chunk_job)

static bench_status expect_result(bench_case *c, const bench_buffers *b, chunk_job job,
                                  int tensor) {
    int64_t count = c->tensors[tensor]->count;
    job.parts = 1;
    if (job.shape.pass == BACKWARD_WEIGHTS)
        job.parts = smaller(MIN_PARTS * ceil_div(1 << 16, count),
                            smaller(MAX_PARTS, job.shape.out_height * job.shape.out_width));
    int64_t bundles = count / job.plane / job.channels * ceil_div(job.channels, BUNDLE);
    int64_t bundle_size = smaller(BUNDLE, job.channels) * job.plane;
    int64_t at_once = smaller(ceil_div(REFERENCE_CHUNK / 2, bundle_size * job.parts), bundles);
    job.totals =
        (total *)bench_scratch(c, (size_t)(at_once * bundle_size * job.parts) * sizeof(total));
    if (!job.totals)
        return BENCH_UNSUPPORTED;
    BENCH_TRY(reference_values(c, at_once * bundle_size, &job.values));
    BENCH_TRY(reference_values(c, at_once * bundle_size, &job.slack));
    for (job.first_bundle = 0; job.first_bundle < bundles; job.first_bundle += at_once) {
        int64_t taken = smaller(at_once, bundles - job.first_bundle);
        job.first = bundle_start(&job, job.first_bundle);
        bench_expectation expected = {.tensor = tensor,
                                      .first = job.first,
                                      .count =
                                          bundle_start(&job, job.first_bundle + taken) - job.first,
                                      .values = job.values,
                                      .slack = job.slack,
                                      .norm_share = NOISE_NORM_SHARE};
        BENCH_TRY(sum_bundle_map(c, b, &job, taken * job.plane * job.parts));
        BENCH_TRY(finish_value_map(c, b, &job, expected.count));
        BENCH_TRY(bench_expect(c, expected));
    }
    return BENCH_OK;
}

static bench_status conv_verify(bench_case *c, const bench_buffers *b) {
    const conv shape = conv_of(c);
    const double terms = (double)conv_terms(&shape) + 1;
    chunk_job job = {shape, dot_noise(shape.dtype, terms, c->inputs_given),
                     addition_noise(shape.dtype, terms, terms, c->inputs_given)};
    const double **operands[] = {&job.x, &job.w, &job.y, &job.bias};
    for (int i = 0; i < c->tensor_count; i++)
        if (c->tensors[i]->role != BENCH_OUTPUT) {
            *operands[i] = bench_read(c, i);
            if (!*operands[i])
                return BENCH_UNSUPPORTED;
        }
    /* Where the bias is not fused, the sum is stored, and so rounded, before it is added. */
    if (job.bias)
        job.model.per_sum += bench_dtype_limits(shape.dtype).unit / 2;

    const int result = conv_result(&shape);
    const int64_t *size = c->tensors[result]->shape;
    if (c->inputs_given) {
        job.result = bench_read(c, result);
        if (!job.result)
            return BENCH_UNSUPPORTED;
    }
    job.groups = shape.groups;
    job.channels = result == TENSOR_X ? shape.group_channels : shape.group_out_channels;
    job.plane = size[2] * size[3] * (result == TENSOR_W ? size[1] : 1);
    BENCH_TRY(expect_result(c, b, job, result));
    if (result != TENSOR_W || !shape.bias)
        return BENCH_OK;
    job.x = NULL;
    job.plane = 1;
    job.model = job.bias_model;
    return expect_result(c, b, job, TENSOR_BIAS);
}

#endif
