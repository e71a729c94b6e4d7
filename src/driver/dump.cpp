// FRIT_DUMP: the result of every phase of a compile, as files.

#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "driver/backend.h"
#include "formats/files.h"
#include "formats/messages.h"
#include "support/format.h"

namespace frit::driver {

void dump_if_asked(const Graph& graph, const LoweredProgram& program) {
  const char* const root = std::getenv("FRIT_DUMP");  // NOLINT(concurrency-mt-unsafe)
  if (root == nullptr || *root == '\0') return;
  static constinit std::atomic<int> count = 0;
  const std::string folder = text("{}/{}-{}/", root, getpid(), count++);

  const Backend& backend = backend_for(program.device);
  const Report report = describe(program);
  std::string source;
  std::string loops;
  std::string assembly;
  for (std::size_t number = 0; number < program.kernels.size(); ++number) {
    source += report.kernels[number].source;
    loops += text("kernel {}\n", number);
    assembly += text("# kernel {}\n", number);
    for (const LoweredSection& section : program.kernels[number]) {
      for (const loop::Function& function : section.lowered.functions) loops += to_string(function);
      if (backend.assembly != nullptr)
        assembly += backend.assembly(section.lowered.functions, program.target);
    }
  }
  formats::in_context("FRIT_DUMP: " + folder, [&] {
    formats::make_folder_of(folder);
    formats::write_file(folder + "1-graph.txt", to_string(graph));
    formats::write_file(folder + "2-primitives.txt",
                        to_string(Graph(std::make_shared<graph::Body>(program.partition.body))));
    formats::write_file(folder + "3-kernels.txt", to_string(report));
    formats::write_file(folder + "4-loops.txt", loops);
    formats::write_file(text("{}5-source.{}", folder, backend.source_extension), source);
    if (backend.assembly != nullptr) formats::write_file(folder + "6-assembly.s", assembly);
  });
}

}  // namespace frit::driver
