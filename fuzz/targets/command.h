#include "fuzz/targets/launch.h"
