#include "ref/operators.h"
