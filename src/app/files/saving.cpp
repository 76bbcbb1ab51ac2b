#include "app/files/saving.h"

#include <fmt/core.h>

#include "app/files/destination.h"
#include "app/files/loading.h"
#include "base/quantity.h"
#include "formats/common/naming.h"
#include "formats/transform/estimate.h"
#include "formats/transform/losses.h"
#include "formats/transform/omissions.h"
#include "present/text/spelling.h"

namespace truestack {

Notice source_note(std::optional<size_t> files) {
  return {"The {} source code{}. {} leaves it out.", files ? "page holds" : "pages hold",
          files ? " from " + format_count(*files, "file", "files") : "", setting("no-source")};
}

std::unique_ptr<Sink> open_writer(const Format& format, Profile& profile, OutputFile& output,
                                  WriteOptions options, std::vector<Notice>& notes) {
  refuse_binary_on_terminal(format, output);
  options.page.on_source = [&notes](size_t files) { notes = {source_note(files)}; };
  return format.make_writer(profile, output, options);
}

std::vector<Notice> write_profile(const Format& format, Profile& profile, OutputFile& output,
                                  const WriteOptions& options, const Producer& produce) {
  std::vector<Notice> notes;
  const auto writer = open_writer(format, profile, output, options, notes);
  DetailWatcher watcher(profile.info, *writer);
  produce(watcher);
  if (!profile.info.omissions.empty() && !format.holds_omissions)
    mark_incomplete(profile, format.name);
  if (profile.call_graph && !format.holds_call_graphs) {
    estimate_samples(profile, watcher);
    profile.warnings.emplace_back(fmt::format(
        "the input has only caller-callee totals, so the stacks are an estimate, marked {}. Each "
        "function's self cost is exact.",
        kEstimatedMarker));
  }
  uint32_t kept = format.keeps;
  if (options.prefix.process) kept |= kProcesses;
  if (options.prefix.thread) kept |= kThreads | kThreadNames;
  if (auto losses = watcher.describe_losses(profile, format.name, kept))
    profile.warnings.emplace_back(std::move(*losses));
  watcher.finish();
  return notes;
}

Outcome save_profile(const Format& format, Profile& profile, OutputFile& output,
                     const WriteOptions& options, const Producer& produce, const Tell& warn) {
  std::vector<Notice> notes = write_profile(format, profile, output, options, produce);
  publish(output, warn);
  for (const Notice& warning : profile.warnings) warn(warning);
  return {.notes = std::move(notes), .path = output.path()};
}

Outcome convert_files(Conversion conversion, const Format& format, const Destination& destination,
                      const Tell& warn) {
  ModeChoice choice = format.all_that_it_holds();
  if (conversion.mode)
    choice = {*conversion.mode, conversion.with_tasks, format.holds_columns, conversion.with_heap};
  choice.range = conversion.options.page.range;
  const Timing timing = (format.keeps & kSampleTimes) != 0 ? Timing::Exact : Timing::Rough;
  conversion.options.page.title = join(conversion.inputs, " ");
  OutputFile output(destination);
  Profile profile;
  const auto read = [&](Sink& sink) {
    read_profiles(conversion.inputs, profile, sink, choice, timing, choice.with_heap);
    const StackFilter& filter = conversion.options.page.filter.stacks;
    for (const Notice& warning : check_patterns(filter, {&profile.stacks})) warn(warning);
  };
  return save_profile(format, profile, output, conversion.options, read, warn);
}

}  // namespace truestack
