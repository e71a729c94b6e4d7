#pragma once

// The runner calls any function that it is asked to. It first writes a `Greeting`, then answers each `Call`
// on its input with the result. Addresses are the runner's own.

#include <array>
#include <cstdint>

namespace frit::emulation {

using Word = std::uint64_t;

/// The runner inherits this file, and both sides map it.
inline constexpr int kSharedFile = 3;
inline constexpr Word kSharedBytes = Word{1} << 30U;

struct Greeting {
  Word shared;
  Word find_function;  ///< Takes a name, and looks in the C and maths libraries as frit's loader does.
  Word install_code;   ///< Takes bytes and their count, and gives an executable copy, which `munmap` frees.
};

struct Call {
  Word function;
  std::array<Word, 4> arguments;
};

}  // namespace frit::emulation
