#pragma once

// Reverse-mode differentiation. A gradient is more nodes in the same graph, so it fuses with the values that
// it is taken of, and can be differentiated again.

#include <vector>

#include "frit/graph.h"

namespace frit {

/// The gradient of the sum of each output times its cotangent, with respect to each of `inputs`.
///
/// The inputs may be any values of the graph. A cotangent has the shape of its output, and a gradient the
/// shape and dtype of its input. Throws `TypeError` unless all are floats.
std::vector<Value> vjp(const std::vector<Value>& outputs, const std::vector<Value>& cotangents,
                       const std::vector<Value>& inputs);

/// The gradient of a float without axes, with respect to each of `inputs`.
std::vector<Value> grad(const Value& output, const std::vector<Value>& inputs);

/// How each output changes as the `inputs` move along their `tangents`: the Jacobian times the tangents.
///
/// A tangent has the shape of its input, and a result the shape and dtype of its output.
std::vector<Value> jvp(const std::vector<Value>& outputs, const std::vector<Value>& inputs,
                       const std::vector<Value>& tangents);

/// `x`, as a constant to every differentiation.
Value stop_gradient(const Value& x);

}  // namespace frit
