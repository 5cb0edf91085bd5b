# The CPU kernels, compiled once per instruction set and chosen at run time. They are optimised in every build
# type: a shared helper that was not inlined could be linked, with its AVX-512, into code for older CPUs.

function(shardseg_isa_objects name source)
  cmake_parse_arguments(isa "" "" "X86_FLAGS;DEFINITIONS" ${ARGN})
  add_library(${name} OBJECT ${source})
  target_link_libraries(${name} PRIVATE shardseg_kernels)
  target_compile_definitions(${name} PRIVATE ${isa_DEFINITIONS})
  target_compile_options(${name} PRIVATE -O2 -fno-math-errno -ffp-contract=fast)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    target_compile_options(${name} PRIVATE ${isa_X86_FLAGS})
  endif()
  target_sources(shardseg PRIVATE $<TARGET_OBJECTS:${name}>)
  set_property(TARGET shardseg APPEND PROPERTY ISA_OBJECTS $<TARGET_OBJECTS:${name}>)
endfunction()

set(avx2_flags -mavx2 -mfma -mf16c)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512vl -mavx512dq)
set(launchers kernels/cpu/isa/launchers.cpp)
shardseg_isa_objects(launch_portable ${launchers} DEFINITIONS SHARDSEG_LAUNCH=launch_portable SHARDSEG_LANES=8)
shardseg_isa_objects(launch_avx2 ${launchers} X86_FLAGS ${avx2_flags}
                     DEFINITIONS SHARDSEG_LAUNCH=launch_avx2 SHARDSEG_LANES=8)
shardseg_isa_objects(launch_avx512 ${launchers} X86_FLAGS ${avx512_flags}
                     DEFINITIONS SHARDSEG_LAUNCH=launch_avx512 SHARDSEG_LANES=16)

function(shardseg_winograd isa tile lanes)
  shardseg_isa_objects(winograd${tile}_${isa} kernels/cpu/isa/winograd.cpp X86_FLAGS ${ARGN} DEFINITIONS
                       SHARDSEG_WINOGRAD=kWinograd${tile}${isa} SHARDSEG_TILE=${tile} SHARDSEG_LANES=${lanes})
endfunction()
foreach(tile 2 4)
  shardseg_winograd(Portable ${tile} 8)
  shardseg_winograd(Avx2 ${tile} 8 ${avx2_flags})
  shardseg_winograd(Avx512 ${tile} 16 ${avx512_flags})
endforeach()
shardseg_winograd(Bf16 2 16 ${avx512_flags} -mavx512bf16)

# The portable kernels are the slowest to compile, and a quick build is for this machine, which may never run them.
if(CMAKE_BUILD_TYPE STREQUAL "Quick")
  file(STRINGS /proc/cpuinfo has_avx2 REGEX " avx2" LIMIT_COUNT 1)
  if(has_avx2)
    foreach(name launch_portable winograd2_Portable winograd4_Portable)
      target_compile_options(${name} PRIVATE -Og)
    endforeach()
  endif()
endif()

function(shardseg_gathered isa lanes)
  shardseg_isa_objects(gathered_${isa} kernels/cpu/isa/gathered.cpp X86_FLAGS ${ARGN} DEFINITIONS
                       SHARDSEG_GATHERED=kGathered${isa} SHARDSEG_LANES=${lanes})
endfunction()
shardseg_gathered(Avx2 8 ${avx2_flags})
shardseg_gathered(Avx512 16 ${avx512_flags})
shardseg_gathered(Bf16 16 ${avx512_flags} -mavx512bf16)
# GCC 12 raises this falsely inside its own vector intrinsics.
set_source_files_properties(kernels/cpu/isa/gathered.cpp PROPERTIES COMPILE_OPTIONS -Wno-uninitialized)

# With every check on, the unrolled transforms take GCC many minutes each. Their memory accesses stay checked.
if(SHARDSEG_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set_source_files_properties(kernels/cpu/isa/winograd.cpp PROPERTIES COMPILE_OPTIONS
                              "-g1;-fno-sanitize=undefined;-fno-sanitize-address-use-after-scope")
endif()
