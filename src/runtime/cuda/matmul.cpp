#include "runtime/cuda/matmul.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "frit/error.h"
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
  return matmul;
}

/// cuBLASLt takes any size, but some of its kernels index with 32 bits, and put the batch on a short axis of
/// their grid.
bool is_within_limits(const LibraryMatmul& matmul) {
  constexpr std::int64_t kLargestBatch = 65535;
  if (matmul.batch > kLargestBatch) return false;
  std::int64_t largest = std::max({matmul.m, matmul.n, matmul.k});
  for (const Matrix& matrix : {matmul.a, matmul.b, matmul.c}) {
    if (matmul.batch > 1 && matrix.batch_stride < 0) return false;
    largest = std::max({largest, matrix.row_stride, matrix.column_stride});
  }
  return largest <= INT32_MAX;
}

}  // namespace

std::string describe_call(const LibraryMatmul& matmul) {
  return text("cublasLtMatmul, {}{} x {} by {} x {}, {} to {}",
              matmul.batch == 1 ? "" : text("{} of ", matmul.batch), matmul.m, matmul.k, matmul.k, matmul.n,
              name_of(matmul.a.dtype), name_of(matmul.c.dtype));
}

std::unique_ptr<const Matmul> Matmul::prepare(const Gpu& gpu, const LibraryMatmul& matmul) {
  if (!is_within_limits(matmul) || blas() == nullptr) return nullptr;
  const ContextScope scope(gpu);
  std::unique_ptr<const Matmul> prepared(new Matmul(gpu, matmul));
  return prepared->algorithm(prepared->alignments({})) ? std::move(prepared) : nullptr;
}

Matmul::Matmul(const Gpu& gpu, const LibraryMatmul& matmul)
    : gpu_(gpu), handle_(handle_for(gpu)), is_double_(matmul.a.dtype == DType::F64) {
  api::Operation operation = nullptr;
  FRIT_BLAS_CALL(cublasLtMatmulDescCreate, &operation, is_double_ ? api::kComputeF64 : api::kComputeF32,
                 is_double_ ? api::kRealF64 : api::kRealF32);
  operation_ = {operation, blas()->cublasLtMatmulDescDestroy};

  const bool swaps = !is_column_major(matmul.c, matmul.m);
  const LibraryMatmul product = swaps ? transposed(matmul) : matmul;
  const auto describe = [&](std::size_t which, Matrix matrix, std::int64_t rows, std::int64_t columns) {
    if (!is_column_major(matrix, rows)) {
      check(which < 2, "a library matmul's result has no contiguous axis");
      FRIT_BLAS_SET(cublasLtMatmulDescSetAttribute, operation,
                    which == 0 ? api::kTransposeA : api::kTransposeB, std::int32_t, api::kTransposed);
      matrix = transposed(matrix);
      std::swap(rows, columns);
    }
    const int size = size_of(matrix.dtype);
    BlasMatrix& operand = operands_[which];
    operand.buffer = swaps && which < 2 ? 1 - which : which;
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
  describe(0, product.a, product.m, product.k);
  describe(1, product.b, product.k, product.n);
  describe(2, product.c, product.m, product.n);
}

Matmul::Alignments Matmul::alignments(const std::array<void*, 3>& buffers) const {
  Alignments result{};
  for (std::size_t i = 0; i < result.size(); ++i) {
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
                kMostWorkspaceBytes);
  for (const auto& [attribute, value] : {std::pair{api::kReductionSchemes, api::kReduceInComputeType},
                                         {api::kAlignmentA, alignments[0]},
                                         {api::kAlignmentB, alignments[1]},
                                         {api::kAlignmentC, alignments[2]},
                                         {api::kAlignmentD, alignments[2]}}) {
    FRIT_BLAS_SET(cublasLtMatmulPreferenceSetAttribute, preference, attribute, std::uint32_t, value);
  }
  const auto& [a, b, c] = operands_;
  api::Heuristic best;
  int count = 0;
  const api::Status status =
      blas()->cublasLtMatmulAlgoGetHeuristic(handle_, operation_.get(), a.layout.get(), b.layout.get(),
                                             c.layout.get(), c.layout.get(), preference, 1, &best, &count);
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

std::optional<std::size_t> Matmul::workspace_bytes(std::array<void*, 3> buffers) const {
  const std::optional<api::Heuristic> chosen = algorithm(alignments(buffers));
  return chosen ? std::optional(chosen->workspace_bytes) : std::nullopt;
}

bool Matmul::run(std::array<void*, 3> buffers, void* workspace, Stream stream) const {
  const ContextScope scope(gpu_);
  const std::optional<api::Heuristic> chosen = algorithm(alignments(buffers));
  if (!chosen) return false;

  // With a beta of 0, what the result held before is not read.
  static constexpr std::array<float, 2> kSingles{1, 0};
  static constexpr std::array<double, 2> kDoubles{1, 0};
  const auto scale = [&](int i) {
    return is_double_ ? static_cast<const void*>(&kDoubles[i]) : &kSingles[i];
  };
  const auto start = [&](const BlasMatrix& x) {
    return static_cast<char*>(buffers[x.buffer]) + x.offset_bytes;
  };
  const auto& [a, b, c] = operands_;
  const api::Status status =
      blas()->cublasLtMatmul(handle_, operation_.get(), scale(0), start(a), a.layout.get(), start(b),
                             b.layout.get(), scale(1), start(c), c.layout.get(), start(c), c.layout.get(),
                             &chosen->algorithm, workspace, chosen->workspace_bytes, stream);
  if (status == api::kBlasNotSupported) return false;
  check_blas(status, "cublasLtMatmul");
  return true;
}

}  // namespace frit::cuda
