# Beside the program, where tests/e2e/test_hangs.py and test_cache.py find them.
add_executable(faulty_job faulty_job.cpp)
target_link_libraries(faulty_job PRIVATE shardseg shardseg_internal)
add_library(killed_while_caching MODULE killed_while_caching.cpp)
set_target_properties(killed_while_caching PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
