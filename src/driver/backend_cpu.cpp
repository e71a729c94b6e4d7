#include <algorithm>
#include <array>

#include "cpu/compile.h"
#include "cpu/target.h"
#include "driver/backend.h"
#include "driver/code_cache.h"
#include "frit/error.h"
#include "support/format.h"

namespace frit::driver {
namespace {

/// The cache key: all that the machine code depends on. A CPU's code ignores the flag `kAligned`.
std::string key_of(std::span<const loop::Function> functions, const Target& target) {
  std::string key = target.triple + ' ' + target.cpu + ' ' + target.features + ' ';
  const auto put = [&](std::int64_t number) {
    // Seven bits a byte, the sign lowest, so that the usual small numbers are short.
    auto bits = (static_cast<std::uint64_t>(number) << 1U) ^ static_cast<std::uint64_t>(number >> 63);
    for (; bits >= 0x80; bits >>= 7U) key += static_cast<char>(bits | 0x80U);
    key += static_cast<char>(bits);
  };
  const auto put_all = [&](const auto& numbers) {
    put(std::ssize(numbers));
    for (const auto number : numbers) put(number);
  };
  for (const loop::Function& function : functions) {
    put(std::ssize(function.insts));
    for (const loop::Inst& inst : function.insts) {
      put_all(std::array<std::int64_t, 5>{static_cast<int>(inst.opcode), static_cast<int>(inst.type.dtype),
                                          inst.type.lanes, inst.imm, inst.flags & ~loop::kAligned});
      put_all(inst.args);
      put_all(inst.list);
      put_all(inst.name);
    }
    put(std::ssize(function.blocks));
    for (const std::vector<loop::InstId>& block : function.blocks) put_all(block);
  }
  return key;
}

/// The code of each section, in order.
std::vector<std::shared_ptr<const cpu::Code>> cpu_code(const LoweredProgram& program) {
  std::vector<std::span<const loop::Function>> units;
  std::vector<std::string> keys;
  std::vector<std::size_t> places;  // Of each section's unit.
  for (const LoweredKernel& kernel : program.kernels) {
    for (const LoweredSection& section : kernel) {
      places.push_back(section.twin ? places[*section.twin] : units.size());
      if (!section.twin)
        keys.push_back(key_of(units.emplace_back(section.lowered.functions), program.target));
    }
  }
  const auto compile = [&](std::size_t i) { return cpu::compile_object(units[i], program.target); };
  const auto load = [&](std::size_t i, const std::string& object) {
    return std::make_shared<const cpu::Code>(object, units[i].size());
  };
  const auto distinct = find_or_compile<cpu::Code>(Device(), keys, {compile, load});
  std::vector<std::shared_ptr<const cpu::Code>> code;
  code.reserve(places.size());
  for (const std::size_t place : places) code.push_back(distinct[place]);
  return code;
}

runtime::Work link_for_cpu(const LoweredProgram& program) {
  if (!cpu::runs_here(program.target)) {
    throw ValueError(text("compile: this machine cannot run code for the target {}", program.target.name));
  }
  const std::vector<std::shared_ptr<const cpu::Code>> compiled = cpu_code(program);
  runtime::CpuWork work;
  work.owners.assign(compiled.begin(), compiled.end());
  length::FormulaWriter& formula = *program.formula;
  Length scratch_bytes = 0;
  auto code = compiled.begin();
  for (const LoweredKernel& kernel : program.kernels) {
    // The sections of a kernel share their waves: the nth nest of each is in the nth.
    const std::size_t first_wave = work.waves.size();
    std::vector<loop::Grid> totals;
    for (const LoweredSection& section : kernel) {
      const std::vector<loop::Grid>& grids = section.lowered.grids;
      totals.resize(std::max(totals.size(), grids.size()), {.tasks = 0});
      work.waves.resize(first_wave + totals.size());
      for (std::size_t nest = 0; nest < grids.size(); ++nest) {
        auto& [jobs, cycles, writes] = work.waves[first_wave + nest];
        const runtime::Number begin = formula.number(totals[nest].tasks);
        jobs.push_back({(*code)->entry(nest), work.buffers.size(), begin,
                        formula.number(totals[nest].tasks += grids[nest].tasks)});
        totals[nest].cycles += grids[nest].cycles;
        writes = writes || section.stores_to(runtime::Location::Kind::Input, section.lowered.functions[nest]);
      }
      work.buffers.insert(work.buffers.end(), section.buffers.begin(), section.buffers.end());
      scratch_bytes = larger(scratch_bytes, section.lowered.scratch_bytes);
      ++code;
    }
    for (std::size_t nest = 0; nest < totals.size(); ++nest)
      work.waves[first_wave + nest].cycles = formula.number(totals[nest].cycles);
  }
  work.scratch_bytes = formula.number(scratch_bytes);
  return work;
}

Target find_cpu_target(const CompileOptions& options) {
  Target target = cpu::find_target(options.target);
  target.threads = get_num_threads();
  target.has_streaming_stores = target.has_streaming_stores && options.has_aligned_results;
  return target;
}

std::string llvm_source(const LoweredKernel& kernel, const Target& target) {
  return join(kernel, "",
              [&](const auto& section) { return cpu::llvm_source(section.lowered.functions, target); });
}

}  // namespace

const Backend cpu_backend{find_cpu_target, nullptr,     lower_to_loops, llvm_source, "ll",
                          cpu::assembly,   link_for_cpu};

}  // namespace frit::driver
