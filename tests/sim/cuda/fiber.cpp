#include "fiber.h"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <new>

namespace frit::sim {
namespace {

Fiber* entering = nullptr;

// `__builtin_longjmp` may not be in the function that calls `__builtin_setjmp`.
[[noreturn, gnu::noipa]] void jump(void** registers) { __builtin_longjmp(registers, 1); }

// Callers must not learn from its body which registers it leaves alone: the other fiber uses them all.
[[gnu::noipa]] void swap(void** from, void** to) {
  if (__builtin_setjmp(from) == 0) jump(to);
}

}  // namespace

Fiber::Fiber() {
  void* memory = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  stack_ = static_cast<std::byte*>(memory);
  mprotect(stack_, getpagesize(), PROT_NONE);

  // Stacks that all began at the same offset would compete for a few sets of the cache.
  static std::size_t created = 0;
  const std::size_t stagger = created++ % 256 * 320;

  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = stack_, .ss_flags = 0, .ss_size = kStackBytes - stagger};
  makecontext(&context, enter, 0);
  entering = this;
  if (__builtin_setjmp(caller_.data()) == 0) setcontext(&context);
}

Fiber::~Fiber() { munmap(stack_, kStackBytes); }

void Fiber::enter() {
  // This frame is never left, so `restart` can always come back to it.
  Fiber* volatile self = entering;
  if (__builtin_setjmp(self->start_.data()) != 0) self->body_();
  jump(self->caller_.data());
}

void Fiber::restart(void (*body)()) {
  body_ = body;
  paused_ = start_;
}

void Fiber::resume() { swap(caller_.data(), paused_.data()); }

void Fiber::pause() { swap(paused_.data(), caller_.data()); }

}  // namespace frit::sim
