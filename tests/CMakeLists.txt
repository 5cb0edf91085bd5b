find_package(GTest REQUIRED)

# Ranks may outnumber cores, so they yield while they wait. They talk through shared memory only. Real GPUs are
# hidden, or `device: auto` would take the tests of the CPU there. They are launch/gpu-acceptance's matter.
set(SHARDSEG_TEST_ENVIRONMENT CUDA_VISIBLE_DEVICES=-1
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_btl=self,vader OMPI_MCA_pml=ob1
    OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_rmaps_base_oversubscribe=1
    OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1 OMP_WAIT_POLICY=passive
    XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(test_support PRIVATE SHARDSEG_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC shardseg shardseg_internal GTest::gtest GTest::gmock)

# shardseg_suite(NAME SOURCES files... [RANKS counts...]): a GoogleTest program, run alone or under mpirun.
function(shardseg_suite name)
  cmake_parse_arguments(suite "" "" "SOURCES;RANKS" ${ARGN})
  add_executable(${name}_test ${suite_SOURCES})
  target_link_libraries(${name}_test PRIVATE test_support)
  target_compile_options(${name}_test PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>) # Builds three times as fast.
  set(names "")
  foreach(ranks ${suite_RANKS})
    add_test(NAME ${name}_np${ranks} COMMAND ${MPIEXEC_EXECUTABLE} -np ${ranks} $<TARGET_FILE:${name}_test>)
    list(APPEND names ${name}_np${ranks})
  endforeach()
  if(NOT names)
    add_test(NAME ${name} COMMAND ${name}_test)
    set(names ${name})
  endif()
  set_tests_properties(${names} PROPERTIES ENVIRONMENT "${SHARDSEG_TEST_ENVIRONMENT}" TIMEOUT 900)
endfunction()

# A folder with a CMakeLists.txt speaks for itself. In the others, *_test.cpp run alone and mpi/*_test.cpp on
# eight ranks.
file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(folder ${folders})
  file(GLOB own_rules CONFIGURE_DEPENDS ${folder}/CMakeLists.txt)
  file(GLOB alone CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  file(GLOB distributed CONFIGURE_DEPENDS ${folder}/mpi/*_test.cpp)
  if(own_rules)
    add_subdirectory(${folder})
    continue()
  endif()
  if(alone)
    shardseg_suite(${folder} SOURCES ${alone})
  endif()
  if(distributed)
    shardseg_suite(${folder}_mpi SOURCES ${distributed} RANKS 8)
  endif()
endforeach()
