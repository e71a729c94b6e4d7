#include "runtime/cuda/matmul.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "frit/error.h"
#include "runtime/cuda/capture.h"
#include "runtime/cuda/libraries.h"
#include "support/check.h"
#include "support/format.h"

namespace frit::cuda {
namespace {

using runtime::LibraryMatmul;
using Matrix = LibraryMatmul::Matrix;

/// What NVIDIA advises for Hopper and later. An algorithm gets only as much of it as it asks for.
constexpr std::uint64_t kMostWorkspaceBytes = 32 << 20;

/// The fastest kernels need this much. Promising no more keeps the algorithm, and so the order of the sums,
/// the same wherever the allocator puts an array.
constexpr std::uint64_t kMostAlignment = 16;

void check_blas(api::Status status, std::string_view name) {
  if (status == api::kSuccess) return;
  const std::string message = text("cuda: {} failed: {}", name, blas()->cublasLtGetStatusString(status));
  if (status == api::kBlasAllocationFailed) throw MemoryError(message);
  throw DeviceError(message);
}

#define FRIT_BLAS_CALL(name, ...) check_blas(blas()->name(__VA_ARGS__), #name)

/// Sets an attribute, whose type the library checks only by its size.
#define FRIT_BLAS_SET(name, object, attribute, type, value)        \
  do {                                                             \
    const auto typed = static_cast<type>(value);                   \
    FRIT_BLAS_CALL(name, object, attribute, &typed, sizeof typed); \
  } while (false)

/// A handle belongs to the context that is current when it is made. Like that, it is never destroyed.
api::Blas handle_for(const Gpu& gpu) {
  static std::mutex mutex;
  static std::map<const Gpu*, api::Blas> handles;
  const std::scoped_lock lock(mutex);
  if (!handles.contains(&gpu)) {
    check_may_load();
    api::Blas handle = nullptr;
    FRIT_BLAS_CALL(cublasLtCreate, &handle);
    handles.emplace(&gpu, handle);
  }
  return handles.at(&gpu);
}

int element_type(DType dtype) {
  switch (dtype) {
    case DType::F16: return api::kRealF16;
    case DType::BF16: return api::kRealBF16;
    case DType::F32: return api::kRealF32;
    case DType::F64: return api::kRealF64;
    default: internal_error("only matmuls of floats go to cuBLASLt");
  }
}

int compute_type(const LibraryMatmul& matmul) {
  if (matmul.a.dtype == DType::F64) return api::kComputeF64;
  return matmul.allows_tf32 ? api::kComputeTf32 : api::kComputeF32;
}

bool is_column_major(const Matrix& matrix, std::int64_t rows) {
  return matrix.row_stride == 1 && matrix.column_stride >= rows;
}

Matrix transposed(Matrix matrix) {
  std::swap(matrix.row_stride, matrix.column_stride);
  return matrix;
}

/// The same product, as c' = b' a'.
LibraryMatmul transposed(LibraryMatmul matmul) {
  std::swap(matmul.a, matmul.b);
  std::swap(matmul.m, matmul.n);
  for (Matrix* matrix : {&matmul.a, &matmul.b, &matmul.c}) *matrix = transposed(*matrix);
  if (matmul.residual) matmul.residual = transposed(*matmul.residual);
  return matmul;
}

/// cuBLASLt takes any size, but some of its kernels index with 32 bits, and put the batch on a short axis of
/// their grid.
bool is_within_limits(const LibraryMatmul& matmul) {
  constexpr std::int64_t kLargestBatch = 65535;
  if (matmul.batch > kLargestBatch) return false;
  std::int64_t largest = std::max({matmul.m, matmul.n, matmul.k});
  for (const Matrix& matrix : matmul.matrices()) {
    if (matmul.batch > 1 && matrix.batch_stride < 0) return false;
    largest = std::max({largest, matrix.row_stride, matrix.column_stride});
  }
  return largest <= INT32_MAX;
}

}  // namespace

std::string describe_call(const LibraryMatmul& matmul) {
  return text("cublasLtMatmul, {}{} x {} by {} x {}, {}{} to {}{}{}",
              matmul.batch == 1 ? "" : text("{} of ", matmul.batch), matmul.m, matmul.k, matmul.k, matmul.n,
              name_of(matmul.a.dtype), matmul.allows_tf32 ? " as TF32" : "", name_of(matmul.c.dtype),
              matmul.residual ? ", plus a residual" : "", matmul.bias ? ", plus a bias" : "");
}

std::unique_ptr<const Matmul> Matmul::prepare(const Gpu& gpu, const LibraryMatmul& matmul) {
  if (!is_within_limits(matmul) || blas() == nullptr) return nullptr;
  const ContextScope scope(gpu);
  std::unique_ptr<Matmul> prepared(new Matmul(gpu, matmul));
  const std::array<void*, NumRoles> aligned{};
  const std::optional<api::Heuristic> chosen = prepared->algorithm(prepared->alignments(aligned));
  if (!chosen) return nullptr;
  prepared->workspace_bytes_ = chosen->workspace_bytes;
  return prepared;
}

Matmul::Matmul(const Gpu& gpu, const LibraryMatmul& matmul)
    : gpu_(gpu),
      handle_(handle_for(gpu)),
      compute_type_(compute_type(matmul)),
      has_residual_(matmul.residual.has_value()),
      has_bias_(matmul.bias.has_value()),
      workspace_bytes_(kMostWorkspaceBytes) {
  const bool swaps = !is_column_major(matmul.c, matmul.m);
  const LibraryMatmul product = swaps ? transposed(matmul) : matmul;
  const auto describe = [&](Role role, std::size_t buffer, Matrix matrix, std::int64_t rows,
                            std::int64_t columns) {
    BlasMatrix& operand = operands_[role];
    if (!is_column_major(matrix, rows)) {
      check(role == A || role == B, "a library matmul's result or residual lies the wrong way");
      operand.is_transposed = true;
      matrix = transposed(matrix);
      std::swap(rows, columns);
    }
    const int size = size_of(matrix.dtype);
    operand.buffer = buffer;
    operand.offset_bytes = matrix.offset * size;
    operand.stride_bits = matrix.column_stride * size;
    api::Layout layout = nullptr;
    FRIT_BLAS_CALL(cublasLtMatrixLayoutCreate, &layout, element_type(matrix.dtype), rows, columns,
                   matrix.column_stride);
    operand.layout = {layout, blas()->cublasLtMatrixLayoutDestroy};
    if (product.batch == 1) return;
    operand.stride_bits |= matrix.batch_stride * size;
    FRIT_BLAS_SET(cublasLtMatrixLayoutSetAttribute, layout, api::kBatchCount, std::int32_t, product.batch);
    FRIT_BLAS_SET(cublasLtMatrixLayoutSetAttribute, layout, api::kBatchStride, std::int64_t,
                  matrix.batch_stride);
  };
  describe(A, swaps ? 1 : 0, product.a, product.m, product.k);
  describe(B, swaps ? 0 : 1, product.b, product.k, product.n);
  describe(C, has_residual_ ? 3 : 2, product.residual.value_or(product.c), product.m, product.n);
  describe(D, 2, product.c, product.m, product.n);
  if (!matmul.bias) return;
  check(swaps, "cuBLASLt's bias runs along the contiguous side of its result");
  operands_[Bias].buffer = has_residual_ ? 4 : 3;
  operands_[Bias].offset_bytes = matmul.bias->offset * size_of(matmul.bias->dtype);
}

Matmul::Owned<api::OpaqueOperation> Matmul::operation(const void* bias) const {
  api::Operation made = nullptr;
  FRIT_BLAS_CALL(cublasLtMatmulDescCreate, &made, compute_type_,
                 compute_type_ == api::kComputeF64 ? api::kRealF64 : api::kRealF32);
  Owned<api::OpaqueOperation> owner(made, blas()->cublasLtMatmulDescDestroy);
  for (const auto& [attribute, role] : {std::pair{api::kTransposeA, A}, {api::kTransposeB, B}}) {
    if (operands_[role].is_transposed)
      FRIT_BLAS_SET(cublasLtMatmulDescSetAttribute, made, attribute, std::int32_t, api::kTransposed);
  }
  if (has_bias_) {
    FRIT_BLAS_SET(cublasLtMatmulDescSetAttribute, made, api::kEpilogue, std::uint32_t, api::kAddBias);
    FRIT_BLAS_SET(cublasLtMatmulDescSetAttribute, made, api::kBiasPointer, api::Address, address_of(bias));
  }
  return owner;
}

Matmul::Alignments Matmul::alignments(Buffers buffers) const {
  Alignments result{};
  for (std::size_t i = 0; i < (has_bias_ ? NumRoles : Bias); ++i) {
    const BlasMatrix& operand = operands_[i];
    const std::uint64_t start = address_of(buffers[operand.buffer]) + operand.offset_bytes;
    result[i] = 1U << std::countr_zero(start | operand.stride_bits | kMostAlignment);
  }
  return result;
}

std::optional<api::Heuristic> Matmul::search(const Alignments& alignments) const {
  const ContextScope scope(gpu_);
  api::Preference preference = nullptr;
  FRIT_BLAS_CALL(cublasLtMatmulPreferenceCreate, &preference);
  const Owned<api::OpaquePreference> owner(preference, blas()->cublasLtMatmulPreferenceDestroy);
  FRIT_BLAS_SET(cublasLtMatmulPreferenceSetAttribute, preference, api::kMaxWorkspaceBytes, std::uint64_t,
                workspace_bytes_);
  for (const auto& [attribute, value] : {std::pair{api::kReductionSchemes, api::kReduceInComputeType},
                                         {api::kAlignmentA, alignments[A]},
                                         {api::kAlignmentB, alignments[B]},
                                         {api::kAlignmentC, alignments[C]},
                                         {api::kAlignmentD, alignments[D]}}) {
    FRIT_BLAS_SET(cublasLtMatmulPreferenceSetAttribute, preference, attribute, std::uint32_t, value);
  }
  const auto& [a, b, c, d, bias] = operands_;
  api::Heuristic best;
  int count = 0;
  // The search does not read the bias, but takes its alignment from its address.
  const api::Status status = blas()->cublasLtMatmulAlgoGetHeuristic(
      handle_, operation(pointer_to(alignments[Bias])).get(), a.layout.get(), b.layout.get(), c.layout.get(),
      d.layout.get(), preference, 1, &best, &count);
  if (status == api::kBlasNotSupported) return {};
  check_blas(status, "cublasLtMatmulAlgoGetHeuristic");
  if (count == 0 || best.status != api::kSuccess) return {};
  return best;
}

std::optional<api::Heuristic> Matmul::algorithm(const Alignments& alignments) const {
  const std::scoped_lock lock(mutex_);
  if (!algorithms_.contains(alignments)) algorithms_.emplace(alignments, search(alignments));
  return algorithms_.at(alignments);
}

bool Matmul::accepts(Buffers buffers) const { return algorithm(alignments(buffers)).has_value(); }

bool Matmul::run(Buffers buffers, void* workspace, Stream stream) const {
  const ContextScope scope(gpu_);
  const std::optional<api::Heuristic> chosen = algorithm(alignments(buffers));
  if (!chosen) return false;

  static constexpr std::array<float, 2> kSingles{0, 1};
  static constexpr std::array<double, 2> kDoubles{0, 1};
  const auto scale = [&](int i) {
    return compute_type_ == api::kComputeF64 ? static_cast<const void*>(&kDoubles[i]) : &kSingles[i];
  };
  const auto start = [&](const BlasMatrix& x) {
    return static_cast<char*>(buffers[x.buffer]) + x.offset_bytes;
  };
  const auto& [a, b, c, d, bias] = operands_;
  const api::Status status = blas()->cublasLtMatmul(
      handle_, operation(start(bias)).get(), scale(1), start(a), a.layout.get(), start(b), b.layout.get(),
      scale(has_residual_ ? 1 : 0), start(c), c.layout.get(), start(d), d.layout.get(), &chosen->algorithm,
      chosen->workspace_bytes == 0 ? nullptr : workspace, chosen->workspace_bytes, stream);
  if (status == api::kBlasNotSupported) return false;
  check_blas(status, "cublasLtMatmul");
  return true;
}

std::unique_ptr<const Matmuls> Matmuls::prepare(const Gpu& gpu,
                                                const runtime::BasicLibraryMatmul<runtime::Number>& matmul) {
  if (blas() == nullptr) return nullptr;
  bool varies = false;
  const LibraryMatmul first = matmul.converted([&](runtime::Number number) {
    varies = varies || number.varies();
    return number.value;
  });
  std::unique_ptr<Matmuls> made(new Matmuls(gpu, matmul));
  const auto& prepared = made->recent_.emplace_back(first, Matmul::prepare(gpu, first)).second;
  if (!varies && !prepared) return nullptr;
  made->workspace_bytes_ = varies ? kMostWorkspaceBytes : prepared->workspace_bytes();
  return made;
}

std::shared_ptr<const Matmul> Matmuls::at(const runtime::Slots& slots) const {
  constexpr std::size_t kMostKept = 64;
  const LibraryMatmul wanted = matmul_.converted([&](runtime::Number number) { return slots[number]; });
  const std::scoped_lock lock(mutex_);
  for (const auto& [sizes, prepared] : recent_) {
    if (sizes == wanted) return prepared;
  }
  if (recent_.size() == kMostKept) recent_.pop_back();
  return recent_.emplace_front(wanted, Matmul::prepare(gpu_, wanted)).second;
}

}  // namespace frit::cuda
