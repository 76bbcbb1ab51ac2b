// A profile in the words of the command line.

#include "capi/boundary.h"
#include "capi/held_profile.h"
#include "present/text/summary.h"

namespace truestack::capi {

// What `truestack report` prints on a terminal of that width.
TRUESTACK_EXPORT char* truestack_profile_text(const HeldProfile* held, size_t width, char** error) {
  return guarded(error, [&] {
    const auto read = [&](Profile& profile, Sink& sink, const ModeChoice& choice) {
      profile = held->copy();
      held->replay(choice, profile, sink);
    };
    const FilterOptions options{
        .filter = {.stacks = {.show_plumbing = held->shows_plumbing, .folds_imports = true}},
        .with_memory_use = true};
    const LoadedProfile loaded(read, options, false, [](const Notice&) {});
    SourceFiles sources(loaded.selection().profile, {});
    return hand_over(
        render_report(Overview(loaded.selection()), sources, {}, {}, {.width = width}));
  });
}

}  // namespace truestack::capi
