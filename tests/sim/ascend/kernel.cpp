#include "kernel.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <optional>
#include <random>
#include <sstream>
#include <string_view>
#include <utility>

#include "core.h"
#include "fault.h"
#include "rerun.h"
#include "sim/float_mode.h"
#include "sim/settings.h"

namespace frit::sim::npu {
namespace {

constexpr std::string_view kMark = "\n// ascend-sim ";
constexpr int kVectorTask = 10;
constexpr std::uint32_t kVectorMagic = 0x41415246;
constexpr std::uint32_t kGeneralMagic = 0x43554245;
constexpr std::uint32_t kMaxBlocks = 65535;
/// Optimised code takes about this many times as long to compile.
constexpr int kOptimisingCost = 8;

/// Another order at each launch, and the same orders in each process.
std::vector<std::uint32_t> shuffled_blocks(std::uint32_t count) {
  static std::mt19937_64 random(setting("FRIT_SIM_SEED", 0));
  std::vector<std::uint32_t> blocks(count);
  std::iota(blocks.begin(), blocks.end(), 0);
  std::ranges::shuffle(blocks, random);
  return blocks;
}

}  // namespace

std::uint64_t control_address(const Processor& processor) {
  return ~reinterpret_cast<std::uintptr_t>(&processor);
}

Kernel::Kernel(std::string binary, std::uint32_t magic) : text_(std::move(binary)) {
  const std::size_t mark = text_.rfind(kMark);
  std::istringstream line(mark == std::string::npos ? "" : text_.substr(mark + kMark.size()));
  int task = 0;
  if (!(line >> task >> workspace_bytes_))
    fail(Code::InvalidParameter, "the binary was not made by the simulator's compiler");
  if (magic != (task == kVectorTask ? kVectorMagic : kGeneralMagic))
    fail(Code::InvalidParameter, "the magic {:#x} does not suit a kernel of task type {}", magic, task);
  const DefaultFloatMode float_mode;
  if (const std::size_t end = text_.find('\n', mark + 1); end < text_.size() - 1) {
    final_ = std::make_unique<final_ir::Module>(text_.substr(end + 1));
    text_.resize(end);
  }
  const Clock::time_point start = Clock::now();
  code_ = std::make_unique<HostCode>(text_, false);
  compile_time_ = Clock::now() - start;
}

Launch Kernel::read_launch(const Processor& processor, std::uint32_t blocks,
                           std::span<const std::byte> arguments) const {
  const std::size_t arrays = code_->signature().element_bytes.size();
  const std::size_t pointers = 3 + arrays;
  // The struct's padding may be left out.
  if (arguments.size() != 8 * pointers + 12 && arguments.size() != 8 * pointers + 16) {
    fail(Code::InvalidParameter, "kernel {} has {} arrays, and so takes {} bytes of arguments, not {}",
         name(), arrays, 8 * pointers + 16, arguments.size());
  }
  const auto next = [&]<typename T>(T value) {
    std::memcpy(static_cast<void*>(&value), arguments.data(), sizeof value);
    arguments = arguments.subspan(sizeof value);
    return value;
  };
  constexpr const void* kPointer = nullptr;
  if (next(std::uint64_t{}) != control_address(processor))
    fail(Code::InvalidParameter, "kernel {}: the first argument is not this device's control address",
         name());
  if (next(kPointer) != nullptr) fail(Code::InvalidParameter, "kernel {} takes no lock", name());
  Launch launch{.blocks = blocks, .workspace = next(kPointer)};
  for (std::size_t i = 0; i < arrays; ++i) launch.arrays.push_back(next(kPointer));
  const auto grid = next(std::array<std::uint32_t, 3>{});
  if (blocks == 0 || blocks > kMaxBlocks || grid != std::array<std::uint32_t, 3>{blocks, 1, 1}) {
    fail(Code::InvalidParameter, "kernel {}: a launch of {} blocks has the grid ({}, {}, {})", name(), blocks,
         grid[0], grid[1], grid[2]);
  }
  return launch;
}

void Kernel::optimise_if_slow(Clock::duration expected) {
  if (is_optimised_ || run_time_ + expected < kOptimisingCost * compile_time_) return;
  code_ = std::make_unique<HostCode>(text_, true);
  is_optimised_ = true;
}

void Kernel::run(const Processor& processor, const Launch& launch) {
  const DefaultFloatMode float_mode;
  std::span<std::byte> workspace;
  if (const std::size_t bytes = workspace_bytes_ * launch.blocks; bytes != 0) {
    // The two halves of a real kernel pass tiles through it, so nothing else survives there.
    const Place place =
        processor.memory.find(launch.workspace, bytes, text("kernel {}: the workspace", name()));
    std::memset(place.data(), kPoison, bytes);
    workspace = {place.data(), bytes};
  }
  std::vector<Place> places;
  // A memref is five words: two pointers, an offset, a length and a stride. The lock and workspace are empty.
  std::vector<std::int64_t> words{0, 0, 0, 0, 1, 0, 0, 0, 0, 1};
  for (std::size_t i = 0; i < launch.arrays.size(); ++i) {
    const std::string what = text("kernel {}: array {}", name(), i);
    const Place place = places.emplace_back(processor.memory.find(launch.arrays[i], 0, what));
    const std::int64_t element = code_->signature().element_bytes[i];
    if (place.offset % element != 0) fail(Code::CoreException, "{} is not aligned to its elements", what);
    const auto data = reinterpret_cast<std::intptr_t>(place.data());
    words.insert(words.end(), {data, data, 0, (place.bytes - place.offset) / element, 1});
  }
  words.insert(words.end(), {launch.blocks, 1, 1, 0, 0, 0});

  const auto rerun = final_ ? std::optional(Rerun(places, workspace)) : std::nullopt;
  Core core(places, launch.blocks);
  std::int64_t left = launch.blocks;
  Clock::duration latest{};
  for (const std::uint32_t block : shuffled_blocks(launch.blocks)) {
    optimise_if_slow(latest * left--);
    words[words.size() - 3] = block;
    core.start_block(block);
    const Clock::time_point start = Clock::now();
    try {
      code_->call(words);
    } catch (const Fault& fault) {
      fail(fault.code, "kernel {}, block {} of {}: {}", name(), block, launch.blocks, fault.message);
    }
    run_time_ += latest = Clock::now() - start;
  }
  if (rerun) rerun->run(*final_, shuffled_blocks(launch.blocks), name());
}

}  // namespace frit::sim::npu
