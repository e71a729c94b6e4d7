#include "host_compiler.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <fstream>
#include <sstream>
#include <vector>

#include "support/format.h"

namespace frit::sim {
namespace {

/// Nearly all the time goes to compiling, not to running, so nothing is optimised. The simulator walks frame
/// pointers, and intrinsics.h handles the checks.
constexpr std::string_view kFlags =
    "-std=c++17 -O0 -pipe -w -fPIC -shared -nostdinc -nostdlib -fno-use-linker-plugin -fvisibility=hidden "
    "-fno-exceptions -fno-rtti -fno-asynchronous-unwind-tables -fno-stack-protector -fno-omit-frame-pointer "
    "-ffp-contract=off -fno-math-errno -fsanitize=bounds,integer-divide-by-zero,shift-exponent";

std::string read_file(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  return contents.str();
}

std::string own_folder() {
  Dl_info info{};
  dladdr(kFlags.data(), &info);
  const std::string path = info.dli_fname;
  return path.substr(0, path.rfind('/'));
}

/// A line for each `extern "C" __global__ void [__launch_bounds__(...)] NAME(` in the source.
std::string export_kernels(std::string_view source) {
  constexpr std::string_view kStart = "extern \"C\" __global__ void ";
  constexpr std::string_view kBounds = "__launch_bounds__(";
  std::string lines;
  for (auto at = source.find(kStart); at != std::string_view::npos; at = source.find(kStart)) {
    source.remove_prefix(at + kStart.size());
    std::string_view bounds = "0";
    if (source.starts_with(kBounds)) {
      bounds = source.substr(kBounds.size(), source.find(')') - kBounds.size());
      source.remove_prefix(source.find(')') + 1);
    }
    lines += text("FRIT_SIM_KERNEL({}, {})\n", source.substr(0, source.find('(')), bounds);
  }
  return lines;
}

/// Whether the command succeeded. The caller's environment may lack the compiler's tools, or preload
/// libraries.
bool run(std::vector<std::string> words, const std::string& log) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::string path = text("PATH={}:/usr/bin:/bin", words[0].substr(0, words[0].rfind('/')));
  const std::array<char*, 2> environment{path.data(), nullptr};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return false;
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

}  // namespace

Compiled compile_for_host(const std::string& source) {
  static const std::string& folder = *new std::string(own_folder());
  static const std::string& context =
      *new std::string(text("{} {} {} {}", FRIT_SIM_COMPILER, kFlags, read_file(folder + "/intrinsics.h"),
                            read_file(folder + "/kernel_abi.h")));
  const std::string stem =
      text("{}/kernels/{:016x}-{}", folder, std::hash<std::string>()(context + source), source.size());
  const std::string library = stem + ".so";
  if (access(library.c_str(), R_OK) == 0) return {.path = library, .log = {}};

  // Other threads and processes may be compiling the same source.
  const std::string draft = text("{}.{}", stem, gettid());
  mkdir((folder + "/kernels").c_str(), 0777);
  std::ofstream(draft) << source << '\n' << export_kernels(source);
  std::rename(draft.c_str(), (stem + ".cu").c_str());

  std::vector<std::string> command{FRIT_SIM_COMPILER};
  std::istringstream flags{std::string(kFlags)};
  for (std::string flag; flags >> flag;) command.push_back(flag);
  command.insert(command.end(),
                 {"-include", folder + "/intrinsics.h", "-x", "c++", stem + ".cu", "-o", draft});
  const std::string log_path = draft + ".log";
  const bool succeeded =
      run(std::move(command), log_path) && std::rename(draft.c_str(), library.c_str()) == 0;
  const std::string log = read_file(log_path);
  std::remove(log_path.c_str());
  if (succeeded) return {.path = library, .log = log};
  return {.path = {}, .log = text("{} could not compile {}.cu\n{}", FRIT_SIM_COMPILER, stem, log)};
}

}  // namespace frit::sim
