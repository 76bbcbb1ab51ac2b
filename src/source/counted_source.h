#pragma once

#include <functional>
#include <set>

#include "model/profile.h"
#include "source/finder.h"

namespace truestack {

// In a count every line that ran has a cost, a setting too. So outside functions, only the lines
// that call or import are shown.
class CountedLines {
 public:
  explicit CountedLines(const Profile& profile);

  // Always true if the profile is no count.
  bool may_show(const SourceText& text, const Frame& frame) const;

 private:
  const Stacks& stacks_;
  bool is_count_;
  std::set<std::pair<FunctionId, int32_t>> calls_;
};

// Adds the source of a count that has just ended. `loaders_of` gives one for each way in which
// processes came by a file of that name.
void add_counted_source(Profile& profile,
                        const std::function<std::vector<Loader>(const std::string&)>& loaders_of);

}  // namespace truestack
