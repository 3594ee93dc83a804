#include "opt/simd/isa/neon.h"

#include "opt/simd/kernels/all.h"

void opt_simd_fill_neon(opt_simd *simd) {
    fill_all(simd);
}
