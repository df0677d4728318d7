lockstep_test(image LIBRARIES lockstep_image)
