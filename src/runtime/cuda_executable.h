#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/cuda/matmul.h"
#include "runtime/cuda/module.h"
#include "runtime/executable.h"

namespace frit::runtime {

/// The generated kernels of one launch.
///
/// Their wide accesses count on aligned buffers, which a caller's need not be. So there is a variant that
/// goes element by element through the inputs, one for the outputs, and one for both, each compiled when a
/// run first needs it.
class CudaKernel {
 public:
  struct Section {
    loop::Lowered lowered;
    std::vector<Location> buffers;  ///< In the order that the functions number them.
  };

  CudaKernel(const cuda::Gpu& gpu, std::vector<Section> sections);

  /// Compiles the usual variant of each now, in parallel. No other thread may be using them.
  static void compile(std::span<CudaKernel* const> kernels);

  /// Compiles the variant for these buffers, and returns the bytes of workspace that its launch needs.
  [[nodiscard]] std::size_t prepare(const Frame& frame) const;
  void launch(const Frame& frame, void* workspace, Stream stream) const;

 private:
  /// Which of the caller's buffers are only aligned to their elements.
  struct Misaligned {
    bool inputs = false;
    bool outputs = false;
  };

  struct Variant {
    cuda::Source source;
    std::shared_ptr<const cuda::Module> module{};
  };

  [[nodiscard]] cuda::Source write_source(Misaligned misaligned) const;
  [[nodiscard]] Location location(const cuda::Parameter& parameter) const;
  [[nodiscard]] Misaligned misaligned_in(const Frame& frame) const;
  [[nodiscard]] const Variant& compiled(Misaligned misaligned) const;
  static void load(const cuda::Gpu& gpu, const std::vector<Variant*>& variants);

  const cuda::Gpu& gpu_;
  std::vector<Section> sections_;
  std::vector<cuda::Parameter> aligned_parameters_;
  mutable std::mutex mutex_;
  mutable std::array<std::optional<Variant>, 4> variants_;
};

/// A library's matmul where there is one and it takes the buffers, and otherwise the generated kernel.
struct CudaLaunch {
  std::unique_ptr<CudaKernel> kernel;
  std::unique_ptr<const cuda::Matmul> library;
  std::array<Location, 3> matrices{};  ///< The library's a, b and c.
};

struct CudaExecutable final : Executable {
  void run(std::span<const void* const> inputs, std::span<void* const> outputs, Stream stream) const override;

  std::vector<CudaLaunch> launches;
};

}  // namespace frit::runtime
