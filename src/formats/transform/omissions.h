#pragma once

// A profile that lacks something must say so after any way through files, or a gate would pass it.

#include <string>
#include <string_view>

#include "model/profile.h"

namespace truestack {

// Stands for the omissions in formats that have no field for them.
constexpr std::string_view kIncompleteMarker = "[incomplete]";

// Says that a part of the input could not be read. As an omission, the sentence is saved with the
// profile, so that a converted copy doesn't pass for whole.
void note_damage(Profile& profile, std::string sentence);

// The lines of a text that are not in its format. Before or after all the data they are a title or
// a remark, and in between they are damage.
class StrayLines {
 public:
  void add(uint64_t number) {
    if (count_++ == 0) first_ = number;
    follows_data_ = has_data_;
  }
  void note_data() {
    has_data_ = true;
    is_damage_ = is_damage_ || follows_data_;
  }

  uint64_t count() const { return count_; }
  uint64_t first() const { return first_; }
  void tell(Profile& profile, std::string sentence) const;

 private:
  uint64_t count_ = 0;
  uint64_t first_ = 0;
  bool has_data_ = false;
  bool follows_data_ = false;
  bool is_damage_ = false;
};

// For a profile that was just read from `name`: its omissions get what the marker stands for, and
// its warnings get all its deaths and omissions.
void gather_omissions(const std::string& name, Profile& profile);

// For a profile with omissions that is being written in such a format. A call graph gets the marker
// as a function without cost. Samples have gone by already, so for them there is only a warning.
void mark_incomplete(Profile& profile, std::string_view format);

bool has_incomplete_marker(const Stacks& stacks);

}  // namespace truestack
