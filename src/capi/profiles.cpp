// Opening, filtering and saving profiles.

#include <algorithm>

#include "app/files/saving.h"
#include "app/wire.h"
#include "capi/boundary.h"
#include "capi/held_profile.h"
#include "source/counted_source.h"

namespace truestack::capi {
namespace {

// Each setting's name is followed by its value.
FilterOptions parse_filter(const std::vector<std::string>& words) {
  FilterOptions options;
  Filter& filter = options.filter;
  for (size_t i = 0; i + 1 < words.size(); i += 2) {
    const std::string& name = words[i];
    const std::string& value = words[i + 1];
    if (name == "mode") options.mode = value;
    if (name == "from") options.from = value;
    if (name == "to") options.to = value;
    if (name == "thread") filter.threads.push_back(value);
    if (name == "process") filter.processes.push_back(value);
    if (name == "focus") filter.stacks.focus.push_back(value);
    if (name == "hide") filter.stacks.hide.push_back(value);
    if (name == "fold-libraries") filter.stacks.fold_libraries = true;
    if (name == "show-plumbing") filter.stacks.show_plumbing = true;
  }
  return options;
}

void add_own_source(Profile& count) {
  std::optional<Loader> own = loader_of(getpid());
  if (!own) return;
  own->view.user.reset();
  add_counted_source(count, [&](const std::string&) { return std::vector{*own}; });
}

}  // namespace

// An empty `mode` keeps all.
TRUESTACK_EXPORT HeldProfile* truestack_profile_open(const char* const* paths, const char* mode,
                                                     char** error) {
  return guarded(error, [&] {
    auto held = std::make_unique<HeldProfile>();
    read_profiles(to_strings(paths), held->profile, held->samples,
                  *mode == 0 ? ModeChoice::everything() : ModeChoice{mode});
    return held.release();
  });
}

TRUESTACK_EXPORT HeldProfile* truestack_profile_parse(const char* bytes, size_t size,
                                                      char** error) {
  return guarded(error, [&] {
    auto held = std::make_unique<HeldProfile>();
    Input input = Input::from_bytes({bytes, size});
    read_profile(input, held->profile, held->samples);
    return held.release();
  });
}

TRUESTACK_EXPORT HeldProfile* truestack_profile_filter(const HeldProfile* held,
                                                       const char* const* options,
                                                       bool needs_stacks, char** error) {
  return guarded(error, [&] {
    return filtered(*held, parse_filter(to_strings(options)), needs_stacks).release();
  });
}

TRUESTACK_EXPORT void truestack_profile_close(HeldProfile* held) { delete held; }

// What reading or filtering had to say, a notice on each line.
TRUESTACK_EXPORT char* truestack_profile_warnings(const HeldProfile* held, char** error) {
  return guarded(error, [&] {
    std::string lines;
    for (const Notice& warning : held->profile.warnings) lines += as_line(warning);
    return hand_over(lines);
  });
}

// Fails where saving would for want of a format.
TRUESTACK_EXPORT bool truestack_format_check(const char* path, const char* format_name,
                                             char** error) {
  return guarded(error, [&] {
    choose_output_format(format_name, path);
    return true;
  });
}

// An empty `format_name` leaves the choice to the path. With `is_own_count`, the source is taken
// from this process. Returns the warnings in the same way.
TRUESTACK_EXPORT char* truestack_profile_save(const HeldProfile* held, const char* path,
                                              const char* format_name, bool with_source,
                                              bool is_own_count, char** error) {
  return guarded(error, [&] {
    const Format& format = choose_output_format(format_name, path);
    OutputFile output(path);
    Profile profile = held->copy();
    if (with_source && is_own_count && format.holds_source) add_own_source(profile);
    std::string lines;
    const Tell add = [&](const Notice& notice) { lines += as_line(notice); };
    const auto replay = [&](Sink& sink) {
      held->replay(format.all_that_it_holds(), profile, sink);
    };
    const WriteOptions options{.page = {.omits_source = !with_source}};
    std::ranges::for_each(save_profile(format, profile, output, options, replay, add).notes, add);
    return hand_over(lines);
  });
}

}  // namespace truestack::capi
