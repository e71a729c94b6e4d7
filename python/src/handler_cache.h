#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "handler.h"
#include "signature.h"

namespace frit::python {

/// The most recently used handlers of one function.
///
/// The GIL guards it. Comparing keys and dropping handlers can run Python code, and so other threads and
/// nested calls. So the cache is consistent at each such point, and a caller shares ownership of its handler.
class HandlerCache {
 public:
  /// Null if there is no handler.
  [[nodiscard]] std::shared_ptr<const Handler> find(const Signature& signature);
  std::shared_ptr<const Handler> insert(const Signature& signature, nb::object handler);
  void clear();

  /// Shows the garbage collector the Python objects that the cache holds.
  int traverse(visitproc visit, void* arg) const;

 private:
  struct Entry;
  struct Slot {
    std::size_t hash;
    std::shared_ptr<const Entry> entry;
  };

  /// Moves the signature's entry to the front, and returns it.
  std::shared_ptr<const Entry> promote(const Signature& signature);
  void remove(const Entry* entry);

  std::vector<Slot> slots_;  ///< Most recently used first.
};

}  // namespace frit::python
