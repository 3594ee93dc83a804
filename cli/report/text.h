#include "cli/report/text_report.h"
