#pragma once

#include <set>
#include <string>
#include <vector>

#include "analysis/code/origin.h"
#include "model/profile.h"

namespace truestack {

// Tells the user's code from the rest. A path alone gets two cases wrong, which the whole profile
// settles: a script that an installer wrote is not the user's, and an installed program is.
class OwnCode {
 public:
  // From the least telling to the most.
  enum class Rank : uint8_t { System, Library, Package, Own };

  explicit OwnCode(const Profile& profile);
  // Without command lines, it misses an installed application that a server loads.
  explicit OwnCode(const Stacks& stacks) : OwnCode(stacks, {}) {}

  // As origin_of, with those two cases put right.
  Origin origin(const Function& function) const;

  // What only starts a package, as manage.py does, ranks as part of it.
  Rank rank(FunctionId id) const;
  bool is_own(FunctionId id) const { return rank(id) == Rank::Own; }

  // Whether the profile has any.
  bool exists() const { return exists_; }

 private:
  OwnCode(const Stacks& stacks, const std::vector<std::string_view>& commands);

  void find_launchers(const std::vector<Function>& files);
  std::string launched_package() const;
  Rank find_rank(const Function& function) const;
  bool has_own_function() const;

  const Stacks& stacks_;
  std::set<StringId> launchers_;
  std::set<std::string, std::less<>> packages_;  // installed, but the user's
  bool exists_ = false;
  mutable std::vector<std::optional<Rank>> ranks_;  // by function
};

}  // namespace truestack
