# The manual's example sees the public headers only. tests/e2e/test_validation.py runs it.
add_executable(train_and_predict ${PROJECT_SOURCE_DIR}/docs/examples/train_and_predict.cpp)
target_link_libraries(train_and_predict PRIVATE shardseg::shardseg)
