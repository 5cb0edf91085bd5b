# Built on request, as in: cmake --build build --target kernel_bench
add_executable(roofline EXCLUDE_FROM_ALL roofline.cpp)
target_link_libraries(roofline PRIVATE shardseg shardseg_internal)

find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_executable(kernel_bench EXCLUDE_FROM_ALL kernel_bench.cpp)
  target_link_libraries(kernel_bench PRIVATE shardseg shardseg_internal benchmark::benchmark_main)
endif()
