lockstep_test(module LIBRARIES lockstep_module)
