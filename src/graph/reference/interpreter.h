#pragma once

// The reference interpreter, which evaluates a graph op by op and is the tests' oracle.

#include <array>
#include <cstdint>

#include "frit/tensor.h"
#include "graph/body.h"

namespace frit::graph {

/// `interpret` for a graph without composed ops. The tensors may have any strides.
[[nodiscard]] Tensors evaluate(const Body& body, const Tensors& inputs);

using PhiloxBlock = std::array<std::uint32_t, 4>;

/// Philox4x32-10 in scalar code.
[[nodiscard]] PhiloxBlock philox_block(PhiloxBlock counter, std::array<std::uint32_t, 2> key);

}  // namespace frit::graph
