# The CUDA back end. Its runtime is linked statically, and cuDNN and NCCL are loaded when first needed, so the
# program starts on any machine.

set(SHARDSEG_CUDA AUTO CACHE STRING "Build the CUDA back end: AUTO (where it is found), ON or OFF")
set_property(CACHE SHARDSEG_CUDA PROPERTY STRINGS AUTO ON OFF)

# Sets `cuda_missing` to what this machine lacks.
macro(shardseg_find_cuda)
  set(cuda_missing "")
  find_program(CMAKE_CUDA_COMPILER NAMES $ENV{CUDACXX} nvcc HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH
               PATHS /usr/local/cuda PATH_SUFFIXES bin)
  if(CMAKE_CUDA_COMPILER)
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_banner)
    string(REGEX MATCH "release ([0-9.]+)" nvcc_version "${nvcc_banner}")
    set(nvcc_version "${CMAKE_MATCH_1}")
    get_filename_component(cuda_root ${CMAKE_CUDA_COMPILER}/../.. ABSOLUTE)
    foreach(root ${CUDNN_ROOT} $ENV{CUDNN_ROOT} ${NCCL_ROOT} $ENV{NCCL_ROOT} ${cuda_root})
      list(APPEND cuda_hints ${root} ${root}/include ${root}/lib ${root}/lib64)
    endforeach()
    find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${cuda_hints})
    find_library(CUDNN_LIBRARY libcudnn.so.9 HINTS ${cuda_hints})
    find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${cuda_hints})
    find_library(NCCL_LIBRARY libnccl.so.2 HINTS ${cuda_hints})
  endif()
  if(NOT CMAKE_CUDA_COMPILER OR nvcc_version VERSION_LESS 12)
    set(cuda_missing "nvcc 12 or newer (set CUDAToolkit_ROOT)")
  elseif(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
    set(cuda_missing "cuDNN 9 (set CUDNN_ROOT)")
  elseif(NOT NCCL_INCLUDE_DIR OR NOT NCCL_LIBRARY)
    set(cuda_missing "NCCL (set NCCL_ROOT)")
  endif()
endmacro()

set(SHARDSEG_HAS_CUDA OFF)
if(SHARDSEG_CUDA)
  shardseg_find_cuda()
  if(NOT cuda_missing)
    set(SHARDSEG_HAS_CUDA ON)
  elseif(SHARDSEG_CUDA STREQUAL "AUTO")
    message(STATUS "Building without CUDA, for want of ${cuda_missing}")
  else()
    message(FATAL_ERROR "SHARDSEG_CUDA is on, but this machine lacks ${cuda_missing}.")
  endif()
endif()
if(NOT SHARDSEG_HAS_CUDA)
  target_sources(shardseg_kernels PRIVATE kernels/cuda/absent.cpp)
  # `plan` counts a GPU's launches in any build.
  target_sources(shardseg_kernels PRIVATE kernels/cuda/tiling.cpp kernels/cuda/cudnn/pieces.cpp)
  target_sources(shardseg_dist PRIVATE dist/transport/nccl/absent.cpp)
  return()
endif()

# sm_80's code serves every sm_8x, and sm_90's PTX serves whatever is not named.
if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(architectures 75-real 80-real 90)
  if(nvcc_version VERSION_LESS 13)
    list(PREPEND architectures 70-real)
  endif()
  if(nvcc_version VERSION_GREATER_EQUAL 12.8)
    list(APPEND architectures 100-real 120-real)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "GPU architectures")
endif()
enable_language(CUDA)
# Not find_package(CUDAToolkit): CMake 3.25.1's fails on CUDA 12 and newer, which have no nvToolsExt.
find_library(CUDA_RUNTIME_LIBRARY cudart_static HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
# CMake 3.25 does not know that nvcc has C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_FLAGS_RELEASE "-O2 -DNDEBUG")

add_library(shardseg_cuda_headers INTERFACE)
target_include_directories(shardseg_cuda_headers SYSTEM INTERFACE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES}
                                                                  ${CUDNN_INCLUDE_DIR} ${NCCL_INCLUDE_DIR})

add_library(shardseg_cuda_kernels OBJECT kernels/cuda/launch.cu)
target_include_directories(shardseg_cuda_kernels PRIVATE . src include)
set_target_properties(shardseg_cuda_kernels PROPERTIES CUDA_STANDARD 20)
target_compile_options(shardseg_cuda_kernels PRIVATE --expt-relaxed-constexpr --threads=0 -Xptxas=--warn-on-spills
                       $<$<BOOL:${SHARDSEG_WERROR}>:--Werror=all-warnings>)

file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS kernels/cuda/*.cpp dist/transport/nccl/*.cpp)
list(FILTER cuda_sources EXCLUDE REGEX "/absent.cpp$")
add_library(shardseg_cuda OBJECT ${cuda_sources})
target_link_libraries(shardseg_cuda PRIVATE shardseg_dist shardseg_cuda_headers)
get_filename_component(cudnn_folder ${CUDNN_LIBRARY} DIRECTORY)
get_filename_component(nccl_folder ${NCCL_LIBRARY} DIRECTORY)
target_compile_definitions(shardseg_cuda PRIVATE SHARDSEG_CUDNN_FOLDER="${cudnn_folder}"
                                                 SHARDSEG_NCCL_FOLDER="${nccl_folder}")

# The runtime goes into the library's own archive list, so that its users need no CUDA language or package.
target_sources(shardseg PRIVATE $<TARGET_OBJECTS:shardseg_cuda> $<TARGET_OBJECTS:shardseg_cuda_kernels>)
target_link_libraries(shardseg PRIVATE ${CUDA_RUNTIME_LIBRARY} rt)
