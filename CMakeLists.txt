cmake_minimum_required(VERSION 3.22)
project(frit VERSION 0.8.0 LANGUAGES C CXX)

option(FRIT_BUILD_TESTS "Build the C++ tests" OFF)
option(FRIT_BUILD_PYTHON "Build the Python module" OFF)
option(FRIT_UNITY "Compile each folder of sources as one unit, which takes under half the time" ON)
set(FRIT_SANITIZE "" CACHE STRING "With Clang: address, which includes UBSan and the fuzzers, or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Sanitizers.cmake)

# What frit's own code is compiled with. The interpreter and the constant folder rely on uncontracted arithmetic.
add_library(frit_internal INTERFACE)
target_include_directories(frit_internal INTERFACE include src)
target_compile_options(frit_internal INTERFACE -Wall -Wextra -ffp-contract=off -fno-semantic-interposition)
if(FRIT_UNITY)
  # GCC takes the files of a unit for headers.
  target_compile_options(frit_internal INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endif()
target_link_libraries(frit_internal INTERFACE fmt::fmt-header-only Threads::Threads)

# The runtime runs compiled programs. It sees neither LLVM nor isl, and needs nothing of the compiler.
file(GLOB_RECURSE FRIT_SOURCES CONFIGURE_DEPENDS src/*.cpp)
file(GLOB_RECURSE runtime_sources src/runtime/*.cpp src/support/*.cpp)
add_library(frit_runtime STATIC ${runtime_sources})
target_link_libraries(frit_runtime PRIVATE frit_internal ${CMAKE_DL_LIBS})

set(compiler_sources ${FRIT_SOURCES})
list(REMOVE_ITEM compiler_sources ${runtime_sources})
add_library(frit_compiler OBJECT ${compiler_sources})
target_include_directories(frit_compiler SYSTEM PRIVATE ${FRIT_ISL_HEADERS})
target_link_libraries(frit_compiler PRIVATE frit_internal frit_llvm nlohmann_json::nlohmann_json)

set_target_properties(frit_runtime frit_compiler PROPERTIES UNITY_BUILD ${FRIT_UNITY} UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS FRIT_SOURCES)
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR}/src ${source})
  cmake_path(GET name PARENT_PATH folder)
  string(MAKE_C_IDENTIFIER ${folder} group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
if(FRIT_COVERAGE)
  # Only the readers, and the builders that they call, steer the fuzzers. The rest would just slow the tests.
  file(GLOB_RECURSE readers src/formats/*.cpp src/graph/build/*.cpp src/schedule/hint/*.cpp
       src/schedule/legality/*.cpp src/schedule/manual/*.cpp)
  set_source_files_properties(${readers} PROPERTIES COMPILE_OPTIONS ${FRIT_COVERAGE})
endif()

# Links the runtime and the compiler into a shared library, which exports only what the file `exports` lists.
function(frit_link_whole library exports)
  target_sources(${library} PRIVATE $<TARGET_OBJECTS:frit_runtime>)
  target_link_libraries(${library} PRIVATE frit_compiler frit_internal frit_llvm ${CMAKE_DL_LIBS})
  set_target_properties(${library} PROPERTIES LINK_DEPENDS ${exports})
  # It is never unloaded, because its worker threads run until the process ends.
  target_link_options(${library} PRIVATE LINKER:--version-script=${exports} LINKER:-Bsymbolic-functions
                                         LINKER:-z,nodelete LINKER:--build-id)
endfunction()

add_library(frit SHARED)
add_library(frit::frit ALIAS frit)
target_include_directories(frit INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(frit INTERFACE cxx_std_20)
frit_link_whole(frit ${PROJECT_SOURCE_DIR}/cmake/exports.map)

include(cmake/Install.cmake)

if(FRIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  # For the linter. The scripts with-cuda-sim and with-ascend-sim build the copies that run.
  add_subdirectory(tests/sim/ascend EXCLUDE_FROM_ALL)
  add_subdirectory(tests/sim/cuda EXCLUDE_FROM_ALL)
endif()
if(FRIT_BUILD_PYTHON)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
  if(NOT Python_FOUND)
    frit_missing("Python 3.11 or newer with its headers" python3-dev)
  endif()
  add_subdirectory(python)
endif()
