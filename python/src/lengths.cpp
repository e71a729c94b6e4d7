#include "lengths.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>

#include <memory>
#include <optional>

#include "frit/error.h"
#include "length/arith.h"
#include "length/formula_writer.h"
#include "length/strides.h"

namespace frit::python {
namespace {

using length::Symbols;

/// A length that varies, which keeps its symbols alive.
struct HeldLength {
  Length length;
  std::shared_ptr<Symbols> symbols;
};

/// Nothing unless it is a length, or an int of 64 bits.
std::optional<Length> as_length(nb::handle object) {
  if (nb::isinstance<HeldLength>(object)) return nb::inst_ptr<HeldLength>(object)->length;
  if (!PyLong_Check(object.ptr())) return std::nullopt;
  int overflow = 0;
  const std::int64_t number = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  return overflow == 0 ? std::optional<Length>(number) : std::nullopt;
}

nb::object pinned(nb::handle object) {
  if (!nb::isinstance<HeldLength>(object)) return nb::borrow(object);
  return nb::int_(std::int64_t{nb::inst_ptr<HeldLength>(object)->length});
}

/// Rounded down, as in Python. Nothing for a division by zero.
std::optional<Length> floor_quotient(Length a, Length b) {
  if (b == 0) return std::nullopt;
  return b > 0 ? floor_div(a, b) : floor_div(-a, -b);
}

using Exact = std::optional<Length> (*)(Length, Length);

/// Defines an operator and its reflection. Where `exact` gives nothing, the length is pinned for `general`.
void define(nb::class_<HeldLength>& type, const std::string& name, binaryfunc general, Exact exact) {
  const auto apply = [=](nb::handle a, nb::handle b) -> nb::object {
    // A traced array takes a length as it is.
    if (nb::hasattr(a, "_window") || nb::hasattr(b, "_window")) return nb::borrow(Py_NotImplemented);
    const std::optional<Length> left = as_length(a);
    const std::optional<Length> right = as_length(b);
    if (const std::optional<Length> result =
            exact != nullptr && left && right ? exact(*left, *right) : std::nullopt)
      return length_to_python(*result);
    return checked(general(pinned(a).ptr(), pinned(b).ptr()));
  };
  type.def(("__" + name + "__").c_str(), [=](nb::handle a, nb::handle b) { return apply(a, b); },
           nb::arg().none());
  type.def(("__r" + name + "__").c_str(), [=](nb::handle b, nb::handle a) { return apply(a, b); },
           nb::arg().none());
}

template <int kOperator, typename Compare>
nb::object compare(nb::handle a, nb::handle b) {
  if (const std::optional<Length> right = as_length(b)) return nb::bool_(Compare()(*as_length(a), *right));
  if (PyLong_Check(b.ptr()))
    return checked(PyObject_RichCompare(nb::int_(0).ptr(), b.ptr(), kOperator));  // It is huge.
  if (PyNumber_Check(b.ptr()) == 0 || nb::hasattr(b, "_window")) return nb::borrow(Py_NotImplemented);
  return checked(PyObject_RichCompare(pinned(a).ptr(), b.ptr(), kOperator));
}

void bind_length(nb::module_& module) {
  nb::class_<HeldLength> type(module, "Length");
  using Result = std::optional<Length>;
  define(type, "add", PyNumber_Add, [](Length a, Length b) -> Result {
    std::int64_t sum = 0;
    return __builtin_add_overflow(a.sample(), b.sample(), &sum) ? Result() : a + b;
  });
  define(type, "sub", PyNumber_Subtract, [](Length a, Length b) -> Result {
    std::int64_t difference = 0;
    return __builtin_sub_overflow(a.sample(), b.sample(), &difference) ? Result() : a - b;
  });
  define(type, "mul", PyNumber_Multiply, [](Length a, Length b) -> Result {
    std::int64_t product = 0;
    return __builtin_mul_overflow(a.sample(), b.sample(), &product) ? Result() : a * b;
  });
  define(type, "floordiv", PyNumber_FloorDivide, floor_quotient);
  define(type, "mod", PyNumber_Remainder, [](Length a, Length b) -> Result {
    const Result quotient = floor_quotient(a, b);
    return quotient ? a - *quotient * b : Result();
  });
  define(type, "divmod", PyNumber_Divmod, nullptr);
  define(type, "lshift", PyNumber_Lshift, nullptr);
  define(type, "rshift", PyNumber_Rshift, nullptr);
  define(type, "and", PyNumber_And, nullptr);
  define(type, "or", PyNumber_Or, nullptr);
  define(type, "xor", PyNumber_Xor, nullptr);
  define(type, "truediv", PyNumber_TrueDivide, nullptr);
  define(type, "pow", [](PyObject* a, PyObject* b) { return PyNumber_Power(a, b, Py_None); }, nullptr);
  type.def("__lt__", compare<Py_LT, std::less<>>, nb::arg().none())
      .def("__le__", compare<Py_LE, std::less_equal<>>, nb::arg().none())
      .def("__gt__", compare<Py_GT, std::greater<>>, nb::arg().none())
      .def("__ge__", compare<Py_GE, std::greater_equal<>>, nb::arg().none())
      .def("__eq__", compare<Py_EQ, std::equal_to<>>, nb::arg().none())
      .def("__ne__", compare<Py_NE, std::not_equal_to<>>, nb::arg().none())
      .def("__neg__", [](const HeldLength& self) { return -self.length; })
      .def("__pos__", [](const HeldLength& self) { return self.length; })
      .def("__abs__", [](const HeldLength& self) { return abs(self.length); })
      .def("__bool__", [](const HeldLength& self) { return self.length != 0; })
      .def("bit_length", [](nb::handle self) { return pinned(self).attr("bit_length")(); })
      .def("__index__", pinned)
      .def("__int__", pinned)
      .def("__float__", [](nb::handle self) { return nb::float_(pinned(self)); })
      .def("__hash__", [](nb::handle self) { return nb::hash(pinned(self)); })
      .def("__repr__", [](nb::handle self) { return nb::repr(pinned(self)); })
      .def("__format__",
           [](nb::handle self, const nb::str& spec) {
             return checked(PyObject_Format(pinned(self).ptr(), spec.ptr()));
           })
      .def_prop_ro("sample", [](const HeldLength& self) { return self.length.sample(); })
      .def_prop_ro(
          "identity",
          [](const HeldLength& self) { return std::bit_cast<std::uintptr_t>(self.length.expression()); })
      .def_ro("symbols", &HeldLength::symbols);
}

Measure measure(const std::shared_ptr<Symbols>& symbols, const Lengths& lengths, int after, int until) {
  length::FormulaWriter writer(symbols);
  writer.add_guards(after, until);
  std::vector<runtime::Number> numbers = writer.numbers(lengths);
  return {writer.formula(), std::move(numbers)};
}

std::optional<Shape> evaluate(const Measure& measure, const Shape& lengths) {
  runtime::Slots slots;
  if (!slots.fill(measure.formula, lengths)) return std::nullopt;
  Shape values;
  values.reserve(measure.numbers.size());
  for (const runtime::Number number : measure.numbers) values.push_back(slots[number]);
  return values;
}

}  // namespace

nb::object Measure::first(CallLengths lengths) const {
  runtime::Slots slots;
  if (!slots.fill(formula, lengths)) throw ShapeError("arithmetic on the lengths of arrays overflows int64");
  return nb::int_(slots[numbers[0]]);
}

bool length_from_python(nb::handle source, Length& length) noexcept {
  if (PyLong_CheckExact(source.ptr()) || nb::isinstance<HeldLength>(source)) {
    const std::optional<Length> found = as_length(source);
    length = found.value_or(0);
    return found.has_value();
  }
  std::int64_t number = 0;
  const bool is_integer = nb::try_cast(source, number);
  length = number;
  return is_integer;
}

nb::object length_to_python(Length length) {
  if (!settled(length).varies()) return nb::int_(length.sample());
  return nb::cast(HeldLength{length, length.expression()->symbols->shared_from_this()});
}

void bind_lengths(nb::module_& module) {
  nb::class_<Measure>(module, "Formula").def("__call__", evaluate);
  nb::class_<Symbols>(module, "Symbols")
      .def(nb::new_([] { return std::make_shared<Symbols>(); }))
      .def("add", &Symbols::add)
      .def("formula", measure)
      .def("isolate",
           [](Symbols& self, const nb::callable& work) {
             nb::object result;
             self.isolate([&] { result = work(); });
             return result;
           })
      .def_prop_ro("samples", [](const Symbols& self) { return self.all().samples(); })
      .def_prop_ro("num_pins", &Symbols::num_pins)
      .def("pin_all", [](const Symbols& self) { return Shape(self.all()); });
  bind_length(module);
  module.def("larger", larger);
  module.def("smaller", smaller);
  module.def("related_strides", length::related_strides);
}

}  // namespace frit::python
