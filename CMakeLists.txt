cmake_minimum_required(VERSION 3.25)
project(shardseg VERSION 0.1.0 LANGUAGES C CXX)

option(SHARDSEG_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SHARDSEG_WERROR "Treat warnings as errors" OFF)
option(SHARDSEG_WHEEL "Build for pip, which sets this itself" OFF)
set(SHARDSEG_SANITIZE "" CACHE STRING "Sanitizers, for example address,undefined")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(Compiler)
include(Dependencies)

add_library(shardseg STATIC)
add_library(shardseg::shardseg ALIAS shardseg)
target_compile_features(shardseg PUBLIC cxx_std_20)
target_include_directories(shardseg PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(shardseg PRIVATE $<BUILD_INTERFACE:shardseg_base>)

include(Folders)
include(Precompiled)
set_source_files_properties(src/core/version.cpp PROPERTIES COMPILE_DEFINITIONS
                            SHARDSEG_VERSION="${PROJECT_VERSION}")

# Before the kernels, so that this long unit is not the last to compile.
file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
add_library(shardseg_cli OBJECT ${cli_sources})
target_link_libraries(shardseg_cli PUBLIC shardseg shardseg_internal PRIVATE CLI11::CLI11)
target_compile_options(shardseg_cli PRIVATE -O0) # Nothing here is hot, and CLI11 is slow to optimise.

include(CpuKernels)
include(Cuda)

add_executable(shardseg_program)
set_target_properties(shardseg_program PROPERTIES OUTPUT_NAME shardseg)
target_link_libraries(shardseg_program PRIVATE shardseg_cli)
# The linker keeps the first copy of an inline function that it meets, so the library's optimised ones go in front.
target_link_options(shardseg_program PRIVATE LINKER:--whole-archive $<TARGET_FILE:shardseg> LINKER:--no-whole-archive)

include(Install)
if(SHARDSEG_WHEEL)
  include(Wheel)
endif()

if(SHARDSEG_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(Unity)
