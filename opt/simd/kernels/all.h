/* Every micro-kernel. Include it after the vector operations of one instruction set. */
#include "opt/simd/kernels/arithmetic.h"
#include "opt/simd/kernels/attention.h"
#include "opt/simd/kernels/convert.h"
#include "opt/simd/kernels/deform.h"
#include "opt/simd/kernels/depthwise.h"
#include "opt/simd/kernels/flash.h"
#include "opt/simd/kernels/fold.h"
#include "opt/simd/kernels/multiply.h"
#include "opt/simd/kernels/pack.h"
#include "opt/simd/kernels/rows.h"
#include "opt/simd/kernels/stream.h"

static void fill_all(opt_simd *simd) {
    simd->lanes = LANES;
    fill_arithmetic(simd);
    fill_attention(simd);
    fill_convert(simd);
    fill_deform(simd);
    fill_depthwise(simd);
    fill_flash(simd);
    fill_fold(simd);
    fill_multiply(simd);
    fill_pack(simd);
    fill_rows(simd);
    fill_stream(simd);
}
