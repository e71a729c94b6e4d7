#pragma once

// Each function gives any bytes to one of frit's readers, and takes what is accepted through the compiler. It
// returns whether they were accepted. It throws if frit is at fault: for an internal or foreign exception, a
// message that Python cannot decode, or a wrong result.

#include <array>
#include <string_view>

namespace frit::fuzzers {

bool composite(std::string_view source);
bool hint(std::string_view source);
/// A schedule or a tuning file. In place of an "id" it has the name of one of the samples in parsers.cpp.
bool schedule(std::string_view source);
/// Subscripts, which may be followed by shapes with a digit for each axis: "ij,jk|23,34".
bool einsum(std::string_view source);

struct Parser {
  std::string_view name;
  bool (*feed)(std::string_view);
};

inline constexpr std::array<Parser, 4> kParsers{
    {{"composite", composite}, {"hint", hint}, {"schedule", schedule}, {"einsum", einsum}}};

}  // namespace frit::fuzzers
