#include "support/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <system_error>

#include "support/format.h"
#include "support/interrupt.h"
#include "support/private_folder.h"

namespace frit {
namespace {

constexpr const char* kOutputFile = "output.log";

[[noreturn]] void throw_system_error(int number, const std::string& what) {
  throw std::system_error(number, std::generic_category(), what);
}

std::vector<char*> null_terminated(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// The child leads a process group, so that its own children can be killed with it.
pid_t spawn(std::vector<std::string>& command, const std::string& folder, const std::string& path) {
  std::vector<std::string> variables{"PATH=" + path, "TMPDIR=" + folder};
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (!variable.starts_with("PATH=") && !variable.starts_with("TMPDIR=")) variables.emplace_back(variable);
  }
  const std::vector<char*> arguments = null_terminated(command);
  const std::vector<char*> environment = null_terminated(variables);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, kOutputFile, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  // frit's threads block signals, and the host may ignore some. The child inherits neither.
  sigset_t none;
  sigset_t all;
  sigemptyset(&none);
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, arguments[0], &actions, &attributes, arguments.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw_system_error(error, "cannot start " + command[0]);
  return child;
}

/// The child's status, as `waitpid` gives it.
int wait_interruptibly(pid_t child) {
  // Where the kernel has no such descriptors, `poll` just sleeps.
  const Descriptor ending(static_cast<int>(syscall(SYS_pidfd_open, child, 0)));
  pollfd event{.fd = ending.get(), .events = POLLIN, .revents = 0};
  int status = 0;
  try {
    while (waitpid(child, &status, WNOHANG) == 0) {
      poll(&event, 1, static_cast<int>(kInterruptInterval.count()));
      check_interrupt();
    }
  } catch (...) {
    kill(-child, SIGKILL);
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
    }
    throw;
  }
  return status;
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
  const char* const chosen = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe)
  path_ = std::filesystem::absolute(chosen != nullptr && *chosen != 0 ? chosen : "/tmp") / "frit-XXXXXX";
  if (mkdtemp(path_.data()) == nullptr) throw_system_error(errno, "cannot make the folder " + path_);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void TemporaryFolder::write(const std::string& name, std::string_view contents) const {
  std::ofstream file(path_ + '/' + name, std::ios::binary);
  if (!(file << contents).flush()) throw_system_error(errno, text("cannot write {}/{}", path_, name));
}

std::optional<std::string> TemporaryFolder::read(const std::string& name) const {
  std::ifstream file(path_ + '/' + name, std::ios::binary);
  if (!file) return std::nullopt;
  return std::string(std::istreambuf_iterator<char>(file), {});
}

Finished run_program(std::vector<std::string> command, const TemporaryFolder& folder,
                     const std::string& path) {
  const int status = wait_interruptibly(spawn(command, folder.path(), path));
  Finished finished{.failure = {}, .output = folder.read(kOutputFile).value_or("")};
  if (WIFSIGNALED(status)) {
    finished.failure = text("signal {}", WTERMSIG(status));
  } else if (WEXITSTATUS(status) != 0) {
    finished.failure = text("exit status {}", WEXITSTATUS(status));
  }
  return finished;
}

}  // namespace frit
