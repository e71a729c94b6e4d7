#include "steps.h"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <span>

#include "accessors.h"
#include "arrays.h"
#include "facts.h"
#include "length/symbols.h"

namespace frit::python {
namespace {

/// A larger dict is not searched for the position of an entry.
constexpr Py_ssize_t kLargestSearched = 2048;

}  // namespace

Binding::Binding(PyObject* holder, PyObject* key, PyObject* expected)
    : kind_(Kind::Lookup), holder_(holder), key_(key), expected_(expected) {
  if (PyFunction_Check(holder)) kind_ = Kind::Code;
  if (PyCell_Check(holder)) kind_ = Kind::Cell;
  if (!PyDict_CheckExact(holder) || PyDict_GET_SIZE(holder) > kLargestSearched) return;
  PyObject* found = nullptr;
  for (Py_ssize_t next = 0; PyDict_Next(holder, &next, &found, nullptr) != 0; position_ = next) {
    if (found == key) {
      kind_ = Kind::Entry;
      return;
    }
  }
}

bool Binding::is_found_again() const {
  PyObject* const found = get_item(holder_, key_);
  if (found == nullptr) PyErr_Clear();
  Py_XDECREF(found);
  return found == expected_;
}

Step::Step(nb::handle step)
    : kind(nb::cast<StepKind>(step.attr("kind"))),
      subject(step.attr("subject").ptr()),
      keywords(step.attr("keywords").is_none() ? nullptr : step.attr("keywords").ptr()),
      resumes(step.attr("resumes").ptr()),
      frees(nb::cast<std::vector<std::size_t>>(step.attr("frees"))) {
  for (const nb::handle operand : step.attr("operands")) {
    const bool is_constant = PyTuple_Check(operand.ptr());
    operands.push_back(is_constant ? Operand{PyTuple_GET_ITEM(operand.ptr(), 0), 0}
                                   : Operand{nullptr, nb::cast<std::size_t>(operand)});
  }
  if (PyCFunction_CheckExact(subject) && PyCFunction_GET_FLAGS(subject) == METH_FASTCALL &&
      keywords == nullptr && operands.size() <= kMostDirectOperands && frees.empty()) {
    direct = reinterpret_cast<Direct>(reinterpret_cast<void*>(PyCFunction_GET_FUNCTION(subject)));
  }
  if (kind == StepKind::Launch) handler = std::make_shared<Handler>(nb::borrow(subject));
  if (kind == StepKind::Measure || kind == StepKind::Lengths)
    measure = nb::cast<const Measure*>(nb::handle(subject));
  if (kind == StepKind::Layout) {
    layout_ = nb::cast<Shape>(nb::handle(subject)[0]);
    units_ = nb::cast<Shape>(nb::handle(subject)[1]);
    dense_dtype_ = dtype_if_dense(layout_);
  }
}

bool Step::is_equal(PyObject* value) const { return is_same(value, subject); }

bool Step::matches(std::span<const std::int64_t> words, std::size_t first, FoundLengths& lengths) const {
  const std::size_t before = lengths.items().size();
  bool is_same = first + words.size() == layout_.size();
  for (std::size_t i = 0; is_same && i < words.size(); ++i) {
    const std::int64_t unit = units_[first + i];
    if (unit == 0) {
      is_same = words[i] == layout_[first + i];
    } else {
      lengths.push_back(unit == 1 ? words[i] : words[i] / unit);
      is_same = lengths.items().back() >= length::Symbols::kLeast;
    }
  }
  if (!is_same) lengths.shrink_to(before);
  return is_same;
}

bool Step::has_layout(PyObject* value, FoundLengths& lengths) const {
  // Most arrays are dense, and have the very dtype object that NumPy keeps for all of their kind.
  if (PyArray_CheckExact(value) && dense_dtype_ == PyArray_DESCR(as_array(value))) {
    PyArrayObject* const array = as_array(value);
    return PyArray_IS_C_CONTIGUOUS(array) && is_element_aligned(array) &&
           matches({PyArray_DIMS(array), static_cast<std::size_t>(PyArray_NDIM(array))}, 2, lengths);
  }
  Layout layout;
  return add_layout(value, layout) && matches(layout.items(), 0, lengths);
}

Steps::Steps(const nb::tuple& given, std::size_t count) : num_registers(count) {
  steps.reserve(given.size());
  for (const nb::handle each : given) {
    const Step& check = steps.emplace_back(each);
    if (steps.size() > 1 && check.kind == StepKind::Same && check.operands[0].constant == nullptr) {
      Step& read = steps[steps.size() - 2];
      const bool is_binding = read.kind == StepKind::Call && is_get_item(read.subject) &&
                              read.operands[0].constant != nullptr && read.operands[1].constant != nullptr;
      if (is_binding && check.operands[0].index == count - 1)
        read.binding = Binding(read.operands[0].constant, read.operands[1].constant, check.subject);
    }
    count += nb::cast<std::size_t>(each.attr("num_results"));
  }
}

}  // namespace frit::python
