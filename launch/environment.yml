# All that a CPU build needs, without root. docs/install.md has the commands, and what to add for CUDA.
name: shardseg
channels: [conda-forge]
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake
  - ninja
  - openmpi
  - onednn=*=omp*
  - cli11
  - fmt
  - nlohmann_json
  - blosc
  - bzip2
  - gdcm
  - hdf5
  - libcurl
  - liblzf
  - libpng
  - libtiff
  - pugixml
  - zlib
  - zstd
