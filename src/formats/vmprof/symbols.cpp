#include "formats/vmprof/symbols.h"

#include <fmt/core.h>

#include <climits>
#include <filesystem>

#include "formats/common/naming.h"
#include "formats/io/limits.h"
#include "formats/io/lines.h"

namespace truestack::vmprof {
namespace {

constexpr size_t kNone = std::string_view::npos;

enum Tag : uint8_t { kInterpreted = 1, kCompiled = 3, kGarbageCollector = 5, kNativeCode = 7 };

struct Name {
  std::string_view function;
  int32_t line = kUnknown;
  std::string_view file;
};

// `KIND:FUNCTION:LINE:FILE`. The function (C++) and the file (Windows) may both hold colons.
Name split_name(std::string_view text) {
  text.remove_prefix(text.find(':') + 1);
  for (size_t colon = text.find(':'); colon != kNone;) {
    const size_t next = text.find(':', colon + 1);
    if (next == kNone) break;
    if (const auto line = parse_integer<int64_t>(text.substr(colon + 1, next - colon - 1))) {
      const std::string_view file = text.substr(next + 1);
      return {text.substr(0, colon), line_or_unknown(*line), file == "-" ? "" : file};
    }
    colon = next;
  }
  return {.function = text};
}

}  // namespace

void Symbols::check_limits(std::string_view subject) const {
  kTableLimit.check(python_.size() + native_.size(), subject);
  kWholeFileLimit.check(name_bytes_, subject);
}

void Symbols::add_maps(std::string_view text) {
  for (const std::string& whole_line : first_lines(text, kTableLimit.most)) {
    std::string_view line = whole_line;
    const std::string_view range = take_word(line);
    take_word(line);
    const auto start = parse_integer<uint64_t>(range.substr(0, range.find('-')), 16);
    const auto end = parse_integer<uint64_t>(range.substr(range.find('-') + 1), 16);
    const auto offset = parse_integer<uint64_t>(take_word(line), 16);
    take_word(line);
    take_word(line);
    if (start && end && offset && trim(line).size() <= PATH_MAX)
      mappings_[*end] = {*start, *offset, std::string(trim(line))};
  }
}

std::optional<std::string> Symbols::add_side_file_of(const Input& input) {
  std::string path = input.path();
  if (path.ends_with(".gz")) path.resize(path.size() - 3);
  std::error_code ignored;
  if (path.empty() || !std::filesystem::is_regular_file(path + ".sym", ignored)) {
    return fmt::format(
        "{} has its Python names in a second file. Put that beside it, with '.sym' added to the "
        "name.",
        input.name());
  }
  Input side_file(path + ".sym");
  add_side_file(side_file);
  return std::nullopt;
}

// `0xID: py:FILE:FUNCTION:LINE`
void Symbols::add_side_file(Input& file) {
  LineReader lines(file);
  while (auto line = lines.next()) {
    const std::string_view word = take_word(*line);
    const std::string_view name = trim(*line);
    const size_t last = name.rfind(':');
    const size_t middle = name.substr(0, last).rfind(':');
    if (word.size() < 4 || !name.starts_with("py:") || middle == kNone || middle < 3) continue;
    if (const auto id = parse_integer<uint64_t>(word.substr(2, word.size() - 3), 16)) {
      add_python(*id, fmt::format("py{}:{}", name.substr(middle), name.substr(3, middle - 3)));
    }
    check_limits(file.name());
  }
}

bool Symbols::is_mixed(const Header& header) const {
  const bool has_virtual_ids = !python_.empty() && python_.rbegin()->first >= kFirstVirtualId;
  return header.version == 0 || (header.version == 1 && has_virtual_ids);
}

StackId Symbols::stack_of(const Header& header, const std::vector<uint64_t>& words) {
  if (words == last_words_) return last_stack_;
  path_.clear();
  if (is_mixed(header)) {
    decode_mixed(words);
  } else if (header.has(kTagged)) {
    decode_tagged(words);
  } else {
    decode_plain(words, header.has(kLines));
  }
  last_words_ = words;
  last_stack_ = StackId::None;
  for (size_t i = path_.size(); i-- > 0;) last_stack_ = stacks_.push(last_stack_, path_[i]);
  return last_stack_ = without_placeholder(stacks_, last_stack_);
}

void Symbols::decode_plain(const std::vector<uint64_t>& words, bool has_lines) {
  for (size_t i = has_lines ? 1 : 0; i < words.size(); i += has_lines ? 2 : 1) {
    // A code object is aligned, so vmprof marks native code with the lowest bit.
    if ((words[i] & 1U) != 0 && !python_.contains(words[i])) {
      add_frame(FrameKind::Native, words[i]);
    } else {
      const auto line = has_lines ? static_cast<int64_t>(words[i - 1]) : 0;
      add_frame(FrameKind::Python, words[i], line_or_unknown(line));
    }
  }
}

void Symbols::decode_tagged(const std::vector<uint64_t>& words) {
  for (size_t i = 1; i < words.size(); i += 2) {
    const uint64_t tag = words[i - 1];
    if (tag == kInterpreted) add_frame(FrameKind::Python, words[i]);
    if (tag == kCompiled) add_frame(FrameKind::Jit, words[i]);
    if (tag == kNativeCode) add_frame(FrameKind::Native, words[i]);
    if (tag == kGarbageCollector) path_.push_back(stacks_.marker(kGcMarker));
  }
}

// PyPy puts the frames that it compiled between the words 2 and 3, after the address of their code.
void Symbols::decode_mixed(const std::vector<uint64_t>& words) {
  FrameKind kind = FrameKind::Python;
  for (size_t i = 0; i < words.size(); ++i) {
    const uint64_t word = words[i];
    if (word >= kFirstVirtualId) {
      // PyPy adds 1 to the id of an interpreted frame.
      const auto after = python_.upper_bound(word);
      const bool is_named = after != python_.begin() && word - std::prev(after)->first <= 1;
      add_frame(kind, is_named ? std::prev(after)->first : word);
    } else if (word <= 3) {
      kind = word == 2 ? FrameKind::Jit : FrameKind::Python;
    } else if (i + 1 == words.size() || (words[i + 1] != 2 && (i > 0 || words[1] != word))) {
      add_frame(FrameKind::Native, word);  // but the innermost, which is often there twice, once
    }
  }
}

void Symbols::add_frame(FrameKind kind, uint64_t id, int32_t line) {
  const uint32_t number = frame_numbers_.number(kind, id, line);
  if (number == frames_.size()) {
    frames_.push_back(stacks_.intern(
        kind == FrameKind::Native ? native_frame(id) : Frame{python_function(kind, id), line}));
  }
  path_.push_back(frames_[number]);
}

FunctionId Symbols::python_function(FrameKind kind, uint64_t id) {
  FunctionId& function = functions_[{kind, id}];
  if (function != FunctionId::None) return function;
  const auto found = python_.find(id);
  if (found == python_.end()) {
    return function =
               stacks_.intern(Function{kind, stacks_.intern(fmt::format("<unnamed {:#x}>", id))});
  }
  const Name name = split_name(found->second);
  if (guess_kind(name.function, name.file) == FrameKind::Marker) kind = FrameKind::Marker;
  return function = stacks_.intern(
             Function{kind, stacks_.intern(name.function), stacks_.intern(name.file), name.line});
}

Frame Symbols::native_frame(uint64_t id) {
  Function function{.kind = FrameKind::Native};
  Frame frame{.address = id};
  if (const auto found = native_.find(id); found != native_.end()) {
    const Name name = split_name(found->second);
    if (!name.function.starts_with("<native symbol")) function.name = stacks_.intern(name.function);
    if (guess_kind(name.function, name.file) == FrameKind::Kernel)
      function.kind = FrameKind::Kernel;
    function.file = stacks_.intern(name.file);
    frame.line = name.line;
  } else if (const auto map = mappings_.upper_bound(id);
             map != mappings_.end() && id >= map->second.start && !map->second.path.empty()) {
    function.file = stacks_.intern(map->second.path);
    frame.address = id - map->second.start + map->second.offset;
  }
  if (function.name == StringId::None) {
    function.name = stacks_.intern(fmt::format("{:#x}", frame.address));
  }
  frame.function = stacks_.intern(function);
  return frame;
}

}  // namespace truestack::vmprof
