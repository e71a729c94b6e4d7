# The simulator: one library under the names of CANN's two, and a stand-in for the compiler. It is a project of its
# own, so that scripts/with-ascend-sim can build it without frit.
cmake_minimum_required(VERSION 3.22)
project(frit_ascend_sim LANGUAGES CXX)

find_package(fmt 9 REQUIRED)
# The release whose syntax the vendor's compiler reads.
set(FRIT_MLIR_PREFIX /usr/lib/llvm-19 CACHE PATH "Where MLIR 19 and LLVM 19 are, as shared libraries")

set(root ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
file(GLOB sources CONFIGURE_DEPENDS *.cpp final/*.cpp)
add_library(ascend_sim MODULE ${sources})
if(PROJECT_IS_TOP_LEVEL)
  target_sources(ascend_sim PRIVATE ${root}/src/support/format.cpp)
  find_program(CCACHE ccache)
  if(CCACHE)
    set_target_properties(ascend_sim PROPERTIES CXX_COMPILER_LAUNCHER ${CCACHE})
  endif()
endif()
# These only call MLIR and LLVM, whose headers take long to optimise.
set_source_files_properties(checks.cpp host_code.cpp lowering.cpp ${root}/src/support/format.cpp
                            PROPERTIES COMPILE_OPTIONS -O0)
set_target_properties(ascend_sim PROPERTIES CXX_STANDARD 20 CXX_EXTENSIONS OFF)
target_include_directories(ascend_sim PRIVATE ${root}/include ${root}/src ${root}/tests)
target_include_directories(ascend_sim SYSTEM PRIVATE ${FRIT_MLIR_PREFIX}/include)
target_compile_options(ascend_sim PRIVATE -O2 -Wall -Wextra -ffp-contract=off)
target_link_libraries(ascend_sim PRIVATE fmt::fmt-header-only ${FRIT_MLIR_PREFIX}/lib/libMLIR.so
                                         ${FRIT_MLIR_PREFIX}/lib/libLLVM.so)
target_link_options(ascend_sim PRIVATE LINKER:-z,defs LINKER:-z,nodelete)

foreach(name libascendcl.so libruntime.so)
  file(CREATE_LINK libascend_sim.so ${PROJECT_BINARY_DIR}/${name} SYMBOLIC)
endforeach()
# frit keys its cache by the compiler's path, so the two modes share no binaries.
foreach(name compile compile-with-vendor)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/compiler.py ${PROJECT_BINARY_DIR}/${name} SYMBOLIC)
endforeach()
