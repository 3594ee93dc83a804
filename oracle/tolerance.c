/* The conventional tolerances that --tolerance can select in place of the derived bound. */
#include <stdlib.h>
#include <strings.h>

#include "oracle/state.h"

/* The defaults of torch.testing.assert_close. */
static const double TORCH_RTOL[TD_TYPES] = {[TD_F32] = 1.3e-6, [TD_F16] = 1e-3, [TD_BF16] = 1.6e-2};
static const double TORCH_ATOL = 1e-5;
/* The rule "ascend", for Ascend NPUs, limits the mean relative error, and the largest one to ten
 * times that. ASCEND_FLOOR is added to the divisor. */
static const double ASCEND_MEAN[TD_TYPES] = {
    [TD_F32] = 0x1p-13, [TD_F16] = 0x1p-10, [TD_BF16] = 0x1p-7};
static const double ASCEND_MAX_OVER_MEAN = 10, ASCEND_FLOOR = 1e-7;

static const char BLANKS[] = " \t\r";

/* Reads "NAME:NUMBER" and advances past it. Returns false unless the number is finite and not
 * negative. */
static bool take_number(const char **text, const char *name, double *number) {
    size_t length = strlen(name);
    const char *at = *text + strspn(*text, BLANKS);
    if (strncasecmp(at, name, length) != 0 || (at[length] != ':' && at[length] != '=')) {
        return false;
    }
    const char *digits = at + length + 1;
    char *end;
    double value = strtod(digits, &end);
    if (end == digits || !isfinite(value) || value < 0) {
        return false;
    }
    *number = value;
    *text = end + strspn(end, BLANKS);
    return true;
}

/* Reads rtol, atol or both, in either order. */
static bool take_rtol_atol(const char **text, td_tolerance *tolerance) {
    bool rtol_first = take_number(text, "rtol", &tolerance->rtol);
    if (!rtol_first && !take_number(text, "atol", &tolerance->atol)) {
        return false;
    }
    if (**text != ',') {
        return true;
    }
    ++*text;
    return rtol_first ? take_number(text, "atol", &tolerance->atol)
                      : take_number(text, "rtol", &tolerance->rtol);
}

bool td_tolerance_parse(td_tolerance *tolerance, const char *text, td_error *error) {
    static const char *const names[] = {
        [TD_DERIVED] = "derived", [TD_TORCH] = "torch", [TD_ASCEND] = "ascend"};
    int named = td_find_name(&(td_vocabulary){"rule", TD_COUNT(names), names}, text);
    if (named >= 0) {
        *tolerance = (td_tolerance){.rule = named};
        return true;
    }
    const char *rest = text;
    td_tolerance parsed = {.rule = TD_RTOL_ATOL};
    if (take_number(&rest, "ulp", &parsed.ulps)) {
        parsed.rule = TD_ULP;
    }
    if ((parsed.rule != TD_ULP && !take_rtol_atol(&rest, &parsed)) || *rest != '\0') {
        return td_fail(error,
                       "bad tolerance \"%s\": use derived, torch, ascend, ulp:N or rtol:R,atol:A, "
                       "with numbers of 0 or more",
                       text);
    }
    *tolerance = parsed;
    return true;
}

double td_tolerance_radius(const td_tolerance *tolerance, td_dtype dtype, double want) {
    const td_format *format = td_format_of(dtype);
    if (format->is_integer || !isfinite(want)) {
        return 0;
    }
    switch (tolerance->rule) {
    case TD_TORCH:
        return TORCH_ATOL + TORCH_RTOL[dtype] * fabs(want);
    case TD_ULP:
        return tolerance->ulps * td_ulp(format, want);
    case TD_ASCEND:
        return ASCEND_MAX_OVER_MEAN * ASCEND_MEAN[dtype] * (fabs(want) + ASCEND_FLOOR);
    default:
        return tolerance->atol + tolerance->rtol * fabs(want);
    }
}

double td_tolerance_mean_fraction(const td_tolerance *tolerance) {
    return tolerance->rule == TD_ASCEND ? 1 / ASCEND_MAX_OVER_MEAN : INFINITY;
}
