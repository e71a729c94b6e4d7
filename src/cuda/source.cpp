#include "cuda/source.h"

#include <algorithm>
#include <optional>

#include "cuda/access.h"
#include "cuda/occupancy.h"
#include "cuda/prelude.h"
#include "cuda/translate.h"
#include "support/format.h"

namespace frit::cuda {
namespace {

/// What decides how a section runs, but for the addresses of its buffers.
struct Translation {
  std::vector<std::string> nests;
  std::vector<std::int64_t> tasks;
  std::vector<int> task_parameters;  ///< As `loop::Grid::parameter`.
  /// The section's number, if its tasks vary. It then shares its code with no other.
  std::optional<std::size_t> owner;
  std::vector<int> resident_blocks;
  std::size_t num_buffers = 0;
  std::int64_t shared_bytes = 0;

  bool operator==(const Translation&) const = default;
};

/// Sections with the same code. Their blocks are consecutive, and so are their parameters.
struct SharedCode {
  Translation code;
  std::vector<std::size_t> sections{};
  std::size_t first_parameter = 0;
};

std::string guard(std::size_t reported) {
  return text(
      "  if (const u64 length = read_only<u64>(buffers[{0}], 0); length != 0) {{\n"
      "    write_global<u64>(buffers[{1}], 8, read_only<u64>(buffers[{0}], 8));\n"
      "    write_global<u64>(buffers[{1}], 0, length);\n"
      "    return;\n"
      "  }}\n",
      loop::kStatus, reported);
}

std::vector<SharedCode> translate_sections(std::span<const SectionCode> sections, Tables& tables) {
  std::vector<SharedCode> groups;
  for (std::size_t number = 0; number < sections.size(); ++number) {
    const auto& [lowered, is_guarded, is_aligned] = sections[number];
    Translation code{{}, {}, {}, {}, {}, is_aligned.size(), lowered->scratch_bytes};
    for (std::size_t nest = 0; nest < lowered->functions.size(); ++nest) {
      const loop::Grid& grid = lowered->grids[nest];
      code.tasks.push_back(grid.tasks.sample());
      code.task_parameters.push_back(grid.parameter);
      if (grid.parameter >= 0) code.owner = number;
      const std::int64_t most = grid.parameter >= 0 ? loop::Grid::kMostVaryingTasks : code.tasks.back();
      code.resident_blocks.push_back(resident_blocks(lowered->functions[nest]));
      code.nests.push_back((is_guarded ? guard(is_aligned.size() - 1) : "") +
                           translate(lowered->functions[nest], most, is_aligned, tables));
    }
    const auto same = std::find_if(groups.begin(), groups.end(), [&](auto& g) { return g.code == code; });
    SharedCode& group = same == groups.end() ? groups.emplace_back(SharedCode{std::move(code)}) : *same;
    group.sections.push_back(number);
  }
  return groups;
}

void add_parameters(const SectionCode& section, std::size_t number,
                    std::vector<BufferParameter>& parameters) {
  const std::size_t first = parameters.size();
  for (std::size_t buffer = 0; buffer < section.is_aligned.size(); ++buffer)
    parameters.push_back({number, buffer, 1});
  for (const loop::Function& function : section.lowered->functions) {
    for (const loop::Inst& inst : function.insts) {
      const bool accesses = inst.opcode == loop::Opcode::Load || inst.opcode == loop::Opcode::Store ||
                            inst.opcode == loop::Opcode::StartCopy;
      if (!accesses || inst.imm == loop::kScratch || !section.is_aligned[inst.imm]) continue;
      int& alignment = parameters[first + inst.imm].alignment;
      if (const int bytes = word_bytes(inst, function); bytes > size_of(inst.type.dtype))
        alignment = std::max(alignment, bytes);
    }
  }
}

std::string function_name(const SharedCode& group, std::size_t nest) {
  return text("section{}_nest{}", group.sections[0], nest);
}

/// Runs the task of `block`, when the group's blocks start at `first_block`.
std::string call(const SharedCode& group, std::size_t nest, const std::string& first_block) {
  std::string task = first_block == "0" ? "block" : text("block - {}", first_block);
  std::string buffers = "arguments.buffers";
  if (group.first_parameter != 0) buffers += text(" + {}", group.first_parameter);
  if (const std::int64_t copies = std::ssize(group.sections); copies > 1) {
    const std::int64_t tasks = group.code.tasks[nest];
    const std::string_view type = tasks <= INT32_MAX / copies ? "u32" : "u64";
    buffers += text(" + {}({}) / {} * {}", type, task, tasks, group.code.num_buffers);
    task = text("{}({}) % {}", type, task, tasks);
  }
  return text("{}({}, {});", function_name(group, nest), task, buffers);
}

void add_wave(const std::vector<SharedCode>& groups, Source& source) {
  const std::size_t nest = source.waves.size();
  Wave& wave = source.waves.emplace_back(Wave{text("wave{}", nest)});
  std::vector<const SharedCode*> taking_part;
  for (const SharedCode& group : groups) {
    if (nest < group.code.nests.size()) taking_part.push_back(&group);
  }
  std::string body = "  const i64 block = arguments.first_block + blockIdx.x;\n";
  // The blocks so far are a number, and a sum of parameters.
  std::int64_t fixed = 0;
  std::string given;
  int resident = kMostResidentBlocks;
  for (const SharedCode* group : taking_part) {
    resident = std::min(resident, group->code.resident_blocks[nest]);
    const std::string statement =
        call(*group, nest, given.empty() ? text("{}", fixed) : text("({}{})", fixed, given));
    const std::int64_t tasks = group->code.tasks[nest] * std::ssize(group->sections);
    wave.blocks.value += tasks;
    if (const int parameter = group->code.task_parameters[nest]; parameter >= 0) {
      given += text(" + bit_cast<i64>(arguments.buffers[{}])", group->first_parameter + parameter);
    } else {
      fixed += tasks;
    }
    wave.shared_bytes = std::max(wave.shared_bytes, static_cast<int>(group->code.shared_bytes));
    body += group == taking_part.back() ? text("  {}\n", statement)
                                        : text("  if (block < {}{}) return {}\n", fixed, given, statement);
  }
  const std::size_t count = source.parameters.size();
  source.text += text(
      "\n// Each block has {} bytes of shared memory.\n"
      "extern \"C\" __global__ void {}(const __grid_constant__ {} arguments) {{\n{}}}\n",
      wave.shared_bytes, bounded_name(wave.name, resident),
      count <= kMaxDirectBuffers ? text("Arguments<{}>", count) : "ArgumentTable", body);
}

}  // namespace

Source write_source(std::span<const SectionCode> sections) {
  Tables tables;
  std::vector<SharedCode> groups = translate_sections(sections, tables);
  Source source{std::string(kPrelude) + tables.definitions(), {}, {}};
  std::size_t num_waves = 0;
  for (SharedCode& group : groups) {
    group.first_parameter = source.parameters.size();
    for (const std::size_t number : group.sections)
      add_parameters(sections[number], number, source.parameters);
    for (std::size_t nest = 0; nest < group.code.nests.size(); ++nest) {
      source.text +=
          text("\n__device__ __forceinline__ void {}(const i64 task, u8* const* buffers) {{\n{}}}\n",
               function_name(group, nest), group.code.nests[nest]);
    }
    num_waves = std::max(num_waves, group.code.nests.size());
  }
  while (source.waves.size() < num_waves) add_wave(groups, source);
  return source;
}

std::string listing(const Source& source) {
  std::string result = source.text + '\n';
  for (const Wave& wave : source.waves)
    result += text("// {} runs {} blocks.\n", wave.name, wave.blocks.value);
  return result;
}

}  // namespace frit::cuda
