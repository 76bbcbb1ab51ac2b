#include "native/code/binary.h"

#include <elf.h>
#include <fmt/core.h>

#include "base/text_fields.h"
#include "native/elf/regular_file.h"
#include "native/symbols/demangle.h"

namespace truestack {
namespace {

constexpr size_t kMostSites = 1U << 16U;

// At the start of a whole function, nothing but a return address is on the stack yet.
bool is_start_of_fragment(const std::optional<UnwindRule>& rule) {
  return rule && rule->cfa_offset > kPointerSize;
}

std::string in_folder_of(const std::string& neighbour, std::string_view file) {
  return neighbour.substr(0, neighbour.rfind('/') + 1).append(base_name(file));
}

}  // namespace

Binary::Binary(std::optional<ElfFile> file, Description description)
    : description_(std::move(description)), file_(std::move(file)) {
  if (!file_) return;
  segments_ = file_->loaded_segments();
  unread_file_ = file_->duplicate();
}

uint64_t Binary::address_of(uint64_t file_offset) const {
  for (const auto& [start, size, address] : segments_) {
    if (file_offset - start < size) return file_offset - start + address;
  }
  return file_offset;
}

Site& Binary::site_at(uint64_t address) {
  if (sites_.size() > kMostSites) sites_.clear();
  const auto [entry, is_new] = sites_.try_emplace(address);
  Site& site = entry->second;
  if (!is_new || !file_) return site;
  if (!table_) table_.emplace(*file_);
  site.rule = table_->rule_at(address);
  if (site.rule) site.function_start = table_->function_start(address);
  if (site.function_start)
    site.is_in_fragment = is_start_of_fragment(table_->rule_at(*site.function_start));
  // On aarch64, the _start of an old glibc has no table to say that the stack ends.
  constexpr uint64_t kStartBytes = 64;
  if (!site.rule && address - file_->entry() < kStartBytes &&
      !file_->segment(PT_INTERP).bytes.empty())
    site.rule = UnwindRule{UnwindRule::Kind::Root};
  return site;
}

std::optional<uint64_t> Binary::find_symbol(std::string_view name) {
  auto found = found_symbols_.find(name);
  if (found == found_symbols_.end())
    found = found_symbols_.emplace(name, file_ ? file_->find_symbol(name) : std::nullopt).first;
  return found->second;
}

void Binary::load_names() {
  ElfFile file = *std::exchange(unread_file_, std::nullopt);
  const DebugSearch search{description_.root ? description_.root->path() : "",
                           description_.uses_debuginfod};
  const bool has_symtab = file.add_symbols_to(symbols_);
  // A JIT's object is not relocated, so the addresses in its DWARF mean nothing.
  if (description_.kind == FrameKind::Jit) return;
  std::optional<ElfFile> debug_file;
  if (!has_symtab || !file.has_dwarf()) debug_file = search.debug_file_of(file, description_.path);
  if (!has_symtab) add_stripped_symbols(file, debug_file, symbols_);
  if (file.has_dwarf()) {
    lines_.emplace(std::move(file), search);
  } else if (debug_file && debug_file->has_dwarf()) {
    lines_.emplace(std::move(*debug_file), search);
  }
}

// The C is where it was compiled or, as many wheels have it, beside the library.
void Binary::map_to_cython(SourceLines::Place& place) {
  const std::string symbol = demangle(place.symbol);
  if (!symbol.starts_with("__pyx_") ||
      (!place.file.ends_with(".c") && !place.file.ends_with(".cpp")))
    return;
  const std::string root = description_.root ? description_.root->path() : "";
  auto known = cython_.find(place.file);
  if (known == cython_.end()) {
    std::string path = place.file;
    if (!path.starts_with('/') || !open_regular_file(root + path))
      path = in_folder_of(description_.path, path);
    const std::string text = read_regular_file(root + path).value_or("");
    known = cython_.try_emplace(place.file, path, CythonLines(text)).first;
  }
  const auto& [c_path, lines] = known->second;
  const auto found = lines.find(symbol, place.line);
  if (!found) return;
  const std::string beside = in_folder_of(c_path, found->file);
  place.file = open_regular_file(root + beside) ? beside : found->file;
  place.line = found->line;
}

std::vector<NativeName> Binary::names_at(uint64_t address, uint64_t function_start) {
  if (unread_file_) load_names();
  std::vector<SourceLines::Place> places;
  if (lines_) places = lines_->find(address);
  if (places.empty()) places.emplace_back();
  if (const std::string* symbol = symbols_.find(address)) {
    places.front().symbol = *symbol;
    function_start = symbols_.start_of(address);
  }

  std::vector<NativeName> names;
  for (SourceLines::Place& place : places) {
    map_to_cython(place);
    const bool is_inlined = !names.empty();
    if (is_inlined && place.symbol.empty()) break;
    const bool has_line = place.line > 0 && !place.file.empty();
    names.push_back({
        .kind = description_.kind,
        .name =
            place.symbol.empty() ? fmt::format("{:#x}", function_start) : plain_name(place.symbol),
        .library = description_.path,
        .source_file = has_line ? place.file : "",
        .line = has_line ? place.line : kUnknown,
        .start = is_inlined || description_.kind == FrameKind::Jit ? 0 : function_start,
    });
  }
  return names;
}

}  // namespace truestack
