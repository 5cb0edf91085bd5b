# The op suite is a library, so that every device runs the same tests.
file(GLOB op_sources CONFIGURE_DEPENDS ops/*.cpp)
add_library(op_suite OBJECT ${op_sources})
target_link_libraries(op_suite PUBLIC test_support)
target_compile_options(op_suite PRIVATE -O0)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
shardseg_suite(kernels SOURCES ${sources})
target_link_libraries(kernels_test PRIVATE op_suite)
set_tests_properties(kernels PROPERTIES COST 40) # Long tests start first, so that none ends alone.

add_test(NAME kernels_isa_symbols COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/no-shared-symbols
                                          "$<TARGET_GENEX_EVAL:shardseg,$<TARGET_PROPERTY:shardseg,ISA_OBJECTS>>" COMMAND_EXPAND_LISTS)
