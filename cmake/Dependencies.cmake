set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Iconv REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)

# From fmt 12.2 on, core.h lacks fmt::format without this.
target_compile_definitions(shardseg_internal INTERFACE
                           $<$<VERSION_GREATER_EQUAL:${fmt_VERSION},12>:FMT_DEPRECATED_HEAVY_CORE>)

# Debian's CMake package for oneDNN demands OpenCL, which nothing here uses.
find_path(DNNL_INCLUDE_DIR oneapi/dnnl/dnnl.hpp REQUIRED)
find_library(DNNL_LIBRARY dnnl REQUIRED)
target_include_directories(shardseg_internal SYSTEM INTERFACE ${DNNL_INCLUDE_DIR})

target_link_libraries(shardseg_internal INTERFACE MPI::MPI_CXX OpenMP::OpenMP_CXX Threads::Threads fmt::fmt
                      nlohmann_json::nlohmann_json Iconv::Iconv PNG::PNG ZLIB::ZLIB ${DNNL_LIBRARY} ${CMAKE_DL_LIBS})
