#include "handler.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "arrays.h"
#include "gil.h"
#include "gpu_array.h"
#include "gpu_inputs.h"
#include "support/check.h"

namespace frit::python {
namespace {

/// A program shorter than this, some tens of microseconds, keeps the GIL. Taking it back from a busy thread
/// would cost far more than the run.
constexpr std::int64_t kCyclesWorthReleasingGil = 100'000;

using Objects = std::span<PyObject* const>;

Objects items_of(nb::handle tuple) {
  return {PySequence_Fast_ITEMS(tuple.ptr()), static_cast<std::size_t>(PyTuple_GET_SIZE(tuple.ptr()))};
}

nb::object as_frit_array(nb::handle array) {
  nb::object result = checked(ArrayClass::type->tp_alloc(ArrayClass::type, 0));
  ArrayClass::slot_of(result.ptr()) = array.inc_ref().ptr();
  return result;
}

/// Builds a call's result, with its containers, from a `frit._base.trees.Recipe`.
class Assembler {
 public:
  Assembler(Objects results, Objects arguments, CallLengths lengths, bool returns_numpy)
      : results_(results), arguments_(arguments), lengths_(lengths), returns_numpy_(returns_numpy) {}

  [[nodiscard]] nb::object assemble(PyObject* recipe) const {
    if (PyLong_CheckExact(recipe)) return array(PyLong_AsSsize_t(recipe));
    if (!PyTuple_CheckExact(recipe)) return nb::cast<const Measure&>(nb::handle(recipe)).first(lengths_);
    PyObject* make = PyTuple_GET_ITEM(recipe, 0);
    PyObject* contents = PyTuple_GET_ITEM(recipe, 1);
    if (make == Py_None) return nb::borrow(contents);

    const Py_ssize_t count = PyTuple_GET_SIZE(contents);
    nb::object parts = checked(PyTuple_New(count));
    for (Py_ssize_t i = 0; i < count; ++i) {
      PyTuple_SET_ITEM(parts.ptr(), i, assemble(PyTuple_GET_ITEM(contents, i)).release().ptr());
    }
    if (make == reinterpret_cast<PyObject*>(&PyTuple_Type)) return parts;
    return checked(PyObject_CallOneArg(make, parts.ptr()));
  }

 private:
  [[nodiscard]] nb::object array(Py_ssize_t index) const {
    if (index < 0) return nb::borrow(arguments_[~index]);
    const nb::handle result = results_[index];
    if (!returns_numpy_) return as_frit_array(result);
    if (PyArray_NDIM(as_array(result)) > 0) return nb::borrow(result);
    return checked(PyArray_Return(as_array(result.inc_ref())));
  }

