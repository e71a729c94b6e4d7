find_package(GTest QUIET)
if(NOT GTest_FOUND)
  frit_missing("GoogleTest for its tests" libgtest-dev)
endif()

# Runs the tests of `program` that match `filter` under the command that follows, which starts a simulator.
function(add_simulated_test name program filter)
  add_test(NAME ${name} COMMAND ${ARGN} $<TARGET_FILE:${program}> --gtest_brief=1 --gtest_filter=${filter})
endfunction()
set(cuda_sim ${PROJECT_SOURCE_DIR}/scripts/with-cuda-sim)
set(ascend_sim ${PROJECT_SOURCE_DIR}/scripts/with-ascend-sim)
# The simulator's script turns the pool off unless it is asked for.
set(pooled env FRIT_ASCEND_POOL=1)

# These loop over many elements themselves. The others spend longer in the optimiser than it would save.
set(optimised backend_test bounds_test contraction_test elementwise_test math_test property_test)

add_library(test_environment OBJECT environment.cpp)

# One program for each *_test.cpp, so that work on one part builds only that part's tests.
file(GLOB FRIT_TESTS CONFIGURE_DEPENDS *_test.cpp)
foreach(source ${FRIT_TESTS})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  if(name IN_LIST optimised)
    target_compile_options(${name} PRIVATE -O1)
  else()
    target_compile_options(${name} PRIVATE -O0)
  endif()
  if(name STREQUAL executable_test)
    # Every object of the runtime, and nothing else of frit's: the link fails if any of it calls the compiler.
    target_link_libraries(${name} PRIVATE -Wl,--whole-archive frit_runtime -Wl,--no-whole-archive)
  else()
    target_link_libraries(${name} PRIVATE frit test_environment)
  endif()
  target_link_libraries(${name} PRIVATE frit_internal GTest::gtest_main)
  if(NOT name MATCHES "sim_test$")
    add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  endif()
  if(name MATCHES "^(sim|cuda_.*)_test$")
    add_simulated_test(${name}_simulated ${name} * ${cuda_sim})
  endif()
endforeach()

file(GLOB final_ir_sources CONFIGURE_DEPENDS ../sim/ascend/final/*.cpp)
target_sources(ascend_final_ir_test PRIVATE ${final_ir_sources})
target_include_directories(ascend_final_ir_test PRIVATE ..)

add_subdirectory(../emulation ${PROJECT_BINARY_DIR}/tests/emulation EXCLUDE_FROM_ALL)
add_subdirectory(../fuzzers ${PROJECT_BINARY_DIR}/tests/fuzzers)

add_simulated_test(property_test_simulated property_test */cuda ${cuda_sim})
add_simulated_test(property_test_without_blas property_test *Matmuls*Threaded/cuda ${cuda_sim} --without-blas)
add_simulated_test(accelerator_test_simulated_cuda accelerator_test */cuda ${cuda_sim})
add_simulated_test(accelerator_test_simulated_ascend accelerator_test */ascend:Accelerators.*
                   ${pooled} ${cuda_sim} ${ascend_sim})
add_simulated_test(ascend_runtime_test_simulated ascend_runtime_test * ${ascend_sim})
add_simulated_test(ascend_runtime_test_simulated_vendor ascend_runtime_test * ${pooled} ${ascend_sim} --vendor)
add_simulated_test(ascend_sim_test_simulated ascend_sim_test AscendSimulator.* ${ascend_sim})
add_simulated_test(ascend_sim_test_simulated_vendor ascend_sim_test AscendVendor.* ${ascend_sim} --vendor)
# The slowest start first, so that the others fill the gaps.
set_tests_properties(property_test property_test_simulated PROPERTIES COST 100)

add_test(NAME installed_package
         COMMAND ${PROJECT_SOURCE_DIR}/scripts/test_cpp_package.sh ${PROJECT_BINARY_DIR})

find_path(FRIT_CUDA_HEADERS cublasLt.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(FRIT_CUDA_HEADERS AND EXISTS ${FRIT_CUDA_HEADERS}/nvrtc.h)
  target_include_directories(cuda_api_test SYSTEM PRIVATE ${FRIT_CUDA_HEADERS})
  target_compile_definitions(cuda_api_test PRIVATE FRIT_HAS_CUDA_HEADERS)
endif()
