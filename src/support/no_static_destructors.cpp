// Other threads may still compile while the process exits, so no static object of this library is ever
// destroyed, LLVM's included. Compilers register each destructor by calling the function below, and this
// definition, which is not exported, takes the place of the C library's for this library alone.

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" [[gnu::visibility("hidden")]] int __cxa_atexit(void (* /*destroy*/)(void*), void* /*object*/,
                                                          void* /*library*/) noexcept {
  return 0;
}
