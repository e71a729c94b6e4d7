#pragma once

// A function that compiles itself for the tensors that it is called on.

#include <functional>
#include <memory>
#include <vector>

#include "frit/program.h"

namespace frit {

/// The first call builds a graph for its tensors' dtypes, shapes and strides, and compiles it. Once an extent
/// has been seen to change, the next graph has a `Length` there, and serves a whole range of them:
///
///     const Function centred([](const Values& in) -> Values {
///       return {in[0] - sum(in[0]) / in[0].lengths()[0]};
///     });
///
/// No bit of a result depends on earlier calls. Copies share their programs, and any number of threads may
/// call them at once.
class Function {
 public:
  /// Takes a value for each tensor, and gives the results. It must build the same graph from the same shapes.
  using Builder = std::function<Values(const Values&)>;

  explicit Function(Builder builder, CompileOptions options = {});

  /// As `Program::run`.
  [[nodiscard]] Tensors operator()(const Tensors& inputs, Stream stream = nullptr) const;

 private:
  class State;

  std::shared_ptr<State> state_;
};

}  // namespace frit
