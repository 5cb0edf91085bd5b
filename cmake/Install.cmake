# `cmake --install`, find_package(shardseg), and a .deb from `cpack`.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The installed library is shared, so that a project which links it need not find MPI, oneDNN or CUDA itself.
# It also holds what the Python package calls.
file(GLOB binding_sources CONFIGURE_DEPENDS src/bindings/*.cpp)
add_library(shardseg_shared SHARED ${binding_sources})
target_link_libraries(shardseg_shared PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,shardseg>" shardseg_internal)
target_compile_features(shardseg_shared PUBLIC cxx_std_20)
set_target_properties(shardseg_shared PROPERTIES OUTPUT_NAME shardseg EXPORT_NAME shardseg
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT SHARDSEG_WHEEL) # Which holds no links.
  set_target_properties(shardseg_shared PROPERTIES VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()

# Libraries from modules, conda or /usr/local/cuda are then found without LD_LIBRARY_PATH.
set_target_properties(shardseg_program shardseg_shared PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/shardseg)
install(TARGETS shardseg_program)
install(TARGETS shardseg_shared EXPORT shardseg INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/shardseg TYPE INCLUDE)
install(EXPORT shardseg NAMESPACE shardseg:: FILE shardsegConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(shardsegConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/shardsegConfigVersion.cmake DESTINATION ${package_folder})
install(DIRECTORY launch/recipes launch/cluster DESTINATION ${CMAKE_INSTALL_DATADIR}/shardseg USE_SOURCE_PERMISSIONS)
install(DIRECTORY docs/ TYPE DOC)
install(FILES LICENSE TYPE DOC)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The shardseg project" CACHE STRING "The .deb's Maintainer field")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "3D segmentation training on volumes split over MPI ranks")
  set(CPACK_PACKAGE_DESCRIPTION "The shardseg program, with its C++ library, recipes and job scripts.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin CACHE STRING "The package that provides mpirun")
  include(CPack)
endif()
