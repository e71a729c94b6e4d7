#include "support/build_id.h"

#include <elf.h>

#include <span>

#include "support/arith.h"

/// The linker defines this as the start of the library in memory.
extern "C"
    [[gnu::visibility("hidden")]] const char kLibraryStart[] asm("__ehdr_start");  // NOLINT(*-c-arrays)

namespace frit {

std::string_view build_id() {
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(kLibraryStart);
  const std::span segments(reinterpret_cast<const Elf64_Phdr*>(kLibraryStart + header.e_phoff),
                           header.e_phnum);
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const char* const notes = kLibraryStart + segment.p_vaddr;
    const std::int64_t alignment = segment.p_align == 8 ? 8 : 4;
    for (std::int64_t at = 0; at + sizeof(Elf64_Nhdr) <= segment.p_memsz;) {
      const auto& note = *reinterpret_cast<const Elf64_Nhdr*>(notes + at);
      const std::int64_t name = at + static_cast<std::int64_t>(sizeof note);
      const std::int64_t value = round_up(name + note.n_namesz, alignment);
      if (note.n_type == NT_GNU_BUILD_ID && std::string_view(notes + name, note.n_namesz).starts_with("GNU"))
        return {notes + value, note.n_descsz};
      at = round_up(value + note.n_descsz, alignment);
    }
  }
  return {};
}

}  // namespace frit
