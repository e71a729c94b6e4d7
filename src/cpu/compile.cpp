// Runs LLVM's code generator. For a kernel no IR pass comes before it: the builder has folded, shared and
// hoisted already.

#include <llvm/Config/llvm-config.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/PassInfo.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/Target/TargetMachine.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <thread>

#include "cpu/compile.h"
#include "cpu/routine.h"
#include "cpu/symbols.h"
#include "cpu/translate.h"
#include "frit/error.h"
#include "support/check.h"
#include "support/format.h"
#include "support/room.h"

namespace frit::cpu {
namespace {

using Functions = std::span<const loop::Function>;
using llvm::CodeGenFileType;

/// The functions of a kernel, or else a routine.
struct Unit {
  Functions functions{};
  const loop::Routine* routine = nullptr;

  [[nodiscard]] std::size_t size() const {
    std::size_t count = 0;
    for (const loop::Function& function : functions) count += function.insts.size();
    if (routine == nullptr) return count;
    for (const auto& function : *routine) count += function.size();
    return count;
  }
};

#if LLVM_VERSION_MAJOR >= 21
using Triple = llvm::Triple;
#else
using Triple = std::string;
#endif

/// Passes that cost time, chiefly through the analyses that they ask for, and do nothing for a kernel.
constexpr auto kSkippedPasses = std::to_array<std::string_view>({
    // `translate` shapes the addresses itself.
    "canon-freeze",
    "loop-reduce",
    "codegenprepare",
    "consthoist",
    "x86-optimize-LEAs",
    "x86-fixup-LEAs",
    // These rewrite things that the loop IR does not have.
    "atomic-expand",
    "lower-amx-intrinsics",
    "lower-amx-type",
    "tilepreconfig",
    "tileconfig",
    "mergeicmps",
    "expand-memcmp",
    "lower-constant-intrinsics",
    "replace-with-veclib",
    "partially-inline-libcalls",
    "expandvp",
    "expand-reductions",
    "tlshoist",
    "x86-partial-reduction",
    "dwarf-eh-prepare",
    "safe-stack",
    "stack-coloring",
    "x86-cf-opt",
    "x86-lvi-load",
    "livedebugvalues",
    "stack-frame-layout",
    // These tune branchy scalar code, or order instructions that the processor reorders anyway.
    "early-tailduplication",
    "tailduplication",
    "early-ifcvt",
    "x86-cmov-conversion",
    "x86-domain-reassignment",
    "x86-avoid-SFB",
    "machine-combiner",
    "lrshrink",
    "postra-machine-sink",
    "shrink-wrap",
    "machine-latecleanup",
    "post-RA-sched",
});

/// Those of them that a routine needs, since it is branchy scalar code with plain addresses.
constexpr auto kPassesOfRoutines =
    std::to_array<std::string_view>({"canon-freeze", "loop-reduce", "codegenprepare", "expand-reductions",
                                     "x86-cmov-conversion", "early-ifcvt"});

class LeanPassManager final : public llvm::legacy::PassManager {
 public:
  explicit LeanPassManager(bool takes_routines) : takes_routines(takes_routines) {}

  const bool takes_routines;

  void add(llvm::Pass* pass) override {
    std::unique_ptr<llvm::Pass> owned(pass);
    const llvm::PassInfo* const info = llvm::Pass::lookupPassInfo(pass->getPassID());
    const std::string_view name = info != nullptr ? info->getPassArgument() : "";
    const bool is_needed = takes_routines && std::ranges::count(kPassesOfRoutines, name) != 0;
    if (is_needed || std::ranges::count(kSkippedPasses, name) == 0) PassManager::add(owned.release());
  }
};

/// Registers only the architecture that is asked for, which saves the first compile from touching the other.
const llvm::Target& find_backend(const Target& target) {
  if (is_x86(target)) {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
  } else {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  }
  std::string error;
  const llvm::Target* const backend = llvm::TargetRegistry::lookupTarget(Triple(target.triple), error);
  check(backend != nullptr, error);
  return *backend;
}

enum class Output : std::uint8_t { Ir, Assembly, Object };

/// An LLVM target machine and its passes, reused because setting one up costs as much as a small compile.
class Generator {
 public:
  Generator(const llvm::Target& backend, Target target, CodeGenFileType kind, const Unit& like)
      : target_(std::move(target)), kind_(kind), passes_(like.routine != nullptr) {
    llvm::TargetOptions options;
    options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
    machine_.reset(backend.createTargetMachine(Triple(target_.triple), is_x86(target_) ? "x86-64" : "generic",
                                               target_.features, options, llvm::Reloc::PIC_,
                                               llvm::CodeModel::Small));
    check(!machine_->addPassesToEmitFile(passes_, stream_, nullptr, kind),
          "LLVM cannot emit code for the target");
  }

  [[nodiscard]] bool serves(const Target& target, CodeGenFileType kind, const Unit& unit) const {
    return kind == kind_ && passes_.takes_routines == (unit.routine != nullptr) &&
           target.triple == target_.triple && target.features == target_.features;
  }

