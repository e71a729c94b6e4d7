# The simulator: one library under the names of the CUDA driver, NVRTC and cuBLASLt. It is a project of its own,
# so that scripts/with-cuda-sim can build it without frit or LLVM.
cmake_minimum_required(VERSION 3.22)
project(frit_cuda_sim LANGUAGES CXX)

find_package(fmt 9 REQUIRED)

set(root ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(cuda_sim MODULE ${sources})
if(PROJECT_IS_TOP_LEVEL)
  target_sources(cuda_sim PRIVATE ${root}/src/support/format.cpp)
  set_source_files_properties(${root}/src/support/format.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                                                                        COMPILE_OPTIONS -O0)
  set_target_properties(cuda_sim PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()
set_target_properties(cuda_sim PROPERTIES CXX_STANDARD 20 CXX_VISIBILITY_PRESET hidden)
target_include_directories(cuda_sim PRIVATE ${root}/include ${root}/src ${root}/tests)
target_compile_definitions(cuda_sim PRIVATE FRIT_SIM_COMPILER="${CMAKE_CXX_COMPILER}")
target_compile_options(cuda_sim PRIVATE -O2 -Wall -Wextra -ffp-contract=off)
target_link_libraries(cuda_sim PRIVATE fmt::fmt-header-only ${CMAKE_DL_LIBS})
target_link_options(cuda_sim PRIVATE LINKER:-z,defs LINKER:-z,nodelete LINKER:-Bsymbolic)

foreach(header intrinsics.h kernel_abi.h)
  configure_file(${header} ${header} COPYONLY)
endforeach()
file(CREATE_LINK libcuda_sim.so ${PROJECT_BINARY_DIR}/libcuda.so.1 SYMBOLIC)
foreach(release 12 13)
  file(CREATE_LINK libcuda_sim.so ${PROJECT_BINARY_DIR}/libnvrtc.so.${release} SYMBOLIC)
  file(CREATE_LINK libcuda_sim.so ${PROJECT_BINARY_DIR}/libcublasLt.so.${release} SYMBOLIC)
  # The loader gives up at an empty file, so this hides a real library too.
  file(WRITE ${PROJECT_BINARY_DIR}/without-blas/libcublasLt.so.${release} "")
endforeach()
