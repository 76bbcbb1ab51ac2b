#include "capi/held_profile.h"

#include "formats/transform/estimate.h"
#include "formats/transform/heap_weigher.h"
#include "formats/transform/mode_selection.h"

namespace truestack::capi {
namespace {

TimeRange overlap_of(const TimeRange& one, const TimeRange& other) {
  const bool have_ends = one.to_ns && other.to_ns;
  return {std::max(one.from_ns, other.from_ns),
          have_ends ? std::min(one.to_ns, other.to_ns) : std::max(one.to_ns, other.to_ns)};
}

}  // namespace

Profile HeldProfile::copy() const {
  Profile copy = profile;
  copy.warnings.clear();
  return copy;
}

void HeldProfile::replay(ModeChoice choice, Profile& copy, Sink& sink) const {
  choice.range = overlap_of(choice.range, heap_range);
  HeapWeigher weigher(copy, choice.range, sink);
  ModeSelection selection(std::move(choice), "this profile", copy, weigher);
  samples.replay(selection, "");
  selection.conclude();
  weigher.conclude();
}

void HeldProfile::replay_as_shown(Profile& copy, Sink& sink) const {
  Sieve sieve(copy, {.stacks = {.show_plumbing = shows_plumbing}});
  SiftedSink folded(copy.info, sieve, {}, sink);
  replay({}, copy, folded);
}

std::unique_ptr<HeldProfile> filtered(const HeldProfile& source, const FilterOptions& options,
                                      bool needs_stacks) {
  auto result = std::make_unique<HeldProfile>();
  Profile& profile = result->profile = source.copy();
  Filter filter = options.filter;
  Tally tally(profile.info, options.range());
  SampleLog in_mode;
  ForwardingSink both({&tally, &in_mode});
  result->shows_plumbing = source.shows_plumbing || filter.stacks.show_plumbing;
  ModeChoice choice = options.mode.empty() ? ModeChoice::everything() : ModeChoice{options.mode};
  choice.range = tally.range();
  source.replay(choice, profile, both);
  if (profile.info.has_heap()) result->heap_range = overlap_of(source.heap_range, tally.range());
  const bool is_estimate = profile.call_graph && (needs_stacks || !filter.stacks.is_empty());
  if (is_estimate) estimate_samples(profile, both);
  check_range(profile, tally);
  filter.stacks.show_plumbing = true;  // it is folded only as it is shown
  Sieve sieve(profile, filter);
  check_patterns({.focus = filter.stacks.focus}, {&profile.stacks});
  SiftedSink kept(profile.info, sieve, tally.range(), result->samples);
  in_mode.replay(kept, "");
  if (is_estimate) {
    profile.call_graph.reset();
    profile.other_graphs.clear();
  }
  return result;
}

}  // namespace truestack::capi
