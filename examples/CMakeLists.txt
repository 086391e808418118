find_package(CLI11 2.1 QUIET)
find_package(fmt 8 QUIET)
find_path(libcsv_INCLUDE_DIR csv.h)
find_library(libcsv_LIBRARY csv)
if(libcsv_INCLUDE_DIR AND libcsv_LIBRARY)
  set(libcsv_FOUND TRUE)
endif()
if(TARGET quadnet::json)
  set(nlohmann_json_FOUND TRUE)
endif()
quadnet_require("the quadnet program"
  CLI11=libcli11-dev fmt=libfmt-dev nlohmann_json=nlohmann-json3-dev libcsv=libcsv-dev)

add_library(quadnet_instances STATIC instances.cpp)
target_include_directories(quadnet_instances PUBLIC .)
target_link_libraries(quadnet_instances PUBLIC quadnet::quadnet PRIVATE quadnet_warnings)

add_library(quadnet_cli STATIC
  cli/columns.cpp cli/dataset.cpp cli/delimited.cpp cli/demo.cpp cli/dialect.cpp cli/npy.cpp
  cli/options.cpp cli/predict.cpp cli/program.cpp cli/progress.cpp cli/sheet.cpp cli/summary.cpp cli/threads.cpp)
target_include_directories(quadnet_cli PUBLIC . ${libcsv_INCLUDE_DIR})
target_link_libraries(quadnet_cli
  PUBLIC quadnet::json fmt::fmt ${libcsv_LIBRARY} PRIVATE CLI11::CLI11 quadnet_warnings)
set_source_files_properties(cli/options.cpp PROPERTIES
  COMPILE_DEFINITIONS QUADNET_VERSION="${PROJECT_VERSION}" COMPILE_OPTIONS -O0)  # it runs once

add_executable(quadnet cli/main.cpp)
target_link_libraries(quadnet PRIVATE quadnet_cli quadnet_instances quadnet_warnings)
if(QUADNET_INSTALL)
  install(TARGETS quadnet)
endif()

foreach(example tune_and_save solvers)
  add_executable(example_${example} ${example}.cpp)
  target_link_libraries(example_${example} PRIVATE quadnet::json quadnet_instances quadnet_warnings)
endforeach()

if(QUADNET_CUDA)
  target_sources(quadnet PRIVATE cli/devices.cu)
  target_compile_definitions(quadnet PRIVATE QUADNET_WITH_CUDA)
  target_link_libraries(quadnet PRIVATE quadnet::cuda)
  add_executable(example_gpu gpu.cu)
  target_link_libraries(example_gpu PRIVATE quadnet::cuda)
endif()

if(QUADNET_MPI)
  add_executable(quadnet-mpi cli/mpi_main.cpp)
  target_link_libraries(quadnet-mpi PRIVATE quadnet::mpi quadnet_cli quadnet_instances quadnet_warnings)
  if(QUADNET_INSTALL)
    install(TARGETS quadnet-mpi)
  endif()
endif()
