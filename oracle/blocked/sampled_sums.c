/* The rules of oracle/sampling.c and oracle/sampled_sum.c, for blocks of elements. One point is
 * sampled in many channels at once, and the weighted sums are matrix products. A sample that needs
 * more than the common rule gets the naive one. oracle/sampling.h defines the symbols. */
#include "oracle/blocked/product.h"
#include "oracle/sampled_sum.h"

enum { ARRAYS = sizeof(td_sample_arrays) / sizeof(double *), CACHE_LINE_DOUBLES = 8 };

static td_sample_arrays arrays_in(double *memory, int64_t count) {
    return (td_sample_arrays){memory,
                              memory + count,
                              memory + 2 * count,
                              memory + 3 * count,
                              memory + 4 * count,
                              memory + 5 * count};
}

/* The samples of one window, or the outputs that they are added to. */
static int64_t slots_of(const td_sampled_block *block) {
    return block->weights ? block->terms : block->outputs;
}

/* Copies the weights with 0 for those that are not finite, and marks their terms. */
static bool split_weights(td_blocked *b) {
    int64_t terms = b->block->terms, outputs = b->block->outputs;
    double *finite = td_scratch(b, TD_SCRATCH_WEIGHTS, terms * outputs + terms);
    if (!finite) {
        return false;
    }
    b->has_nonfinite_weight = memset(finite + terms * outputs, 0, (size_t)terms);
    for (int64_t k = 0; k < terms; k++) {
        for (int64_t i = k * outputs; i < (k + 1) * outputs; i++) {
            finite[i] = isfinite(b->weights[i]) ? b->weights[i] : 0;
            b->has_nonfinite_weight[k] |= !isfinite(b->weights[i]);
        }
    }
    b->weights = finite;
    return true;
}

TD_VECTORISED bool td_begin_sampled(td_block_sink *sink, const td_sampled_block *block) {
    td_blocked *b = td_blocked_of(sink);
    const td_oracle *o = td_oracle_of(sink->naive);
    b->block = block;
    b->window_step = slots_of(block);
    /* The spare line keeps the arrays in different cache sets. */
    int64_t slots = block->windows * b->window_step + CACHE_LINE_DOUBLES;
    int64_t elements = block->windows * block->outputs;
    double *memory = td_scratch(b, TD_SCRATCH_TERMS, ARRAYS * slots + elements);
    if (!memory || o->weights.has_narrowed_operand) {
        return false;
    }
    b->samples = arrays_in(memory, slots);
    b->nonfinite = memset(memory + ARRAYS * slots, 0, (size_t)elements);
    if (!block->weights) {
        memset(memory, 0, (size_t)(b->samples.grids - memory) * sizeof *memory);
        for (int64_t i = 0; i < slots; i++) {
            memory[(ARRAYS - 1) * slots + i] = INFINITY;
        }
    }
    b->weights = block->weights;
    b->has_nonfinite = false;
    b->has_nonfinite_weight = NULL;
    return !o->weights.has_nonfinite || split_weights(b);
}

/* ---- Samples */

TD_SPECIALISED const float *packed_pixel(const td_channels *channels, const td_footprint *f, int i,
                                         int j) {
    return channels->packed + f->row.pixels[i] * channels->packed_row_step +
           f->column.pixels[j] * channels->packed_column_step;
}

/* What the channels of one point share. */
typedef struct {
    const float *pixels[TD_STENCIL][TD_STENCIL];
    double weights[TD_STENCIL][TD_STENCIL];
    const td_axis_footprint *row, *column;
    double gain, gain_error, grid;
    double u, summation_error;
    double store_u, store_eta, store_max, store_tiny, store_shift;
} point_rule;

/* The pixels around a point: 2 by 2 inside the image, 2 by 2 on its border, or 3 by 3. */
typedef enum { INNER_CELL, BORDER_CELL, STENCIL } pixel_pattern;

typedef struct {
    double raw, value, error, magnitude, largest;
    double reach; /* |s| + es */
} channel_sample;

