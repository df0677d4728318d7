// A planted fault: the last column is never written.

#include "../hip/upscaler.h"

#define locate(size, x, y) locate({(size).width - 1, (size).height}, x, y)
#include "../hip/dilate_motion.hip"
