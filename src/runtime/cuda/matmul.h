#pragma once

// Matmuls through cuBLASLt.

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "runtime/abi/library_matmul.h"
#include "runtime/cuda/context.h"

namespace frit::cuda {

/// The call, for a report. Needs no library.
[[nodiscard]] std::string describe_call(const runtime::LibraryMatmul& matmul);

/// One matmul, ready to run on any buffers. It sums in float32, or float64 for float64, with no TF32 and no
/// partial sum of lower precision. Any number of threads may run it at once.
class Matmul {
 public:
  /// Null if cuBLASLt is not installed, or has no algorithm for it.
  [[nodiscard]] static std::unique_ptr<const Matmul> prepare(const Gpu& gpu,
                                                             const runtime::LibraryMatmul& matmul);

  /// The GPU memory that `run` needs. Takes the starts of the buffers of a, b and c. Nothing if cuBLASLt has
  /// no algorithm for addresses so aligned.
  [[nodiscard]] std::optional<std::size_t> workspace_bytes(std::array<void*, 3> buffers) const;

  /// Returns false, having queued nothing, if cuBLASLt declines.
  [[nodiscard]] bool run(std::array<void*, 3> buffers, void* workspace, Stream stream) const;

 private:
  template <typename Opaque>
  using Owned = std::unique_ptr<Opaque, api::Status (*)(Opaque*)>;
  using Alignments = std::array<std::uint32_t, 3>;

  /// One of the three matrices as cuBLASLt sees it, where columns are contiguous.
  struct BlasMatrix {
    std::size_t buffer = 0;  ///< Which of `run`'s buffers it lies in.
    std::int64_t offset_bytes = 0;
    std::int64_t stride_bits = 0;  ///< The bitwise or of its column and batch strides, in bytes.
    Owned<api::OpaqueLayout> layout{nullptr, nullptr};
  };

  Matmul(const Gpu& gpu, const runtime::LibraryMatmul& matmul);

  [[nodiscard]] Alignments alignments(const std::array<void*, 3>& buffers) const;
  [[nodiscard]] std::optional<api::Heuristic> search(const Alignments& alignments) const;
  [[nodiscard]] std::optional<api::Heuristic> algorithm(const Alignments& alignments) const;

  const Gpu& gpu_;
  api::Blas handle_;
  bool is_double_;
  Owned<api::OpaqueOperation> operation_{nullptr, nullptr};
  std::array<BlasMatrix, 3> operands_;
  mutable std::mutex mutex_;
  mutable std::map<Alignments, std::optional<api::Heuristic>> algorithms_;
};

}  // namespace frit::cuda