/* As visit_stencil and td_add_sample compute it, with the error of summing added. */
TD_SPECIALISED channel_sample sample_channel(const point_rule *p, const td_axis_footprint *row,
                                             const td_axis_footprint *column, int64_t c,
                                             pixel_pattern pattern) {
    int width = pattern == STENCIL ? TD_STENCIL : 2;
    double x[TD_STENCIL][TD_STENCIL], in_row[TD_STENCIL], in_column[TD_STENCIL];
    double s = 0, size = 0, largest = 0, row_slope = 0, column_slope = 0;
#pragma GCC unroll 3
    for (int i = 0; i < width; i++) {
#pragma GCC unroll 3
        for (int j = 0; j < width; j++) {
            x[i][j] = p->pixels[i][j][c];
            double pixel = fabs(x[i][j]), term = p->weights[i][j] * x[i][j];
            s = i + j ? s + term : term;
            size = i + j ? size + fabs(term) : fabs(term);
            in_row[i] = j ? td_larger(in_row[i], pixel) : pixel;
            in_column[j] = i ? td_larger(in_column[j], pixel) : pixel;
        }
        largest = i ? td_larger(largest, in_row[i]) : in_row[i];
    }
#pragma GCC unroll 3
    for (int i = 1; i < width; i++) {
#pragma GCC unroll 3
        for (int j = 0; j < width; j++) {
            double down = fabs(x[i][j] - x[i - 1][j]), across = fabs(x[j][i] - x[j][i - 1]);
            row_slope = i + j > 1 ? td_larger(row_slope, down) : down;
            column_slope = i + j > 1 ? td_larger(column_slope, across) : across;
        }
    }
    if (pattern != INNER_CELL) {
        row_slope = td_larger(row_slope, td_larger(row->starts_outside * in_row[0],
                                                   row->ends_outside * in_row[width - 1]));
        column_slope =
            td_larger(column_slope, td_larger(column->starts_outside * in_column[0],
                                              column->ends_outside * in_column[width - 1]));
    }
    double shift = row->delta * row_slope + column->delta * column_slope;
    double es = td_smaller(shift, 2 * largest) + 12 * p->u * largest;
    double m = fabs(p->gain), em = p->gain_error, per_size = p->summation_error * (m + em);
    return (channel_sample){s,
                            p->gain * s,
                            (m + em + per_size) * es + em * fabs(s) + per_size * size,
                            td_larger(m, 1) * td_larger(largest, 1),
                            largest,
                            fabs(s) + es};
}

TD_SPECIALISED double store_error_of(const point_rule *p, double reach) {
    double gain = fabs(p->gain) + p->gain_error, gain_or_one = td_larger(gain, 1);
    double error = p->store_u * gain * reach + p->store_eta * gain_or_one;
    error = reach * gain_or_one > p->store_max ? INFINITY : error;
    return reach == 0 ? 0 : error;
}

/* How far rounding to the tensors' type moves a value in its range. */
TD_SPECIALISED double lost_in_store(const point_rule *p, double value) {
    double shifter = td_larger(td_binade(value), p->store_tiny) * p->store_shift;
    return fabs(fabs(value) + shifter - shifter - fabs(value));
}

typedef enum { ADD_TO_OUTPUTS, SET_TERMS, SET_STORED_TERMS } destination;

