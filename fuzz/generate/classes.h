#include "fuzz/generate/fault_classes.h"
