#include <algorithm>

#include "runtime/abi/status.h"
#include "runtime/ascend/binary.h"
#include "runtime/ascend/device.h"
#include "runtime/executable.h"

namespace frit::runtime {

void run(const AscendWork& work, const Call& call) {
  const Executable& executable = call.executable;
  const Stream stream = call.options.stream;
  // All memory is taken before the first launch, which may update an argument. It is given back in the
  // stream's order, and so only after the last.
  const auto allocate = [&](std::int64_t bytes) {
    return bytes == 0 ? nullptr : ascend::allocate(executable.device, bytes, stream);
  };
  std::int64_t workspace_bytes = 0;
  for (const AscendLaunch& launch : work.launches)
    workspace_bytes = std::max(workspace_bytes, launch.binary->workspace_bytes(launch.blocks));
  const std::shared_ptr<void> temporaries = allocate(call.slots[executable.temporary_bytes]);
  const std::shared_ptr<void> workspace = allocate(workspace_bytes);
  const Frame frame{call.inputs, call.outputs, temporaries.get(), nullptr, call.slots};

  const auto address = [&](const AscendLaunch::Array& array) {
    return static_cast<char*>(frame[array.location]) + array.offset;
  };
  std::vector<void*> arrays;
  for (const AscendLaunch& launch : work.launches) {
    arrays.clear();
    for (const AscendLaunch::Array& array : launch.arrays) arrays.push_back(address(array));
    launch.binary->launch(launch.blocks, arrays, workspace.get(), stream);
    // Updates of arguments come after every check, so waiting here lets a run fail before it has written any.
    for (const auto& [record, count, extent] : launch.checks) {
      std::vector<std::int64_t> indices(count);
      ascend::download(executable.device, indices.data(), address(record), count * sizeof(std::int64_t),
                       stream);
      for (const std::int64_t index : indices) check_status(index == 0 ? 0 : extent, index);
    }
  }
}

}  // namespace frit::runtime
