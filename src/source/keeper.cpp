#include "source/keeper.h"

#include <algorithm>

#include "os/process/proc.h"
#include "os/self/clock.h"

namespace truestack {
namespace {

// A target decides how many names there are, and must not decide how much memory we use.
constexpr size_t kMostFilesInProcess = 20'000;

}  // namespace

SourceKeeper::SourceKeeper(Options options)
    : options_(options),
      new_paths_(options.is_launched && options.reads && !options.is_endless
                     ? std::make_shared<NewPaths>()
                     : nullptr),
      watched_unix_ns_(unix_now_ns()),
      own_user_(user_of(getpid())) {}

void SourceKeeper::admit(pid_t pid, uint64_t identity, decltype(Loader::generated) generated) {
  if (const auto own = processes_.find(pid);
      own != processes_.end() && own->second.identity == identity) {
    own->second.is_dismissed = false;
    return;
  }
  const auto relative = std::ranges::find(processes_, identity,
                                          [](const auto& entry) { return entry.second.identity; });
  const bool is_fork = relative != processes_.end();
  std::optional<Loader> loader = is_fork ? relative->second.loader : loader_of(pid);
  if (!loader) return;
  // A wrapper may have run for long, and written the script, before it became Python.
  if (!is_fork && (options_.is_launched || loader->began_unix_ns > watched_unix_ns_)) {
    loader->began_unix_ns = unix_now_ns();
    loader->first_folder = loader->view.working_folder;
  }
  loader->new_paths = new_paths_;
  loader->generated = std::move(generated);
  Process& process = processes_[pid] = {identity, std::move(*loader)};
  look_again(pid, process);
  if (!is_fork) read_script(pid);
}

// A script may run for less time than its first sample takes to reach us.
void SourceKeeper::read_script(pid_t pid) {
  const std::vector<std::string> words = arguments_of(pid);
  const auto named = std::ranges::find_if(words, [](auto& word) { return word.ends_with(".py"); });
  if (words.size() < 2 || (named == words.end() && words[1].starts_with('-'))) return;
  const std::string& script = words[1].starts_with('-') ? *named : words[1];
  read(pid, script);
  // From 3.9, Python puts the folder before it.
  if (!script.starts_with('/'))
    read(pid, processes_[pid].loader.view.working_folder + "/" + script);
}

// A process may change its folder, its root and its user at any time.
void SourceKeeper::look_again(pid_t pid, Process& process) {
  Viewpoint& view = process.loader.view;
  if (auto current = process.is_dismissed ? std::nullopt : Viewpoint::of(pid)) {
    view = std::move(*current);
  } else if (const auto exited = process.is_dismissed ? std::nullopt : user_of(pid)) {
    view.user = exited;
  } else if (view.user->uid == 0 || view.user->capabilities != 0) {
    view.user = nobody();  // it may have dropped its rights before it named a file
    return;
  }
  has_seen_other_view_ = has_seen_other_view_ || view.root || view.user != own_user_;
  process.looked_ns = now_ns();
}

void SourceKeeper::dismiss(pid_t pid, uint64_t identity) {
  const auto process = processes_.find(pid);
  if (process != processes_.end() && process->second.identity == identity)
    process->second.is_dismissed = true;
}

void SourceKeeper::forget_dismissed() {
  std::erase_if(processes_, [](const auto& entry) { return entry.second.is_dismissed; });
}

std::shared_ptr<const SourceKeeper::Reading> SourceKeeper::read(pid_t pid, const std::string& name,
                                                                const std::string& library) {
  const auto entry = processes_.find(pid);
  if (entry == processes_.end() || name.empty()) return nullptr;
  Process& process = entry->second;
  if (const auto known = process.readings.find(name); known != process.readings.end())
    return known->second;
  // Generated code has ever new names, which must not crowd out the files that come later.
  if (++process.names_asked % kMostFilesInProcess == 0) {
    std::erase_if(process.readings, [](const auto& each) {
      return !each.second || (each.second->is_done && each.second->found.empty());
    });
  }
  if (process.readings.size() >= 2 * kMostFilesInProcess) return nullptr;
  // The new files of one stack share a look. No process gives up its rights and runs code so fast.
  if (now_ns() - process.looked_ns > 100 * kMicrosecond) look_again(pid, process);
  return process.readings[name] = start_reading(process.loader, {name, library});
}

void SourceKeeper::note_function(pid_t pid, const std::string& file, uint64_t function,
                                 uint64_t shape) {
  constexpr size_t kMostFunctions = 50'000;
  if (!read(pid, file) || file.starts_with('<')) return;
  Process& process = processes_[pid];
  if (process.shapes.size() > kMostFunctions) process.shapes.clear();
  if (std::exchange(process.shapes.try_emplace(function, shape).first->second, shape) == shape)
    return;
  look_again(pid, process);
  Loader loader = process.loader;
  loader.began_unix_ns = unix_now_ns();
  process.readings[file] = start_reading(std::move(loader), {file});
  ++reloads_;
}

std::shared_ptr<SourceKeeper::Reading> SourceKeeper::start_reading(Loader loader, SourceName name) {
  if (!options_.reads) return nullptr;
  auto reading = std::make_shared<Reading>();
  chores_.add([loader = std::move(loader), name = std::move(name), reading, cache = cache_] {
    try {
      reading->found = find_source(loader, name, *cache);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the samples matter more
    }
    reading->is_done = true;
  });
  return reading;
}

}  // namespace truestack
