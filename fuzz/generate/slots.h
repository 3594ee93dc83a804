#include "fuzz/generate/edit.h"
