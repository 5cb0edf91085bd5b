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

# Formats that a build can do without. Their headers reach src/io alone.
set(io_definitions "")
set(io_includes "")
set(io_libraries "")
set(io_left_out "")

# shardseg_optional_library(NAME HEADER file SUFFIXES folders... LIBRARIES names... PACKAGE debian [FOLDER in-src/io]).
# Alternative names of a library are joined by "|".
macro(shardseg_optional_library name)
  cmake_parse_arguments(optional "" "HEADER;PACKAGE;FOLDER" "SUFFIXES;LIBRARIES" ${ARGN})
  option(SHARDSEG_${name} "Use ${name} where it is found" ON)
  find_path(SHARDSEG_${name}_INCLUDE_DIR ${optional_HEADER} PATH_SUFFIXES ${optional_SUFFIXES})
  set(optional_paths "")
  foreach(library ${optional_LIBRARIES})
    string(REPLACE "|" ";" spellings ${library})
    list(GET spellings 0 first)
    find_library(SHARDSEG_${first}_LIBRARY NAMES ${spellings} NAMES_PER_DIR)
    list(APPEND optional_paths ${SHARDSEG_${first}_LIBRARY})
  endforeach()
  if(SHARDSEG_${name} AND SHARDSEG_${name}_INCLUDE_DIR AND NOT optional_paths MATCHES "-NOTFOUND")
    list(APPEND io_definitions SHARDSEG_HAS_${name})
    list(APPEND io_includes ${SHARDSEG_${name}_INCLUDE_DIR})
    list(APPEND io_libraries ${optional_paths})
  elseif(SHARDSEG_${name} AND DEFINED ENV{CI})
    message(FATAL_ERROR "${name} was not found, and CI tests every format. Install ${optional_PACKAGE}.")
  else()
    message(STATUS "Building without ${name}, which ${optional_PACKAGE} provides")
    list(APPEND io_left_out ${optional_FOLDER})
  endif()
endmacro()
shardseg_optional_library(HDF5 HEADER hdf5.h SUFFIXES hdf5/serial LIBRARIES "hdf5|hdf5_serial" PACKAGE libhdf5-dev
                          FOLDER hdf5)
shardseg_optional_library(LZF HEADER lzf.h SUFFIXES liblzf LIBRARIES lzf PACKAGE liblzf-dev)
shardseg_optional_library(CURL HEADER curl/header.h LIBRARIES curl PACKAGE libcurl4-openssl-dev FOLDER remote)
# Debian's CMake package for GDCM demands its tools and its bindings for VTK.
shardseg_optional_library(GDCM HEADER gdcmImage.h SUFFIXES gdcm-3.0 gdcm-3.1 gdcm-3.2 gdcm-3.3
                          LIBRARIES gdcmMSFF gdcmDSED gdcmCommon PACKAGE libgdcm-dev FOLDER dicom)
