#include "machine.h"

#include <cstdio>
#include <utility>

#include "fault.h"
#include "sim/settings.h"

namespace frit::sim::npu {
namespace {

/// Never destroyed, since a program may still use a device as it exits.
std::deque<Processor>* machine = nullptr;

}  // namespace

void Queue::drain() {
  try {
    for (const auto& step : std::exchange(work, {})) step();
  } catch (const Fault& fault) {
    std::fputs(text("ascend-sim: {}\n", fault.message).c_str(), stderr);
    throw Fault{Code::CoreException, fault.message};
  }
}

Queue& Processor::stream(const void* handle) {
  for (Queue& queue : streams) {
    if (handle == nullptr || handle == &queue) return queue;
  }
  fail(Code::StreamOfOtherContext, "the stream does not belong to the current context");
}

void Processor::synchronize() {
  for (Queue& queue : streams) queue.drain();
}

std::deque<Processor>& processors() {
  if (machine == nullptr) fail(Code::Uninitialised, "aclInit has not been called");
  return *machine;
}

void initialise() {
  if (machine != nullptr) fail(Code::AlreadyInitialised, "aclInit has been called before");
  machine = new std::deque<Processor>;
  for (std::uint64_t i = 0; i < setting("FRIT_SIM_DEVICES", 2); ++i)
    machine->push_back({Memory(setting("FRIT_SIM_MEMORY", std::uint64_t{4} << 30))});
}

Processor*& thread_context() {
  thread_local Processor* context = nullptr;
  return context;
}

Processor& current() {
  if (thread_context() == nullptr) fail(Code::NoContext, "this thread has no context");
  return *thread_context();
}

}  // namespace frit::sim::npu
