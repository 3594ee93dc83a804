#include "fuzz/generate/case_metrics.h"
