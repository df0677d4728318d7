lockstep_test(base)
