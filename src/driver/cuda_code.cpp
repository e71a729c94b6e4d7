#include "driver/cuda_code.h"

#include "cuda/compile.h"
#include "driver/code_cache.h"

namespace frit::runtime {

std::vector<std::shared_ptr<const cuda::Module>> cuda_code(const std::vector<const cuda::Source*>& sources,
                                                           const cuda::Gpu& gpu) {
  const std::string compiler = cuda::compiler_for(gpu.architecture);
  std::vector<std::string> keys;
  keys.reserve(sources.size());
  for (const cuda::Source* source : sources) keys.push_back(compiler + ' ' + source->text);
  const auto compile = [&](std::size_t i) { return cuda::compile_image(sources[i]->text, gpu.architecture); };
  const auto load = [&](std::size_t i, const std::string& image) {
    return std::make_shared<const cuda::Module>(gpu, sources[i]->waves, image);
  };
  return find_or_compile<cuda::Module>(gpu.device, keys, {compile, load});
}

}  // namespace frit::runtime
