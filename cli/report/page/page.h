#include "cli/report/html_report.h"
