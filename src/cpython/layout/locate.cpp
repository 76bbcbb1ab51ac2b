#include "cpython/layout/locate.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "os/memory/view.h"

namespace truestack {
namespace {

constexpr std::string_view kCookie = "xdebugpy";
constexpr size_t kMaxScanBytes = 256 * 1024 * 1024;
constexpr size_t kMaxRememberedFiles = 20'000;

// Gives `visit` the segments piece by piece, with an overlap, until it returns true.
template <typename Visit>
bool scan(Memory& memory, const std::vector<Range>& segments, Visit visit) {
  constexpr size_t kPiece = 256 * 1024;
  constexpr size_t kOverlap = 256;
  size_t scanned = 0;
  for (const Range& segment : segments) {
    const size_t misalignment = -value_of(segment.start) % kPointerSize;
    for (size_t at = misalignment; at < segment.size && scanned < kMaxScanBytes;
         at += kPiece, scanned += kPiece) {
      const Range piece{segment.start + at, std::min(kPiece + kOverlap, segment.size - at)};
      const auto bytes = memory.bytes(piece);
      if (bytes && visit(piece.start, std::string_view(*bytes))) return true;
    }
  }
  return false;
}

std::optional<PythonVersion> published_version(Memory& memory, Address runtime) {
  struct Head {
    std::array<char, kCookie.size()> cookie;
    uint64_t version, free_threaded;
  };
  const auto head = memory.read<Head>(runtime);
  if (!head || !std::ranges::equal(head->cookie, kCookie) || head->version > UINT32_MAX ||
      head->free_threaded > 1)
    return std::nullopt;
  return PythonVersion{static_cast<uint32_t>(head->version), head->free_threaded == 1};
}

std::optional<PythonVersion> exported_version(Memory& memory, const LoadedImage& image) {
  const Address symbol = image.find_symbol("Py_Version");
  const auto hex = symbol == Address::Null ? std::nullopt : memory.read<uint32_t>(symbol);
  return hex ? std::optional(PythonVersion{*hex}) : std::nullopt;
}

// The interpreter writes its banner into a static buffer early in its start.
std::optional<PythonVersion> banner_version(Memory& memory, const LoadedImage& image) {
  std::optional<PythonVersion> version;
  scan(memory, image.writable_segments(), [&](Address, std::string_view bytes) {
    version = find_version_banner(bytes);
    return version.has_value();
  });
  return version;
}

bool has_interpreter_code(Memory& memory, const LoadedImage& image) {
  return scan(memory, image.constant_segments(), [](Address, std::string_view bytes) {
    constexpr std::string_view kMark = "PYTHONHASHSEED must be";
    return memmem(bytes.data(), bytes.size(), kMark.data(), kMark.size()) != nullptr;
  });
}

bool is_interpreter(Memory& memory, const Layout& layout, Address candidate) {
  const Address thread = memory.pointer(candidate + layout.interpreter_threads);
  return thread != Address::Null && memory.pointer(thread + layout.thread_interpreter) == candidate;
}

// From 3.13 the runtime starts with a cookie. Before, it is known by three neighbours: the newest
// interpreter, the main one, and the next interpreter's id.
Address search_for_runtime(Memory& memory, const LoadedImage& image, PythonVersion version) {
  constexpr uint64_t kMaxInterpreterId = 1'000'000;
  const Layout layout = make_layout(version);
  Address runtime{};
  scan(memory, image.writable_segments(), [&](Address start, std::string_view bytes) {
    const View words(bytes);
    for (int64_t at = 0; std::cmp_less(at, bytes.size()) && runtime == Address::Null;
         at += kPointerSize) {
      if (bytes.substr(static_cast<size_t>(at)).starts_with(kCookie) &&
          published_version(memory, start + at))
        runtime = start + at;
      const Address newest = words.pointer(at);
      const Address main = words.pointer(at + kPointerSize);
      const auto next_id = words.get<uint64_t>(at + 2 * kPointerSize);
      if (next_id == 0 || next_id > kMaxInterpreterId || newest == Address::Null ||
          main == Address::Null || (next_id == 1 && newest != main))
        continue;
      if (is_interpreter(memory, layout, main) && is_interpreter(memory, layout, newest))
        runtime = start + (at - layout.runtime_interpreters);
    }
    return runtime != Address::Null;
  });
  return runtime;
}

// While the loader is still at work on a file, its parts are not yet where they belong.
bool is_loaded_code(std::span<const Mapping> from_header) {
  bool executable = false;
  for (const Mapping& mapping : from_header) {
    if (mapping.file_id != from_header.front().file_id) break;
    executable = executable || mapping.executable;
    if (executable && mapping.writable) return true;
  }
  return false;
}

bool is_started(const Runtime& runtime, Memory& memory) {
  const Layout& layout = runtime.layout;
  return is_interpreter(memory, layout,
                        memory.pointer(runtime.address + layout.runtime_interpreters));
}

// A program that refers to _PyRuntime gets the live copy, and its library keeps the version.
std::optional<Runtime> find_moved(std::span<const Runtime> unstarted,
                                  std::span<const Address> without_version, Memory& memory) {
  for (Runtime runtime : unstarted) {
    for (const Address address : without_version) {
      runtime.address = address;
      if (is_started(runtime, memory)) return runtime;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<PythonVersion> find_version_banner(std::string_view data) {
  constexpr size_t kLongestBanner = 250;
  for (size_t dot = data.find('.', 1); dot != std::string_view::npos;
       dot = data.find('.', dot + 1)) {
    if ((data[dot - 1] != '2' && data[dot - 1] != '3') ||
        (dot > 1 && std::isalnum(static_cast<uint8_t>(data[dot - 2])) != 0))
      continue;
    std::string_view text = data.substr(dot + 1, kLongestBanner);
    text = text.substr(0, text.find('\0'));
    const size_t open = text.find(" (");
    if (open == std::string_view::npos || text.find('[', open) == std::string_view::npos) continue;
    const uint64_t minor = take_number(text);
    if (!text.starts_with('.')) continue;
    text.remove_prefix(1);
    const uint64_t micro = take_number(text);
    uint64_t release = 0xF0;
    for (const auto& [mark, level] :
         {std::pair<std::string_view, uint64_t>{"a", 0xA0}, {"b", 0xB0}, {"rc", 0xC0}}) {
      if (!text.starts_with(mark)) continue;
      text.remove_prefix(mark.size());
      release = level | (take_number(text) & 0xFU);
    }
    if (minor > 0xFF || micro > 0xFF) continue;
    const auto major = static_cast<uint64_t>(data[dot - 1] - '0');
    return PythonVersion{
        static_cast<uint32_t>(major << 24U | minor << 16U | micro << 8U | release)};
  }
  return std::nullopt;
}

void RuntimeLocator::learn(Facts& facts, Memory& memory, Address header, bool thorough) {
  const auto image = LoadedImage::open(memory, header);
  if (!image) return;
  facts.is_pypy = image->find_symbol("pypy_main_startup") != Address::Null;
  Address runtime = image->find_symbol("_PyRuntime");
  facts.is_python = facts.is_python || runtime != Address::Null ||
                    image->find_symbol("Py_GetVersion") != Address::Null;
  if (!facts.is_python && thorough) facts.is_python = has_interpreter_code(memory, *image);
  facts.searched_thoroughly = thorough;
  if (!facts.is_python) return;

  if (runtime != Address::Null) facts.version = published_version(memory, runtime);
  if (!facts.version) facts.version = exported_version(memory, *image);
  if (!facts.version) facts.version = banner_version(memory, *image);
  if (facts.version && runtime == Address::Null) {
    runtime = search_for_runtime(memory, *image, *facts.version);
    if (const auto published = published_version(memory, runtime)) facts.version = published;
  }
  if (runtime != Address::Null) facts.runtime = runtime - header;
}

std::optional<Runtime> RuntimeLocator::locate(std::span<const Mapping> mappings, Memory& memory,
                                              bool thorough) {
  if (by_file_.size() > kMaxRememberedFiles) by_file_.clear();
  std::vector<Runtime> unstarted;
  std::vector<Address> without_version;
  for (size_t i = 0; i < mappings.size(); ++i) {
    const Mapping& mapping = mappings[i];
    if (mapping.file_offset != 0 || !is_loaded_code(mappings.subspan(i))) continue;
    const auto [entry, is_new] = by_file_.try_emplace(mapping.file_id);
    Facts& facts = entry->second;
    if (is_new || facts.is_unsettled(thorough)) {
      learn(facts, memory, mapping.range.start, thorough);
      // If the process has exited or called exec meanwhile, what was not found may still be there.
      if (!memory.read<char>(mapping.range.start)) {
        by_file_.erase(entry);
        return std::nullopt;
      }
    }
    if (facts.is_pypy) {
      throw Error(
          "this is PyPy, and truestack reads only CPython. Profile it with vmprof ('pypy -m vmprof "
          "-o out.prof app.py'), and open that file with 'truestack report out.prof'.");
    }
    has_seen_python_ = has_seen_python_ || facts.is_python;
    if (!facts.runtime) continue;
    const Address address = mapping.range.start + *facts.runtime;
    if (!facts.version) without_version.push_back(address);
    const auto layout = facts.version ? make_layout(*facts.version, memory, address) : std::nullopt;
    if (!layout) continue;
    // A process may hold a second copy that was never started, as when ctypes loads libpython.
    const Runtime& runtime =
        unstarted.emplace_back(Runtime{address, *facts.version, *layout, mapping.path});
    if (is_started(runtime, memory)) return runtime;
  }
  return find_moved(unstarted, without_version, memory);
}

}  // namespace truestack
