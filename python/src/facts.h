#pragma once

// What a recording may assume of a value: that it is the same as before, or an array of the same layout.

#include <cstdint>
#include <span>

#include "bindings.h"
#include "small_vector.h"

namespace frit::python {

/// Whether no program can tell the two apart, short of asking for their identity. Numbers, strings, dtypes
/// and tuples of them are compared by type and bits, so 0.0 differs from -0.0. Any other object equals only
/// itself.
[[nodiscard]] bool is_same(PyObject* a, PyObject* b);

using Layout = SmallVector<std::int64_t, 24>;

/// Appends two words for the class, device and dtype of an ndarray or an `Array`, then its extents, and then
/// its strides in bytes, unless it is dense and on the CPU. Returns false for any other object, a subclass of
/// ndarray included, and for a dtype that frit lacks.
[[nodiscard]] bool add_layout(PyObject* value, Layout& layout);

/// For the layout of a dense, aligned ndarray in native byte order, NumPy's own object for its dtype. Else
/// null.
[[nodiscard]] const void* dtype_if_dense(std::span<const std::int64_t> layout);

}  // namespace frit::python
