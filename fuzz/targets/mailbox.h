#include "fuzz/targets/shared_memory.h"
