#include "opt/conv/box.h"

opt_grid opt_grid_make(const int64_t extent[OPT_AXES], int64_t limit) {
    opt_grid grid = {.boxes = 1};
    for (int axis = OPT_INNER; axis >= 0; axis--) {
        grid.extent[axis] = extent[axis];
        grid.full.count[axis] = 1;
        if (extent[axis] > 1) {
            int64_t parts = opt_ceil_div(extent[axis], opt_clamp(limit, 1, extent[axis]));
            grid.full.count[axis] = opt_ceil_div(extent[axis], parts);
            grid.boxes *= parts;
            limit /= extent[axis];
        }
    }
    grid.full.range.count = opt_volume(grid.full.count);
    return grid;
}

opt_box opt_grid_box(const opt_grid *grid, int64_t number) {
    opt_box box = grid->full;
    int64_t stride = 1;
    for (int axis = OPT_INNER; number > 0 && axis >= 0; axis--) {
        int64_t full = grid->full.count[axis];
        int64_t parts = opt_ceil_div(grid->extent[axis], full);
        opt_range part = opt_tile_at(number % parts * full, full, grid->extent[axis]);
        box.start[axis] = part.start;
        box.count[axis] = part.count;
        box.range.start += part.start * stride;
        stride *= grid->extent[axis];
        number /= parts;
    }
    box.range.count = opt_volume(box.count);
    return box;
}
