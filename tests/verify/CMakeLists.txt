lockstep_test(verify LIBRARIES lockstep_replay)
