#include "core.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "fault.h"
#include "sim/halves.h"

namespace frit::sim::npu {
namespace {

/// Watching for races takes four times an allocation's memory, and more time than the kernel.
constexpr std::int64_t kMaxWatchedBytes = 4 << 20;
/// Far more than any on-chip memory.
constexpr std::int64_t kMaxBufferBytes = 1 << 30;

Core* running = nullptr;

// A 16-bit float is passed in the low bits of a vector register, where a float would be.
float in_register(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits}); }
float widen_half(float half) { return half_to_float(std::bit_cast<std::uint32_t>(half)); }
float narrow_to_half(float x) { return in_register(float_to_half(x)); }
float narrow_to_bfloat(float x) { return in_register(float_to_bfloat(x)); }

}  // namespace

template <typename Result, typename... Parameters, Result (Core::*Method)(Parameters...)>
struct Core::Hook<Method> {
  static Result call(Parameters... arguments) { return (running->*Method)(arguments...); }
};

std::map<std::string_view, void*> Core::symbols() {
  const auto address = [](auto* function) { return reinterpret_cast<void*>(function); };
  return {{"_mlir_memref_to_llvm_alloc", address(Hook<&Core::allocate>::call)},
          {"sim_mark", address(Hook<&Core::mark>::call)},
          {"sim_keep", address(Hook<&Core::keep>::call)},
          {"sim_sweep", address(Hook<&Core::sweep>::call)},
          {"sim_view", address(Hook<&Core::view>::call)},
          {"sim_axis", address(Hook<&Core::axis>::call)},
          {"sim_access", address(Hook<&Core::access>::call)},
          {"sim_copy", address(Hook<&Core::copy>::call)},
          {"sim_slice", address(Hook<&Core::slice>::call)},
          {"__extendhfsf2", address(widen_half)},
          {"__truncsfhf2", address(narrow_to_half)},
          {"__truncsfbf2", address(narrow_to_bfloat)}};
}

Core::Core(std::span<const Place> arrays, std::uint32_t blocks) : arrays_(arrays), finds_races_(blocks > 1) {
  running = this;
}

Core::~Core() {
  for (const Buffer& buffer : buffers_) std::free(buffer.data);
  for (const auto& [bytes, spares] : spare_) std::ranges::for_each(spares, std::free);
  running = nullptr;
}

void Core::start_block(std::uint32_t block) {
  user_ = block + 1;
  sweep(0);
}

void* Core::allocate(std::int64_t bytes) {
  std::vector<std::byte*>& spares = spare_[bytes];
  if (spares.empty()) {
    void* const fresh = bytes >= 0 && bytes <= kMaxBufferBytes ? std::malloc(bytes + 1) : nullptr;
    if (fresh == nullptr) fail(Code::CoreException, "there is no room for a buffer of {} bytes", bytes);
    spares.push_back(static_cast<std::byte*>(fresh));
  }
  buffers_.push_back({spares.back(), bytes});
  spares.pop_back();
  return std::memset(buffers_.back().data, kPoison, bytes);
}

std::int64_t Core::mark() { return std::ssize(buffers_); }

void Core::keep(std::byte* data) {
  for (Buffer& buffer : buffers_) buffer.is_kept |= buffer.data == data;
}

void Core::sweep(std::int64_t count) {
  auto end = buffers_.begin() + count;
  for (const Buffer& buffer : std::span(buffers_).subspan(count)) {
    if (buffer.is_kept) {
      *end++ = buffer;
    } else {
      spare_[buffer.bytes].push_back(buffer.data);
    }
  }
  buffers_.erase(end, buffers_.end());
  for (Buffer& buffer : buffers_) buffer.is_kept = false;
}

void Core::view(std::byte* base, std::int64_t offset, std::int64_t element) {
  views_.push_back({base, offset * element, element});
}

