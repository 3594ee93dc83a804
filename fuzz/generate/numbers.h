#include "fuzz/generate/random.h"
