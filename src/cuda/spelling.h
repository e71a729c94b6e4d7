#pragma once

// How the loop IR's scalars are written in CUDA C++, with the names that the prelude defines.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "loop/ir.h"

namespace frit::cuda {

/// An expression for each lane of a value.
using Lanes = std::vector<std::string>;

[[nodiscard]] std::string_view type_name(DType dtype);

/// The type through which the prelude's loads and stores move so many bytes: 1, 2, 4, 8 or 16.
[[nodiscard]] std::string_view word_type(int bytes);

/// An expression of exactly this type and these bits, which is safe as any operator's operand.
[[nodiscard]] std::string literal(DType dtype, std::int64_t bits);

/// The bits of `value`, which has the type `from`, as the type `to`.
[[nodiscard]] std::string reinterpreted(std::string_view to, std::string_view from, const std::string& value);

/// The prelude's struct of so many elements, and one such that holds `lanes`.
[[nodiscard]] std::string vector_type(DType dtype, std::size_t lanes);
[[nodiscard]] std::string vector_of(DType dtype, std::span<const std::string> lanes);

/// An expression for one lane of an arithmetic instruction. `dtype` is that of the operands, a Select's
/// condition aside. Integer arithmetic is written to wrap, unless the result is known to fit (`fits`).
[[nodiscard]] std::string operation(const loop::Inst& inst, DType dtype, bool fits,
                                    std::span<const std::string> operands);

}  // namespace frit::cuda
