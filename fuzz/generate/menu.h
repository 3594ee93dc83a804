#include "fuzz/generate/hints.h"
