#include "formats/limits.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/quantity.h"

namespace truestack {

void Limit::refuse(std::string_view subject) const {
  throw Error(fmt::format(
      "{} has more than {} {}, which is the limit. It is damaged, or must be made smaller.",
      subject, format_count(most), what));
}

void check_table_limits(const Profile& profile, std::string_view subject) {
  kTableLimit.check(profile.stacks.string_count(), subject);
  kTableLimit.check(profile.stacks.frame_count(), subject);
  kStackLimit.check(profile.stacks.stack_count(), subject);
  kThreadLimit.check(profile.threads.size(), subject);
}

}  // namespace truestack
