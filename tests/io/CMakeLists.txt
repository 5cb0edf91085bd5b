file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
shardseg_suite(io SOURCES ${sources})

# Lets the Python tests reach the readers and writers alone.
add_executable(copy_volume copy_volume.cpp)
target_link_libraries(copy_volume PRIVATE shardseg shardseg_internal)
target_compile_options(copy_volume PRIVATE -O0)