  [[nodiscard]] std::string generate(const Unit& unit, const Target& target, Output output) {
    llvm::LLVMContext context;
    context.setDiscardValueNames(true);
    llvm::Module module(std::string(kTargetPrefix) + target.name, context);
    module.setTargetTriple(Triple(target.triple));
    module.setDataLayout(machine_->createDataLayout());
    for (std::size_t i = 0; i < unit.functions.size(); ++i)
      translate(unit.functions[i], function_symbol(i), target, module);
    if (unit.routine != nullptr) translate(*unit.routine, target, module);

    output_.clear();
    // Nothing has checked a routine's types and jumps yet, and LLVM's passes would crash on a wrong one.
    if ((output == Output::Ir || unit.routine != nullptr) && llvm::verifyModule(module, &stream_))
      internal_error("invalid LLVM IR: " + std::string(output_));
    if (unit.routine != nullptr) optimise(module, *machine_);
    if (output == Output::Ir) {
      module.print(stream_, nullptr);
    } else {
      passes_.run(module);
    }
    return std::string(output_);
  }

 private:
  Target target_;
  CodeGenFileType kind_;
  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::SmallString<0> output_;
  llvm::raw_svector_ostream stream_{output_};
  LeanPassManager passes_;
};

/// LLVM aborts, or leaves its structures broken, when an allocation fails. So a compile starts only if the
/// process could still get several times what it and those under way are likely to take.
class Headroom {
 public:
  explicit Headroom(const Unit& unit) {
    bytes_ += kBytesPerInstruction * unit.size();
    const std::size_t total = promised += bytes_;
    if (has_room(total)) return;
    promised -= bytes_;
    throw MemoryError(text("cannot allocate {} bytes to compile a kernel", total));
  }
  ~Headroom() { promised -= bytes_; }
  Headroom(const Headroom&) = delete;
  Headroom& operator=(const Headroom&) = delete;

 private:
  static constexpr std::size_t kBytesPerInstruction = 8 << 10;
  static inline constinit std::atomic<std::size_t> promised = 0;

  std::size_t bytes_ = 8 << 20;
};

/// Lends generators to threads. `fork` waits until all are back, so that no child inherits a lock that a
/// compile held inside LLVM.
class Generators {
 public:
  static Generators& shared() {
    static Generators instance;
    return instance;
  }

  std::string generate(const Unit& unit, const Target& target, Output output) {
    const auto kind =
        output == Output::Assembly ? CodeGenFileType::AssemblyFile : CodeGenFileType::ObjectFile;
    std::unique_ptr<Generator> generator;
    std::string result;
    {
      std::unique_lock lock(mutex_);
      const Loan loan(lent_);
      const Headroom headroom(unit);
      const auto found = std::find_if(idle_.begin(), idle_.end(),
                                      [&](const auto& idle) { return idle->serves(target, kind, unit); });
      if (found != idle_.end()) {
        generator = std::move(*found);
        idle_.erase(found);
      }
      const llvm::Target*& backend = backends_[is_x86(target) ? 0 : 1];
      if (backend == nullptr) backend = &find_backend(target);
      lock.unlock();
      if (!generator) generator = std::make_unique<Generator>(*backend, target, kind, unit);
      result = generator->generate(unit, target, output);
    }
    const std::scoped_lock lock(mutex_);
    if (idle_.size() == kMaxIdle) idle_.erase(idle_.begin());
    idle_.push_back(std::move(generator));
    return result;
  }

 private:
  static constexpr std::size_t kMaxIdle = 16;

  struct Loan {
    explicit Loan(std::atomic<int>& lent) : count(lent) { ++count; }
    ~Loan() { --count; }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

    std::atomic<int>& count;
  };

  Generators() {
    const auto before = [] {
      shared().mutex_.lock();
      while (shared().lent_ != 0) std::this_thread::sleep_for(std::chrono::microseconds(100));
    };
    const auto after = [] { shared().mutex_.unlock(); };
    pthread_atfork(before, after, after);
  }

  std::mutex mutex_;
  std::atomic<int> lent_ = 0;
  std::array<const llvm::Target*, 2> backends_{};
  std::vector<std::unique_ptr<Generator>> idle_;
};

/// Registers the fork handler at load time. `fork` runs later handlers first, so it takes any lock that a
/// caller holds while compiling before it takes this one.
[[maybe_unused]] const Generators& generators_at_load = Generators::shared();

}  // namespace

std::string llvm_source(Functions functions, const Target& target) {
  return Generators::shared().generate({functions}, target, Output::Ir);
}

std::string assembly(Functions functions, const Target& target) {
  return Generators::shared().generate({functions}, target, Output::Assembly);
}

std::string compile_object(Functions functions, const Target& target) {
  return Generators::shared().generate({functions}, target, Output::Object);
}

std::string llvm_source(const loop::Routine& routine, const Target& target) {
  return Generators::shared().generate({.routine = &routine}, target, Output::Ir);
}

std::string compile_object(const loop::Routine& routine, const Target& target) {
  return Generators::shared().generate({.routine = &routine}, target, Output::Object);
}

}  // namespace frit::cpu
