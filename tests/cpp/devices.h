#pragma once

// What the tests of all accelerators share.

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "frit/frit.h"

namespace frit::test {

inline bool is_simulated() { return std::getenv("FRIT_SIM") != nullptr; }

inline Graph doubling() {
  Graph graph;
  const Value x = graph.input("x", DType::I32, {3});
  graph.output(x + x);
  return graph;
}

/// What `use` finds missing, or nothing.
template <typename Use>
std::string lack_of(Use use) {
  try {
    static_cast<void>(use());
  } catch (const DeviceError& error) {
    return error.what();
  }
  return "";
}

/// Call it from `SetUp`. Under a simulator nothing may be lacking.
inline void skip_for_lack(const std::string& lack) {
  if (lack.empty()) return;
  ASSERT_FALSE(is_simulated()) << lack;
  GTEST_SKIP() << lack;
}

}  // namespace frit::test
