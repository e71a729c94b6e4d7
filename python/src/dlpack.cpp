// DLPack capsules of arrays on a GPU. On the CPU, NumPy speaks the protocol for every dtype but bfloat16.
// That one travels through NumPy as uint16, and is relabelled in the capsule.

#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include "casters.h"
#include "gpu_array.h"
#include "runtime/cuda/context.h"
#include "runtime/cuda/device.h"
#include "support/format.h"

namespace frit::python {
namespace {

// The protocol's structures and numbers, as of major version 1.

constexpr std::int32_t kCudaDevice = 2;
constexpr std::int32_t kCudaManagedDevice = 13;
constexpr std::uint64_t kReadOnly = 1;
constexpr std::uint64_t kIsCopied = 2;
constexpr std::int64_t kNoSynchronisation = -1;
constexpr std::int64_t kLegacyStream = 1;

enum class Code : std::uint8_t { Int = 0, UInt = 1, Float = 2, Bfloat = 4, Bool = 6 };

struct DlTensor {
  void* data;
  std::int32_t device_type;
  std::int32_t device_id;
  std::int32_t rank;
  Code code;
  std::uint8_t bits;
  std::uint16_t lanes;
  const std::int64_t* shape;
  const std::int64_t* strides;  ///< Null for a row-major array, from older producers.
  std::uint64_t byte_offset;
};

struct Unversioned {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";

  DlTensor tensor;
  void* context;
  void (*deleter)(Unversioned*);
};

struct Versioned {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";

  std::uint32_t major = 1;
  std::uint32_t minor = 0;
  void* context;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  DlTensor tensor;
};

/// Null unless the object is an unused capsule of that kind, in a layout that we know.
template <typename Managed>
Managed* contents(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), Managed::kName) == 0) return nullptr;
  auto* const managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::kName));
  if constexpr (std::is_same_v<Managed, Versioned>) return managed->major == 1 ? managed : nullptr;
  return managed;
}

bool relabel_dlpack(nb::handle capsule, std::uint8_t from_code, std::uint8_t to_code) {
  DlTensor* tensor = nullptr;
  if (auto* const managed = contents<Unversioned>(capsule)) tensor = &managed->tensor;
  if (auto* const managed = contents<Versioned>(capsule)) tensor = &managed->tensor;
  if (tensor == nullptr || tensor->code != Code{from_code} || tensor->bits != 16) return false;
  tensor->code = Code{to_code};
  return true;
}

Code code_of(DType dtype) {
  if (dtype == DType::Bool) return Code::Bool;
  if (dtype == DType::BF16) return Code::Bfloat;
  if (is_float(dtype)) return Code::Float;
  return is_signed_int(dtype) ? Code::Int : Code::UInt;
}

DType dtype_in(const DlTensor& tensor) {
  for (int i = 0; i < kNumDTypes; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (tensor.code == code_of(dtype) && tensor.bits == 8 * size_of(dtype) && tensor.lanes == 1) return dtype;
  }
  throw TypeError(
      text("arrays of DLPack type code {} with {} bits are not supported; convert to a bool, integer or real "
           "float dtype",
           static_cast<int>(tensor.code), tensor.bits * tensor.lanes));
}

Tensor view_in(const DlTensor& tensor) {
  if (tensor.device_type != kCudaDevice && tensor.device_type != kCudaManagedDevice) {
    throw ValueError(
        text("a DLPack producer on a GPU gave an array on a device of type {}", tensor.device_type));
  }
  if (tensor.rank < 0 || tensor.rank > NPY_MAXDIMS || (tensor.rank > 0 && tensor.shape == nullptr)) {
    throw ValueError(text("a DLPack producer gave no valid shape for an array of rank {}", tensor.rank));
  }
  return {static_cast<char*>(tensor.data) + tensor.byte_offset,
          dtype_in(tensor),
          Shape(tensor.shape, tensor.shape + tensor.rank),
          tensor.strides != nullptr ? Strides(tensor.strides, tensor.strides + tensor.rank) : Strides(),
          {},
          Device::cuda(tensor.device_id)};
}

/// Until nothing can fail, the capsule keeps the duty to call the deleter.
template <typename Managed>
GpuArray consume(nb::handle capsule, Managed* managed, bool is_writable) {
  const Tensor view = view_in(managed->tensor);
  static_cast<void>(cuda::find_gpu(view.device()));
  cuda::drop_finished();
  if (PyCapsule_SetName(capsule.ptr(), Managed::kUsedName) != 0) throw nb::python_error();
  const auto give_back = [](Managed* done) {
    if (done->deleter != nullptr) done->deleter(done);
  };
  std::shared_ptr<GpuMemory> memory(
      new GpuMemory{.device = view.device(),
                    .owner = std::shared_ptr<Managed>(managed, give_back),
                    .bytes = static_cast<std::size_t>(view.size()) * size_of(view.dtype()),
                    .is_borrowed = true});
  return {view, std::move(memory), is_writable};
}

GpuArray import_dlpack(nb::handle capsule) {
  if (auto* const managed = contents<Versioned>(capsule)) {
    return consume(capsule, managed, (managed->flags & kReadOnly) == 0);
  }
  if (auto* const managed = contents<Unversioned>(capsule)) return consume(capsule, managed, true);
  throw TypeError("__dlpack__ did not return an unused capsule of DLPack 1 or older");
}

DlTensor describe(const Tensor& tensor) {
  return {.data = tensor.size() == 0 ? nullptr : tensor.data(),
          .device_type = kCudaDevice,
          .device_id = tensor.device().index(),
          .rank = static_cast<std::int32_t>(tensor.shape().size()),
          .code = code_of(tensor.dtype()),
          .bits = static_cast<std::uint8_t>(8 * size_of(tensor.dtype())),
          .lanes = 1,
          .shape = tensor.shape().data(),
          .strides = tensor.strides().data(),
          .byte_offset = 0};
}

template <typename Managed>
nb::object make_capsule(const GpuArray& array, Managed managed) {
  struct Loan {
    GpuArray array;
    Managed managed;
  };
  auto loan = std::make_unique<Loan>(array, managed);
  loan->managed.tensor = describe(loan->array.tensor());
  loan->managed.context = loan.get();
  loan->managed.deleter = [](Managed* done) { delete static_cast<Loan*>(done->context); };
  nb::object capsule = checked(PyCapsule_New(&loan->managed, Managed::kName, [](PyObject* self) {
    if (Managed* const unused = contents<Managed>(self)) unused->deleter(unused);
  }));
  static_cast<void>(loan.release());
  return capsule;
}

nb::object export_dlpack(const GpuArray& array, std::int64_t stream, bool is_versioned, bool is_copied) {
  if (stream != kLegacyStream) array.memory()->is_used_on_other_streams = true;
  if (stream != kLegacyStream && stream != kNoSynchronisation) {
    // The driver's handle of the per-thread default stream is the protocol's number for it.
    cuda::order_streams(array.tensor().device(), nullptr, static_cast<Stream>(cuda::pointer_to(stream)));
  }
  if (!is_versioned) return make_capsule(array, Unversioned{});
  Versioned managed{};
  managed.flags = (array.is_writable() ? 0 : kReadOnly) | (is_copied ? kIsCopied : 0);
  return make_capsule(array, managed);
}

}  // namespace

void bind_dlpack(nb::module_& module) {
  module.def("relabel_dlpack", relabel_dlpack);
  module.def("import_dlpack", import_dlpack);
  module.def("export_dlpack", export_dlpack);
}

}  // namespace frit::python
