#include <cstring>

#include "frit/program.h"
#include "runtime/cuda/device.h"

namespace frit {
namespace {

bool is_dense(const Tensor& tensor) {
  const Strides dense = dense_strides(tensor.shape());
  for (std::size_t axis = 0; axis < dense.size(); ++axis) {
    if (tensor.shape()[axis] != 1 && tensor.strides()[axis] != dense[axis]) return tensor.size() == 0;
  }
  return true;
}

/// Gathers a view's elements where they are, so that only they cross to another device.
Tensor gather(const Tensor& view, Stream stream) {
  Graph graph;
  graph.output(graph.input("view", view.dtype(), view.shape(), view.strides()));
  return compile(graph, {.device = view.device()}).run({view}, stream)[0];
}

}  // namespace

Tensor copy_to(const Tensor& tensor, Device device, Stream stream) {
  const Device source = tensor.device();
  if (!is_dense(tensor)) {
    const Tensor dense = gather(tensor, stream);
    return source == device ? dense : copy_to(dense, device, stream);
  }
  // Through the host, which works whether or not the two GPUs can reach each other.
  if (source.is_cuda() && device.is_cuda() && source != device)
    return copy_to(copy_to(tensor, {}, stream), device);

  Tensor result(tensor.dtype(), tensor.shape(), device, stream);
  const std::size_t bytes = tensor.size() * size_of(tensor.dtype());
  if (source.is_cuda()) {
    (device.is_cuda() ? cuda::copy : cuda::download)(source, result.data(), tensor.data(), bytes, stream);
  } else if (device.is_cuda()) {
    cuda::upload(device, result.data(), tensor.data(), bytes, stream);
  } else if (bytes != 0) {
    std::memcpy(result.data(), tensor.data(), bytes);
  }
  return result;
}

}  // namespace frit
