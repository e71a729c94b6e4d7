#include "routines.h"

#include "demand.h"

namespace frit::sim::npu::final_ir {

const View& Call::view(std::size_t i) const {
  demand(is_view(i), "expected a memref as argument {}", i);
  return *arguments[i].view;
}

Bits Call::scalar(std::size_t i) const {
  demand(i < arguments.size() && !is_view(i), "expected a scalar as argument {}", i);
  return arguments[i].bits;
}

void StandIn::operator()(const Call& call) const {
  // Poison before the work spoils an operand that overlaps the scratch, and poison after it spoils a result.
  if (call.is_view(scratch)) fill(call.view(scratch), kPoison);
  run(call);
  if (call.is_view(scratch)) fill(call.view(scratch), kPoison);
}

const StandIn& stand_in_for(std::string_view routine) {
  for (const auto list : {arithmetic_routines(), movement_routines(), cube_routines()}) {
    for (const StandIn& stand_in : list) {
      if (routine.starts_with(stand_in.prefix)) return stand_in;
    }
  }
  refuse("there is no stand-in for the library routine {}", routine);
}

}  // namespace frit::sim::npu::final_ir
