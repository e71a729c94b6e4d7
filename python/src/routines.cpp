// Compiling and running routines. frit/_routines writes them, and chooses the code for each call.

#include <nanobind/stl/array.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "casters.h"
#include "cpu/compile.h"
#include "cpu/target.h"
#include "driver/code_cache.h"
#include "frit/program.h"
#include "graph/body.h"
#include "runtime/routine_run.h"
#include "runtime/threads.h"
#include "support/format.h"
#include "transform/transforms.h"

namespace frit::python {
namespace {

using loop::RoutineOp;
using runtime::RoutineCode;
using runtime::RoutineRun;
using Words = std::vector<std::int64_t>;

/// The fields of `loop::RoutineInst`, with no dtype for a pointer.
using Encoded = std::vector<std::vector<
    std::tuple<RoutineOp, std::optional<DType>, std::vector<std::int32_t>, std::int64_t, std::string>>>;

loop::Routine decoded(const Encoded& functions) {
  loop::Routine routine;
  for (const auto& function : functions) {
    routine.emplace_back();
    for (const auto& [op, dtype, operands, number, name] : function)
      routine.back().push_back({op, dtype.value_or(DType::I64), !dtype, operands, number, name});
  }
  return routine;
}

std::unique_ptr<RoutineCode> compiled_routine(const Encoded& functions) {
  const loop::Routine routine = decoded(functions);
  const Target target = cpu::find_target();
  std::string key = text("routine {} {} {}", target.triple, target.cpu, target.features);
  for (const auto& function : routine) {
    key += '\n';
    for (const auto& [op, dtype, is_pointer, operands, number, name] : function) {
      key += text("{} {} {} {} {};", static_cast<int>(op), is_pointer ? -1 : static_cast<int>(dtype),
                  join(operands, ",", [](std::int32_t id) { return std::to_string(id); }), number, name);
    }
  }
  const auto compile = [&](std::size_t) { return cpu::compile_object(routine, target); };
  const auto load = [&](std::size_t, const std::string& object) {
    return std::make_shared<const cpu::Code>(object, routine.size());
  };
  const auto code = driver::find_or_compile<cpu::Code>(Device(), {key}, {compile, load}).front();
  auto result = std::make_unique<RoutineCode>(routine.size(), code);
  for (std::size_t i = 0; i < routine.size(); ++i) result->functions[i].entry = code->entry(i);
  return result;
}

Report routine_report(const Encoded& functions, std::vector<std::string> ops, std::string listing,
                      std::vector<std::string> notes) {
  const Target target = cpu::find_target();
  KernelReport kernel{.ops = std::move(ops),
                      .stages = std::move(listing),
                      .schedule = {},
                      .source = cpu::llvm_source(decoded(functions), target),
                      .cuts = {},
                      .notes = std::move(notes)};
  return {.target = target.name, .kernels = {std::move(kernel)}};
}

/// An array gives its address, its extents and its strides in elements, and a number its bits.
std::optional<Words> words_of(const nb::tuple& arguments) {
  Words words;
  for (const nb::handle argument : arguments) {
    if (PyArray_Check(argument.ptr())) {
      PyArrayObject* const array = as_array(argument);
      if (!is_readable(array)) return std::nullopt;
      words.push_back(reinterpret_cast<std::int64_t>(PyArray_DATA(array)));
      words.insert(words.end(), PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array));
      for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
        const bool has_stride = PyArray_DIM(array, axis) > 1 && PyArray_SIZE(array) > 0;
        words.push_back(has_stride ? PyArray_STRIDE(array, axis) / PyArray_ITEMSIZE(array) : 1);
      }
    } else if (PyFloat_Check(argument.ptr())) {
      words.push_back(std::bit_cast<std::int64_t>(PyFloat_AS_DOUBLE(argument.ptr())));
    } else if (PyLong_Check(argument.ptr())) {
      int overflow = 0;
      words.push_back(PyLong_AsLongLongAndOverflow(argument.ptr(), &overflow));
      if (overflow != 0) return std::nullopt;
    } else {
      const Scalar number = scalar_of(argument).value();
      words.push_back(is_signed_int(number.dtype()) ? number.to_int()
                                                    : static_cast<std::int64_t>(number.bits()));
    }
  }
  return words;
}

/// A finished run, with the words that it left.
struct Finished {
  Finished(const RoutineCode& code, Words given, std::int64_t num_variables, std::int64_t most_remembered)
      : words(std::move(given)), run(code, words, num_variables, most_remembered) {}

  Words words;
  RoutineRun run;
};

/// The elements of a dense ndarray that is known to hold `T`.
template <typename T>
std::span<T> elements_of(nb::handle array) {
  return {static_cast<T*>(PyArray_DATA(as_array(array))),
          static_cast<std::size_t>(PyArray_SIZE(as_array(array)))};
}

void sweep_back(const Finished& finished, nb::handle numbers, nb::handle seeds, nb::handle gradients,
                nb::handle is_reached) {
  finished.run.pull_back(elements_of<const std::int64_t>(numbers), elements_of<const double>(seeds),
                         elements_of<double>(gradients), elements_of<bool>(is_reached));
}

nb::object copy_from(std::int64_t address, DType dtype, const Shape& shape) {
  nb::object result = new_result(dtype, shape);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  std::memcpy(PyArray_DATA(as_array(result)), reinterpret_cast<void*>(address),
              PyArray_NBYTES(as_array(result)));
  return result;
}

Graph primitives_of(const Graph& graph) {
  const runtime::DefaultFloatMode float_mode;
  return transform::simplify(transform::expand(graph));
}

}  // namespace

void bind_routines(nb::module_& module) {
  constexpr auto kNames =
      std::to_array({"constant", "argument", "result", "begin",    "end",  "apply", "exact", "overflows",
                     "total",    "library",  "draw",   "choose",   "same", "load",  "store", "remember",
                     "stack",    "reserve",  "record", "variable", "get",  "set",   "label", "jump",
                     "leave",    "check",    "wrap",   "poll",     "hand", "spread"});
  static_assert(kNames.size() == static_cast<std::size_t>(RoutineOp::Spread) + 1);
  nb::enum_<RoutineOp> ops(module, "RoutineOp");
  for (std::size_t i = 0; i < kNames.size(); ++i) ops.value(kNames[i], static_cast<RoutineOp>(i));

  const nb::class_<RoutineCode> code(module, "RoutineCode");
  nb::class_<Finished>(module, "RoutineRun")
      .def(nb::init<const RoutineCode&, Words, std::int64_t, std::int64_t>(), WithoutGil())
      .def_ro("words", &Finished::words)
      .def_prop_ro("failure", [](const Finished& finished) { return finished.run.failure(); })
      .def_prop_ro("trips", [](const Finished& finished) { return finished.run.trips(); })
      .def("pull_back", sweep_back);
  module.def("compile_routine", compiled_routine, WithoutGil());
  module.def("routine_report", routine_report, WithoutGil());
  module.def("words_of", words_of);
  module.def("copy_from", copy_from);
  module.def("primitives_of", primitives_of);
}

}  // namespace frit::python
