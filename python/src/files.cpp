// Reading and replacing the files that users name.

#include "formats/files.h"

#include <nanobind/stl/unique_ptr.h>

#include <memory>
#include <string>

#include "bindings.h"
#include "formats/draft.h"

namespace frit::python {
namespace {

nb::bytes read_json_file(nb::handle path) {
  const std::string contents = formats::read_file(path_of(path));
  return nb::bytes(contents.data(), contents.size());
}

std::unique_ptr<formats::Draft> open_draft(nb::handle path) {
  const std::string name = path_of(path);
  const ReleasedGil released;
  return std::make_unique<formats::Draft>(name);
}

}  // namespace

void bind_files(nb::module_& module) {
  nb::class_<formats::Draft>(module, "Draft")
      .def_static("open", open_draft)
      .def("fileno", &formats::Draft::descriptor)
      .def("commit", &formats::Draft::commit, WithoutGil())
      .def("close", [](std::unique_ptr<formats::Draft> draft) { draft.reset(); });
  module.def("read_json_file", read_json_file);
}

}  // namespace frit::python