void Core::axis(std::int64_t extent, std::int64_t stride) {
  views_.back().axes.push_back({extent, stride * views_.back().element});
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
void Core::slice(std::int64_t first, std::int64_t count, std::int64_t step, std::int64_t extent,
                 std::int64_t line) {
  const std::int64_t last = first + (count - 1) * step;
  if (count == 0 || (count > 0 && std::min(first, last) >= 0 && std::max(first, last) < extent)) return;
  fail(Code::CoreException, "line {}: {} elements from {} in steps of {} overrun an axis of {}", line, count,
       first, step, extent);
}

const Place* Core::check_bounds(const View& view, const char* verb, std::int64_t line) const {
  std::int64_t bytes = view.element;
  for (const auto& [extent, stride] : view.axes) {
    if (extent < 0) fail(Code::CoreException, "line {}: a view has an extent of {}", line, extent);
  }
  for (const auto& [extent, stride] : view.axes) {
    if (extent == 0) return nullptr;
    if (extent > 1 && stride <= 0)
      fail(Code::CoreException, "line {}: the device cannot follow a stride of {}", line,
           stride / view.element);
    bytes += (extent - 1) * stride;
  }
  const auto check = [&](std::int64_t at, std::int64_t size, const std::string& what) {
    if (at >= 0 && at + bytes <= size) return;
    fail(Code::CoreException, "line {}: {} out of bounds: {} bytes at offset {} of {} of {} bytes", line,
         verb, bytes, at, what, size);
  };
  for (const Place& array : arrays_) {
    if (array.data() != view.base) continue;
    check(array.offset + view.offset, array.bytes, text("array {}'s allocation", &array - arrays_.data()));
    return &array;
  }
  if (view.base == nullptr)
    fail(Code::CoreException, "line {}: the lock and workspace are the compiler's", line);
  // What is neither an array nor a buffer is a constant.
  const auto buffer = std::ranges::find(buffers_.rbegin(), buffers_.rend(), view.base, &Buffer::data);
  if (buffer != buffers_.rend()) check(view.offset, buffer->bytes, "an on-chip buffer");
  return nullptr;
}

void Core::access(std::int64_t line) {
  for (const View& view : std::exchange(views_, {})) check_bounds(view, "an access", line);
}

Core::Users* Core::users_of(const Place* array) {
  if (!finds_races_ || array == nullptr || array->bytes > kMaxWatchedBytes) return nullptr;
  Users& users = users_[array->start];
  users.writer.resize(array->bytes);
  users.reader.resize(array->bytes);
  users.has_many_readers.resize(array->bytes);
  return &users;
}

void Core::note_read(Users& users, std::int64_t at, std::int64_t bytes, std::int64_t line) const {
  for (std::int64_t i = at; i < at + bytes; ++i) {
    if (users.writer[i] != 0 && users.writer[i] != user_)
      fail(Code::CoreException, "line {}: a race: it reads byte {}, which block {} writes", line, i,
           users.writer[i] - 1);
    if (users.reader[i] != 0 && users.reader[i] != user_) users.has_many_readers[i] = true;
    users.reader[i] = user_;
  }
}

void Core::note_write(Users& users, const Place& array, std::int64_t at, std::span<const std::byte> bytes,
                      std::int64_t line) const {
  for (std::int64_t i = at; i < at + std::ssize(bytes); ++i) {
    if (array.start[i] == bytes[i - at]) continue;
    const auto is_other = [&](std::uint16_t user) { return user != 0 && user != user_; };
    if (is_other(users.writer[i]) || is_other(users.reader[i]) || users.has_many_readers[i])
      fail(Code::CoreException, "line {}: a race: it changes byte {}, which another block uses", line, i);
    users.writer[i] = user_;
  }
}

void Core::copy(std::int64_t line) {
  std::vector<View> views = std::exchange(views_, {});
  View& from = views[0];
  View& to = views[1];
  for (std::size_t i = 0; i < from.axes.size(); ++i) {
    if (from.axes[i].extent == to.axes[i].extent) continue;
    fail(Code::CoreException, "line {}: a copy of {} elements into {}, along axis {}", line,
         from.axes[i].extent, to.axes[i].extent, i);
  }
  const Place* const source = check_bounds(from, "a read", line);
  const Place* const destination = check_bounds(to, "a write", line);
  Users* const readers = users_of(source);
  Users* const writers = users_of(destination);

  std::int64_t run = from.element;
  while (!from.axes.empty() && from.axes.back().stride == run && to.axes.back().stride == run) {
    run *= from.axes.back().extent;
    from.axes.pop_back();
    to.axes.pop_back();
  }
  const auto walk = [&](const auto& self, std::size_t depth, const std::byte* read,
                        std::byte* written) -> void {
    if (depth < from.axes.size()) {
      for (std::int64_t i = 0; i < from.axes[depth].extent; ++i)
        self(self, depth + 1, read + i * from.axes[depth].stride, written + i * to.axes[depth].stride);
      return;
    }
    if (readers != nullptr) note_read(*readers, read - source->start, run, line);
    if (writers != nullptr)
      note_write(*writers, *destination, written - destination->start, {read, read + run}, line);
    std::memmove(written, read, run);
  };
  if (run != 0) walk(walk, 0, from.base + from.offset, to.base + to.offset);
}

}  // namespace frit::sim::npu