TD_SPECIALISED void sample_loop(const point_rule *p, double *restrict values,
                                double *restrict errors, double *restrict magnitudes,
                                double *restrict peaks, double *restrict exact_errors,
                                double *restrict grids, int64_t count, pixel_pattern pattern,
                                destination to) {
    const td_axis_footprint row = *p->row, column = *p->column;
    for (int64_t c = 0; c < count; c++) {
        channel_sample s = sample_channel(p, &row, &column, c, pattern);
        double grid = s.largest == 0 ? INFINITY : p->grid, peak = fabs(p->gain) * s.largest;
        if (to == ADD_TO_OUTPUTS) {
            values[c] += s.value;
            errors[c] += s.error;
            magnitudes[c] += s.magnitude;
            peaks[c] += peak;
            grids[c] = td_smaller(grids[c], grid);
            continue;
        }
        if (to == SET_STORED_TERMS) {
            double stored = store_error_of(p, s.reach);
            s.error += stored;
            exact_errors[c] = lost_in_store(p, s.raw) + lost_in_store(p, s.value) > 0 ? stored : 0;
        }
        values[c] = s.value;
        errors[c] = s.error;
        magnitudes[c] = s.magnitude;
        peaks[c] = peak;
        grids[c] = grid;
    }
}

TD_SPECIALISED void sample_to(const point_rule *p, const td_sample_arrays *a, int64_t slot,
                              int64_t count, pixel_pattern pattern, destination to) {
    sample_loop(p, a->values + slot, a->errors + slot, a->magnitudes + slot, a->peaks + slot,
                a->exact_errors + slot, a->grids + slot, count, pattern, to);
}

TD_SPECIALISED void sample_channels(const td_oracle *o, const td_channels *channels, int64_t first,
                                    int64_t count, pixel_pattern pattern) {
    const td_blocked *b = &o->blocked;
    const td_footprint *f = &o->sampling.footprints[channels->point];
    point_rule p = {.row = &f->row,
                    .column = &f->column,
                    .gain = f->gain,
                    .gain_error = f->gain_error,
                    .grid = f->grid,
                    .u = o->rules.arithmetic.u,
                    .summation_error = td_summation_error(o, b->block->terms),
                    .store_u = o->sampling.store_u,
                    .store_eta = o->sampling.store_eta,
                    .store_max = o->storage->max,
                    .store_tiny = o->storage->tiny,
                    .store_shift = 0x1p53 * o->sampling.store_u};
    int width = pattern == STENCIL ? TD_STENCIL : 2;
#pragma GCC unroll 3
    for (int i = 0; i < width; i++) {
#pragma GCC unroll 3
        for (int j = 0; j < width; j++) {
            p.pixels[i][j] = packed_pixel(channels, f, i, j) + first;
            p.weights[i][j] = f->row.weights[i] * f->column.weights[j];
        }
    }
    int64_t slot = channels->window * b->window_step + channels->first + first;
    if (!b->weights) {
        sample_to(&p, &b->samples, slot, count, pattern, ADD_TO_OUTPUTS);
    } else if (p.store_u == 0) {
        sample_to(&p, &b->samples, slot, count, pattern, SET_TERMS);
    } else {
        sample_to(&p, &b->samples, slot, count, pattern, SET_STORED_TERMS);
    }
}

TD_SPECIALISED void set_all(double *restrict to, int64_t count, double value) {
    for (int64_t c = 0; c < count; c++) {
        to[c] = value;
    }
}

/* The samples at a point outside the image. */
TD_SPECIALISED void put_zeros(const td_blocked *b, int64_t slot, int64_t count, double magnitude) {
    const td_sample_arrays *a = &b->samples;
    if (!b->weights) {
        for (double *at = a->magnitudes + slot; at < a->magnitudes + slot + count; at++) {
            *at += magnitude;
        }
        return;
    }
    set_all(a->values + slot, count, 0);
    set_all(a->errors + slot, count, 0);
    set_all(a->magnitudes + slot, count, magnitude);
    set_all(a->peaks + slot, count, 0);
    set_all(a->exact_errors + slot, count, 0);
    set_all(a->grids + slot, count, INFINITY);
}

TD_SPECIALISED void put_sample(const td_blocked *b, int64_t slot, const td_sample *sample,
                               double error, double exact_error) {
    const td_sample_arrays *a = &b->samples;
    bool adds = !b->weights;
    a->values[slot] = sample->value + (adds ? a->values[slot] : 0);
    a->errors[slot] = error + (adds ? a->errors[slot] : 0);
    a->magnitudes[slot] = sample->magnitude + (adds ? a->magnitudes[slot] : 0);
    a->peaks[slot] = sample->peak + (adds ? a->peaks[slot] : 0);
    a->exact_errors[slot] = exact_error + (adds ? a->exact_errors[slot] : 0);
    a->grids[slot] = td_smaller(sample->grid, adds ? a->grids[slot] : INFINITY);
}

