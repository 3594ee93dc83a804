#include "fuzz/engines/job.h"
