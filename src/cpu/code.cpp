// Loads object files. There is no state outside a `Code`, so loading is safe across threads and `fork`.

#include <dlfcn.h>
#include <llvm/ExecutionEngine/RuntimeDyld.h>
#include <llvm/Object/ObjectFile.h>
#include <sys/mman.h>

#include <cerrno>
#include <map>
#include <system_error>

#include "cpu/compile.h"
#include "cpu/symbols.h"
#include "cpu/target.h"
#include "frit/error.h"
#include "support/check.h"
#include "support/format.h"

namespace frit::cpu {
namespace {

template <typename T>
T unwrap(llvm::Expected<T> result) {
  if (!result) internal_error("cannot read a kernel's object file: " + llvm::toString(result.takeError()));
  return std::move(*result);
}

/// Opened when frit loads: a fork while another thread did so would leave the child locked out.
void* const maths_library = dlopen("libm.so.6", RTLD_NOW | RTLD_LOCAL);

/// Searches only the C and maths libraries, so that nothing else in the process can stand in for them.
void* find_library_function(const std::string& name) {
  return dlsym(maths_library != nullptr ? maths_library : RTLD_DEFAULT, name.c_str());
}

void check_runs_here(std::string_view target) {
  if (runs_here(find_target(target))) return;
  throw ValueError(
      text("this machine cannot run code for the CPU target {}: choose {} or lower, or leave the "
           "target and FRIT_CPU_TARGET unset",
           target, runnable_targets().front().name));
}

/// Finds every import up front: LLVM treats a missing one as fatal, and exceptions must not cross its code.
class Imports final : public llvm::JITSymbolResolver {
 public:
  void add(const std::string& name, void* address) {
    if (address == nullptr) internal_error(text("a kernel calls '{}', which the C library lacks", name));
    addresses_[name] = address;
  }

  void lookup(const LookupSet& names, OnResolvedFunction on_resolved) override {
    LookupResult result;
    for (const llvm::StringRef name : names) {
      result[name] = llvm::JITEvaluatedSymbol::fromPointer(addresses_[name.str()]);
    }
    on_resolved(std::move(result));
  }

  llvm::Expected<LookupSet> getResponsibilitySet(const LookupSet& /*names*/) override { return LookupSet{}; }

 private:
  std::map<std::string, void*> addresses_;
};

[[noreturn]] void throw_mapping_error(std::string_view action) {
  const int error = errno;
  const std::string message =
      text("cannot {} a kernel's code: {}", action, std::system_category().message(error));
  if (error == ENOMEM) throw MemoryError(message);
  throw Error(message);
}

/// An upper bound on the memory that the loaded object takes.
std::size_t loaded_size(const llvm::object::ObjectFile& file) {
  constexpr std::size_t kPerSection = 128;    // Alignment to 64 bytes, before the section and its stubs.
  constexpr std::size_t kPerRelocation = 32;  // A stub and an entry in the offset table.
  std::size_t size = kPerSection;
  for (const llvm::object::SectionRef& section : file.sections()) {
    if (section.isText() || section.isData() || section.isBSS()) size += section.getSize() + kPerSection;
    size += kPerRelocation * std::distance(section.relocation_begin(), section.relocation_end());
  }
  return size;
}

}  // namespace

/// One mapping for all ELF sections: writable during loading, then executable. Kernels have no mutable data.
struct Code::Memory final : llvm::RuntimeDyld::MemoryManager {
  explicit Memory(std::size_t size)
      : size_(size), base_(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (base_ == MAP_FAILED) throw_mapping_error("allocate memory for");
  }
  ~Memory() override { munmap(base_, size_); }
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  [[nodiscard]] std::string_view bytes() const { return {static_cast<const char*>(base_), used_}; }

  void make_executable() {
    if (mprotect(base_, size_, PROT_READ | PROT_EXEC) != 0) throw_mapping_error("get permission to run");
    char* const begin = static_cast<char*>(base_);
    __builtin___clear_cache(begin, begin + used_);
  }

  std::uint8_t* allocateCodeSection(std::uintptr_t size, unsigned alignment, unsigned /*id*/,
                                    llvm::StringRef /*name*/) override {
    const std::size_t offset = llvm::alignTo(used_, std::max(alignment, 1U));
    if (offset + size > size_) return nullptr;
    used_ = offset + size;
    return static_cast<std::uint8_t*>(base_) + offset;
  }

  std::uint8_t* allocateDataSection(std::uintptr_t size, unsigned alignment, unsigned id,
                                    llvm::StringRef name, bool /*read_only*/) override {
    return allocateCodeSection(size, alignment, id, name);
  }

  // Kernels never throw, so they have no unwind tables.
  void registerEHFrames(std::uint8_t* /*address*/, std::uint64_t /*load*/, std::size_t /*size*/) override {}
  void deregisterEHFrames() override {}
  bool finalizeMemory(std::string* /*error*/) override { return false; }

 private:
  std::size_t size_;
  void* base_;
  std::size_t used_ = 0;
};

Code::Code(const std::string& object, std::size_t num_functions,
           const std::function<void*(const std::string&)>& find) {
  const auto file = unwrap(llvm::object::ObjectFile::createObjectFile({object, "kernel"}));
  Imports imports;
  for (const llvm::object::SymbolRef& symbol : file->symbols()) {
    const std::string name(unwrap(symbol.getName()));
    if (!find && name.starts_with(kTargetPrefix)) check_runs_here(name.substr(kTargetPrefix.size()));
    const bool undefined = (unwrap(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) != 0;
    if (undefined && !name.empty()) imports.add(name, find ? find(name) : find_library_function(name));
  }

  memory_ = std::make_unique<Memory>(loaded_size(*file));
  llvm::RuntimeDyld linker(*memory_, imports);
  linker.loadObject(*file);
  if (!linker.hasError()) linker.resolveRelocations();
  if (linker.hasError()) internal_error("cannot load a kernel: " + linker.getErrorString().str());
  memory_->make_executable();

  for (std::size_t i = 0; i < num_functions; ++i) {
    void* const address = linker.getSymbolLocalAddress(function_symbol(i));
    check(address != nullptr, "a kernel's object file lacks one of its functions");
    entries_.push_back(reinterpret_cast<runtime::EntryPoint>(address));
  }
}

Code::~Code() = default;

std::string_view Code::bytes() const { return memory_->bytes(); }

}  // namespace frit::cpu
