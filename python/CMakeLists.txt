find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# DLPack's header comes in a Python package, which is located but not imported. The folder is not cached, because
# pip makes a new environment for each build.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c "import importlib.util as u; print(*u.find_spec('tvm_ffi').submodule_search_locations)"
  OUTPUT_VARIABLE tvm_ffi_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT EXISTS "${tvm_ffi_folder}/include/dlpack/dlpack.h")
  message(FATAL_ERROR "frit needs dlpack.h, from the Python package apache-tvm-ffi. Run:\n"
                      "  ${Python_EXECUTABLE} -m pip install apache-tvm-ffi")
endif()

file(GLOB MODULE_SOURCES CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${MODULE_SOURCES})
frit_link_whole(_core ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(_core PRIVATE Python::NumPy)
target_include_directories(_core SYSTEM PRIVATE "${tvm_ffi_folder}/include")
# A process loads only one libstdc++.so.6. If frit brought in the system's, a package that was imported later
# and needs a newer one, such as conda's PyTorch, would fail. So the module has a private copy.
target_link_options(_core PRIVATE -static-libstdc++ -static-libgcc)
# Without NDEBUG, nanobind looks for the GIL at every change of a reference count.
target_compile_definitions(_core PRIVATE NDEBUG FRIT_VERSION="${PROJECT_VERSION}")
set_target_properties(_core PROPERTIES UNITY_BUILD ${FRIT_UNITY} UNITY_BUILD_BATCH_SIZE 0)
# It defines NumPy's table of functions, which the others only declare.
set_source_files_properties(src/arrays.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The build tree holds an importable package: PYTHONPATH=<build>/python.
set(PACKAGE_DIR ${CMAKE_CURRENT_BINARY_DIR}/frit)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PACKAGE_DIR})
file(GLOB_RECURSE PACKAGE_FILES CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     frit/*.py frit/*.pyi frit/*.css frit/py.typed)
# A link to a file that has been deleted or renamed would dangle.
file(GLOB_RECURSE LINKS ${PACKAGE_DIR}/*.py)
file(REMOVE ${PACKAGE_DIR}/__init__.py ${LINKS})
# The wheel is the `python` component.
foreach(name IN LISTS PACKAGE_FILES)
  cmake_path(GET name PARENT_PATH folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
  install(FILES ${name} DESTINATION ${folder} COMPONENT python EXCLUDE_FROM_ALL)
endforeach()
# An installed package declares its entry points in its metadata. This does the same for the build tree.
set(METADATA_DIR ${CMAKE_CURRENT_BINARY_DIR}/frit_checkout-0.dist-info)
file(CONFIGURE OUTPUT ${METADATA_DIR}/METADATA CONTENT "Metadata-Version: 2.1\nName: frit-checkout\nVersion: 0\n")
file(CONFIGURE OUTPUT ${METADATA_DIR}/entry_points.txt CONTENT "[torch_dynamo_backends]\nfrit = frit.torch:backend\n")
install(TARGETS _core LIBRARY DESTINATION frit COMPONENT python EXCLUDE_FROM_ALL)
