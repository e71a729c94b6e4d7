#include "runtime/ascend/image.h"

#include <array>
#include <cstring>

#include "support/check.h"

namespace frit::ascend {
namespace {

using ImageHeader = std::array<std::int64_t, 2>;

}  // namespace

std::string Image::to_bytes() const {
  const ImageHeader header{is_vector_only ? 1 : 0, workspace_bytes};
  return std::string(reinterpret_cast<const char*>(header.data()), sizeof header) + elf;
}

Image Image::from_bytes(std::string_view bytes) {
  ImageHeader header{};
  check(bytes.size() > sizeof header, "an Ascend kernel's image is cut short");
  std::memcpy(header.data(), bytes.data(), sizeof header);
  return {std::string(bytes.substr(sizeof header)), header[0] != 0, header[1]};
}

}  // namespace frit::ascend
