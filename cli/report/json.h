#include "cli/report/json_report.h"
