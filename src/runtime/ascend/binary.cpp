#include "runtime/ascend/binary.h"

#include <array>
#include <atomic>
#include <cstring>
#include <utility>
#include <vector>

#include "runtime/ascend/device.h"
#include "runtime/ascend/libraries.h"
#include "support/check.h"
#include "support/format.h"

namespace frit::ascend {

/// All that CANN may still point to. Its address is the key by which CANN knows the kernel.
struct Binary::Registration {
  Registration(std::string function, Image compiled) : name(std::move(function)), image(std::move(compiled)) {
    static std::atomic<std::uint64_t> count = 0;
    unique_name = text("frit_{}_{}", name, count++);
  }
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;
  /// The pool drops it with the device's context current. After a fork it belongs to the parent.
  ~Registration() {
    if (handle != nullptr && !npus_in_use().empty()) cann().rtDevBinaryUnRegister(handle);
  }

  std::string name;
  std::string unique_name;
  Image image;
  api::BinaryHandle handle = nullptr;
};

Binary::Binary(const Npu& npu, const std::string& name, Image image) : npu_(npu) {
  const ContextScope scope(npu);
  auto entry = std::make_shared<Registration>(name, std::move(image));
  const api::DeviceBinary binary{
      .magic = entry->image.is_vector_only ? api::kVectorMagic : api::kGeneralMagic,
      .data = entry->image.elf.data(),
      .length = entry->image.elf.size()};
  FRIT_CANN_CALL(rtDevBinaryRegister, &binary, &entry->handle);
  FRIT_CANN_CALL(rtFunctionRegister, entry->handle, entry.get(), entry->unique_name.c_str(),
                 entry->name.c_str(), 0);
  std::uint32_t length = 0;
  FRIT_CANN_CALL(rtGetC2cCtrlAddr, &control_address_, &length);
  registration_ = std::move(entry);
}

Binary::~Binary() {
  const std::size_t bytes = registration_->image.elf.size();
  retire(npu_.device, std::move(registration_), bytes, true);
}

std::int64_t Binary::workspace_bytes(int blocks) const {
  return registration_->image.workspace_bytes * blocks;
}

void Binary::launch(int blocks, std::span<void* const> arrays, void* workspace, Stream stream) const {
  check(blocks > 0 && blocks <= UINT16_MAX, "an Ascend launch has no blocks, or too many");
  const auto word = [](const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); };
  // The arguments are a C struct: the control address, a lock that frit's kernels do not use, the workspace,
  // the arrays, and the grid's three extents as 32-bit numbers.
  std::vector<std::uint64_t> words;
  words.reserve(arrays.size() + 5);
  words.push_back(control_address_);
  words.push_back(0);
  words.push_back(workspace_bytes(blocks) == 0 ? 0 : word(workspace));
  for (const void* array : arrays) words.push_back(word(array));
  const std::array<std::int32_t, 4> grid{blocks, 1, 1, 0};
  words.resize(words.size() + 2);
  std::memcpy(&words[words.size() - 2], grid.data(), sizeof grid);

  const ContextScope scope(npu_);
  FRIT_CANN_CALL(rtKernelLaunch, registration_.get(), blocks, words.data(), words.size() * sizeof words[0],
                 nullptr, npu_.or_default(stream));
}

}  // namespace frit::ascend
