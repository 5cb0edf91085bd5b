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
find_package(BZip2 REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(pugixml REQUIRED)
target_link_libraries(shardseg_base INTERFACE MPI::MPI_CXX OpenMP::OpenMP_CXX Threads::Threads fmt::fmt
                      nlohmann_json::nlohmann_json Iconv::Iconv PNG::PNG ZLIB::ZLIB BZip2::BZip2 TIFF::TIFF
                      pugixml::pugixml ${CMAKE_DL_LIBS})

# From fmt 12.2 on, core.h lacks fmt::format without this.
target_compile_definitions(shardseg_base INTERFACE
                           $<$<VERSION_GREATER_EQUAL:${fmt_VERSION},12>:FMT_DEPRECATED_HEAVY_CORE>)

# These ship no CMake package that works on every distribution. Debian's for oneDNN demands OpenCL.
function(shardseg_use_library name header)
  string(TOUPPER ${name} prefix)
  find_path(${prefix}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${prefix}_LIBRARY ${name} REQUIRED)
  target_include_directories(shardseg_base SYSTEM INTERFACE ${${prefix}_INCLUDE_DIR})
  target_link_libraries(shardseg_base INTERFACE ${${prefix}_LIBRARY})
endfunction()
shardseg_use_library(dnnl oneapi/dnnl/dnnl.hpp)
shardseg_use_library(blosc blosc.h)
shardseg_use_library(zstd zstd.h)
