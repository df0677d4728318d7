lockstep_library(image PUBLIC lockstep_base)
