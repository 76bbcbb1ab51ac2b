#include "native/symbols/kernel_symbols.h"

#include <elf.h>
#include <sys/utsname.h>

#include <algorithm>
#include <vector>

#include "base/text_fields.h"
#include "native/elf/elf_file.h"
#include "native/elf/regular_file.h"

namespace truestack {
namespace {

struct Entry {
  uint64_t address;
  char type;
  std::string_view name;
  std::string_view module;
};

std::vector<Entry> entries_of(std::string_view kallsyms) {
  std::vector<Entry> entries;
  while (auto line = take_whole_line(kallsyms)) {
    const auto address = take_hex_field(*line);
    if (address.value_or(0) == 0 || line->size() < 3) continue;
    const size_t tab = std::min(line->find('\t', 2), line->size());
    entries.push_back({*address, line->front(), line->substr(2, tab - 2), line->substr(tab)});
  }
  // Of aliases, the last is the only one with a size. perf takes that one too.
  std::ranges::stable_sort(entries, {}, &Entry::address);
  return entries;
}

Symbols symbols_of(const std::vector<Entry>& entries, uint64_t shift) {
  Symbols symbols;
  for (size_t i = 0; i + 1 < entries.size(); ++i) {
    // The list has no sizes, but it has every function, so each ends at the next of its module.
    const Entry& entry = entries[i];
    const Entry& next = entries[i + 1];
    const bool is_code = std::string_view("tTwW").find(entry.type) != std::string_view::npos;
    if (is_code && entry.module == next.module && (shift == 0 || entry.module.empty()))
      symbols.assign(entry.address + shift, next.address - entry.address, std::string(entry.name));
  }
  return symbols;
}

}  // namespace

bool is_running_kernel(std::string_view build_id, std::string_view release) {
  if (utsname system{}; build_id.empty()) return uname(&system) == 0 && release == system.release;
  const std::string notes = read_regular_file("/sys/kernel/notes").value_or("");
  for (std::string_view rest = notes; const auto note = take_note(rest);) {
    if (note->type == NT_GNU_BUILD_ID && note->owner.starts_with("GNU"))
      return build_id == to_hex(note->content);
  }
  return false;
}

Symbols kernel_symbols(std::string_view kallsyms, std::string_view anchor,
                       uint64_t anchor_address) {
  const std::vector<Entry> entries = entries_of(kallsyms);
  const auto found = std::ranges::find(entries, anchor, &Entry::name);
  if (found == entries.end() || anchor_address == 0) return {};
  return symbols_of(entries, anchor_address - found->address);
}

Symbols kernel_symbols(std::string_view kallsyms) { return symbols_of(entries_of(kallsyms), 0); }

}  // namespace truestack
