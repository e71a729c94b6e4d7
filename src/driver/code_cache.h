#pragma once

// The one cache of machine code, for every device: in memory, and behind that on disk.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "frit/device.h"

namespace frit::driver {

using AnyCode = std::shared_ptr<const void>;

/// How to make the code for `keys[i]`, given i. Each function may be called from several threads at once.
struct Recipe {
  std::function<std::string(std::size_t)> compile;  ///< Gives an image: the bytes that the disk keeps.
  std::function<AnyCode(std::size_t, const std::string& image)> load;
};

/// The code for each key, loaded on `device`. A key holds all that its image depends on but frit's build.
[[nodiscard]] std::vector<AnyCode> find_or_compile_any(Device device, const std::vector<std::string>& keys,
                                                       const Recipe& recipe);

template <typename Code>
[[nodiscard]] std::vector<std::shared_ptr<const Code>> find_or_compile(Device device,
                                                                       const std::vector<std::string>& keys,
                                                                       const Recipe& recipe) {
  std::vector<std::shared_ptr<const Code>> typed;
  for (const AnyCode& code : find_or_compile_any(device, keys, recipe))
    typed.push_back(std::static_pointer_cast<const Code>(code));
  return typed;
}

}  // namespace frit::driver
