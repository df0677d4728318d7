// Stands for the headers in hip/ that runtime.h has covered already.

#ifndef __LOCKSTEP_HIP
#error __lockstep_source_is_hip
#endif
