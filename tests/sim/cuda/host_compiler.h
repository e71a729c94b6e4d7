#pragma once

#include <string>

namespace frit::sim {

struct Compiled {
  /// A shared library, or empty if the source does not compile.
  std::string path;
  std::string log;
};

/// Compiles CUDA C++ for the host, after intrinsics.h. Each source and its library are kept in the folder
/// `kernels` beside the simulator, named by their content, and never compiled again.
[[nodiscard]] Compiled compile_for_host(const std::string& source);

}  // namespace frit::sim
