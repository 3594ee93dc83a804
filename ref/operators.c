#include "ref/operators.h"

const td_op *const td_built_in_schemas[] = {
#define TD_OP(name) &td_##name,
#define TD_DEFINED(name)
#include "ref/list.def"
#undef TD_OP
#undef TD_DEFINED
    NULL};

const td_operator *const td_built_in_definitions[] = {
#define TD_OP(name)
#define TD_DEFINED(name) &td_defined_##name,
#include "ref/list.def"
#undef TD_OP
#undef TD_DEFINED
    NULL};

int td_ref_tensor(const td_operands *operands, const char *name) {
    int tensor = td_operand_index(operands, name);
    return tensor >= 0 && operands->at[tensor].rank > 0 ? tensor : -1;
}

const double *td_ref_input(const td_operands *operands, const td_values *inputs, const char *name) {
    int tensor = td_ref_tensor(operands, name);
    return tensor < 0 ? NULL : inputs->at[tensor];
}

static double pixel(const td_plane *plane, const td_point *point, int64_t row, int64_t column) {
    bool inside = row >= 0 && row < point->row.size && column >= 0 && column < point->column.size;
    return inside ? plane->pixels[row * plane->row_step + column * plane->column_step] : 0;
}

static bool is_near_image(const td_coordinate *c) {
    return c->at > -1 && c->at < (double)c->size;
}

double td_ref_bilinear(const td_plane *plane, const td_point *point) {
    if (!is_near_image(&point->row) || !is_near_image(&point->column)) {
        return 0;
    }
    int64_t top = point->row.at < 0 ? -1 : (int64_t)point->row.at;
    int64_t left = point->column.at < 0 ? -1 : (int64_t)point->column.at;
    double down = point->row.at - (double)top;
    double right = point->column.at - (double)left;
    return (1 - down) * (1 - right) * pixel(plane, point, top, left) +
           (1 - down) * right * pixel(plane, point, top, left + 1) +
           down * (1 - right) * pixel(plane, point, top + 1, left) +
           down * right * pixel(plane, point, top + 1, left + 1);
}
