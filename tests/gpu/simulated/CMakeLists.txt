add_library(simulated_gpu OBJECT cudnn.cpp described_convolution.cpp launch_on_host.cpp machine.cpp nccl.cpp
                                 runtime.cpp threads.cpp wire.cpp)
target_link_libraries(simulated_gpu PUBLIC shardseg_internal shardseg_cuda_headers)
target_compile_definitions(simulated_gpu PRIVATE SHARDSEG_PROFILES="${PROJECT_SOURCE_DIR}/tests/gpu/profiles")
set_source_files_properties(cudnn.cpp machine.cpp nccl.cpp runtime.cpp wire.cpp PROPERTIES COMPILE_OPTIONS -O0)
# A GPU faults on a misaligned load, so the host traps too.
set_source_files_properties(launch_on_host.cpp PROPERTIES COMPILE_OPTIONS
                            "-Og;-Wno-unknown-pragmas;-fsanitize=alignment;-fsanitize-undefined-trap-on-error")

# The whole program, with `device: cuda` working. The doubles come first, so the real ones are never linked.
add_executable(shardseg_simulated ../../support/guarded_memory.cpp ../../support/stream_simulator.cpp)
target_link_libraries(shardseg_simulated PRIVATE simulated_gpu shardseg_cli)

file(GLOB own_sources CONFIGURE_DEPENDS tests/*_test.cpp)
gpu_test_objects(simulated_suites ${own_sources})
target_link_libraries(simulated_suites PRIVATE shardseg_cuda_headers)
add_executable(simulated_test)
target_link_libraries(simulated_test PRIVATE simulated_gpu device_suites op_suite simulated_suites)

# Without the driver's stub, cuDNN would hide the engines that it compiles at run time.
get_filename_component(cuda_libraries ${CUDA_RUNTIME_LIBRARY} DIRECTORY)
string(JOIN : library_path ${cuda_libraries}/stubs $ENV{LD_LIBRARY_PATH})
set(gpu SHARDSEG_TEST_DEVICE=cuda LD_LIBRARY_PATH=${library_path})
gpu_test(simulated_gpu simulated_test "-*Transport*" ENVIRONMENT ${gpu})
gpu_test(simulated_transport_np4 simulated_test "*Transport*" RANKS 4 ENVIRONMENT ${gpu})
foreach(order 0 1)
  gpu_test(simulated_old_nccl_order${order} simulated_test "*Transport*/nccl" RANKS 3
           ENVIRONMENT ${gpu} SIMULATED_NCCL=22105 SIMULATED_ORDER=${order})
endforeach()

foreach(barrier 1 2)
  gpu_test(planted_missing_barrier${barrier} simulated_test "Launcher.Reductions*" FAILS_WITH "wrong sums"
           ENVIRONMENT ${gpu} SIMULATED_SKIPPED_BARRIER=${barrier})
endforeach()
gpu_test(planted_swapped_collectives simulated_test "*SwappedCollectives/nccl" RANKS 2
         FAILS_WITH "all-(reduce|gather) of [^']*' met a peer's 'all-" ENVIRONMENT ${gpu})
gpu_test(planted_unordered_communicators simulated_test "*UnorderedCommunicators/nccl" RANKS 2
         FAILS_WITH "may deadlock" ENVIRONMENT ${gpu} SIMULATED_NCCL=22105 SIMULATED_ORDER=0)

# The program loads cuDNN and NCCL by name. This one also links every function that it uses.
add_executable(linked_libraries linked_libraries.cpp)
target_link_libraries(linked_libraries PRIVATE shardseg shardseg_internal shardseg_cuda_headers ${CUDNN_LIBRARY}
                                               ${NCCL_LIBRARY})
add_test(NAME linked_libraries COMMAND linked_libraries)

gpu_pytest(simulated_program test_program.py shardseg_simulated ${gpu} SHARDSEG_NVCC=${CMAKE_CUDA_COMPILER})
gpu_pytest(simulated_nccl test_nccl.py shardseg_simulated ${gpu})
