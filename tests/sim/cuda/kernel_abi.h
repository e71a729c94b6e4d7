#pragma once

// What a compiled kernel and the simulator know of each other. It is part of every kernel's source, so it
// includes nothing.

namespace frit::sim {

struct Dim3 {
  unsigned x, y, z;
};

enum class Space : unsigned char { Global, ReadOnly, Shared };

/// Exported from a module as `frit_sim`, and kept up to date by the simulator.
struct Runtime {
  Dim3 thread, block, block_size, grid_size;

  /// Returns where the bytes are. Shared memory has a null `buffer`.
  const void* (*load)(Space space, const void* buffer, long long at, unsigned size);
  void (*store)(Space space, void* buffer, long long at, unsigned size, const void* value);
  /// `frame` is the caller's frame address, from which the simulator tells one place in a kernel from
  /// another.
  void (*barrier)(void* frame);
  /// Returns the `value` that lane `source` passes.
  unsigned long long (*shuffle)(void* frame, unsigned mask, unsigned long long value, unsigned source);
  float (*half_to_float)(unsigned short half);
  unsigned short (*float_to_half)(float x);
  float (*round_to_bfloat)(float x);
  /// Ends the launch. `line` is zero if it is not known.
  void (*fail)(const char* what, unsigned line);
};

/// Exported from a module as `frit_sim_kernel_NAME`.
struct KernelInfo {
  void (*run)(void* const* parameters);
  /// The size of each parameter, and then a zero.
  const unsigned* sizes;
  /// From `__launch_bounds__`, or zero.
  unsigned most_threads;
};

}  // namespace frit::sim
