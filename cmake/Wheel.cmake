# What a build for pip does differently. It links no MPI: a wheel must start without one, and under a launcher it must
# use the machine's own. So MPI's symbols are weak, and python/shardseg_native.py loads what mpi.txt names.

add_custom_command(TARGET shardseg POST_BUILD VERBATIM COMMAND ${CMAKE_OBJCOPY} --wildcard --weaken-symbol=MPI_*
                   --weaken-symbol=ompi_* --weaken-symbol=MPIR_* $<TARGET_FILE:shardseg>)
foreach(target shardseg_program shardseg_shared)
  # With only weak symbols to serve, MPI is not needed. A strong one that is left would bring it back.
  target_link_options(${target} PRIVATE LINKER:--as-needed LINKER:-z,dynamic-undefined-weak)
endforeach()

set(mpi_names "")
foreach(library ${MPI_CXX_LIBRARIES})
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${library} OUTPUT_VARIABLE headers ERROR_QUIET)
  if(NOT mpi_names AND NOT library MATCHES "cxx[^/]*$" AND headers MATCHES "SONAME +(libmpi[^\n]*)")
    get_filename_component(folder ${library} REALPATH)
    get_filename_component(folder ${folder} DIRECTORY)
    set(mpi_names "${CMAKE_MATCH_1}\n${folder}/${CMAKE_MATCH_1}\n")
  endif()
endforeach()
if(NOT mpi_names)
  message(FATAL_ERROR "MPI's shared library was not found among '${MPI_CXX_LIBRARIES}'. Set MPI_CXX_COMPILER to mpicxx.")
endif()
file(WRITE ${PROJECT_BINARY_DIR}/mpi.txt "${mpi_names}")
install(FILES ${PROJECT_BINARY_DIR}/mpi.txt TYPE LIB)
install(FILES python/shardseg_native.py DESTINATION ${SKBUILD_PLATLIB_DIR})
