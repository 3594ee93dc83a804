#include "fuzz/engines/campaign.h"
