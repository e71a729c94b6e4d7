#include "emulator.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <cstring>

#include "cpu/compile.h"
#include "graph/arguments.h"
#include "runtime/abi/status.h"
#include "support/arith.h"
#include "support/check.h"
#include "tensors.h"

namespace frit::emulation {
namespace {

/// The largest that either side may have. The first page of the shared memory is for names.
constexpr std::int64_t kPage = 65536;

Word word(const void* address) { return std::bit_cast<Word>(address); }

}  // namespace

// On x86, qemu reads whole vectors where a processor reads only some lanes, and would hit the guard pages.
Emulator::Emulator(const std::string& architecture, const std::string& processor)
    : has_guards_(architecture != "x86_64") {
  const int file = memfd_create("shared", 0);
  check(ftruncate(file, kSharedBytes) == 0, "cannot make the shared memory");
  shared_ = static_cast<char*>(mmap(nullptr, kSharedBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0, "cannot make the channel");
  channel_ = ends[0];

  std::vector<std::string> words{"qemu-" + architecture,
                                 "-cpu",
                                 processor,
                                 "-L",
                                 text("/usr/{}-linux-gnu", architecture),
                                 text("{}/runner-{}", FRIT_RUNNERS, architecture)};
  std::vector<char*> arguments(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, file, kSharedFile);
  const int error = posix_spawnp(&runner_, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(file);
  close(ends[1]);
  check(error == 0, "cannot start " + words[0]);
  receive(&greeting_, sizeof greeting_);
  protect_ = find("mprotect");
}

Emulator::~Emulator() {
  close(channel_);
  waitpid(runner_, nullptr, 0);
  munmap(shared_, kSharedBytes);
}

void Emulator::receive(void* message, std::size_t bytes) const {
  if (!std::cmp_equal(read(channel_, message, bytes), bytes)) throw std::runtime_error("the runner has died");
}

Word Emulator::call(Word function, std::array<Word, 4> arguments) {
  const Call message{function, arguments};
  send(channel_, &message, sizeof message, MSG_NOSIGNAL);
  Word result = 0;
  receive(&result, sizeof result);
  return result;
}

Word Emulator::find(const std::string& name) {
  std::memcpy(shared_, name.c_str(), name.size() + 1);
  return call(greeting_.find_function, {greeting_.shared});
}

char* Emulator::allocate(std::int64_t bytes, std::int64_t alignment, const void* contents) {
  used_ += round_up(bytes, kPage) + kPage;
  check(used_ + kPage <= kSharedBytes, "the shared memory is full");
  if (has_guards_) call(protect_, {greeting_.shared + used_, kPage, PROT_NONE});
  char* const there = std::bit_cast<char*>(greeting_.shared + used_ - round_up(bytes, alignment));
  if (contents != nullptr) {
    std::memcpy(here(there), contents, bytes);
  } else {
    std::memset(here(there), 0xa5, bytes);
  }
  return there;
}

char* Emulator::here(const void* there) const { return shared_ + (word(there) - greeting_.shared); }

void Emulator::run_section(const driver::LoweredSection& section, const Target& target,
                           const runtime::Frame& frame) {
  const loop::Lowered& lowered = section.lowered;
  const cpu::Code code(cpu::compile_object(lowered.functions, target), lowered.functions.size(),
                       [&](const std::string& name) { return std::bit_cast<void*>(find(name)); });
  const std::string_view bytes = code.bytes();
  const Word start =
      call(greeting_.install_code, {word(allocate(std::ssize(bytes), 1, bytes.data())), bytes.size()});

  std::vector<void*> addresses;
  addresses.reserve(section.buffers.size());
  for (const runtime::Location location : section.buffers) addresses.push_back(frame[location]);
  const char* const buffers = allocate(std::ssize(addresses) * 8, 8, addresses.data());
  const char* const scratch = allocate(lowered.scratch_bytes, 64);
  for (std::size_t nest = 0; nest < lowered.grids.size(); ++nest) {
    const Word entry = start + std::bit_cast<Word>(code.entry(nest)) - word(bytes.data());
    const Word tasks = lowered.grids[nest].tasks;
    // In two calls, the later tasks first, as threads might take them.
    if (tasks > 0) call(entry, {word(buffers), word(scratch), tasks / 2, tasks});
    if (tasks > 1) call(entry, {word(buffers), word(scratch), 0, tasks / 2});
    const auto* status = reinterpret_cast<const std::int64_t*>(here(frame.status));
    runtime::check_status(status[0], status[1]);
  }
  call(find("munmap"), {start, bytes.size()});
}

Tensors Emulator::run(const Graph& graph, const driver::LoweredProgram& lowered, const Tensors& inputs) {
  call(protect_, {greeting_.shared, std::exchange(used_, 0) + kPage, PROT_READ | PROT_WRITE});
  std::vector<const void*> sources;
  for (const Tensor& x : inputs) {
    const auto [first, span] = test::reach_of(x.shape(), x.strides());
    const std::int64_t size = size_of(x.dtype());
    sources.push_back(allocate(span * size, 1, x.data<char>() - first * size) + first * size);
  }
  std::vector<void*> destinations;
  Tensors results;
  for (const graph::NodeId output : graph.body().outputs()) {
    const graph::Node& node = graph.body()[output];
    const std::int64_t bytes = num_elements(node.shape) * size_of(node.dtype);
    destinations.push_back(allocate(bytes, std::cmp_less(bytes, Program::kAlignedResultBytes) ? 1 : 64));
    results.emplace_back(here(destinations.back()), node.dtype, node.shape);
  }
  for (const Update& update : lowered.updates) {
    const Tensor& whole = inputs[update.argument];
    const std::int64_t offset = graph::offset_of(update, whole.strides());
    char* const start = here(sources[update.argument]) + offset * size_of(whole.dtype());
    results[update.result] = Tensor(start, whole.dtype(), results[update.result].shape(), whole.strides());
  }

  const std::array<std::int64_t, 2> status{};
  const runtime::Slots slots;
  const runtime::Frame frame{sources, destinations, allocate(lowered.temporary_bytes, 64),
                             allocate(sizeof status, 8, status.data()), slots};
  for (const driver::LoweredKernel& kernel : lowered.kernels) {
    for (const driver::LoweredSection& section : kernel) run_section(section, lowered.target, frame);
  }
  for (Tensor& result : results) result = copy_to(result, {});
  return results;
}

}  // namespace frit::emulation
