#include "loop/ops/philox.h"

#include <array>
#include <utility>
#include <vector>

#include "support/check.h"

namespace frit::loop {
namespace {

constexpr std::uint32_t kRounds = 10;
constexpr std::array<std::uint32_t, 2> kMultipliers{0xD2511F53, 0xCD9E8D57};
constexpr std::array<std::uint32_t, 2> kKeySteps{0x9E3779B9, 0xBB67AE85};
constexpr std::uint32_t kLowWord = 0xffffffff;

/// The two words of a round's key, as uint64.
std::array<Val, 2> round_key(const PhiloxStream& stream, std::uint32_t round) {
  return {convert(stream.key_low + round * kKeySteps[0], DType::U64),
          convert(stream.key_high + round * kKeySteps[1], DType::U64)};
}

/// The even lanes from `even` and the odd ones from `odd`.
Val alternate(Val even, Val odd, int lanes) {
  std::vector<std::int64_t> picks(lanes);
  for (int i = 0; i < lanes; ++i) picks[i] = i % 2 == 0 ? i : lanes + i;
  return shuffle(splat(even, lanes), splat(odd, lanes), std::move(picks));
}

}  // namespace

Val philox_at(const PhiloxStream& stream, Val index) {
  // Each word is the low half of a uint64, where a widening multiply wants it. The high halves are ignored.
  Builder& builder = index.builder();
  const Val block = bitcast(index, DType::U64) >> 2;
  std::array<Val, 4> words{block, block >> 32, builder.constant(DType::U64, std::uint64_t{stream.stream}),
                           builder.constant(DType::U64, 0)};
  for (std::uint32_t round = 0; round < kRounds; ++round) {
    const std::array<Val, 2> key = round_key(stream, round);
    const Val first = (words[0] & kLowWord) * kMultipliers[0];
    const Val second = (words[2] & kLowWord) * kMultipliers[1];
    words = {(second >> 32) ^ words[1] ^ key[0], second, (first >> 32) ^ words[3] ^ key[1], first};
  }
  const Val even = eq(index & 1, 0);
  const Val word =
      select(eq(index & 2, 0), select(even, words[0], words[1]), select(even, words[2], words[3]));
  return convert(word, DType::U32);
}

Val philox_run(const PhiloxStream& stream, Val first, int lanes) {
  check(lanes % 4 == 0 && first.lanes() == 1 && stream.key_low.lanes() == 1 && stream.key_high.lanes() == 1,
        "philox_run needs whole blocks, and a scalar position and key");
  // A block is two uint64 lanes, (c0 c1) and (c2 c3). Their products are (low0 high0 low2 high2), which
  // reversed are the next block but for the XOR of c1, c3 and the key into its even words.
  Builder& builder = first.builder();
  const int pairs = lanes / 2;
  const auto constant = [&](std::uint64_t value) { return builder.constant(DType::U64, value); };
  const Val multipliers = alternate(constant(kMultipliers[0]), constant(kMultipliers[1]), pairs);
  std::vector<std::int64_t> reversal(lanes);
  for (int i = 0; i < lanes; ++i) reversal[i] = i ^ 3;

  const Val blocks = (bitcast(first, DType::U64) >> 2) + (builder.lane_index(DType::U64, pairs) >> 1);
  Val state = alternate(blocks, constant(stream.stream), pairs);
  for (std::uint32_t round = 0; round < kRounds; ++round) {
    const std::array<Val, 2> key = round_key(stream, round);
    const Val products = bitcast((state & kLowWord) * multipliers, DType::U32);
    const Val reversed = bitcast(shuffle(products, products, reversal), DType::U64);
    state = reversed ^ ((state >> 32) ^ alternate(key[0], key[1], pairs));
  }
  return bitcast(state, DType::U32);
}

}  // namespace frit::loop
