#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/composite/operators.h"
#include "frit/composite.h"

namespace frit::formats::composite {

/// One walk over a kernel's operators, in list order, which adds them to a graph.
class Translation {
 public:
  Translation(const Kernel& kernel, Graph graph);

  /// Returns the outputs and the new contents of the inputs. Call this or `run_on_shapes`, once.
  Composite::Results run(const std::vector<Value>& arguments);
  /// Adds an input to the graph for each argument. The shapes are as declared, with no axis for complex
  /// parts.
  Composite::Results run_on_shapes(const std::vector<Shape>& shapes);

  /// How many operators have been added, also after an error.
  [[nodiscard]] std::size_t progress() const { return progress_; }
  [[nodiscard]] const std::vector<IndexUse>& index_uses() const { return index_uses_; }
  /// The number of elements in the largest tensor that the file names.
  [[nodiscard]] std::int64_t largest() const { return largest_; }

 private:
  struct Entry {
    Parts parts;
    bool is_input = false;
    bool is_stored = false;
    bool is_placeholder = false;
  };

  void bind(const Declared& input, const Value& argument);
  void add(const Operator& op);
  void store(const Operator& op);
  [[nodiscard]] Parts build(const Operator& op, std::size_t result, const std::vector<Parts>& operands);
  [[nodiscard]] Parts read(const Declared& tensor) const;
  /// The declared shape, with each run-time extent filled in whose symbol has a value.
  [[nodiscard]] Shape expected(const Declared& tensor) const;
  /// Whether `shape` fits the declaration. Symbols that had no value take theirs from it.
  [[nodiscard]] bool admit(const Declared& tensor, const Shape& shape);

  const Kernel& kernel_;
  Graph graph_;
  std::unordered_map<std::string_view, Entry> tensors_;
  std::unordered_map<std::string_view, std::int64_t> symbols_;
  std::vector<IndexUse> index_uses_;
  std::size_t progress_ = 0;
  std::int64_t largest_ = 0;
};

}  // namespace frit::formats::composite
