#include "ascend/compile.h"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <optional>
#include <sstream>
#include <string_view>
#include <system_error>
#include <vector>

#include "frit/error.h"
#include "support/check.h"
#include "support/format.h"
#include "support/subprocess.h"

namespace frit::ascend {
namespace {

constexpr const char* kCompiler = "bishengir-compile";
/// What `NAME_infer_task_type_function` returns for a kernel that uses no cube core.
constexpr std::int64_t kVectorTask = 10;
/// A diagnostic may quote the whole function.
constexpr std::size_t kMaxQuotedBytes = 4000;

constinit std::mutex compiler_folders_mutex;
std::vector<std::string> compiler_folders;

[[maybe_unused]] const int compiler_fork_handlers =
    pthread_atfork([] { compiler_folders_mutex.lock(); }, [] { compiler_folders_mutex.unlock(); },
                   [] { compiler_folders_mutex.unlock(); });

std::string environment_variable(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

bool is_program(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

/// Where the vendor's programs may be, best first. The compiler runs elsewhere, so relative folders are left
/// out.
std::vector<std::string> program_folders() {
  std::unique_lock lock(compiler_folders_mutex);
  std::vector<std::string> folders = compiler_folders;
  lock.unlock();
  if (const std::string cann = environment_variable("ASCEND_HOME_PATH"); !cann.empty()) {
    for (const char* const folder : {"/bin", "/tools/bishengir/bin"}) folders.push_back(cann + folder);
  }
  std::istringstream path(environment_variable("PATH"));
  for (std::string folder; std::getline(path, folder, ':');) folders.push_back(folder);
  std::erase_if(folders, [](const std::string& folder) { return !folder.starts_with('/'); });
  return folders;
}

std::optional<std::string> find_program(const std::vector<std::string>& folders, const char* name) {
  for (const std::string& folder : folders) {
    if (std::string path = folder + '/' + name; is_program(path)) return path;
  }
  return std::nullopt;
}

/// Where the compiler looks for the programs that it runs.
std::vector<std::string> helper_folders(const std::string& compiler) {
  std::vector<std::string> folders = program_folders();
  folders.insert(folders.begin(), std::filesystem::path(compiler).parent_path());
  if (const std::string first = environment_variable("BISHENG_INSTALL_PATH"); !first.empty())
    folders.insert(folders.begin(), first);
  return folders;
}

/// Changes when the program is replaced. Asking for its version would cost a process.
std::string fingerprint(const std::string& program) {
  struct stat status{};
  if (stat(program.c_str(), &status) != 0) return "none";
  return text("{} {} {}.{}", program, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

std::vector<std::string> command_for(const std::string& compiler, const std::string& chip) {
  return {compiler, "kernel.mlir", "--target=" + chip, "--enable-hfusion-compile=true",
          "--enable-hivm-compile=true", "--enable-triton-kernel-compile=true",
          "--enable-auto-multi-buffer=true",
          // With several workspaces as well, the compiler mixes them up wherever an epilogue has a loop.
          "--limit-auto-multi-buffer-only-for-local-buffer=true", "--save-temps=temps", "-o", "kernel"};
}

[[noreturn]] void report_failure(const Source& source, const std::string& chip, const std::string& compiler,
                                 const Finished& finished) {
  const auto says = [&](std::string_view words) { return finished.output.find(words) != std::string::npos; };
  if (says("Cannot find option named") && says(chip))
    throw DeviceError(text("ascend: {} does not know the chip {}", compiler, chip));
  // It warns of a missing hivmc at the start too, so this is the cause only if it got as far as running it.
  if (says("Cannot find hivmc") && says("hivmc run fails")) {
    throw DeviceError(
        text("ascend: {} needs hivmc, which comes with CANN; install the CANN toolkit, and source its "
             "set_env.sh",
             compiler));
  }
  internal_error(text("{} refuses the kernel {} ({}):\n{}", compiler, source.name,
                      finished.failure.empty() ? "it wrote no binary" : finished.failure,
                      finished.output.substr(0, kMaxQuotedBytes)));
}

/// The compiler describes a kernel by host functions that each return a constant. Nothing if there is no such
/// function in `module`.
std::optional<std::int64_t> returned_constant(std::string_view module, const std::string& function) {
  constexpr std::string_view kConstant = "arith.constant ";
  const std::size_t start = module.find(text("func.func @{}(", function));
  if (start == std::string_view::npos) return std::nullopt;
  const std::string_view body = module.substr(start, module.find("return ", start) - start);
  const std::size_t at = body.find(kConstant);
  std::int64_t value = 0;
  const bool is_one_constant =
      at != std::string_view::npos && std::ranges::count(body, '\n') == 2 &&
      std::from_chars(body.data() + at + kConstant.size(), body.data() + body.size(), value).ec ==
          std::errc{};
  check(is_one_constant, text("{} does not return a constant", function));
  return value;
}

Image describe_image(std::string elf, std::string_view module, const std::string& name) {
  const std::optional<std::int64_t> task = returned_constant(module, name + "_infer_task_type_function");
  check(task.has_value(), text("{} gave the kernel {} no task type", kCompiler, name));
  check(returned_constant(module, name + "_infer_sync_block_lock_num_function").value_or(0) == 0,
        "an Ascend kernel needs locks between its blocks");
  return {.elf = std::move(elf),
          .is_vector_only = task == kVectorTask,
          .workspace_bytes = returned_constant(module, name + "_infer_workspace_shape_function").value_or(0)};
}

}  // namespace

void add_compiler_folder(const std::string& folder) {
  const std::scoped_lock lock(compiler_folders_mutex);
  if (std::ranges::find(compiler_folders, folder) == compiler_folders.end())
    compiler_folders.push_back(folder);
}

std::string find_compiler() {
  if (const std::string chosen = environment_variable("FRIT_ASCEND_COMPILER"); !chosen.empty()) {
    if (is_program(chosen)) return std::filesystem::absolute(chosen);
    throw DeviceError(text("ascend: FRIT_ASCEND_COMPILER is '{}', which is not a program", chosen));
  }
  if (const std::optional<std::string> found = find_program(program_folders(), kCompiler)) return *found;
  throw DeviceError(
      text("ascend: {} is missing; run `pip install 'frit[ascend]'`, or put it on the PATH", kCompiler));
}

std::string compiler_for(const std::string& chip) {
  const std::string compiler = find_compiler();
  const std::optional<std::string> last_step = find_program(helper_folders(compiler), "hivmc");
  return text("{} {} {}", fingerprint(compiler), fingerprint(last_step.value_or("")), chip);
}

Image compile_image(const Source& source, const std::string& chip) {
  const std::string compiler = find_compiler();
  std::string path;
  for (const std::string& folder : helper_folders(compiler)) path += (path.empty() ? "" : ":") + folder;
  try {
    const TemporaryFolder folder;
    folder.write("kernel.mlir", source.text);
    const Finished finished = run_program(command_for(compiler, chip), folder, path);
    std::optional<std::string> elf = folder.read("kernel.o");
    // Older releases of hivmc use this name.
    if (!elf) elf = folder.read("kernel_reloc.o");
    const std::optional<std::string> module = folder.read("temps/module.hivm.opt.mlir");
    if (!finished.failure.empty() || !elf || elf->empty() || !module)
      report_failure(source, chip, compiler, finished);
    return describe_image(std::move(*elf), *module, source.name);
  } catch (const std::system_error& error) {
    throw DeviceError(text("ascend: cannot compile: {}", error.what()));
  }
}

}  // namespace frit::ascend
