#include "module.h"

#include <algorithm>

#include "demand.h"

namespace frit::sim::npu::final_ir {
namespace {

/// A core, and the function that it is part-way through.
struct Task {
  const Function* function;
  const std::vector<Step>* steps;
  Core core;

  [[nodiscard]] std::string where() const {
    const Op& op = function->ops[core.next];
    return text("{}, in {}", core.is_cube ? "the cube core" : text("vector core {}", core.sub_block),
                op.name == "func.call" ? op.attribute("callee") : op.line);
  }
};

/// The parameters are the address of the flags, the arrays, and the three extents of the grid.
std::vector<Value> initial_values(const Function& function, std::span<const std::span<std::byte>> arrays,
                                  int blocks) {
  const std::vector<int>& parameters = function.ops[0].results;
  demand(function.array_types.size() == arrays.size() && parameters.size() == arrays.size() + 4,
         "the kernel does not take {} arrays and a grid", arrays.size());
  std::vector<Value> values(function.values);
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const Type type = function.array_types[i];
    values[parameters[1 + i]] = {
        type, 0,
        std::make_shared<View>(View{arrays[i], 0, type, 0, {std::ssize(arrays[i]) * 8 / type.width}})};
  }
  for (int axis = 0; axis < 3; ++axis) {
    values[parameters[1 + arrays.size() + axis]] = {type_named("i32"), axis == 0 ? blocks : 1};
  }
  return values;
}

/// Runs until the function returns or has to wait. False if it could not take a step.
bool advance(Task& task) {
  Core& core = task.core;
  bool moved = false;
  for (; core.next != kReturned; moved = true) {
    const std::size_t at = core.next++;
    try {
      if ((*task.steps)[at](core)) continue;
    } catch (const Fault& fault) {
      core.next = at;
      refuse("{}: {}", task.where(), fault.message);
    }
    core.next = at;
    break;
  }
  return moved;
}

}  // namespace

Module::Module(std::string_view module) : functions_(read_entry_functions(module)) {
  for (const Function& function : functions_) {
    std::vector<Step>& steps = steps_.emplace_back();
    for (const Op& op : function.ops) steps.push_back(step_for(op, function));
  }
}

void Module::run_block(std::span<const std::span<std::byte>> arrays, int block, int blocks) const {
  Flags flags;
  std::vector<Task> tasks;
  for (std::size_t i = 0; i < functions_.size(); ++i) {
    const Function& function = functions_[i];
    const int cores = functions_.size() > 1 && !function.on_cube ? 2 : 1;
    for (int sub_block = 0; sub_block < cores; ++sub_block) {
      tasks.push_back(
          {&function,
           &steps_[i],
           {function.on_cube, block, sub_block, &flags, initial_values(function, arrays, blocks)}});
    }
  }
  // Each core runs as far ahead as its flags allow, and odd blocks start with the other end, so that a
  // missing flag spoils the result.
  if (block % 2 == 1) std::reverse(tasks.begin(), tasks.end());
  for (bool moved = true; moved;) {
    moved = false;
    for (Task& task : tasks) moved |= advance(task);
  }
  for (const Task& task : tasks) {
    if (task.core.next != kReturned) refuse("{}: deadlock, since no core will set this flag", task.where());
  }
}

}  // namespace frit::sim::npu::final_ir