static void sample_naively(td_oracle *o, const td_channels *channels, int64_t c) {
    td_blocked *b = &o->blocked;
    const td_sampled_block *block = b->block;
    td_plane plane = channels->plane;
    plane.pixels += c * channels->plane_step;
    td_begin_window(&o->sink, 0);
    td_add_sample(&o->sink, channels->point, &plane,
                  block->interpolate(&plane, &o->sink.points[channels->point]));
    if (channels->element) {
        td_element element = *channels->element;
        element.index += c * channels->element_step;
        td_emit_sampled_sum(&o->sink, &element);
    }
    const td_sample *sample = o->sampling.samples;
    int64_t k = channels->first + c;
    double error, exact_error;
    td_errors_of_term(o, sample, block->terms, block->weights != NULL, &error, &exact_error);
    put_sample(b, channels->window * b->window_step + k, sample, error, exact_error);

    b->has_nonfinite |= sample->has_nonfinite || b->has_nonfinite_weight;
    uint8_t *nonfinite = b->nonfinite + channels->window * block->outputs;
    if (!block->weights) {
        nonfinite[k] |= td_note_nonfinite(o, sample, 1);
    } else if (sample->has_nonfinite || (b->has_nonfinite_weight && b->has_nonfinite_weight[k])) {
        for (int64_t i = 0; i < block->outputs; i++) {
            nonfinite[i] |= td_note_nonfinite(o, sample, block->weights[k * block->outputs + i]);
        }
    }
}

/* How many channels from `first` on have only finite pixels and weights. */
static int64_t count_finite(const td_oracle *o, const td_channels *channels, int64_t first,
                            int width) {
    const td_footprint *f = &o->sampling.footprints[channels->point];
    const bool *has_nonfinite_weight = o->blocked.has_nonfinite_weight;
    int64_t end = has_nonfinite_weight ? first : channels->count;
    while (end < channels->count && !has_nonfinite_weight[channels->first + end]) {
        end++;
    }
    for (int i = 0; o->data.has_nonfinite && i < width; i++) {
        for (int j = 0; j < width; j++) {
            const float *x = packed_pixel(channels, f, i, j);
            for (int64_t c = first; c < end; c++) {
                end = isfinite(x[c]) ? end : c;
            }
        }
    }
    return end - first;
}

TD_VECTORISED void td_add_channels(td_block_sink *sink, const td_channels *channels) {
    td_oracle *o = td_oracle_of(sink->naive);
    const td_blocked *b = &o->blocked;
    const td_footprint *f = &o->sampling.footprints[channels->point];
    int width = f->kind == TD_FOOTPRINT_2X2 ? 2 : f->kind == TD_FOOTPRINT_3X3 ? TD_STENCIL : 0;
    bool is_common = (width > 0 || f->kind == TD_FOOTPRINT_OUTSIDE) && !f->has_nonfinite &&
                     isfinite(f->gain_error) && !channels->element &&
                     o->rules.arithmetic.narrowing_absolute == 0;
    bool is_finite = !o->data.has_nonfinite && !b->has_nonfinite_weight;
    for (int64_t c = 0; c < channels->count;) {
        int64_t count = !is_common  ? 0
                        : is_finite ? channels->count
                                    : count_finite(o, channels, c, width);
        if (count == 0) {
            sample_naively(o, channels, c++);
        } else if (width == 0) {
            put_zeros(b, channels->window * b->window_step + channels->first + c, count,
                      td_larger(fabs(f->gain), 1));
        } else if (width == TD_STENCIL) {
            sample_channels(o, channels, c, count, STENCIL);
        } else if (f->row.starts_outside + f->row.ends_outside + f->column.starts_outside +
                       f->column.ends_outside >
                   0) {
            sample_channels(o, channels, c, count, BORDER_CELL);
        } else {
            sample_channels(o, channels, c, count, INNER_CELL);
        }
        c += count;
    }
}

