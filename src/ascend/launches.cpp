#include "ascend/launches.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "ascend/target.h"
#include "support/format.h"

namespace frit::ascend {
namespace {

/// Nests share a function only up to this many lines, since the vendor's compiler is slow on long ones.
constexpr std::ptrdiff_t kMostLines = 300;

struct Member {
  std::size_t section;
  const NestCode* nest;
};

std::int64_t cores_for(const NestCode& nest, const Target& target) {
  return nest.cube_tile.empty() ? target.threads : target.threads / kVectorCoresPerCube;
}

/// Gives each "$i" the name of the function's array `first + i`.
std::string with_arrays(const std::string& body, std::size_t first) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = body.find('$'); at != std::string::npos; at = body.find('$', done)) {
    std::size_t number = 0;
    const char* const end = std::from_chars(&body[at + 1], body.data() + body.size(), number).ptr;
    result += text("{}%array{}", std::string_view(body).substr(done, at - done), first + number);
    done = end - body.data();
  }
  return result + body.substr(done);
}

/// Whether the vendor may share the work after a matmul between the cube core's two vector cores. It does
/// that wrongly unless the results stay one matrix.
bool can_split_epilogue(const std::string& body) {
  const std::size_t product = body.find("linalg.matmul");
  return std::ranges::none_of(
      std::array{"scf.for", "scf.if", "linalg.transpose", "linalg.generic", "insert_slice", "expand_shape"},
      [&](const char* op) { return body.find(op, product) != std::string::npos; });
}

Launch write_launch(const std::vector<Member>& members, const std::string& name, const Target& target) {
  std::int64_t tasks = 0;
  for (const Member& member : members) tasks += member.nest->tasks;
  const std::int64_t blocks = std::min(tasks, cores_for(*members[0].nest, target));
  Launch launch{{name, {}, static_cast<int>(blocks)}, {}, {}};
  std::string arrays;
  std::string loops;
  std::int64_t earlier = 0;
  for (const auto& [section, nest] : members) {
    // Each nest's first task goes to the block after the one that took the last task before it.
    std::string first = "%block";
    if (earlier > 0) {
      first = text("%first{}", section);
      loops += text(
          "  %lead{0} = arith.constant {1} : index\n  %ahead{0} = arith.addi %block, %lead{0} : index\n"
          "  {2} = arith.remsi %ahead{0}, %blocks : index\n",
          section, (blocks - earlier % blocks) % blocks, first);
    }
    loops += text(
        "  %tasks{0} = arith.constant {1} : index\n  scf.for {2} = {3} to %tasks{0} step %blocks {{\n{4}  "
        "}}\n",
        section, nest->tasks, kTask, first, with_arrays(nest->body, launch.arguments.size()));
    for (const Array& array : nest->arrays) {
      arrays += text("%array{}: memref<?x{}>, ", launch.arguments.size(), element_type(array.dtype));
      launch.arguments.push_back({section, array});
    }
    for (const Check& check : nest->checks)
      launch.checks.push_back({{section, check.record}, nest->tasks, check.extent});
    earlier += nest->tasks;
  }
  launch.source.text = text(
      "// Launched on {} blocks of an {}.\n"
      "func.func @{}(%lock: memref<?xi8>, %work: memref<?xi8>, {}%nx: i32, %ny: i32, %nz: i32, %bx: i32, "
      "%by: i32, %bz: i32)\n"
      "    attributes {{SyncBlockLockArgIdx = 0 : i64, WorkspaceArgIdx = 1 : i64, global_kernel = \"local\", "
      "mix_mode = \"{}\"}} {{\n"
      "  %block = arith.index_cast %bx : i32 to index\n"
      "  %blocks = arith.index_cast %nx : i32 to index\n"
      "{}  return\n}}\n",
      blocks, target.name, name, arrays, members[0].nest->cube_tile.empty() ? "aiv" : "mix", loops);
  if (!can_split_epilogue(members[0].nest->body))
    launch.source.text =
        text("module attributes {{hivm.disable_auto_tile_and_bind_subblock}} {{\n{}}}\n", launch.source.text);
  return launch;
}

std::string describe_tile(const schedule::Extents& tile) {
  std::vector<std::string> sides;
  for (kernel::AxisId axis = 0; axis < std::ssize(tile); ++axis) {
    if (tile[axis] > 0) sides.push_back(text("{}:{}", kernel::axis_name(axis), tile[axis]));
  }
  return sides.empty() ? "of one element" : join(sides, " ");
}

}  // namespace

std::vector<Launch> write_launches(const std::vector<const SectionCode*>& sections, const Target& target) {
  std::vector<Launch> launches;
  const auto add = [&](const std::vector<Member>& members) {
    if (!members.empty()) launches.push_back(write_launch(members, text("frit_{}", launches.size()), target));
  };
  std::size_t waves = 0;
  for (const SectionCode* section : sections) waves = std::max(waves, section->nests.size());
  for (std::size_t wave = 0; wave < waves; ++wave) {
    std::vector<Member> shared;
    std::ptrdiff_t lines = 0;
    std::int64_t bytes = 0;
    for (std::size_t section = 0; section < sections.size(); ++section) {
      if (wave >= sections[section]->nests.size()) continue;
      const NestCode& nest = sections[section]->nests[wave];
      if (!nest.cube_tile.empty()) {
        add({{section, &nest}});
        continue;
      }
      const std::ptrdiff_t own = std::ranges::count(nest.body, '\n');
      if (lines + own > kMostLines || bytes + nest.unified_bytes > kUnifiedBytes) {
        add(std::exchange(shared, {}));
        lines = bytes = 0;
      }
      shared.push_back({section, &nest});
      lines += own;
      bytes += nest.unified_bytes;
    }
    add(shared);
  }
  return launches;
}

std::string describe(const NestCode& nest, const Target& target) {
  const bool uses_cube = !nest.cube_tile.empty();
  const std::int64_t blocks = std::min(nest.tasks, cores_for(nest, target));
  const auto share = [](const char* memory, std::int64_t bytes, std::int64_t limit) {
    return text("{} {:.1f} of {} KiB", memory, static_cast<double>(bytes) / 1024, limit >> 10);
  };
  std::string line =
      text("tile {}; {} task{} on {} block{} of {} cores; on chip: ",
           describe_tile(uses_cube ? nest.cube_tile : nest.tile), nest.tasks, nest.tasks == 1 ? "" : "s",
           blocks, blocks == 1 ? "" : "s", uses_cube ? "cube" : "vector");
  if (uses_cube)
    line += text("{}, {}, ", share("L1", nest.cube.staging, kStagingBytes),
                 share("L0C", nest.cube.accumulators, kAccumulatorBytes));
  return line + share("UB", nest.unified_bytes, kUnifiedBytes);
}

}  // namespace frit::ascend
