#include "driver/test_bed.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <random>

#include "driver/backend.h"
#include "graph/reference/elements.h"
#include "kernel/dependence.h"
#include "support/arith.h"

namespace frit::driver {
namespace {

using runtime::Location;

/// Values that most functions take and that no sum cancels. Integers that may be indices are 0 or 1.
Tensor made_up(DType dtype, std::int64_t size, std::uint32_t seed, bool has_indices) {
  constexpr std::int64_t kPeriod = 8191;  // A prime, so that no two rows are alike.
  const Tensor values(dtype, {size});
  std::mt19937 random(seed);
  for (std::int64_t i = 0; i < std::min(size, kPeriod); ++i) {
    const double draw = std::generate_canonical<double, 53>(random);
    const double whole = std::floor(draw * (has_indices || dtype == DType::Bool ? 2 : 100));
    graph::store(values, i, Scalar(is_float(dtype) ? 0.25 + draw : whole).cast(dtype));
  }
  for (std::int64_t done = kPeriod; done < size; done += kPeriod)
    std::memcpy(values.data<char>() + done * size_of(dtype), values.data(),
                std::min(kPeriod, size - done) * size_of(dtype));
  return values;
}

}  // namespace

TestBed::TestBed(const kernel::Section& section, Device device) : device_(device) {
  struct Use {
    DType dtype;
    kernel::Range range{};
    bool is_written = false;
    bool is_read = false;
  };
  std::map<kernel::BufferId, Use> uses;
  for (kernel::ExprId id = 0; id < section.size(); ++id) {
    const kernel::Expr& expr = section[id];
    if (!expr.is_access()) continue;
    Use& use = uses.try_emplace(expr.buffer(), Use{expr.dtype}).first->second;
    const kernel::Range range = section.index(expr.index).range;
    use.range = {std::min({use.range.low, range.low, expr.lowest}), std::max(use.range.high, range.high)};
    use.is_written |= expr.kind == kernel::ExprKind::Store;
    use.is_read |= expr.kind == kernel::ExprKind::Load || expr.is_scatter();
  }
  const bool has_indices = kernel::find_kind(section, kernel::ExprKind::Checked) != kernel::kNoExpr;
  for (const auto& [buffer, use] : uses) {
    const std::int64_t origin = round_up(-use.range.low, kLineBytes);
    const Tensor first = made_up(use.dtype, origin + use.range.high + 1, buffer, has_indices);
    const Tensor memory = use.is_written || !device.is_cpu() ? copy_to(first, device) : first;
    arrays_.emplace(buffer,
                    Buffer{use.is_written ? first : memory, memory, origin, use.is_written, use.is_read});
  }
}

Program TestBed::compile(const schedule::Part& part) const {
  LoweredProgram lowered{part.target, {}};
  lowered.device = device_;
  lowered.partition.kernels.emplace_back();
  LoweredSection& result = lowered.kernels.emplace_back().emplace_back(part);
  backend_for(device_).lower(*part.section, part.target, {}, result);
  lowered.temporary_bytes = result.lowered.workspace_bytes;
  result.buffers.resize(loop::kFirstBuffer);
  result.buffers[loop::kWorkspace] = {Location::Kind::Temporary};
  result.buffers[loop::kStatus] = {Location::Kind::Status};
  for (const kernel::BufferId buffer : result.lowered.buffers)
    result.buffers.push_back({Location::Kind::Input, std::distance(arrays_.begin(), arrays_.find(buffer))});
  return Program(link(lowered.partition.body, lowered));
}

void TestBed::run(const Program& program, int calls) const {
  std::vector<const void*> addresses;
  addresses.reserve(arrays_.size());
  for (const auto& [buffer, array] : arrays_)
    addresses.push_back(array.memory.data<char>() + array.origin * size_of(array.memory.dtype()));
  for (int call = 0; call < calls; ++call) program.run_unchecked(addresses, {});
  synchronize(device_);
}

Tensors TestBed::results(const Program& program) {
  for (auto& [buffer, array] : arrays_) {
    if (array.is_written) array.memory = copy_to(array.first, device_);
  }
  run(program, 1);
  Tensors written;
  for (const auto& [buffer, array] : arrays_) {
    if (array.is_written) written.push_back(copy_to(array.memory, Device()));
  }
  return written;
}

double TestBed::time(const Program& program, int calls) {
  // An array that is updated again and again would drift towards numbers that are slow to compute with.
  for (auto& [buffer, array] : arrays_) {
    if (array.is_written && array.is_read) array.memory = copy_to(array.first, device_);
  }
  synchronize(device_);
  const auto start = std::chrono::steady_clock::now();
  run(program, calls);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
}

bool are_same(const Tensors& a, const Tensors& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const Tensor& x, const Tensor& y) {
    if (std::memcmp(x.data(), y.data(), x.size() * size_of(x.dtype())) == 0) return true;
    for (std::int64_t i = 0; i < x.size(); ++i) {
      const Scalar first = graph::load(x, i);
      const Scalar second = graph::load(y, i);
      if (first != second && !(std::isnan(first.to_double()) && std::isnan(second.to_double()))) return false;
    }
    return true;
  });
}

}  // namespace frit::driver
