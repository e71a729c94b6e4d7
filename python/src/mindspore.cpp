// Runs MindSpore's fused kernels. Each kernel's library, which frit/_mindspore/library.py writes, jumps here.
//
// This runs on MindSpore's threads, without the GIL, and possibly in a process that never imported frit.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <exception>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "bindings.h"
#include "frit/composite.h"
#include "frit/error.h"
#include "frit/program.h"
#include "graph/body.h"
#include "runtime/executable.h"
#include "small_vector.h"
#include "support/allocator.h"
#include "support/interrupt.h"

namespace frit::python {
namespace {

/// Makes a value when it is first needed. Racing threads each make one, so no lock is held across a fork.
template <typename T, typename Make>
const T& made_once(std::atomic<const T*>& place, Make make) {
  const T* known = place.load(std::memory_order_acquire);
  if (known != nullptr) [[likely]]
    return *known;
  std::unique_ptr<const T> made(new T(make()));
  return place.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

/// A composite kernel as a function of MindSpore's addresses: those of its inputs, and then of its outputs.
class HostedKernel {
 public:
  explicit HostedKernel(std::string_view json) {
    const Composite composite = Composite::parse(json, "its file");
    name_ = composite.name();
    options_.packs_large = composite.is_parallel();
    options_.has_aligned_results = false;

    std::vector<Value> arguments;
    for (auto [name, dtype, shape, is_complex] : composite.inputs()) {
      if (std::ranges::count(shape, -1) > 0)
        throw ValueError("it has a shape that is known only at run time");
      if (is_complex) shape.push_back(2);
      arguments.push_back(graph_.input(name, dtype, shape));
    }
    num_inputs_ = arguments.size();
    const auto [outputs, stores] = composite.apply(graph_, arguments);
    num_addresses_ = num_inputs_ + outputs.size();
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (const std::optional<Value>& value = outputs[i]) add_result(*value, num_inputs_ + i);
    }
    for (std::size_t i = 0; i < stores.size(); ++i) {
      if (const std::optional<Value>& value = stores[i]) {
        options_.updates.push_back({results_.size(), i});
        add_result(*value, i);
      }
    }
    is_direct_ = options_.updates.empty() && results_.size() == outputs.size();
    if (!options_.updates.empty()) overlaps_ = check_of_all_addresses();
  }

  ~HostedKernel() {
    delete in_place_;
    delete copying_;
  }
  HostedKernel(const HostedKernel&) = delete;
  HostedKernel& operator=(const HostedKernel&) = delete;

  [[nodiscard]] const std::string& name() const { return name_; }

  [[nodiscard]] const Program& in_place() const {
    return made_once(in_place_, [&] { return compile(graph_, options_); });
  }

  void run(void* const* addresses) const {
    const std::span<const void* const> all(addresses, num_addresses_);
    if (is_direct_)
      return in_place().run_unchecked(all.first(num_inputs_), {addresses + num_inputs_, results_.size()});
    if (overlaps_.find(all, {}) >= 0) return run_copying(addresses);
    SmallVector<void*, 32> outputs;
    for (const Result& result : results_) outputs.push_back(addresses[result.place]);
    in_place().run_unchecked(all.first(num_inputs_), outputs.items());
  }

  /// Fills the outputs with NaN, or -1, so that nothing computed from them looks right. Inputs stay intact.
  void poison(void* const* addresses) const {
    for (const Result& result : results_) {
      if (result.place >= num_inputs_)
        std::memset(addresses[result.place], result.is_bool ? 1 : -1, result.bytes);
    }
  }

 private:
  struct Result {
    std::size_t place;  ///< Among the addresses.
    std::size_t bytes;
    bool is_bool;
  };

  void add_result(const Value& value, std::size_t place) {
    graph_.output(value);
    const std::size_t bytes = num_elements(value.shape()) * size_of(value.dtype());
    results_.push_back({place, bytes, value.dtype() == DType::Bool});
  }

  /// A graph can pass one parameter twice, or take the result of a store to be the parameter itself.
  [[nodiscard]] runtime::OverlapCheck check_of_all_addresses() const {
    const graph::Body& body = graph_.body();
    std::vector<runtime::OverlapCheck::ByteRange> ranges;
    for (std::size_t place = 0; place < num_addresses_; ++place) {
      const auto written = std::ranges::find(results_, place, &Result::place);
      std::int64_t bytes = written != results_.end() ? static_cast<std::int64_t>(written->bytes) : 0;
      if (place < num_inputs_) {
        const graph::Node& input = body[body.inputs()[place].node];
        bytes = num_elements(input.shape) * size_of(input.dtype);
      }
      if (bytes > 0) ranges.push_back({place, 0, bytes, written != results_.end()});
    }
    return runtime::OverlapCheck(std::move(ranges));
  }

  /// Computes every result before it writes any, so that all reads see the old contents.
  void run_copying(void* const* addresses) const {
    const Program& program = made_once(copying_, [&] {
      CompileOptions options = options_;
      options.updates.clear();
      return compile(graph_, options);
    });
    std::vector<Allocation> blocks;
    std::vector<void*> outputs;
    outputs.reserve(results_.size());
    for (const Result& result : results_)
      outputs.push_back(blocks.emplace_back(allocate(result.bytes, Lifetime::Call)).get());
    program.run_unchecked({addresses, num_inputs_}, outputs);
    for (std::size_t i = 0; i < results_.size(); ++i)
      std::memcpy(addresses[results_[i].place], outputs[i], results_[i].bytes);
  }

  std::string name_;
  Graph graph_;
  CompileOptions options_;
  std::size_t num_inputs_ = 0;
  std::size_t num_addresses_ = 0;
  std::vector<Result> results_;  ///< The outputs but for placeholders, and then the stores.
  bool is_direct_ = false;       ///< Whether the results are exactly the outputs.
  runtime::OverlapCheck overlaps_;
  mutable std::atomic<const Program*> in_place_ = nullptr;
  mutable std::atomic<const Program*> copying_ = nullptr;
};

/// The writable data of one kernel's library. The JSON follows it.
struct Slot {
  std::atomic<const HostedKernel*> kernel;
  std::uint64_t json_bytes;
};

/// A failure on its way to Python's main thread. It is static, because memory may be what ran out.
struct Failure {
  std::atomic<bool> is_pending = false;
  bool is_of_memory = false;
  std::array<char, 1024> message{};
};

constinit Failure failure;

int raise_failure(void* /*unused*/) {
  const nb::object message = nb::steal(
      PyUnicode_DecodeUTF8(failure.message.data(),
                           static_cast<Py_ssize_t>(std::strlen(failure.message.data())), "backslashreplace"));
  if (message) PyErr_SetObject(failure.is_of_memory ? PyExc_MemoryError : PyExc_RuntimeError, message.ptr());
  failure.is_pending = false;
  return -1;
}

/// MindSpore hears of no failure. So it is printed, and raised in the user's code as a signal's would be.
void report(const HostedKernel* kernel, const char* cause, bool is_of_memory) noexcept {
  if (failure.is_pending.exchange(true)) return;
  failure.is_of_memory = is_of_memory;
  std::snprintf(failure.message.data(), failure.message.size(),
                "frit could not run MindSpore's kernel %.200s, so the results of this step are invalid: %s",
                kernel != nullptr ? kernel->name().c_str() : "", cause);
  std::fprintf(stderr, "%s\n", failure.message.data());
  if (Py_IsInitialized() == 0 || Py_AddPendingCall(raise_failure, nullptr) != 0) failure.is_pending = false;
}

void launch_hosted(void* const* addresses, Slot& slot) noexcept {
  const Uninterrupted uninterrupted;  // A signal handler's exception could not get through MindSpore.
  const HostedKernel* kernel = nullptr;
  const auto fail = [&](const char* cause, bool is_of_memory) {
    if (kernel != nullptr) kernel->poison(addresses);
    report(kernel, cause, is_of_memory);
  };
  try {
    kernel = &made_once(slot.kernel, [&] {
      return HostedKernel({reinterpret_cast<const char*>(&slot + 1), slot.json_bytes});
    });
    kernel->run(addresses);
  } catch (const MemoryError& error) {
    fail(error.what(), true);
  } catch (const std::bad_alloc&) {
    fail("out of memory", true);
  } catch (const std::exception& error) {
    fail(error.what(), false);
  }
}

void compile_for_mindspore(const nb::bytes& json) {
  const std::string_view contents(json.c_str(), json.size());
  const ReleasedGil unlocked;
  static_cast<void>(HostedKernel(contents).in_place());
}

}  // namespace

void bind_mindspore(nb::module_& module) { module.def("compile_for_mindspore", compile_for_mindspore); }

/// `arguments[0]` is MindSpore's table of callbacks, for OpenMP's threads and for memory. frit has its own.
/// Libraries on disk call this, so a change to `Slot` needs another name for it.
extern "C" [[gnu::visibility("default")]] void frit_launch_for_mindspore(void* const* arguments,
                                                                         void* slot) noexcept {
  launch_hosted(arguments + 1, *static_cast<Slot*>(slot));
}

}  // namespace frit::python
