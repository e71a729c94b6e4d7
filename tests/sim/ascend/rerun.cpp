#include "rerun.h"

#include <algorithm>

#include "fault.h"

namespace frit::sim::npu {

Rerun::Rerun(const std::vector<Place>& arrays, std::span<std::byte> workspace) : arguments_{{}, workspace} {
  for (const Place& place : arrays) arguments_.emplace_back(place.data(), place.bytes - place.offset);
  for (const std::span<std::byte> bytes : arguments_) contents_.emplace_back(bytes.begin(), bytes.end());
}

void Rerun::run(const final_ir::Module& module, std::span<const std::uint32_t> blocks,
                std::string_view name) const {
  for (std::size_t i = 0; i < arguments_.size(); ++i) std::ranges::copy(contents_[i], arguments_[i].begin());
  for (const std::uint32_t block : blocks) {
    try {
      module.run_block(arguments_, block, blocks.size());
    } catch (const Fault& fault) {
      fail(fault.code, "the final IR of kernel {}, block {} of {}, {}", name, block, blocks.size(),
           fault.message);
    }
  }
}

}  // namespace frit::sim::npu
