#pragma once

// Reads composite kernels: fused kernels in the JSON format that MindSpore hands to its compiler, AKG.

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frit/graph.h"

namespace frit {

namespace formats::composite {
struct Kernel;
}  // namespace formats::composite

/// One such kernel. Errors name the file and the operator.
class Composite {
 public:
  struct Port {
    std::string name;
    DType dtype;
    Shape shape;  ///< -1 is an extent that the arguments decide.
    /// A complex64 tensor passes as float32, with one more axis for its real and imaginary parts.
    bool is_complex;
  };

  struct Results {
    std::vector<std::optional<Value>> outputs;  ///< Empty where the file's output is only a placeholder.
    std::vector<std::optional<Value>> stores;   ///< For each input, the new contents if it is stored to.
  };

  /// Reads and checks a file. Shapes that depend on the arguments' extents are left for `apply` to check.
  [[nodiscard]] static Composite load(const std::string& path);
  /// `label` stands for the file in messages.
  [[nodiscard]] static Composite parse(std::string_view json, const std::string& label);

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] std::vector<Port> inputs() const;
  [[nodiscard]] std::vector<Port> outputs() const;
  /// Whether the file asks for its independent parts to share a launch (`CompileOptions::packs_large`).
  [[nodiscard]] bool is_parallel() const;

  /// Adds the kernel's operators to `graph`, which holds the arguments.
  [[nodiscard]] Results apply(const Graph& graph, const std::vector<Value>& arguments) const;

  /// The parsed file, for frit's own use.
  [[nodiscard]] const formats::composite::Kernel& kernel() const { return *kernel_; }

 private:
  explicit Composite(std::shared_ptr<const formats::composite::Kernel> kernel);

  std::shared_ptr<const formats::composite::Kernel> kernel_;
};

}  // namespace frit