/* ---- Sums */

/* Magnitudes are compared as integers, which compilers vectorise. */
TD_VECTORISED static td_window summarise_window(const td_blocked *b, int64_t window) {
    const double *grids = b->samples.grids + window * b->window_step;
    const double *magnitudes = b->samples.magnitudes + window * b->window_step;
    int64_t grid = (int64_t)TD_INFINITY_BITS, largest = 0;
    for (int64_t k = 0; k < b->block->terms; k++) {
        grid = td_min(grid, (int64_t)td_bits_of(grids[k]));
        largest = td_max(largest, (int64_t)td_bits_of(magnitudes[k]));
    }
    return (td_window){.grid = td_from_bits((uint64_t)grid),
                       .magnitude = td_from_bits((uint64_t)largest) * (double)b->block->terms};
}

/* Sets sums[window][output] to the weighted sum of a sample's field, or of its magnitude. Returns
 * whether it was added in f32. */
static bool weigh(const td_oracle *o, double *sums, const double *field, unsigned mode) {
    const td_blocked *b = &o->blocked;
    const td_sampled_block *block = b->block;
    /* What narrowing adds is a bound that a kernel can reach, so it gets all the digits. */
    if (mode & TD_PRODUCT_MAGNITUDES && o->rules.arithmetic.narrowing_absolute == 0 &&
        td_stats_fit_single(&o->weights) &&
        td_values_fit_single(field, block->windows * b->window_step)) {
        mode |= TD_PRODUCT_SINGLE;
    }
    td_add_matrix_product(sums, block->outputs, (td_rows){field, b->window_step},
                          (td_rows){b->weights, block->outputs}, block->windows, block->terms,
                          block->outputs, mode);
    return mode & TD_PRODUCT_SINGLE;
}

TD_VECTORISED static void weigh_errors(const td_oracle *o, double *sums, const double *errors) {
    int64_t count = o->blocked.block->windows * o->blocked.block->outputs;
    if (weigh(o, sums, errors, TD_PRODUCT_MAGNITUDES)) {
        for (int64_t i = 0; i < count; i++) {
            sums[i] = td_size_at_most(sums[i]);
        }
    }
}

/* V for each output of a window: the sum of max(|w|, 1) times each sample's magnitude. */
TD_VECTORISED static void weigh_magnitudes(const td_blocked *b, int64_t window,
                                           double *restrict sums) {
    int64_t outputs = b->block->outputs;
    for (int64_t k = 0; k < b->block->terms; k++) {
        double magnitude = b->samples.magnitudes[window * b->window_step + k];
        for (int64_t i = 0; i < outputs; i++) {
            sums[i] += td_larger(fabs(b->weights[k * outputs + i]), 1) * magnitude;
        }
    }
}

static bool weigh_samples(td_oracle *o, td_sample_arrays *sums) {
    td_blocked *b = &o->blocked;
    const td_sampled_block *block = b->block;
    int64_t outputs = block->outputs, elements = block->windows * outputs;
    double *memory = td_scratch(b, TD_SCRATCH_SUMS, ARRAYS * elements);
    if (!memory) {
        return false;
    }
    *sums = arrays_in(memset(memory, 0, (size_t)elements * ARRAYS * sizeof *memory), elements);
    weigh(o, sums->values, b->samples.values, 0);
    weigh_errors(o, sums->errors, b->samples.errors);
    bool may_be_exact = false;
    for (int64_t w = 0; w < block->windows; w++) {
        td_window window = summarise_window(b, w);
        double least_error = INFINITY;
        for (int64_t i = w * outputs; i < (w + 1) * outputs; i++) {
            sums->grids[i] = window.grid;
            least_error = td_smaller(sums->errors[i], least_error);
        }
        if (!td_magnitude_is_negligible(o, window.magnitude, least_error)) {
            weigh_magnitudes(b, w, sums->magnitudes + w * outputs);
        }
        may_be_exact |=
            td_is_usable_grid(o->sampling.finest_grid, o->rules.arithmetic.least, window.grid);
    }
    if (may_be_exact) {
        weigh(o, sums->peaks, b->samples.peaks, TD_PRODUCT_MAGNITUDES);
    }
    if (may_be_exact && (o->sampling.store_u > 0 || o->rules.arithmetic.narrowing_absolute > 0)) {
        weigh_errors(o, sums->exact_errors, b->samples.exact_errors);
    }
    return true;
}

