#include "fuzz/triage/triage.h"
