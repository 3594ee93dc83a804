#include "cli/case_files.h"
