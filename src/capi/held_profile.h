#pragma once

#include <memory>

#include "app/files/loading.h"
#include "formats/transform/sample_log.h"
#include "model/profile.h"

namespace truestack::capi {

// A profile with its samples. It never changes once it is read, so any threads may share it.
// Analyses and writers add to a Profile's tables, and get a copy.
struct HeldProfile {
  Profile profile;
  SampleLog samples;
  bool shows_plumbing = false;
  TimeRange heap_range;  // that filters have kept, for when a mode of memory is chosen

  // Without its warnings, so that the copy's are all new.
  Profile copy() const;

  // Throws Error if the profile lacks what is chosen.
  void replay(ModeChoice choice, Profile& copy, Sink& sink) const;

  // Streams the samples as a report shows them. Equal copies get equal ids for the stacks it adds.
  void replay_as_shown(Profile& copy, Sink& sink) const;
};

// What `options` keep, where an empty mode keeps all samples. Stacks are estimated for a call graph
// if `needs_stacks` or the filter does. Throws Error.
std::unique_ptr<HeldProfile> filtered(const HeldProfile& source, const FilterOptions& options,
                                      bool needs_stacks);

}  // namespace truestack::capi
