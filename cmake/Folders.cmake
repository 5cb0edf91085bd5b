# A target for each folder. It sees the headers of the folders that it stands on and no others, so an include
# against the layering does not compile.

# shardseg_folder(PATH [USES folders...] [EXCLUDE regex]) makes shardseg_NAME from the sources under PATH.
function(shardseg_folder path)
  cmake_parse_arguments(folder "" "EXCLUDE" "USES" ${ARGN})
  get_filename_component(name ${path} NAME)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${path}/*.cpp)
  if(folder_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "/${path}/(${folder_EXCLUDE})/")
  endif()
  add_library(shardseg_${name} OBJECT ${sources})

  # An include root that holds this folder alone.
  set(root ${PROJECT_BINARY_DIR}/src/${name})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${path} ${root}/${name} SYMBOLIC)
  target_include_directories(shardseg_${name} PUBLIC ${root})
  list(TRANSFORM folder_USES PREPEND shardseg_)
  target_link_libraries(shardseg_${name} PUBLIC shardseg_base ${folder_USES})
  target_sources(shardseg PRIVATE $<TARGET_OBJECTS:shardseg_${name}>)
endfunction()

shardseg_folder(src/core)
list(JOIN io_left_out "|" io_left_out)
shardseg_folder(src/io USES core EXCLUDE "${io_left_out}")
target_compile_definitions(shardseg_io PRIVATE ${io_definitions})
target_include_directories(shardseg_io SYSTEM PRIVATE ${io_includes})
target_link_libraries(shardseg PRIVATE ${io_libraries})
shardseg_folder(kernels USES core EXCLUDE "cuda|cpu/isa")
shardseg_folder(dist USES kernels EXCLUDE transport/nccl)
shardseg_folder(src/exec USES dist)
shardseg_folder(src/runtime USES dist)
shardseg_folder(src/data USES exec io)
shardseg_folder(src/nn USES data)
shardseg_folder(src/task USES nn)
shardseg_folder(src/infer USES task)
shardseg_folder(src/report USES infer)
shardseg_folder(src/train USES report runtime)
foreach(name nn report train) # These leave the voxels to the others.
  target_compile_options(shardseg_${name} PRIVATE $<$<CONFIG:Quick>:-Og>)
endforeach()

# Each file in src/nn/layers adds kinds of layers. The network's builder calls them by this list.
file(GLOB layer_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src/nn/layers src/nn/layers/*.cpp)
string(REGEX REPLACE "([a-z0-9_]+)\\.cpp;?" "SHARDSEG_LAYER_FILE(\\1)\n" layer_list "${layer_files}")
file(CONFIGURE OUTPUT src/nn/layer_files.inc CONTENT "${layer_list}")

# For the commands and the tests, which may include anything.
add_library(shardseg_internal INTERFACE)
target_include_directories(shardseg_internal INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(shardseg_internal INTERFACE shardseg_base)
