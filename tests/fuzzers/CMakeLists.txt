add_library(parsers OBJECT parsers.cpp)
target_include_directories(parsers PRIVATE ../cpp)
target_compile_options(parsers PUBLIC -O0)
target_link_libraries(parsers PUBLIC frit frit_internal nlohmann_json::nlohmann_json GTest::gtest)

add_executable(fuzzers_replay replay.cpp)
target_compile_definitions(fuzzers_replay PRIVATE FRIT_INPUTS="${CMAKE_CURRENT_SOURCE_DIR}/inputs")
target_link_libraries(fuzzers_replay PRIVATE parsers test_environment GTest::gtest_main)
add_test(NAME fuzzers_replay COMMAND fuzzers_replay --gtest_brief=1)

# Without a sanitizer it is only for the linter.
add_library(fuzzer_main OBJECT EXCLUDE_FROM_ALL main.cpp)
if(FRIT_SANITIZE STREQUAL address)
  add_executable(fuzzer EXCLUDE_FROM_ALL)
  target_link_libraries(fuzzer PRIVATE fuzzer_main parsers test_environment)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
