lockstep_test(replay LIBRARIES lockstep_replay)
