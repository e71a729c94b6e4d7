#pragma once

// Comes before each source that the stand-in NVRTC compiles for the host. It supplies what CUDA C++ has built
// in, and the part of src/cuda/prelude.h that is under `__CUDA_ARCH__`.

#include "kernel_abi.h"

#define FRIT_SIM_EXPORT extern "C" __attribute__((visibility("default")))

FRIT_SIM_EXPORT frit::sim::Runtime frit_sim;
frit::sim::Runtime frit_sim;

#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

#define threadIdx (frit_sim.thread)
#define blockIdx (frit_sim.block)
#define blockDim (frit_sim.block_size)
#define gridDim (frit_sim.grid_size)
#define memcpy __builtin_memcpy

struct __align__(8) uint2 {
  unsigned x, y;
};
struct __align__(16) uint4 {
  unsigned x, y, z, w;
};

inline void __syncthreads() { frit_sim.barrier(__builtin_frame_address(0)); }

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int lanes) {
  static_assert(T(0.5) == 0 && sizeof(T) >= 4, "only shuffles of 32- and 64-bit integers are simulated");
  return frit_sim.shuffle(__builtin_frame_address(0), mask, value, threadIdx.x ^ lanes);
}

#define FRIT_SIM_UNARY(name) \
  float name##f(float);      \
  double name(double);
#define FRIT_SIM_BINARY(name)  \
  float name##f(float, float); \
  double name(double, double);

// The functions of <math.h> that are exact or correctly rounded, and so the same on the host and on a GPU.
extern "C" {
FRIT_SIM_UNARY(ceil)
FRIT_SIM_UNARY(fabs)
FRIT_SIM_UNARY(floor)
FRIT_SIM_UNARY(nearbyint)
FRIT_SIM_UNARY(rint)
FRIT_SIM_UNARY(round)
FRIT_SIM_UNARY(sqrt)
FRIT_SIM_UNARY(trunc)
FRIT_SIM_BINARY(copysign)
FRIT_SIM_BINARY(fmax)
FRIT_SIM_BINARY(fmin)
FRIT_SIM_BINARY(fmod)
float fmaf(float, float, float);
double fma(double, double, double);

// These may differ from a GPU's in the last bits.
FRIT_SIM_UNARY(cos)
FRIT_SIM_UNARY(sin)
FRIT_SIM_UNARY(tan)
}
inline float rsqrtf(float x) { return 1 / sqrtf(x); }

template <typename W>
W read_global(const unsigned char* buffer, long long at) {
  return *static_cast<const W*>(frit_sim.load(frit::sim::Space::Global, buffer, at, sizeof(W)));
}
template <typename W>
W read_only(const unsigned char* buffer, long long at) {
  return *static_cast<const W*>(frit_sim.load(frit::sim::Space::ReadOnly, buffer, at, sizeof(W)));
}
template <typename W>
W read_shared(long long at) {
  return *static_cast<const W*>(frit_sim.load(frit::sim::Space::Shared, nullptr, at, sizeof(W)));
}
template <typename W>
void write_global(unsigned char* buffer, long long at, W word) {
  frit_sim.store(frit::sim::Space::Global, buffer, at, sizeof(W), &word);
}
template <typename W>
void write_shared(long long at, W word) {
  frit_sim.store(frit::sim::Space::Shared, nullptr, at, sizeof(W), &word);
}
inline float half_to_float(unsigned short half) { return frit_sim.half_to_float(half); }
inline unsigned short float_to_half(float x) { return frit_sim.float_to_half(x); }
inline float round_to_bfloat(float x) { return frit_sim.round_to_bfloat(x); }

// A GPU's NaN has every bit of its payload set.
#define FRIT_SIM_NAN __builtin_nanf("0x3fffff")
inline float minimum(float a, float b) {
  if (a == b) return __builtin_signbit(a) ? a : b;
  return a < b ? a : b < a ? b : FRIT_SIM_NAN;
}
inline float maximum(float a, float b) {
  if (a == b) return __builtin_signbit(a) ? b : a;
  return a > b ? a : b > a ? b : FRIT_SIM_NAN;
}

namespace frit::sim {

/// How the compiler's record of each check for undefined behaviour begins.
struct Check {
  const char* file;
  unsigned line;
};

template <auto kKernel, typename = decltype(kKernel)>
struct Entry;

template <auto kKernel, typename... Parameters>
struct Entry<kKernel, void (*)(Parameters...)> {
  static_assert((sizeof(Parameters) + ... + 0) <= 4096, "a kernel's parameters may take at most 4096 bytes");
  static constexpr unsigned kSizes[] = {sizeof(Parameters)..., 0};

  explicit Entry(const Parameters&... parameters) { kKernel(parameters...); }
  // Braces evaluate their arguments in order.
  static void run(void* const* next) { Entry{*static_cast<Parameters*>(*next++)...}; }
};

}  // namespace frit::sim

/// One follows the source for each kernel in it.
#define FRIT_SIM_KERNEL(name, most_threads, ...)                                     \
  FRIT_SIM_EXPORT const frit::sim::KernelInfo frit_sim_kernel_##name;                \
  const frit::sim::KernelInfo frit_sim_kernel_##name = {frit::sim::Entry<name>::run, \
                                                        frit::sim::Entry<name>::kSizes, most_threads};

// With -fsanitize, the compiler calls these. The sanitizer's own library is not used.
#define FRIT_SIM_HANDLER(name, what)                                  \
  extern "C" void __ubsan_handle_##name(void* check, void*, void*) {  \
    frit_sim.fail(what, static_cast<frit::sim::Check*>(check)->line); \
  }
FRIT_SIM_HANDLER(divrem_overflow, "an integer division by zero")
FRIT_SIM_HANDLER(shift_out_of_bounds, "a shift by too many bits")
extern "C" void __ubsan_handle_out_of_bounds(void* check, void*) {
  frit_sim.fail("an index out of an array's bounds", static_cast<frit::sim::Check*>(check)->line);
}
