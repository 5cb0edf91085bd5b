# suites/ runs on any device. Here it meets the deferred test device and the simulated GPU, and
# launch/gpu-acceptance takes the same program to a real one.

# gpu_test(NAME PROGRAM FILTER [RANKS n] [FAILS_WITH regex] [ENVIRONMENT settings...])
function(gpu_test name program filter)
  cmake_parse_arguments(test "" "RANKS;FAILS_WITH" "ENVIRONMENT" ${ARGN})
  if(test_RANKS)
    set(launcher ${MPIEXEC_EXECUTABLE} -np ${test_RANKS})
  endif()
  if(test_FAILS_WITH)
    set(planted --gtest_also_run_disabled_tests)
  endif()
  add_test(NAME ${name} COMMAND ${launcher} $<TARGET_FILE:${program}> --gtest_filter=${filter} ${planted})
  set(environment ${SHARDSEG_TEST_ENVIRONMENT} OMP_NUM_THREADS=1 ${test_ENVIRONMENT})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 600)
  if(test_FAILS_WITH)
    set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "${test_FAILS_WITH}")
  endif()
endfunction()

# gpu_pytest(NAME SCRIPT PROGRAM [settings...])
function(gpu_pytest name script program)
  find_program(SHARDSEG_PYTEST NAMES pytest-3 pytest REQUIRED)
  add_test(NAME ${name} COMMAND ${SHARDSEG_PYTEST} -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  set(environment ${SHARDSEG_TEST_ENVIRONMENT} OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE=1
                  PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/e2e SHARDSEG_BINARY=$<TARGET_FILE:${program}> ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 900 COST 60)
endfunction()

function(gpu_test_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PUBLIC test_support)
  target_compile_options(${name} PRIVATE -O0)
endfunction()

file(GLOB suite_sources CONFIGURE_DEPENDS suites/*.cpp)
gpu_test_objects(device_suites ${suite_sources})
add_executable(device_test)
target_link_libraries(device_test PRIVATE device_suites op_suite)

file(GLOB host_sources CONFIGURE_DEPENDS *_test.cpp)
gpu_test_objects(host_suites ${host_sources})
add_executable(gpu_host_test)
target_link_libraries(gpu_host_test PRIVATE device_suites op_suite host_suites)
gpu_test(device_deferred gpu_host_test "-Sharded*")
gpu_test(sharded_deferred_np4 gpu_host_test "Sharded*" RANKS 4)
gpu_test(transport_deferred_np3 device_test "*Transport*" RANKS 3)
gpu_test(transport_cpu_np4 device_test "*Transport*" RANKS 4 ENVIRONMENT SHARDSEG_TEST_DEVICE=cpu)

add_custom_target(gpu_acceptance_archive VERBATIM DEPENDS shardseg_program device_test
                  COMMAND ${PROJECT_SOURCE_DIR}/launch/acceptance/pack $<TARGET_FILE_DIR:shardseg_program>
                          ${PROJECT_BINARY_DIR}/shardseg-gpu-acceptance.tar.gz)
if(MPI_CXX_LIBRARIES MATCHES "openmpi") # The archive packs Debian's.
  gpu_pytest(gpu_acceptance test_acceptance.py shardseg_program)
endif()

if(SHARDSEG_HAS_CUDA)
  add_subdirectory(simulated)
endif()