/* Turns a window's sums into its elements' values and bounds, in place. */
TD_SPECIALISED void finish_window(const td_sampled_rule *rule, int64_t outputs,
                                  double *restrict values, double *restrict errors,
                                  const td_sample_arrays *sums, int64_t first, const double *bias) {
    const double *magnitudes = sums->magnitudes + first, *peaks = sums->peaks + first;
    const double *exact_errors = sums->exact_errors + first, *grids = sums->grids + first;
    for (int64_t i = 0; i < outputs; i++) {
        td_totals t = {values[i], errors[i], magnitudes[i], peaks[i], exact_errors[i], 0};
        double addend = bias ? bias[i] : 0;
        errors[i] = td_sampled_bound(rule, grids[i], &t, addend, 0);
        values[i] += addend;
    }
}

TD_SPECIALISED void record_plainly(td_oracle *o, const td_sample_arrays *sums) {
    const td_sampled_block *block = o->blocked.block;
    const td_sampled_rule rule = td_sampled_rule_of(o, block->terms, block->weights != NULL);
    int64_t outputs = block->outputs, step = block->output_step;
    for (int64_t first = 0; first < block->windows * outputs; first += outputs) {
        double *values = sums->values + first, *errors = sums->errors + first;
        if (block->bias) {
            finish_window(&rule, outputs, values, errors, sums, first, block->bias);
        } else {
            finish_window(&rule, outputs, values, errors, sums, first, NULL);
        }
    }
    double *want = o->outputs[block->tensor].want, *bound = o->outputs[block->tensor].bound;
    for (int64_t i = 0; i < outputs; i++) {
        for (int64_t window = 0; window < block->windows; window++) {
            want[block->index[window] + i * step] = sums->values[window * outputs + i];
            bound[block->index[window] + i * step] = sums->errors[window * outputs + i];
        }
    }
}

static void record_by_naive_rule(td_oracle *o, const td_sample_arrays *sums) {
    const td_sampled_block *block = o->blocked.block;
    for (int64_t output = 0; output < block->outputs; output++) {
        for (int64_t window = 0; window < block->windows; window++) {
            int64_t i = window * block->outputs + output;
            td_element element = {.tensor = block->tensor,
                                  .index = block->index[window] + output * block->output_step,
                                  .weights = block->weights,
                                  .bias = block->bias ? block->bias + output : NULL};
            td_totals totals = {sums->values[i], sums->errors[i],       sums->magnitudes[i],
                                sums->peaks[i],  sums->exact_errors[i], o->blocked.nonfinite[i]};
            td_record_sampled_sum(o, &element, block->terms, sums->grids[i], totals);
        }
    }
}

TD_VECTORISED bool td_end_sampled(td_block_sink *sink) {
    td_oracle *o = td_oracle_of(sink->naive);
    td_sample_arrays sums = o->blocked.samples;
    if (o->blocked.weights && !weigh_samples(o, &sums)) {
        return false;
    }
    if (o->blocked.has_nonfinite || o->addends.has_nonfinite || o->addends.has_narrowed_operand) {
        record_by_naive_rule(o, &sums);
    } else {
        record_plainly(o, &sums);
    }
    return true;
}
