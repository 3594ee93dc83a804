#include "fuzz/trial/runner.h"
