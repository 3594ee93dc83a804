/* What an operator gives the registry in opt.c. */
#ifndef TD_OPT_OPERATOR_H
#define TD_OPT_OPERATOR_H

#include "opt/tuning.h"

typedef struct {
    const char *name;
    /* What tilediff_describe reports for this operator: the cases it supports, the hints it
     * reads, and the code paths it can take. opt.c adds op=NAME and what all operators share. */
    const char *profile;
    const char *hints;
    const char *paths;

    /* The size of the operator's plan. `prepare` receives a zeroed plan, reads the operator's
     * own hints, chooses tile sizes, and packs any weights. */
    size_t plan_bytes;
    td_status (*prepare)(const td_call *call, opt_tuning *tuning, void *plan);
    /* Reports the code paths taken and runs the kernel on `machine`, which records any failure. */
    void (*run)(const td_call *call, const opt_tuning *tuning, const void *plan,
                tdp_machine *machine);
    /* Frees what the plan points to, after a failed prepare too. May be NULL. */
    void (*release)(void *plan);
} opt_operator;

extern const opt_operator opt_conv2d;
extern const opt_operator opt_conv3d;
extern const opt_operator opt_matmul;
extern const opt_operator opt_attention;
extern const opt_operator opt_ms_deform_attn;
extern const opt_operator opt_deform_conv2d;
extern const opt_operator opt_reflection_pad3d_grad;
extern const opt_operator opt_softmax;
extern const opt_operator opt_layer_norm;
extern const opt_operator opt_rms_norm;

#endif
