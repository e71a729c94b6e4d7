#include "replay.h"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "arrays.h"
#include "casters.h"
#include "facts.h"
#include "gpu_array.h"
#include "handler.h"
#include "steps.h"
#include "support/arith.h"

namespace frit::python {
namespace {

/// The first steps of a function's recordings, by the hash of a call.
struct Roots {
  std::unordered_map<std::size_t, std::pair<nb::object, Steps*>> by_hash;
};

// A recording may refer to the function that holds it, so the garbage collector has to see and clear the
// roots.
int traverse_roots(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (!nb::inst_ready(self)) return 0;
  for (const auto& [hash, root] : nb::inst_ptr<Roots>(self)->by_hash) Py_VISIT(root.first.ptr());
  return 0;
}

int clear_roots(PyObject* self) {
  const auto dropped = std::exchange(nb::inst_ptr<Roots>(self)->by_hash, {});
  return 0;
}

/// The values of one call: the arguments, their keywords, and then the results of the steps in order.
class Registers {
 public:
  explicit Registers(const Arguments& arguments) {
    for (Py_ssize_t i = 0; i < arguments.num_positional + arguments.num_keywords(); ++i)
      values_.push_back(nb::borrow(arguments.values[i]));
    values_.push_back(nb::borrow(arguments.keywords != nullptr ? arguments.keywords : Py_None));
  }

  [[nodiscard]] PyObject* operator[](const Operand& operand) const {
    return operand.constant != nullptr ? operand.constant : values_.items()[operand.index];
  }
  [[nodiscard]] std::size_t size() const { return values_.items().size(); }
  void push_back(nb::object value) { values_.push_back(std::move(value)); }

  void free(const Step& step) {
    for (const std::size_t index : step.frees) values_.replace(index, nb::none());
  }

  /// Moves the values into a list, so that Python can drop each when it is done with it.
  [[nodiscard]] nb::list release() {
    nb::list list;
    for (std::size_t i = 0; i < size(); ++i) {
      list.append(nb::handle(values_.items()[i]));
      values_.replace(i, nb::none());
    }
    return list;
  }

  FoundLengths lengths;