  Objects results_;
  Objects arguments_;
  CallLengths lengths_;
  bool returns_numpy_;
};

}  // namespace

Compiled::Compiled(const Graph& graph, const CompileOptions& options)
    : device(options.device), family_(graph, options) {
  for (const Update& update : options.updates) updated.push_back(update.argument);
}

Compiled::Chosen::Chosen(const Compiled& compiled, CallLengths lengths)
    : executable(compiled.family_.find(lengths, slots)), num_updates(compiled.updated.size()) {
  if (executable) [[likely]]
    return;
  {
    const GpuQueue queue(compiled.device);  // In a capture, it keeps new code from being loaded.
    const ReleasedGil unlocked;
    executable = compiled.family_.compile(lengths, slots);
  }
  compiled.family_.add(executable);
}

bool Compiled::Chosen::is_worth_releasing_gil() const {
  return slots[executable->cycles] >= kCyclesWorthReleasingGil;
}

Tensors Compiled::Chosen::run_on_gpu(std::span<const void* const> inputs, Stream stream) const {
  Tensors tensors;
  tensors.reserve(results().size());
  SmallVector<void*, 32> outputs;
  for (const runtime::Result& result : results())
    outputs.push_back(
        tensors.emplace_back(result.dtype, result.shape_in(slots), executable->device, stream).data());
  for (std::size_t i = 0; i < num_updates; ++i) outputs.push_back(nullptr);
  runtime::run({*executable, slots, inputs, outputs.items(), {.stream = stream}});
  return tensors;
}

Handler::Handler(nb::object handler)
    : self_(std::move(handler)),
      answer_(self_.attr("answer")),
      compiled_(nb::isinstance<Compiled>(answer_) ? nb::cast<const Compiled*>(answer_) : nullptr),
      constants_(items_of(self_.attr("constants"))),
      is_raw_(items_of(self_.attr("is_raw"))),
      recipe_(self_.attr("recipe")),
      returns_numpy_(nb::cast<bool>(self_.attr("returns_numpy"))) {}

template <typename Visit>
void Handler::for_each_input(const ArrayInputs& given, Visit visit) const {
  const Objects arrays = given.arrays();
  for (std::size_t position = 0, next = 0; position < std::max(constants_.size(), arrays.size());
       ++position) {
    const bool is_constant = !constants_.empty() && constants_[position] != Py_None;
    visit(is_constant ? constants_[position] : arrays[next++], is_constant);
  }
}

bool Handler::can_write(const ArrayInputs& given) const {
  if (given.has_copies()) return false;
  SmallVector<PyObject*, 32> inputs;
  for_each_input(given, [&](PyObject* array, bool) { inputs.push_back(array); });
  return std::ranges::all_of(compiled_->updated, [&](std::size_t position) {
    PyObject* const array = inputs[position];
    if (const GpuArray* const on_gpu = GpuArray::from(array)) return on_gpu->is_writable();
    return compiled_->device.is_cpu() && PyArray_ISWRITEABLE(as_array(array));
  });
}

nb::object Handler::run_copying(const ArrayInputs& given, CallLengths lengths) const {
  return Handler(self_.attr("copying")()).run(given, lengths);
}

nb::object Handler::run(const ArrayInputs& given, CallLengths lengths) const {
  if (compiled_ == nullptr) [[unlikely]] {
    const Objects arguments = given.originals();
    const nb::object answer = !lengths.empty() && nb::hasattr(answer_, "at_lengths")
                                  ? answer_.attr("at_lengths")(Shape(lengths.begin(), lengths.end()))
                                  : nb::borrow(answer_);
    return checked(call_python(answer.ptr(), arguments.data(), arguments.size()));
  }
  if (!compiled_->updated.empty() && !can_write(given)) return run_copying(given, lengths);
  if (!compiled_->device.is_cpu()) return run_on_gpu(given, lengths);
  if (given.has_gpu_arrays()) [[unlikely]]
    internal_error("a program for the CPU was given an array on a GPU");
  SmallVector<const void*, 32> inputs;
  for_each_input(given, [&](PyObject* array, bool) { inputs.push_back(PyArray_DATA(as_array(array))); });
  const Compiled::Chosen chosen(*compiled_, lengths);
  if (chosen.has_overlap(inputs.items())) return run_copying(given, lengths);

  SmallVector<void*, 32> outputs;
  References results;
  for (const runtime::Result& result : chosen.results()) {
    SmallVector<std::int64_t, 8> shape;
    for (const runtime::Number extent : result.shape) shape.push_back(chosen.slots[extent]);
    results.push_back(new_result(result.dtype, shape.items()));
    outputs.push_back(PyArray_DATA(as_array(results.items().back())));
  }
  for (std::size_t i = 0; i < chosen.num_updates; ++i) outputs.push_back(nullptr);

  {
    std::optional<ReleasedGil> unlocked;
    if (chosen.is_worth_releasing_gil()) unlocked.emplace();
    runtime::run({*chosen.executable, chosen.slots, inputs.items(), outputs.items(), {}});
  }
  return Assembler(results.items(), given.originals(), lengths, returns_numpy_).assemble(recipe_.ptr());
}

nb::object Handler::run_on_gpu(const ArrayInputs& given, CallLengths lengths) const {
  const Compiled::Chosen chosen(*compiled_, lengths);
  const GpuQueue queue(compiled_->device);
  GpuInputs inputs(queue);
  uploads_.resize(constants_.size());
  std::size_t next_upload = 0;
  for_each_input(given, [&](PyObject* array, bool is_constant) {
    is_constant ? inputs.add_constant(array, uploads_[next_upload++]) : inputs.add(array);
  });

  std::optional<Tensors> tensors;
  {
    // The driver makes a launch wait when its queue is full.
    const ReleasedGil unlocked;
    const std::span<const void* const> addresses = inputs.addresses();
    if (!chosen.has_overlap(addresses))
      tensors = queue.with_room([&] { return chosen.run_on_gpu(addresses, queue.stream()); });
  }
  if (!tensors) return run_copying(given, lengths);
  References results;
  for (Tensor& tensor : *tensors)
    results.push_back(nb::cast(GpuArray(std::move(tensor), queue.capture_id())));
  return Assembler(results.items(), given.originals(), lengths, false).assemble(recipe_.ptr());
}

}  // namespace frit::python
