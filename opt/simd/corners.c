#include "opt/simd/corners.h"

_Alignas(64) const float opt_zero_corner[OPT_MAX_CORNER_CHANNELS] = {0};
