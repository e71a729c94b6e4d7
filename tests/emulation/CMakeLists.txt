# For the linter. The Makefile builds the runner, once for each architecture.
add_library(runner OBJECT runner.cpp)
target_link_libraries(runner PRIVATE frit_internal)

add_executable(other_cpus other_cpus.cpp emulator.cpp)
target_compile_options(other_cpus PRIVATE -O1)
target_compile_definitions(other_cpus PRIVATE FRIT_RUNNERS="${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(other_cpus PRIVATE ../cpp)
target_link_libraries(other_cpus PRIVATE frit frit_internal test_environment GTest::gtest_main)
