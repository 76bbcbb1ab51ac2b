#include "native/symbols/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>

namespace truestack {
namespace {

constexpr size_t kDeepestNesting = 256;
constexpr size_t kMostRanges = 100'000;
constexpr size_t kNoParent = SIZE_MAX;

using DwarfOwner = std::unique_ptr<Dwarf, int (*)(Dwarf*)>;

DwarfOwner open_dwarf(const ElfFile& file) {
  return {dwarf_begin_elf(file.handle(), DWARF_C_READ, nullptr), dwarf_end};
}

// False if the entry has no code.
bool assign_code(Dwarf_Die& entry, size_t value, RangeMap<size_t>& ranges) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  ptrdiff_t next = 0;
  bool has_code = false;
  for (size_t i = 0; i < kMostRanges; ++i) {
    next = dwarf_ranges(&entry, next, &base, &start, &end);
    if (next <= 0) break;
    // Linkers move the code that they drop to address 0 or 1.
    if (start <= 1 || end <= start) continue;
    ranges.assign(start, end - start, value);
    has_code = true;
  }
  return has_code;
}

// Calls `visit(entry, context)` on what lies below `root`, parents first. It returns the context
// for the entry's children, or nothing to skip them.
template <typename Visit>
void walk_below(Dwarf_Die root, size_t context, Visit visit) {
  std::vector<std::pair<Dwarf_Die, size_t>> pending;
  Dwarf_Die next;
  if (dwarf_child(&root, &next) == 0) pending.emplace_back(next, context);
  // Entries lie in this order, so a damaged link that leads back shows as one that is not further.
  const void* furthest = root.addr;
  while (!pending.empty()) {
    auto [entry, outer] = pending.back();
    pending.pop_back();
    if (entry.addr <= std::exchange(furthest, entry.addr)) return;
    if (dwarf_siblingof(&entry, &next) == 0) pending.emplace_back(next, outer);
    const std::optional<size_t> inner = visit(entry, outer);
    if (inner && pending.size() < kDeepestNesting && dwarf_child(&entry, &next) == 0)
      pending.emplace_back(next, *inner);
  }
}

std::string text_or_empty(const char* text) { return text == nullptr ? "" : text; }

std::string symbol_of(Dwarf_Die& entry) {
  for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    Dwarf_Attribute attribute;
    if (const char* text = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute)))
      return text;
  }
  return "";
}

Dwarf_Word number_of(Dwarf_Die& entry, unsigned name, Dwarf_Word otherwise) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  return dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number) == 0 ? number : otherwise;
}

struct Subprogram {
  struct Call {
    Dwarf_Die entry;
    size_t parent;
  };

  Dwarf_Die entry;
  bool is_indexed = false;
  std::vector<Call> calls;  // that were inlined
  RangeMap<size_t> innermost_calls;

  void index() {
    is_indexed = true;
    walk_below(entry, kNoParent, [&](Dwarf_Die& child, size_t parent) -> std::optional<size_t> {
      const int tag = dwarf_tag(&child);
      if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
        return parent;
      if (tag != DW_TAG_inlined_subroutine) return std::nullopt;
      assign_code(child, calls.size(), innermost_calls);
      calls.push_back({child, parent});
      return calls.size() - 1;
    });
  }
};

struct Unit {
  Dwarf_Die entry;
  Dwarf_Die contents;  // in a .dwo file if the unit is split
  bool is_indexed = false;
  std::vector<Subprogram> subprograms;
  RangeMap<size_t> by_address;

  void index() {
    is_indexed = true;
    walk_below(contents, 0, [&](Dwarf_Die& child, size_t) -> std::optional<size_t> {
      const int tag = dwarf_tag(&child);
      if (tag == DW_TAG_subprogram && assign_code(child, subprograms.size(), by_address))
        subprograms.push_back({child});
      // A lambda's code is described inside its class, inside the function that has it.
      const bool may_hold_code = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                                 tag == DW_TAG_namespace || tag == DW_TAG_module ||
                                 tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
      return may_hold_code ? std::optional<size_t>(0) : std::nullopt;
    });
  }

