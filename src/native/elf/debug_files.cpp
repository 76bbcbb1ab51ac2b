#include "native/elf/debug_files.h"

#include <fmt/core.h>
#include <lzma.h>

#include <functional>

#include "native/elf/debuginfod.h"
#include "os/self/environment.h"

namespace truestack {
namespace {

constexpr std::string_view kDebugFolder = "/usr/lib/debug";

std::string below_build_ids(std::string_view folder, std::string_view id) {
  return fmt::format("{}/.build-id/{}/{}", folder, id.substr(0, 2),
                     id.substr(std::min<size_t>(id.size(), 2)));
}

std::optional<ElfFile> find(const DebugSearch& search, const std::vector<std::string>& places,
                            const std::string& id,
                            const std::function<bool(const ElfFile&)>& is_right) {
  std::vector<std::string> paths;
  for (const std::string& place : places) {
    if (!search.root.empty()) paths.push_back(search.root + place);
    paths.push_back(place);
  }
  for (const std::string& path : paths) {
    if (auto file = ElfFile::open(path); file && is_right(*file)) return file;
  }
  if (!search.uses_debuginfod || id.empty()) return std::nullopt;
  auto file = ElfFile::open(fetch_debug_file(id));
  return file && is_right(*file) ? std::move(file) : std::nullopt;
}

std::optional<ElfFile> mini_debug_info_of(const ElfFile& binary) {
  constexpr size_t kLargest = 256U << 20U;
  const std::string_view packed = binary.section(".gnu_debugdata").bytes;
  for (size_t room = 8 * packed.size(); room != 0 && room <= kLargest; room *= 4) {
    std::vector<char> image(room);
    uint64_t memory_limit = kLargest;
    size_t used = 0;
    size_t made = 0;
    const lzma_ret result = lzma_stream_buffer_decode(
        &memory_limit, 0, nullptr, reinterpret_cast<const uint8_t*>(packed.data()), &used,
        packed.size(), reinterpret_cast<uint8_t*>(image.data()), &made, room);
    image.resize(made);
    if (result == LZMA_OK) return ElfFile::from_image(std::move(image));
    if (result != LZMA_BUF_ERROR) break;
  }
  return std::nullopt;
}

}  // namespace

std::optional<ElfFile> DebugSearch::debug_file_of(const ElfFile& binary,
                                                  const std::string& path) const {
  const std::string id = binary.build_id();
  const auto link = binary.debug_link();
  std::vector<std::string> places;
  if (!id.empty())
    places = {below_build_ids(kDebugFolder, id) + ".debug", perf_cache_entry(id) + "/debug"};
  if (link) {
    const std::string folder = path.substr(0, path.rfind('/') + 1);
    places.insert(places.end(), {folder + link->name, folder + ".debug/" + link->name,
                                 fmt::format("{}/{}{}", kDebugFolder, folder, link->name)});
  }
  std::erase(places, path);
  return find(*this, places, id, [&](const ElfFile& file) {
    return id.empty() ? file.checksum() == link->checksum : file.build_id() == id;
  });
}

std::optional<ElfFile> DebugSearch::shared_file_of(const ElfFile& debug_file) const {
  const std::string_view link = debug_file.section(".gnu_debugaltlink").bytes;
  const size_t end = link.find('\0');
  if (end == std::string_view::npos) return std::nullopt;
  const std::string id = to_hex(link.substr(end + 1));
  return find(*this,
              {below_build_ids(kDebugFolder, id) + ".debug", std::string(link.substr(0, end))}, id,
              [&](const ElfFile& file) { return file.build_id() == id; });
}

void add_stripped_symbols(const ElfFile& binary, const std::optional<ElfFile>& debug_file,
                          Symbols& symbols) {
  if (debug_file && debug_file->add_symbols_to(symbols)) return;
  // It leaves out the exports, which must then win over the labels that seem to reach over them.
  if (const auto mini = mini_debug_info_of(binary)) {
    mini->add_symbols_to(symbols);
    binary.add_symbols_to(symbols);
  }
}

std::string perf_cache_entry(std::string_view build_id) {
  return below_build_ids(environment_variable("HOME") + "/.debug", build_id);
}

}  // namespace truestack
