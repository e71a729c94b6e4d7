#include "replay.h"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "arrays.h"
#include "casters.h"
#include "facts.h"
#include "gpu_array.h"
#include "handler.h"
#include "support/arith.h"

namespace frit::python {
namespace {

enum class StepKind : std::uint8_t { Call, Launch, Return, Same, Type, Layout };

/// A constant, or else the number of a register.
struct Operand {
  PyObject* constant;
  std::size_t index;
};

class Steps;

/// The native view of a `frit._recording.tape.Step`, which keeps the objects here alive.
struct Step {
  explicit Step(nb::handle step)
      : kind(nb::cast<StepKind>(step.attr("kind"))),
        resumes(nb::cast<bool>(step.attr("resumes"))),
        subject(step.attr("subject").ptr()),
        keywords(step.attr("keywords").is_none() ? nullptr : step.attr("keywords").ptr()),
        frees(nb::cast<std::vector<std::size_t>>(step.attr("frees"))) {
    for (const nb::handle operand : step.attr("operands")) {
      const bool is_constant = PyTuple_Check(operand.ptr());
      operands.push_back(is_constant ? Operand{PyTuple_GET_ITEM(operand.ptr(), 0), 0}
                                     : Operand{nullptr, nb::cast<std::size_t>(operand)});
    }
    if (kind == StepKind::Launch) handler = std::make_shared<Handler>(nb::borrow(subject));
    if (kind == StepKind::Layout) layout = nb::cast<std::vector<std::int64_t>>(nb::handle(subject));
  }

  StepKind kind;
  bool resumes;
  PyObject* subject;
  PyObject* keywords;
  std::vector<Operand> operands;
  std::vector<std::size_t> frees;
  std::vector<std::int64_t> layout;
  std::shared_ptr<const Handler> handler;
  const Steps* otherwise = nullptr;  ///< Where a failed check goes on.
};

/// One straight run of steps. Python's subclass owns the steps and the runs that are attached to it.
class Steps {
 public:
  Steps(const nb::tuple& given, std::size_t count) : num_arguments(count) {
    steps.reserve(given.size());
    for (const nb::handle step : given) steps.emplace_back(step);
  }

  std::vector<Step> steps;
  std::size_t num_arguments;
  std::uint64_t last_use = ++clock;
  static inline std::uint64_t clock = 0;
};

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

 private:
  BasicReferences<128> values_;
};

bool holds(const Step& check, PyObject* value) {
  if (check.kind == StepKind::Same) return value == check.subject || is_same(value, check.subject);
  if (check.kind == StepKind::Type) return reinterpret_cast<PyObject*>(Py_TYPE(value)) == check.subject;
  Layout layout;
  return add_layout(value, layout) && std::ranges::equal(layout.items(), check.layout);
}

/// Returns false with a Python exception pending if the call raises one.
bool run_call(const Step& step, Registers& registers) {
  registers.free(step);
  SmallVector<PyObject*, 16> operands;
  for (const Operand& operand : step.operands) operands.push_back(registers[operand]);
  const std::size_t num_keywords = step.keywords != nullptr ? PyTuple_GET_SIZE(step.keywords) : 0;
  PyObject* const result =
      call_python(step.subject, operands.items().data(), operands.items().size() - num_keywords, step.keywords);
  if (result != nullptr) registers.push_back(nb::steal(result));
  return result != nullptr;
}

/// Returns false with a Python exception pending if the program fails. It has then freed no register.
bool run_launch(const Step& step, Registers& registers) {
  nb::object results;
  try {
    ArrayInputs inputs;
    for (const Operand& operand : step.operands) inputs.add(registers[operand]);
    results = sleeping_at_exit([&] { return step.handler->run(inputs); });
  } catch (...) {
    raise_current_exception();
    return false;
  }
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(results.ptr()); ++i)
    registers.push_back(nb::borrow(PyTuple_GET_ITEM(results.ptr(), i)));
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
nb::object resume(nb::handle policy, const Steps& steps, const Step& step, Registers& registers) {
  nb::object error = nb::none();
  if (PyErr_Occurred() != nullptr) {
    if (!step.resumes) throw nb::python_error();
    error = nb::borrow(nb::python_error().value());
  }
  return ask(policy, "resume", nb::find(steps), nb::int_(&step - steps.steps.data()), registers.release(), error);
}

/// Spreads calls over the roots. It proves nothing: the steps check whatever they rely on.
std::size_t hash_of(const Arguments& arguments) {
  std::size_t hash = hash_mix(arguments.num_positional, arguments.num_keywords());
  for (Py_ssize_t i = 0; i < arguments.num_positional + arguments.num_keywords(); ++i) {
    PyObject* const value = arguments.values[i];
    if (PyArray_CheckExact(value)) {
      PyArrayObject* const array = as_array(value);
      hash = hash_mix(hash, PyArray_TYPE(array));
      for (int axis = 0; axis < PyArray_NDIM(array); ++axis) hash = hash_mix(hash, PyArray_DIM(array, axis));
    } else if (Layout layout; Py_TYPE(value) == ArrayClass::type && add_layout(value, layout)) {
      for (const std::int64_t word : layout.items()) hash = hash_mix(hash, word);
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
  inputs.add(value);
  const Tensor tensor = tensor_of(inputs.arrays()[0]);
  const std::vector<std::int64_t> words(layout.items().begin(), layout.items().end());
  return nb::make_tuple(words, tensor.dtype(), tensor.strides());
}

nb::object launch(nb::object handler, const nb::list& arrays) {
  ArrayInputs inputs;
  for (const nb::handle array : arrays) inputs.add(array);
  return Handler(std::move(handler)).run(inputs);
}

}  // namespace

nb::object replay(nb::handle policy, nb::handle roots, const Arguments& arguments) {
  Registers registers(arguments);
  const nb::object key = checked(PyLong_FromSize_t(hash_of(arguments)));
  const nb::object root = nb::borrow(PyDict_GetItemWithError(roots.ptr(), key.ptr()));
  Steps* const first = root ? nb::inst_ptr<Steps>(root) : nullptr;
  if (first == nullptr || first->num_arguments != registers.size()) [[unlikely]]
    return ask(policy, "record", key, registers.release());
  first->last_use = ++Steps::clock;

  const Steps* steps = first;
  for (const Step* step = steps->steps.data();;) {
    bool succeeded = false;
    switch (step->kind) {
      case StepKind::Call: succeeded = run_call(*step, registers); break;
      case StepKind::Launch: succeeded = run_launch(*step, registers); break;
      case StepKind::Return: return nb::borrow(registers[step->operands[0]]);
      default: succeeded = holds(*step, registers[step->operands[0]]);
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
      .value("same", StepKind::Same)
      .value("type", StepKind::Type)
      .value("layout", StepKind::Layout);
  nb::class_<Steps>(module, "Steps")
      .def(nb::init<const nb::tuple&, std::size_t>())
      .def("attach",
           [](Steps& steps, std::size_t index, const Steps& other) { steps.steps.at(index).otherwise = &other; })
      .def_ro("last_use", &Steps::last_use);
  module.def("key_of", key_of, nb::arg(), nb::arg().none());
  module.def("layout_of", layout_of, nb::arg().none());
  module.def("launch", launch);
  module.def(
      "holds", [](nb::handle check, nb::handle value) { return holds(Step(check), value.ptr()); }, nb::arg(),
      nb::arg().none());
}

}  // namespace frit::python