  // A relative path starts where the compiler ran.
  std::string full_path(const char* path) {
    Dwarf_Attribute attribute;
    const std::string folder =
        text_or_empty(dwarf_formstring(dwarf_attr(&entry, DW_AT_comp_dir, &attribute)));
    const std::string file = text_or_empty(path);
    const bool is_whole = file.empty() || file.starts_with('/') || !folder.starts_with('/');
    return is_whole ? file : folder + "/" + file;
  }

  SourceLines::Place line_at(uint64_t address) {
    SourceLines::Place place;
    Dwarf_Line* row = dwarf_getsrc_die(&entry, address);
    if (row != nullptr && dwarf_lineno(row, &place.line) == 0)
      place.file = full_path(dwarf_linesrc(row, nullptr, nullptr));
    return place;
  }

  SourceLines::Place call_site(Dwarf_Die& call) {
    SourceLines::Place place{.line = static_cast<int>(number_of(call, DW_AT_call_line, 0))};
    Dwarf_Files* files = nullptr;
    size_t count = 0;
    const Dwarf_Word file = number_of(call, DW_AT_call_file, UINT64_MAX);
    if (dwarf_getsrcfiles(&entry, &files, &count) == 0 && file < count)
      place.file = full_path(dwarf_filesrc(files, file, nullptr, nullptr));
    return place;
  }
};

}  // namespace

struct SourceLines::Index {
  DwarfOwner shared{nullptr, dwarf_end};
  DwarfOwner dwarf{nullptr, dwarf_end};
  std::vector<Unit> units;
  RangeMap<size_t> by_address;
};

SourceLines::SourceLines(ElfFile file, const DebugSearch& search)
    : file_(std::move(file)),
      shared_file_(search.shared_file_of(file_)),
      index_(std::make_unique<Index>()) {
  index_->dwarf = open_dwarf(file_);
  Dwarf* dwarf = index_->dwarf.get();
  if (dwarf == nullptr) return;
  if (shared_file_) index_->shared = open_dwarf(*shared_file_);
  if (index_->shared) dwarf_setalt(dwarf, index_->shared.get());

  // clang writes no .debug_aranges, so each unit is asked.
  Dwarf_CU* unit = nullptr;
  uint8_t type = 0;
  Dwarf_Die entry{};
  Dwarf_Die split{};
  while (dwarf_get_units(dwarf, unit, &unit, nullptr, &type, &entry, &split) == 0) {
    const bool has_code = (type == DW_UT_compile || type == DW_UT_skeleton) &&
                          assign_code(entry, index_->units.size(), index_->by_address);
    if (has_code) index_->units.push_back({entry, split.addr != nullptr ? split : entry});
  }
}

SourceLines::~SourceLines() = default;

std::vector<SourceLines::Place> SourceLines::find(uint64_t address) {
  const size_t* unit_number = index_->by_address.find(address);
  if (unit_number == nullptr) return {};
  Unit& unit = index_->units[*unit_number];
  if (!unit.is_indexed) unit.index();
  std::vector<Place> places{unit.line_at(address)};
  const size_t* number = unit.by_address.find(address);
  if (number == nullptr) return places;

  Subprogram& function = unit.subprograms[*number];
  if (!function.is_indexed) function.index();
  const size_t* innermost = function.innermost_calls.find(address);
  for (size_t at = innermost == nullptr ? kNoParent : *innermost; at != kNoParent;
       at = function.calls[at].parent) {
    places.back().symbol = symbol_of(function.calls[at].entry);
    places.push_back(unit.call_site(function.calls[at].entry));
  }
  places.back().symbol = symbol_of(function.entry);
  std::ranges::reverse(places);
  return places;
}

}  // namespace truestack
