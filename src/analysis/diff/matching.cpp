#include "analysis/diff/matching.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <tuple>

#include "analysis/code/origin.h"
#include "base/text_fields.h"

namespace truestack {
namespace {

struct File {
  Origin::Kind kind{};
  std::vector<FunctionId> functions;
  std::set<std::string_view> names;  // without `<module>` and the like, which any file has
  const File* partner = nullptr;

  bool is_installed() const {
    return kind == Origin::Kind::Installed || kind == Origin::Kind::StandardLibrary;
  }
};

using Files = std::map<std::string, File, std::less<>>;
using Entry = Files::value_type;

Files files_of(const Selection& selection) {
  const Stacks& stacks = selection.profile.stacks;
  Files files;
  for (const CallGraph::Node& node : selection.functions) {
    const Origin origin = origin_of(stacks, stacks[node.function]);
    File& file = files[origin.path];
    file.kind = origin.kind;
    file.functions.push_back(node.function);
    const std::string& name = stacks[stacks[node.function].name];
    if (!name.starts_with('<')) file.names.insert(name);
  }
  return files;
}

// The last `count` parts of `path`, or nothing if it has fewer.
std::string_view last_parts(std::string_view path, size_t count) {
  for (size_t start = path.size(); start-- > 0;) {
    if ((start == 0 || path[start - 1] == '/') && --count == 0) return path.substr(start);
  }
  return {};
}

class FilePairing {
 public:
  explicit FilePairing(std::array<Files, 2>& files) : files_(files) {}

  void run() {
    constexpr size_t kMostParts = 16;
    for (auto& [path, file] : files_[0]) {
      if (const auto same = files_[1].find(path); same != files_[1].end()) pair(file, same->second);
    }
    for (size_t parts = kMostParts; parts > 0; --parts) pair_by_last_parts(parts);
    pair_renamed_file();
  }

 private:
  using Roots = std::pair<std::string_view, std::string_view>;

  static void pair(File& before, File& after) {
    before.partner = &after;
    after.partner = &before;
  }

  void pair_by_last_parts(size_t parts) {
    std::map<std::string_view, std::array<std::vector<Entry*>, 2>> by_end;
    for (size_t side = 0; side < 2; ++side) {
      for (Entry& entry : files_.at(side)) {
        const std::string_view end = last_parts(entry.first, parts);
        if (entry.second.partner == nullptr && !end.empty()) by_end[end].at(side).push_back(&entry);
      }
    }
    std::vector<std::tuple<Roots, File*, File*>> candidates;
    for (const auto& [end, sides] : by_end) {
      if (sides[0].size() != 1 || sides[1].size() != 1) continue;
      auto& [before_path, before] = *sides[0][0];
      auto& [after_path, after] = *sides[1][0];
      // Their paths start at the package already, so these are different modules.
      if (before.is_installed() && after.is_installed()) continue;
      const Roots roots(std::string_view(before_path).substr(0, before_path.size() - end.size()),
                        std::string_view(after_path).substr(0, after_path.size() - end.size()));
      if (before.kind == Origin::Kind::Own && after.kind == Origin::Kind::Own) roots_.insert(roots);
      candidates.emplace_back(roots, &before, &after);
    }
    for (const auto& [roots, before, after] : candidates) {
      if (before->kind == Origin::Kind::Native || !is_inside_known_roots(roots))
        pair(*before, *after);
    }
  }

  // Once /old/ is known to be /new/, /old/a/util.py cannot be /new/b/util.py.
  bool is_inside_known_roots(const Roots& roots) const {
    return std::ranges::any_of(roots_, [&](const Roots& known) {
      return known != roots && roots.first.starts_with(known.first) &&
             roots.second.starts_with(known.second);
    });
  }

  // As when slow.py is copied to fast.py and improved.
  void pair_renamed_file() {
    std::array<std::vector<Entry*>, 2> left;
    for (size_t side = 0; side < 2; ++side) {
      for (Entry& entry : files_.at(side)) {
        if (entry.second.partner == nullptr && entry.second.kind == Origin::Kind::Own)
          left.at(side).push_back(&entry);
      }
      if (left.at(side).size() != 1) return;
    }
    auto& [before_path, before] = *left[0][0];
    auto& [after_path, after] = *left[1][0];
    size_t shared = 0;
    for (const std::string_view name : before.names) shared += after.names.count(name);
    if (base_name(before_path) != base_name(after_path) &&
        2 * shared > std::min(before.names.size(), after.names.size()))
      pair(before, after);
  }

  std::array<Files, 2>& files_;
  std::set<Roots> roots_;
};

// Lambdas, and methods before Python 3.11, share names. A profile shows only some of them, so their
// order proves nothing unless all moved by the same distance.
void add_namesakes(const std::array<const Stacks*, 2>& stacks, Match namesakes,
                   std::vector<Match>& matches) {
  const auto line = [&](size_t side, FunctionId id) -> int64_t {
    return (*stacks.at(side))[id].line;
  };
  std::array<std::map<int64_t, std::vector<FunctionId>>, 2> by_line;
  for (size_t side = 0; side < 2; ++side) {
    for (const FunctionId id : namesakes.at(side)) by_line.at(side)[line(side, id)].push_back(id);
  }
  const auto& [before, after] = by_line;
  const auto all_moved_by = [&](int64_t distance) {
    const bool before_has_fewer = by_line[0].size() < by_line[1].size();
    return std::ranges::all_of(by_line.at(before_has_fewer ? 0 : 1), [&](const auto& entry) {
      return before_has_fewer ? by_line[1].contains(entry.first + distance)
                              : by_line[0].contains(entry.first - distance);
    });
  };
  const int64_t distance = !before.empty() && before.size() == after.size()
                               ? after.begin()->first - before.begin()->first
                               : 0;
  if (!all_moved_by(distance)) {
    matches.push_back(std::move(namesakes));
    return;
  }
  std::map<int64_t, Match> paired;
  for (const auto& [start, ids] : before) paired[start + distance][0] = ids;
  for (const auto& [start, ids] : after) paired[start][1] = ids;
  for (auto& [start, match] : paired) matches.push_back(std::move(match));
}

}  // namespace

std::vector<Match> match_functions(const Selection& before, const Selection& after) {
  const std::array stacks{&before.profile.stacks, &after.profile.stacks};
  std::array files{files_of(before), files_of(after)};
  FilePairing(files).run();

  std::map<const File*, size_t> numbers;
  std::map<std::tuple<size_t, FrameKind, std::string_view>, Match> by_name;
  for (size_t side = 0; side < 2; ++side) {
    for (const auto& [path, file] : files.at(side)) {
      const File* key = side == 1 && file.partner != nullptr ? file.partner : &file;
      const size_t number = numbers.try_emplace(key, numbers.size()).first->second;
      for (const FunctionId id : file.functions) {
        const Stacks& names = *stacks.at(side);
        by_name[{number, names[id].kind, names[names[id].name]}].at(side).push_back(id);
      }
    }
  }
  std::vector<Match> matches;
  for (auto& [key, namesakes] : by_name) add_namesakes(stacks, std::move(namesakes), matches);
  return matches;
}

}  // namespace truestack
