# The libraries behind the volume formats.
find_package(BZip2 REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(pugixml REQUIRED)
target_link_libraries(shardseg_internal INTERFACE BZip2::BZip2 TIFF::TIFF pugixml::pugixml)

# These two ship no CMake package that works on every distribution.
function(shardseg_use_library name header)
  string(TOUPPER ${name} prefix)
  find_path(${prefix}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${prefix}_LIBRARY ${name} REQUIRED)
  target_include_directories(shardseg_internal SYSTEM INTERFACE ${${prefix}_INCLUDE_DIR})
  target_link_libraries(shardseg_internal INTERFACE ${${prefix}_LIBRARY})
endfunction()
shardseg_use_library(blosc blosc.h)
shardseg_use_library(zstd zstd.h)
