#pragma once

// Matmuls through cuBLASLt.

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "runtime/abi/formula.h"
#include "runtime/abi/library_matmul.h"
#include "runtime/cuda/context.h"

namespace frit::cuda {

/// The call, for a report. Needs no library.
[[nodiscard]] std::string describe_call(const runtime::LibraryMatmul& matmul);

/// One matmul, ready to run on any buffers. It sums in float32, or float64 for float64, with no partial sum
/// of lower precision. Any number of threads may run it at once.
class Matmul {
 public:
  /// The start of the buffer of each of `LibraryMatmul::matrices`.
  using Buffers = std::span<void* const>;

  /// Null if cuBLASLt is not installed, or has no algorithm for it.
  [[nodiscard]] static std::unique_ptr<const Matmul> prepare(const Gpu& gpu,
                                                             const runtime::LibraryMatmul& matmul);

  /// The GPU memory that `run` needs, aligned to 256 bytes.
  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_bytes_; }

  /// Whether cuBLASLt has an algorithm for addresses so aligned.
  [[nodiscard]] bool accepts(Buffers buffers) const;

  /// Returns false, having queued nothing, if cuBLASLt declines.
  [[nodiscard]] bool run(Buffers buffers, void* workspace, Stream stream) const;

 private:
  template <typename Opaque>
  using Owned = std::unique_ptr<Opaque, api::Status (*)(Opaque*)>;

  /// cuBLASLt computes D = A B + C + bias. Without a residual, C is D and is not read.
  enum Role : std::uint8_t { A, B, C, D, Bias, NumRoles };
  using Alignments = std::array<std::uint32_t, NumRoles>;

  /// An array as cuBLASLt sees it, where columns are contiguous.
  struct BlasMatrix {
    std::size_t buffer = 0;  ///< Which of `run`'s buffers it lies in.
    std::int64_t offset_bytes = 0;
    std::int64_t stride_bits = 0;  ///< The bitwise or of its column and batch strides, in bytes.
    bool is_transposed = false;
    Owned<api::OpaqueLayout> layout{nullptr, nullptr};
  };

  Matmul(const Gpu& gpu, const runtime::LibraryMatmul& matmul);

  /// Each call has its own, since it holds the address of the bias.
  [[nodiscard]] Owned<api::OpaqueOperation> operation(const void* bias) const;
  [[nodiscard]] Alignments alignments(Buffers buffers) const;
  [[nodiscard]] std::optional<api::Heuristic> search(const Alignments& alignments) const;
  [[nodiscard]] std::optional<api::Heuristic> algorithm(const Alignments& alignments) const;

  const Gpu& gpu_;
  api::Blas handle_;
  int compute_type_;
  bool has_residual_;
  bool has_bias_;
  /// What the algorithm for aligned buffers needs. Those for other buffers must do with as much.
  std::size_t workspace_bytes_;
  std::array<BlasMatrix, NumRoles> operands_;
  mutable std::mutex mutex_;
  mutable std::map<Alignments, std::optional<api::Heuristic>> algorithms_;
};

/// A matmul whose sizes may vary, prepared for each that recent calls have had.
class Matmuls {
 public:
  /// Null if cuBLASLt is not installed, or has no algorithm for a matmul of fixed sizes.
  [[nodiscard]] static std::unique_ptr<const Matmuls> prepare(
      const Gpu& gpu, const runtime::BasicLibraryMatmul<runtime::Number>& matmul);

  /// Enough for any of them.
  [[nodiscard]] std::size_t workspace_bytes() const { return workspace_bytes_; }
  /// Null if cuBLASLt has no algorithm for these sizes.
  [[nodiscard]] std::shared_ptr<const Matmul> at(const runtime::Slots& slots) const;

 private:
  Matmuls(const Gpu& gpu, const runtime::BasicLibraryMatmul<runtime::Number>& matmul)
      : gpu_(gpu), matmul_(matmul) {}

  const Gpu& gpu_;
  runtime::BasicLibraryMatmul<runtime::Number> matmul_;
  std::size_t workspace_bytes_ = 0;
  mutable std::mutex mutex_;
  mutable std::deque<std::pair<runtime::LibraryMatmul, std::shared_ptr<const Matmul>>> recent_;
};

}  // namespace frit::cuda
