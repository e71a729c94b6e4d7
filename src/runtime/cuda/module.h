#pragma once

// A generated source's kernels, compiled for one GPU and loaded on it.

#include <memory>
#include <span>
#include <vector>

#include "runtime/abi/formula.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/wave.h"

namespace frit::cuda {

/// Any number of threads may launch its kernels at once. A `shared_ptr` must own it, so that a CUDA graph
/// that captures a launch can keep it loaded.
class Module : public std::enable_shared_from_this<Module> {
 public:
  /// `image` is what `compile_image` has made of the source that the waves belong to.
  Module(const Gpu& gpu, std::span<const Wave> waves, const std::string& image);

  /// Queues each of `waves`, which belong to a source with this one's text. `buffers` are the addresses of
  /// its parameters, and `table` is GPU memory of `table_bytes`.
  void launch(std::span<const Wave> waves, std::span<void* const> buffers, const runtime::Slots& slots,
              Stream stream, void* table = nullptr) const;

  [[nodiscard]] static std::size_t table_bytes(std::size_t buffers) {
    return buffers <= kMaxDirectBuffers ? 0 : buffers * sizeof(void*);
  }

 private:
  struct Unload {
    const Gpu* gpu;
    void operator()(api::Module module) const;
  };

  const Gpu& gpu_;
  std::unique_ptr<api::OpaqueModule, Unload> module_;
  std::vector<api::Function> functions_;
};

}  // namespace frit::cuda
