lockstep_library(compare PUBLIC lockstep_trace)
