#pragma once

#include "bindings.h"
#include "signature.h"

namespace frit::python {

/// Answers a call of a jitted function by replaying the steps that an earlier call recorded.
///
/// `roots` is the policy's `Roots`, which maps a hash of the arguments' shapes to the steps that start such a
/// call. Whatever no recorded step covers goes to the policy's `record` or `resume`; see
/// `frit._recording.recordings`.
[[nodiscard]] nb::object replay(nb::handle policy, nb::handle roots, const Arguments& arguments);

}  // namespace frit::python
