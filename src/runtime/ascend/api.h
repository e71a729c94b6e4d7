#pragma once

// All that frit uses of CANN, declared here so that it builds without it.
//
// Each list has a line `F(result, symbol, parameters...)` for each function. CANN's enums are ints here.

#include <cstddef>
#include <cstdint>

#include "frit/device.h"

namespace frit::ascend::api {

/// What most functions return, in both libraries.
using Status = int;
inline constexpr Status kSuccess = 0;
inline constexpr Status kAlreadyInitialised = 100002;
inline constexpr Status kBadAllocation = 200000;
inline constexpr Status kOutOfMemory = 207001;

// AscendCL, libascendcl.so.

using Context = struct OpaqueContext*;

inline constexpr int kHugePagesFirst = 0;  ///< A policy of allocation.
inline constexpr int kHighBandwidthMemory = 1;
inline constexpr int kHostToDevice = 1;  ///< Kinds of copy.
inline constexpr int kDeviceToHost = 2;
inline constexpr int kDeviceToDevice = 3;
/// Both addresses of an asynchronous copy within a device must be multiples of this.
inline constexpr std::uintptr_t kCopyAlignment = 64;

// clang-format off
#define FRIT_ACL_FUNCTIONS(F)                                                               \
  F(Status, aclInit, const char*)                                                           \
  F(const char*, aclGetRecentErrMsg, void)                                                  \
  F(const char*, aclrtGetSocName, void)                                                     \
  F(Status, aclrtGetDeviceCount, std::uint32_t*)                                            \
  F(Status, aclrtSetDevice, std::int32_t)                                                   \
  F(Status, aclrtGetCurrentContext, Context*)                                               \
  F(Status, aclrtSetCurrentContext, Context)                                                \
  F(Status, aclrtCreateStream, Stream*)                                                     \
  F(Status, aclrtSynchronizeStream, Stream)                                                 \
  F(Status, aclrtSynchronizeDevice, void)                                                   \
  F(Status, aclrtGetMemInfo, int, std::size_t*, std::size_t*)                               \
  F(Status, aclrtMalloc, void**, std::size_t, int)                                          \
  F(Status, aclrtFree, void*)                                                               \
  F(Status, aclrtMemcpy, void*, std::size_t, const void*, std::size_t, int)                 \
  F(Status, aclrtMemcpyAsync, void*, std::size_t, const void*, std::size_t, int, Stream)
// clang-format on

// The runtime below it, libruntime.so.

using BinaryHandle = struct OpaqueBinary*;

inline constexpr std::uint32_t kVectorMagic = 0x41415246;
inline constexpr std::uint32_t kGeneralMagic = 0x43554245;

struct DeviceBinary {
  std::uint32_t magic = 0;
  std::uint32_t version = 0;
  const void* data = nullptr;
  std::uint64_t length = 0;
};

// clang-format off
#define FRIT_RT_FUNCTIONS(F)                                                                \
  F(Status, rtDevBinaryRegister, const DeviceBinary*, BinaryHandle*)                        \
  F(Status, rtDevBinaryUnRegister, BinaryHandle)                                            \
  F(Status, rtFunctionRegister, BinaryHandle, const void*, const char*, const void*,        \
    std::uint32_t)                                                                          \
  F(Status, rtGetC2cCtrlAddr, std::uint64_t*, std::uint32_t*)                               \
  F(Status, rtKernelLaunch, const void*, std::uint32_t, void*, std::uint32_t, void*, Stream)
// clang-format on

#define FRIT_DECLARE_POINTER(result, symbol, ...) result (*symbol)(__VA_ARGS__) = nullptr;

struct Cann {
  FRIT_ACL_FUNCTIONS(FRIT_DECLARE_POINTER)
  FRIT_RT_FUNCTIONS(FRIT_DECLARE_POINTER)
};

#undef FRIT_DECLARE_POINTER

}  // namespace frit::ascend::api
