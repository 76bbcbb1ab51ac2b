#pragma once

#include <string>
#include <utility>

#include "profile/profile.h"

namespace truestack {

// Says that a part of the input could not be read. As an omission, the sentence is saved with the
// profile, so that a converted copy doesn't pass for whole.
inline void note_damage(Profile& profile, std::string sentence) {
  profile.info.omissions.push_back(sentence);
  profile.warnings.push_back(std::move(sentence));
}

}  // namespace truestack
