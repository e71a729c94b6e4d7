// Built for the emulated processor, with frit's own code for the floating-point mode.

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cfenv>
#include <cstring>

#include "protocol.h"
#include "runtime/threads.h"

namespace {

using namespace frit::emulation;

void* find_function(const char* name) { return dlsym(dlopen("libm.so.6", RTLD_NOW), name); }

char* install_code(const char* bytes, std::size_t count) {
  auto* code =
      static_cast<char*>(mmap(nullptr, count, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::memcpy(code, bytes, count);
  mprotect(code, count, PROT_READ | PROT_EXEC);
  __builtin___clear_cache(code, code + count);
  return code;
}

template <typename Message>
bool send(const Message& message) {
  return write(STDOUT_FILENO, &message, sizeof message) == sizeof message;
}

}  // namespace

int main() {
  void* const shared = mmap(nullptr, kSharedBytes, PROT_READ | PROT_WRITE, MAP_SHARED, kSharedFile, 0);
  send(Greeting{reinterpret_cast<Word>(shared), reinterpret_cast<Word>(find_function),
                reinterpret_cast<Word>(install_code)});
  std::fesetround(FE_UPWARD);  // Kernels must not see the caller's mode.
  for (Call call{}; read(STDIN_FILENO, &call, sizeof call) == sizeof call;) {
    const frit::runtime::DefaultFloatMode mode;
    const auto [a, b, c, d] = call.arguments;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address comes from another process.
    send(reinterpret_cast<Word (*)(Word, Word, Word, Word)>(call.function)(a, b, c, d));
  }
}
