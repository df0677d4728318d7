lockstep_library(report PUBLIC lockstep_compare PRIVATE nlohmann_json::nlohmann_json)
