#include "source/finder.h"

#include <fmt/core.h>

#include <algorithm>

#include "native/elf/regular_file.h"
#include "os/memory/view.h"
#include "os/process/proc.h"
#include "os/self/clock.h"
#include "source/cell_files.h"

namespace truestack {
namespace {

// A fork runs what its parent had loaded.
pid_t first_of_forks(pid_t pid) {
  while (const auto parent = forked_from(pid)) pid = *parent;
  return pid;
}

int64_t start_unix_ns(pid_t pid) {
  constexpr int kStartField = 22;
  // It is counted in whole clock ticks, and file times are about as coarse.
  const auto ticks = static_cast<int64_t>(stat_field(read_proc(pid, "stat"), kStartField)) + 2;
  return unix_now_ns() - read_clock(CLOCK_BOOTTIME).value_or(0) +
         ticks * (kSecond / sysconf(_SC_CLK_TCK));
}

// An import leaves the time and size of the source in __pycache__. If that was before the process
// began, the file has only had its mode or links changed. Later, it may have been another
// process's.
bool was_imported_as_it_is(const Loader& loader, const std::string& path, const OpenedFile& file) {
  constexpr std::string_view kExtension = ".py";
  constexpr int kOldestMinor = 8;
  constexpr int kNewestMinor = 19;
  constexpr size_t kHeaderBytes = 16;
  if (!path.ends_with(kExtension)) return false;
  const size_t name = path.rfind('/') + 1;
  for (int minor = kOldestMinor; minor <= kNewestMinor; ++minor) {
    const auto compiled = loader.view.open(
        fmt::format("{}__pycache__/{}.cpython-3{}.pyc", path.substr(0, name),
                    path.substr(name, path.size() - name - kExtension.size()), minor));
    if (!compiled || compiled->modified_unix_ns < file.modified_unix_ns ||
        (compiled->changed_unix_ns > loader.began_unix_ns && !loader.new_paths))
      continue;
    const std::string bytes = read_part(compiled->fd, 0, kHeaderBytes);
    const View header(bytes.data(), bytes.size());
    if (header.get<uint32_t>(4) == 0 &&
        header.get<uint32_t>(8) == static_cast<uint32_t>(file.modified_unix_ns / kSecond) &&
        header.get<uint32_t>(12) == file.size)
      return true;
  }
  return false;
}

bool is_as_loaded(const Loader& loader, const std::string& path, const OpenedFile& file) {
  return file.changed_unix_ns <= loader.began_unix_ns ||
         (loader.new_paths && !loader.view.root && loader.new_paths->has(path)) ||
         was_imported_as_it_is(loader, path, file);
}

std::vector<std::string> paths_for(const Loader& loader, const std::string& name) {
  if (name.starts_with('/')) return {name};
  // The names in debug information are relative to a folder on the machine that compiled.
  if (name.empty() || name.starts_with('<') || is_compiled_source(name) || is_cell_label(name))
    return {};
  std::vector<std::string> paths{loader.view.working_folder + "/" + name};
  if (loader.first_folder && loader.first_folder != loader.view.working_folder)
    paths.push_back(*loader.first_folder + "/" + name);
  return paths;
}

// A shell leaves the folder that it starts a program in in PWD.
bool has_stayed_in(pid_t pid, const std::string& folder) {
  const std::string environment = '\0' + read_proc(pid, "environ");
  return environment.find('\0' + ("PWD=" + folder) + '\0') != std::string::npos;
}

}  // namespace

std::optional<Loader> loader_of(pid_t pid) {
  auto view = Viewpoint::of(pid);
  if (!view) return std::nullopt;
  Loader loader{.view = std::move(*view), .began_unix_ns = start_unix_ns(first_of_forks(pid))};
  if (has_stayed_in(pid, loader.view.working_folder))
    loader.first_folder = loader.view.working_folder;
  return loader;
}

std::vector<FoundSource> find_source(const Loader& loader, const SourceName& wanted,
                                     TextCache& cache) {
  const std::string& name = wanted.path;
  const std::optional<OpenedFile> library = loader.view.open(wanted.library);
  std::vector<FoundSource> found;
  for (const std::string& path : paths_for(loader, name)) {
    const std::optional<OpenedFile> file = loader.view.open(path);
    auto text = file ? cache.read(*file) : nullptr;
    if (!text) continue;
    const bool is_named = is_named_as_source(*file, *text);
    const bool may_differ = library ? file->modified_unix_ns > library->modified_unix_ns
                                    : !is_as_loaded(loader, path, *file);
    found.push_back({.text = std::move(text),
                     .may_differ = may_differ,
                     .needs_confirming = !name.starts_with('/') && !loader.first_folder,
                     .is_named_as_source = is_named});
  }
  const bool is_settled = !found.empty() && std::ranges::none_of(found, &FoundSource::may_differ);
  if (is_settled || !loader.generated || name.starts_with("<frozen ")) return found;
  auto text = loader.generated(name);
  if (!text) return found;
  // Every exec of a string has the name of the one that -c was given.
  return {{.text = std::make_shared<SourceText>(std::move(*text), true),
           .needs_confirming = name == "<string>" || name == "<stdin>",
           .is_named_as_source = true}};
}

const FoundSource* choose_source(const std::vector<FoundSource>& found, const Stacks& stacks,
                                 const Frame& frame) {
  const FoundSource* chosen = nullptr;
  for (const FoundSource& each : found) {
    const Fit fit = fit_of(*each.text, stacks, frame);
    if (fit < (each.needs_confirming ? Fit::Confirmed : Fit::Possible)) continue;
    if (chosen != nullptr && chosen->text->all() != each.text->all()) return nullptr;
    chosen = &each;
  }
  return chosen;
}

}  // namespace truestack
