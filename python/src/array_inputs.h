#pragma once

#include <span>

#include "bindings.h"
#include "small_vector.h"

namespace frit::python {

/// The `Array` class, and where in an instance the slot that holds the memory lies.
struct ArrayClass {
  /// The ndarray or `GpuArray` of an instance. None for a stand-in, which has no memory.
  [[nodiscard]] static nb::handle memory_of(PyObject* array) {
    PyObject* const memory = slot_of(array);
    return memory != nullptr ? memory : Py_None;
  }
  [[nodiscard]] static PyObject*& slot_of(PyObject* array) {
    return *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(array) + memory_offset);
  }

  static inline PyTypeObject* type = nullptr;
  static inline Py_ssize_t memory_offset = 0;
};

/// The arrays that one run of a program is given.
class ArrayInputs {
 public:
  /// Adds an object whose memory is the ndarray or `GpuArray` `array`. Returns what the program will read.
  /// If it `is_raw`, the program was made for the array's own bytes, and it is never copied.
  nb::handle add(nb::handle original, nb::handle array, bool is_raw = false);
  /// Adds an ndarray, an `Array`, a NumPy scalar or a float.
  void add_any(nb::handle original, bool is_raw = false);

  /// `originals` are as they were passed, and `arrays` are raw or `readable` ndarrays, or `GpuArray`s.
  [[nodiscard]] std::span<PyObject* const> originals() const { return originals_.items(); }
  [[nodiscard]] std::span<PyObject* const> arrays() const { return arrays_.items(); }
  [[nodiscard]] bool has_gpu_arrays() const { return has_gpu_arrays_; }
  /// Whether some array had to be copied to be readable.
  [[nodiscard]] bool has_copies() const { return has_copies_; }

 private:
  References originals_;
  References arrays_;
  bool has_gpu_arrays_ = false;
  bool has_copies_ = false;
};

}  // namespace frit::python
