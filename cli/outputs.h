#include "cli/overwrite_check.h"
