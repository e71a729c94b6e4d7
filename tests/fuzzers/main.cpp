// libFuzzer's entry points. The first argument, such as --hint, says which reader they feed.

#include <algorithm>
#include <array>
#include <cstdint>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "parsers.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

namespace {

using namespace frit::fuzzers;

Parser parser;

/// Small ones, and the edges of the integer types.
constexpr auto kNumbers = std::to_array<std::string_view>(
    {"0", "1", "2", "3", "4", "5", "8", "16", "33", "64", "256", "4096", "65536", "2147483647", "2147483648",
     "4294967296", "281474976710656", "4611686018427387904", "9223372036854775807"});

/// The runs of digits, or the insides of strings.
std::vector<std::string_view> tokens_in(std::string_view source, bool numbers) {
  constexpr std::string_view kDigits = "0123456789";
  std::vector<std::string_view> tokens;
  for (std::size_t end = 0; end < source.size(); ++end) {
    const std::size_t begin = numbers ? source.find_first_of(kDigits, end) : source.find('"', end);
    if (begin == std::string_view::npos) break;
    end = std::min(source.size(),
                   numbers ? source.find_first_not_of(kDigits, begin) : source.find('"', begin + 1));
    tokens.push_back(source.substr(begin, end - begin).substr(numbers ? 0 : 1));
  }
  return tokens;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const std::string_view flag = *count > 1 ? (*arguments)[1] : "";
  for (const Parser& known : kParsers) {
    if (flag.starts_with("--") && flag.substr(2) == known.name) parser = known;
  }
  if (parser.feed == nullptr)
    throw std::invalid_argument("start with --composite, --hint, --schedule or --einsum");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  parser.feed({reinterpret_cast<const char*>(data), size});
  return 0;
}

/// Changing bytes at random nearly always breaks JSON, so most changes are to one number or one string.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                               unsigned seed) {
  std::minstd_rand random(seed);
  const auto pick = [&](const auto& choices) { return choices[random() % choices.size()]; };
  const std::string_view source(reinterpret_cast<const char*>(data), size);
  const bool numbers = random() % 2 == 0;
  const std::vector<std::string_view> tokens = tokens_in(source, numbers);
  if (tokens.empty() || parser.name == "einsum" || random() % 4 == 0)
    return LLVMFuzzerMutate(data, size, max_size);

  const std::string_view old = pick(tokens);
  std::string fresh(numbers ? pick(kNumbers) : pick(tokens));
  if (numbers && random() % 8 == 0) fresh.insert(0, "-");
  if (!numbers && random() % 2 == 0) {
    fresh = std::string(old) + std::string(16, ' ');
    fresh.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(fresh.data()), old.size(), fresh.size()));
  }
  // A file repeats its shapes and names, and is refused early unless they agree.
  const bool everywhere = random() % 3 == 0;
  std::string changed(source);
  for (auto token = tokens.rbegin(); token != tokens.rend(); ++token) {
    if (everywhere ? *token == old : token->data() == old.data())
      changed.replace(token->data() - source.data(), token->size(), fresh);
  }
  return changed.copy(reinterpret_cast<char*>(data), max_size);
}
// NOLINTEND(readability-identifier-naming)
