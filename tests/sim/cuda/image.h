#pragma once

// What the stand-in NVRTC gives as a cubin or as PTX, and the stand-in driver loads: a line of text that
// names a shared library.

#include <sstream>
#include <string>
#include <string_view>

#include "fault.h"

namespace frit::sim {

struct Image {
  static constexpr std::string_view kMagic = "frit-sim ";

  bool is_ptx = false;
  int architecture = 0;
  std::string path;

  [[nodiscard]] std::string write() const { return text("{}{:d} {} {}", kMagic, is_ptx, architecture, path); }

  [[nodiscard]] static Image read(const char* bytes) {
    if (!std::string_view(bytes).starts_with(kMagic)) {
      fail(Code::InvalidImage, "the simulator runs only what its own NVRTC has compiled");
    }
    Image image;
    std::istringstream fields(bytes + kMagic.size());
    std::getline(fields >> image.is_ptx >> image.architecture >> std::ws, image.path);
    return image;
  }
};

}  // namespace frit::sim
