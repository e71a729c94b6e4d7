# Finds what libfrit is built from, and defines `frit_llvm` for the code that uses LLVM.

function(frit_missing what package)
  message(FATAL_ERROR "frit needs ${what}. On Debian or Ubuntu, run:\n  sudo apt-get install ${package}\n${ARGN}")
endfunction()

find_package(Threads REQUIRED)

find_package(fmt 9 QUIET)
if(NOT fmt_FOUND)
  frit_missing("the headers of fmt 9 or newer" libfmt-dev)
endif()

find_package(nlohmann_json 3.11 QUIET)
if(NOT nlohmann_json_FOUND)
  frit_missing("nlohmann/json 3.11 or newer" nlohmann-json3-dev)
endif()

# Only the headers: the library is loaded when a schedule first needs it.
find_path(FRIT_ISL_HEADERS isl/schedule.h)
if(NOT FRIT_ISL_HEADERS)
  frit_missing("the headers of isl" libisl-dev)
endif()

# Debian installs LLVM releases side by side. Left alone, CMake would take any of them.
set(oldest_llvm 19)
file(GLOB llvm_prefixes /usr/lib/llvm-*)
list(SORT llvm_prefixes COMPARE NATURAL)
foreach(prefix ${llvm_prefixes})
  string(REGEX MATCH "[0-9]+$" major ${prefix})
  if(NOT LLVM_DIR AND major GREATER_EQUAL oldest_llvm AND EXISTS ${prefix}/lib/cmake/llvm/LLVMConfig.cmake)
    set(LLVM_DIR ${prefix}/lib/cmake/llvm CACHE PATH "The folder that holds LLVMConfig.cmake" FORCE)
  endif()
endforeach()

# Only parts of LLVM that frit leaves out use these, and the search for them prints alarming lines.
set(CMAKE_DISABLE_FIND_PACKAGE_CURL ON)
set(CMAKE_DISABLE_FIND_PACKAGE_LibEdit ON)
find_package(LLVM CONFIG QUIET)
if(NOT LLVM_FOUND OR LLVM_VERSION_MAJOR LESS oldest_llvm OR NOT TARGET LLVMCore)
  unset(LLVM_DIR CACHE)
  frit_missing("the static libraries of LLVM ${oldest_llvm} or newer" llvm-${oldest_llvm}-dev
               "Elsewhere, set LLVM_DIR to the folder that holds LLVMConfig.cmake.")
endif()

# Replaces a shared library that LLVM would bring along by its archive, so that a wheel needs none at run time.
function(frit_link_statically llvm_dependency archive package)
  get_target_property(dependencies LLVMSupport INTERFACE_LINK_LIBRARIES)
  if(NOT dependencies MATCHES ${llvm_dependency})
    return()
  endif()
  find_library(FRIT_${archive} ${archive})
  if(NOT FRIT_${archive})
    frit_missing("${archive}, which LLVM uses" ${package})
  endif()
  list(TRANSFORM dependencies REPLACE "^${llvm_dependency}.*" ${FRIT_${archive}})
  set_target_properties(LLVMSupport PROPERTIES INTERFACE_LINK_LIBRARIES "${dependencies}")
endfunction()
frit_link_statically(ZLIB:: libz.a zlib1g-dev)
frit_link_statically(zstd:: libzstd.a libzstd-dev)

llvm_map_components_to_libnames(llvm_libraries X86CodeGen AArch64CodeGen RuntimeDyld ExecutionEngine Passes)
add_library(frit_llvm INTERFACE)
target_include_directories(frit_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(frit_llvm INTERFACE ${llvm_libraries})
# LLVM also names libraries, such as Z3, that none of these parts call.
target_link_options(frit_llvm INTERFACE LINKER:--as-needed LINKER:--gc-sections)

# Optional tools that make builds quicker.
if(EXISTS ${LLVM_TOOLS_BINARY_DIR}/ld.lld)
  add_link_options(-B${LLVM_TOOLS_BINARY_DIR} -fuse-ld=lld)
endif()
find_program(CCACHE ccache)
if(CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  # With relative paths, build folders side by side share their objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()
