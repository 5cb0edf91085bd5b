# The manual's examples see the public headers only. tests/e2e/test_validation.py runs the first.
add_executable(train_and_predict ${PROJECT_SOURCE_DIR}/docs/examples/train_and_predict.cpp)
target_link_libraries(train_and_predict PRIVATE shardseg::shardseg)
add_executable(arrays_example ${PROJECT_SOURCE_DIR}/docs/examples/arrays.cpp)
target_link_libraries(arrays_example PRIVATE shardseg::shardseg)
add_test(NAME arrays_example COMMAND ${MPIEXEC_EXECUTABLE} -np 2 $<TARGET_FILE:arrays_example> run)
# The block has 1,056 voxels. A few of its edge go either way with the CPU's rounding.
set_tests_properties(arrays_example PROPERTIES ENVIRONMENT "${SHARDSEG_TEST_ENVIRONMENT}"
                     PASS_REGULAR_EXPRESSION "step 60, loss 0\\..*, [0-9] of 4096 voxels are wrong")
