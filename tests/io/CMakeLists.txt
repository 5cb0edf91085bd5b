file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
shardseg_suite(io SOURCES ${sources})

# Lets the Python tests reach the readers and writers alone.
add_executable(copy_volume copy_volume.cpp)
target_link_libraries(copy_volume PRIVATE shardseg shardseg_internal)
target_compile_options(copy_volume PRIVATE -O0)

# The tests have every optional library, so nothing else compiles what stands in for them.
add_library(left_out_formats OBJECT ${PROJECT_SOURCE_DIR}/src/io/left_out.cpp)
target_link_libraries(left_out_formats PRIVATE shardseg_io)
target_compile_options(left_out_formats PRIVATE -O0)
