# Beside the program, where tests/e2e/test_hangs.py finds it.
add_executable(faulty_job faulty_job.cpp)
target_link_libraries(faulty_job PRIVATE shardseg shardseg_internal)
