find_package(Catch2 QUIET)
find_package(Threads REQUIRED)
find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
quadnet_require("the tests" Catch2=catch2 Python3=python3-numpy)

add_library(test_support STATIC support/runner.cpp support/stored_design.cpp)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC Catch2::Catch2 quadnet_instances Threads::Threads)
target_compile_definitions(test_support PUBLIC QUADNET_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
set_source_files_properties(support/runner.cpp PROPERTIES COMPILE_OPTIONS -O0)

# Most of a test file's build time goes on the headers, so they are compiled as two units.
add_executable(quadnet_tests support/main.cpp backend/backends_test.cpp quadnet_test.cpp
  design/screen_test.cpp solvers/solvers_test.cpp solvers/cholesky_test.cpp solvers/property_test.cpp tuning/tuner_test.cpp
  io/json_test.cpp cli/table_test.cpp)
set_target_properties(quadnet_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(backend/backends_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set(QUADNET_TEST_FLAGS -O1 CACHE STRING "Optimization of the test files themselves")
target_compile_options(quadnet_tests PRIVATE ${QUADNET_TEST_FLAGS})
target_link_libraries(quadnet_tests PRIVATE test_support quadnet_cli)
add_test(NAME library COMMAND quadnet_tests)

function(add_program_test name class)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/cli/program_test.py ${class})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "QUADNET=$<TARGET_FILE:quadnet>;${ARGN}")
endfunction()
add_program_test(program Program)
add_program_test(public_tables PublicTables)
if(QUADNET_MPI)
  add_program_test(ranks Ranks QUADNET_MPI=$<TARGET_FILE:quadnet-mpi> MPIEXEC=${MPIEXEC_EXECUTABLE}
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
endif()

if(QUADNET_CUDA)
  add_executable(quadnet_cuda_tests backend/cuda_test.cu backend/cuda_reference.cpp)
  target_link_libraries(quadnet_cuda_tests PRIVATE test_support quadnet::cuda)
  add_test(NAME cuda COMMAND quadnet_cuda_tests)
  set_tests_properties(cuda PROPERTIES SKIP_RETURN_CODE 77)
endif()

foreach(example tune_and_save solvers)
  add_test(NAME example_${example} COMMAND example_${example})
endforeach()

include(package/tests.cmake)
