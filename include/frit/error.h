#pragma once

// The exceptions that frit throws.

#include <stdexcept>

namespace frit {

/// The base of them all.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument has the right type and a wrong value.
class ValueError : public Error {
 public:
  using Error::Error;
};

/// Shapes that do not fit the op or each other.
class ShapeError : public ValueError {
 public:
  using ValueError::ValueError;
};

/// An axis number out of range.
class AxisError : public ValueError {
 public:
  using ValueError::ValueError;
};

/// A job beyond one of frit's stated limits.
class LimitError : public ValueError {
 public:
  using ValueError::ValueError;
};

/// A schedule that would break a dependence, cannot be turned into code, or is for another kernel.
class ScheduleError : public ValueError {
 public:
  using ValueError::ValueError;
};

/// An op or a dtype that the chosen device lacks, though others have it.
class UnsupportedError : public ValueError {
 public:
  using ValueError::ValueError;
};

/// A dtype that the op does not take.
class TypeError : public Error {
 public:
  using Error::Error;
};

/// An index out of range.
class IndexError : public Error {
 public:
  using Error::Error;
};

/// An allocation failed.
class MemoryError : public Error {
 public:
  using Error::Error;
};

/// An accelerator, or a library that frit needs for it, is missing or has failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// A bug in frit.
class InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace frit
