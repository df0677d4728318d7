# The upscaler's native engines, each as a native folder build/corpora/engines/FOLDER.

# corpus_engine(FOLDER SOURCE definitions...)
function(corpus_engine name source)
  add_library(corpus_engine_${name} MODULE upscaler/${source}/fused_layers.cpp)
  target_link_libraries(corpus_engine_${name} PRIVATE lockstep_options)
  target_include_directories(corpus_engine_${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(corpus_engine_${name} PRIVATE ${ARGN})
  set_target_properties(corpus_engine_${name} PROPERTIES
    PREFIX "" OUTPUT_NAME fused_layers.engine LIBRARY_OUTPUT_DIRECTORY ${folder}/engines/${name})
  add_dependencies(lockstep_engines corpus_engine_${name})
endfunction()

add_custom_target(lockstep_engines)
corpus_engine(cpp engine)
corpus_engine(faulty engine PLANTED_FAULT)
corpus_engine(hip hip-engine)

# Device code lies beside its library. The source stays where its own includes are found.
file(CONFIGURE OUTPUT ${folder}/engines/hip/fused_layers.engine.hip
     CONTENT "#include \"${CMAKE_CURRENT_SOURCE_DIR}/upscaler/hip-engine/fused_layers.hip\"\n")
