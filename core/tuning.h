#include "core/case.h"