 private:
  BasicReferences<128> values_;
};

PyObject* call_directly(const Step& step, const Registers& registers) {
  std::array<PyObject*, Step::kMostDirectOperands> operands;
  for (std::size_t i = 0; i < step.operands.size(); ++i) operands[i] = registers[step.operands[i]];
  return sleeping_at_exit([&] {
    return step.direct(PyCFunction_GET_SELF(step.subject), operands.data(), std::ssize(step.operands));
  });
}

[[gnu::noinline]] PyObject* call_through_python(const Step& step, Registers& registers) {
  registers.free(step);
  SmallVector<PyObject*, 16> operands;
  for (const Operand& operand : step.operands) operands.push_back(registers[operand]);
  const std::size_t num_keywords = step.keywords != nullptr ? PyTuple_GET_SIZE(step.keywords) : 0;
  return call_python(step.subject, operands.items().data(), operands.items().size() - num_keywords,
                     step.keywords);
}

/// Returns false with a Python exception pending if the call raises one.
bool run_call(const Step& step, Registers& registers) {
  PyObject* const result =
      step.direct != nullptr ? call_directly(step, registers) : call_through_python(step, registers);
  if (result != nullptr) registers.push_back(nb::steal(result));
  return result != nullptr;
}

/// Returns false with a Python exception pending if the program fails. It has then freed no register.
[[gnu::noinline]] bool run_launch(const Step& step, Registers& registers) {
  nb::object results;
  try {
    ArrayInputs inputs;
    for (const Operand& operand : step.operands) step.handler->add_input(inputs, registers[operand]);
    results = sleeping_at_exit([&] { return step.handler->run(inputs, registers.lengths.items()); });
  } catch (...) {
    raise_current_exception();
    return false;
  }
  // A program with one result gives it without a tuple.
  if (PyTuple_CheckExact(results.ptr())) {
    for (const nb::handle result : nb::borrow<nb::tuple>(results)) registers.push_back(nb::borrow(result));
  } else {
    registers.push_back(std::move(results));
  }
  registers.free(step);
  return true;
}

template <typename... Objects>
nb::object ask(nb::handle policy, const char* method, const Objects&... objects) {
  const nb::object function = policy.attr(method);
  const std::array<PyObject*, sizeof...(Objects)> arguments{objects.ptr()...};
  return checked(call_python(function.ptr(), arguments.data(), arguments.size()));
}

/// Hands the call over to Python at a step that has failed, with the pending exception if there is one.
[[gnu::noinline]] nb::object resume(nb::handle policy, const Steps& steps, const Step& step,
                                    Registers& registers) {
  nb::object error = nb::none();
  if (PyErr_Occurred() != nullptr) {
    if (PyErr_ExceptionMatches(step.resumes) == 0) throw nb::python_error();
    error = nb::borrow(nb::python_error().value());
  }
  const CallLengths lengths = registers.lengths.items();
  return ask(policy, "resume", nb::find(steps), nb::int_(&step - steps.steps.data()), registers.release(),
             nb::cast(Shape(lengths.begin(), lengths.end())), error);
}

/// Spreads calls over the roots, by the dtypes and ranks of their arrays. It proves nothing: the steps check
/// whatever they rely on.
std::size_t hash_of(const Arguments& arguments) {
  std::size_t hash = hash_mix(arguments.num_positional, arguments.num_keywords());
  for (Py_ssize_t i = 0; i < arguments.num_positional + arguments.num_keywords(); ++i) {
    PyObject* const value = arguments.values[i];
    if (PyArray_CheckExact(value)) {
      PyArrayObject* const array = as_array(value);
      hash = hash_mix(hash_mix(hash, PyArray_TYPE(array)), PyArray_NDIM(array));
    } else if (Layout layout; Py_TYPE(value) == ArrayClass::type && add_layout(value, layout)) {
      hash = hash_mix(hash_mix(hash, layout[1]), layout.items().size());
    }
  }
  return hash;
}

nb::object key_of(const nb::tuple& values, nb::handle keywords) {
  PyObject* const names = keywords.is_none() ? nullptr : nb::cast<nb::tuple>(keywords).ptr();
  Arguments arguments{PySequence_Fast_ITEMS(values.ptr()), PyTuple_GET_SIZE(values.ptr()), names};
  arguments.num_positional -= arguments.num_keywords();
  return nb::int_(hash_of(arguments));
}

nb::object layout_of(nb::handle value) {
  Layout layout;
  if (!add_layout(value.ptr(), layout)) return nb::none();
  ArrayInputs inputs;
  inputs.add_any(value, true);
  const nb::handle memory = inputs.arrays()[0];
  const std::vector<std::int64_t> words(layout.items().begin(), layout.items().end());
  if (!inputs.has_gpu_arrays() && !is_readable(as_array(memory)))
    return nb::make_tuple(words, dtype_of(PyArray_DESCR(as_array(memory))).value(), nb::none());
  const Tensor tensor = tensor_of(memory);
  return nb::make_tuple(words, tensor.dtype(), tensor.strides());
}

nb::object launch(nb::object handler, const nb::list& arrays, const Shape& lengths) {
  const Handler native(std::move(handler));
  ArrayInputs inputs;
  for (const nb::handle array : arrays) native.add_input(inputs, array);
  return native.run(inputs, lengths);
}

}  // namespace

nb::object replay(nb::handle policy, nb::handle roots, const Arguments& arguments) {
  Registers registers(arguments);
  const std::size_t hash = hash_of(arguments);
  const auto& by_hash = nb::inst_ptr<Roots>(roots)->by_hash;
  const auto found = by_hash.find(hash);
  if (found == by_hash.end() || found->second.second->num_registers != registers.size()) [[unlikely]]
    return ask(policy, "record", nb::int_(hash), registers.release());
  const nb::object held = found->second.first;  // A step may replace this root.
  Steps* const first = found->second.second;
  first->last_use = ++Steps::clock;

  const Steps* steps = first;
  for (const Step* step = steps->steps.data();;) {
    for (; step->binding.is_unchanged(); step += 2) registers.push_back(nb::borrow(step->binding.expected()));
    bool succeeded = false;
    switch (step->kind) {
      case StepKind::Call: succeeded = run_call(*step, registers); break;
      case StepKind::Launch: succeeded = run_launch(*step, registers); break;
      case StepKind::Return: return nb::borrow(registers[step->operands[0]]);
      case StepKind::Measure:
        registers.push_back(step->measure->first(registers.lengths.items()));
        succeeded = true;
        break;
      case StepKind::Lengths: succeeded = step->measure->holds(registers.lengths.items()); break;
      default: succeeded = step->holds(registers[step->operands[0]], registers.lengths);
    }
    if (succeeded) [[likely]] {
      ++step;
    } else if (step->otherwise != nullptr) {
      steps = step->otherwise;
      step = steps->steps.data();
    } else {
      return resume(policy, *steps, *step, registers);
    }
  }
}

void bind_replay(nb::module_& module) {
  nb::enum_<StepKind>(module, "StepKind")
      .value("call", StepKind::Call)
      .value("launch", StepKind::Launch)
      .value("finish", StepKind::Return)
      .value("measure", StepKind::Measure)
      .value("lengths", StepKind::Lengths)
      .value("same", StepKind::Same)
      .value("type", StepKind::Type)
      .value("layout", StepKind::Layout);
  nb::class_<Steps>(module, "Steps")
      .def(nb::init<const nb::tuple&, std::size_t>())
      .def("attach", [](Steps& steps, std::size_t index,
                        const Steps& other) { steps.steps.at(index).otherwise = &other; })
      .def_ro("last_use", &Steps::last_use);
  static auto slots = std::to_array<PyType_Slot>({{Py_tp_traverse, reinterpret_cast<void*>(traverse_roots)},
                                                  {Py_tp_clear, reinterpret_cast<void*>(clear_roots)},
                                                  {}});
  // Dropping a root can run Python code, so that happens only once the map is consistent again.
  nb::class_<Roots>(module, "Roots", nb::type_slots(slots.data()))
      .def(nb::init<>())
      .def("put",
           [](Roots& roots, std::size_t hash, const nb::object& steps) {
             const auto dropped = std::exchange(roots.by_hash[hash], {steps, nb::cast<Steps*>(steps)});
           })
      .def("remove", [](Roots& roots, std::size_t hash) { const auto dropped = roots.by_hash.extract(hash); })
      .def("values", [](const Roots& roots) {
        std::vector<nb::object> values;
        values.reserve(roots.by_hash.size());
        for (const auto& [hash, root] : roots.by_hash) values.push_back(root.first);
        return values;
      });
  module.def("key_of", key_of, nb::arg(), nb::arg().none());
  module.def("layout_of", layout_of, nb::arg().none());
  module.def("launch", launch);
  module.def(
      "passing",
      [](nb::handle check, nb::handle value) -> std::optional<Shape> {
        FoundLengths lengths;
        if (!Step(check).holds(value.ptr(), lengths)) return std::nullopt;
        return Shape(lengths.items().begin(), lengths.items().end());
      },
      nb::arg(), nb::arg().none());
}

}  // namespace frit::python
