#pragma once

// Compiles elementwise functions, written against `loop::Builder`, and runs them over arrays.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "cpu/compile.h"
#include "loop/builder.h"
#include "support/arith.h"

namespace frit::testing {

/// Collects functions, and compiles them into one object when the first is run.
class Jit {
 public:
  using Body = std::function<loop::Val(std::span<const loop::Val> operands)>;

  explicit Jit(Target target) : target_(std::move(target)) {}

  /// Adds a function that applies `body` to `lanes` elements at a time, and returns its number. `inputs` and
  /// the result are of dtypes that the loop IR has in memory.
  std::size_t add(const std::vector<DType>& inputs, int lanes, const Body& body) {
    loop::Builder builder(target_);
    DType result{};
    builder.loop(builder.task_begin(), builder.task_end(), lanes, [&](loop::Val i) {
      std::vector<loop::Val> operands;
      operands.reserve(inputs.size());
      for (const DType dtype : inputs) {
        operands.push_back(builder.load({dtype, lanes}, static_cast<int>(operands.size()), i));
      }
      const loop::Val value = splat(body(operands), lanes);
      result = value.dtype();
      builder.store(static_cast<int>(inputs.size()), i, value);
    });
    functions_.push_back(builder.finish());
    signatures_.push_back({inputs, result, lanes});
    code_.reset();
    return functions_.size() - 1;
  }

  /// `buffers` are the inputs and then the result. `count` is a positive multiple of the function's lanes.
  void run(std::size_t function, const std::vector<void*>& buffers, std::int64_t count) {
    if (!code_)
      code_ = std::make_unique<cpu::Code>(cpu::compile_object(functions_, target_), functions_.size());
    code_->entry(function)(buffers.data(), nullptr, 0, count);
  }

  /// Runs on columns of any one length, which hold each element's bits.
  std::vector<std::uint64_t> run(std::size_t function,
                                 const std::vector<std::vector<std::uint64_t>>& columns) {
    const Signature& signature = signatures_[function];
    const std::size_t count = columns[0].size();
    const std::int64_t padded = round_up(static_cast<std::int64_t>(count), signature.lanes);
    std::vector<std::vector<std::byte>> arrays(columns.size() + 1);
    std::vector<void*> buffers;
    for (std::size_t k = 0; k < arrays.size(); ++k) {
      const bool input = k < columns.size();
      const std::size_t size = size_of(input ? signature.inputs[k] : signature.result);
      arrays[k].resize(padded * size);
      buffers.push_back(arrays[k].data());
      for (std::size_t i = 0; input && i < count; ++i)
        std::memcpy(&arrays[k][i * size], &columns[k][i], size);
    }
    run(function, buffers, padded);
    std::vector<std::uint64_t> results(count);
    const std::size_t size = size_of(signature.result);
    for (std::size_t i = 0; i < count; ++i) std::memcpy(&results[i], &arrays.back()[i * size], size);
    return results;
  }

 private:
  struct Signature {
    std::vector<DType> inputs;
    DType result;
    int lanes;
  };

  Target target_;
  std::vector<loop::Function> functions_;
  std::vector<Signature> signatures_;
  std::unique_ptr<cpu::Code> code_;
};

}  // namespace frit::testing
