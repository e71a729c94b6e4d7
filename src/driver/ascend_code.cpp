#include "driver/ascend_code.h"

#include "ascend/compile.h"
#include "driver/code_cache.h"
#include "support/format.h"

namespace frit::driver {

std::vector<std::shared_ptr<const ascend::Binary>> ascend_code(
    const std::vector<const ascend::Source*>& sources, Device device, const std::string& chip) {
  const ascend::Npu& npu = ascend::find_npu(device);
  if (sources.empty()) return {};
  const std::string compiler = ascend::compiler_for(chip);
  std::vector<std::string> keys;
  keys.reserve(sources.size());
  for (const ascend::Source* source : sources)
    keys.push_back(text("{} {} {}", compiler, source->name, source->text));
  const auto compile = [&](std::size_t i) { return ascend::compile_image(*sources[i], chip).to_bytes(); };
  const auto load = [&](std::size_t i, const std::string& image) {
    return std::make_shared<const ascend::Binary>(npu, sources[i]->name, ascend::Image::from_bytes(image));
  };
  return find_or_compile<ascend::Binary>(device, keys, {compile, load});
}

}  // namespace frit::driver
