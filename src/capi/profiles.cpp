// Opening, filtering and saving profiles.

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/json_writer.h"
#include "capi/boundary.h"
#include "capi/held_profile.h"
#include "cli/conversion.h"
#include "cli/page_options.h"
#include "formats/transform/losses.h"
#include "source/counted_source.h"

namespace truestack::capi {
namespace {

// The options are those of the command line, each followed by its value.
FilterOptions parse_filter(const std::vector<std::string>& words) {
  FilterOptions filter{.mode = ""};
  std::vector<Option> options;
  filter.add_to(options);
  for (size_t i = 0; i + 1 < words.size(); i += 2) {
    const auto option = std::ranges::find(options, words[i], &Option::names);
    if (option == options.end()) throw Error(fmt::format("{} is not a filter.", words[i]));
    std::visit(
        [&value = words[i + 1]]<typename T>(T* target) {
          if constexpr (std::is_same_v<T, bool>) {
            *target = true;
          } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
            target->push_back(value);
          } else {
            *target = value;
          }
        },
        option->target);
  }
  return filter;
}

void add_own_source(Profile& count) {
  std::optional<Loader> own = loader_of(getpid());
  if (!own) return;
  own->view.user.reset();
  add_counted_source(count, [&](const std::string&) { return std::vector{*own}; });
}

char* warnings_of(const Profile& profile) {
  std::string text;
  JsonWriter json(text);
  json.begin_array();
  for (const std::string& warning : profile.warnings) json.value(warning);
  json.end_array();
  return hand_over(text);
}

}  // namespace

TRUESTACK_EXPORT HeldProfile* truestack_profile_open(const char* const* paths, char** error) {
  return guarded(error, [&] {
    auto held = std::make_unique<HeldProfile>();
    read_profiles(to_strings(paths), held->profile, held->samples);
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

// What reading or filtering had to say, as a JSON array.
TRUESTACK_EXPORT char* truestack_profile_warnings(const HeldProfile* held, char** error) {
  return guarded(error, [&] { return warnings_of(held->profile); });
}

// An empty `format_name` leaves the choice to the path. With `is_own_count`, the source is taken
// from this process. Returns the warnings, as a JSON array.
TRUESTACK_EXPORT char* truestack_profile_save(const HeldProfile* held, const char* path,
                                              const char* format_name, bool with_source,
                                              bool is_own_count, char** error) {
  return guarded(error, [&] {
    const Format& format = choose_output_format(format_name, path);
    OutputFile output(path);
    refuse_binary_on_terminal(format, output);
    Profile profile = held->copy();
    if (with_source && is_own_count && format.keeps == kAllDetails) add_own_source(profile);
    const PageOptions page{
        .omits_source = !with_source, .on_source = [&](size_t) {
          profile.warnings.emplace_back("the page holds source code. source=False leaves it out.");
        }};
    write_converted(profile, format, *make_writer(format, profile, output, page),
                    [&](Sink& sink) { held->replay(mode_held_by(format), profile, sink); });
    if (auto detour = output.publish()) profile.warnings.push_back(std::move(*detour));
    return warnings_of(profile);
  });
}

}  // namespace truestack::capi
