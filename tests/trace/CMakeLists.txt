lockstep_test(trace)
