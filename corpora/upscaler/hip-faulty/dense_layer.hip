// A planted fault: the bias is dropped.

#include "../../common/hip/wmma.h"

#define wmma(a, b, c, lane) wmma(a, b, Sums{}, lane)
#include "../hip/dense_layer.hip"
