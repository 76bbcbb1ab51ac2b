#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "formats/collapsed/syntax.h"
#include "formats/common/naming.h"
#include "formats/common/thread_ids.h"
#include "formats/common/units.h"
#include "formats/io/lines.h"
#include "formats/speedscope/document.h"
#include "formats/speedscope/speedscope.h"
#include "formats/transform/omissions.h"
#include "os/process/proc.h"

namespace truestack {
namespace speedscope {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kTitleBytes = 4096;

// Where the first line is that starts with a brace. A title may come before it.
size_t find_json(std::string_view text) {
  text = text.substr(0, kTitleBytes);
  for (size_t at = text.find('{'); at != kNone; at = text.find('{', at + 1)) {
    const size_t before = text.substr(0, at).find_last_not_of(" \t");
    if (before == kNone || text[before] == '\n' || text[before] == '\r') return at;
  }
  return kNone;
}

class Converter {
 public:
  Converter(Document& document, const std::string& name, Profile& profile, Sink& sink)
      : document_(document), name_(name), profile_(profile), sink_(sink), threads_(profile) {}

  void convert() {
    for (Document::Timeline& timeline : document_.timelines) {
      if (timeline.stacks.size() != timeline.weights.size() && !document_.problem) {
        document_.problem = Malformed();
      }
      timeline.weights.resize(std::min(timeline.stacks.size(), timeline.weights.size()));
      if (timeline.unit.empty()) timeline.unit = "none";
    }
    std::erase_if(document_.timelines,
                  [](const auto& timeline) { return timeline.weights.empty(); });
    if (!document_.timelines.empty()) settle_unit();
    name_stacks();
    for (const Document::Timeline& timeline : document_.timelines) deliver(timeline);
    if (!document_.problem) return;
    if (delivered_ == 0) {
      throw Error(
          fmt::format("{} {}: no sample is whole and has its names. Copy or record it again.",
                      name_, document_.problem->what()));
    }
    note_damage(profile_, fmt::format("{} {}. Only its whole samples were read.", name_,
                                      document_.problem->what()));
  }

 private:
  void settle_unit() {
    Info& info = profile_.info;
    const Document::Timeline& first = document_.timelines[0];
    info.measure().unit = Unit(first.unit == "none" ? "samples" : first.unit);
    bool is_even = !document_.exporter.starts_with("truestack");
    size_t count = 0;
    info.has_times = Unit(first.unit).nanoseconds().has_value();
    for (const Document::Timeline& timeline : document_.timelines) {
      if (timeline.unit != first.unit &&
          !(Unit(first.unit).nanoseconds() && Unit(timeline.unit).nanoseconds())) {
        throw Error(
            fmt::format("{} has profiles in {} and in {}, which don't add up. Export them apart.",
                        name_, first.unit, timeline.unit));
      }
      info.has_times = info.has_times && timeline.first_event;
      is_even =
          is_even && timeline.unit == first.unit && !timeline.first_event &&
          std::ranges::all_of(timeline.weights, [&](double w) { return w == first.weights[0]; });
      count += timeline.weights.size();
      origin_ns_ = std::min(origin_ns_, timeline.first_event.value_or(0) *
                                            Unit(timeline.unit).nanoseconds().value_or(0));
    }
    const auto nanoseconds = Unit(first.unit).nanoseconds();
    if (!nanoseconds) return;
    weight_ns_ = *nanoseconds;
    // A sampler gives every sample its period for a weight.
    const double period_ns = is_even && count > 1 ? first.weights[0] * *nanoseconds : 0;
    if (document_.period_ns.value_or(period_ns) < 1) return;
    weight_ns_ = document_.period_ns.value_or(period_ns);
    info.measure().unit = Unit("samples");
    info.measure().period_ns = nearest_integer(weight_ns_);
  }

  void name_stacks() {
    Stacks& stacks = profile_.stacks;
    std::vector<FrameId> frames;
    frames.reserve(document_.frames.size());
    for (const Document::NamedFrame& frame : document_.frames) {
      frames.push_back(stacks.intern(Frame{
          intern_function(stacks, names_owner(frame) ? masked_command(frame.name) : frame.name,
                          frame.file),
          frame.line}));
    }
    stacks_.resize(document_.paths.stack_count());
    stacks_[0] = StackId::None;
    for (uint32_t i = 1; i < stacks_.size(); ++i) {
      const Stack& path = document_.paths[StackId{i}];
      const std::optional<StackId> caller = stacks_[index_of(path.caller)];
      const size_t index = index_of(path.frame) - 1;
      if (!caller || index >= frames.size()) continue;
      const bool is_prefix = *caller == StackId::None && names_owner(document_.frames[index]);
      stacks_[i] = is_prefix ? *caller : stacks.push(*caller, frames[index]);
    }
  }

  // py-spy may start each stack with its process and thread, as in its collapsed rows.
  bool names_owner(const Document::NamedFrame& frame) const {
    std::string_view rest = frame.name;
    collapsed::take_owner(rest);
    return document_.exporter.starts_with("py-spy") && frame.file.empty() && rest.empty();
  }

  // py-spy's `Process 10 Thread 12 "name"`, and anything else as the name.
  ThreadId thread_of(std::string_view title) {
    if (title == thread_title(profile_, ThreadId::None)) return ThreadId::None;
    std::string_view rest = title;
    const auto number_after = [&](std::string_view word) -> std::optional<uint64_t> {
      if (!trim(rest).starts_with(word)) return std::nullopt;
      take_word(rest);
      const std::string_view digits = take_word(rest);
      return digits.starts_with("0x") ? parse_integer<uint64_t>(digits.substr(2), 16)
                                      : parse_integer<uint64_t>(digits);
    };
    const auto pid = number_after("Process ");
    const auto tid = number_after("Thread ");
    if (!tid) return profile_.threads.add({.name = profile_.stacks.intern(title)});
    rest = trim(rest);
    if (rest.size() >= 2 && rest.starts_with('"') && rest.ends_with('"'))
      rest = rest.substr(1, rest.size() - 2);
    return threads_.thread(static_cast<int64_t>(pid.value_or(0)), *tid, rest);
  }

  void deliver(const Document::Timeline& timeline) {
    const ThreadId thread = thread_of(timeline.name);
    const double unit_ns = Unit(timeline.unit).nanoseconds().value_or(1);
    double time = timeline.first_event.value_or(0);
    for (size_t i = 0; i < timeline.weights.size(); time += timeline.weights[i++]) {
      const std::optional<StackId> stack = stacks_[index_of(timeline.stacks[i])];
      if (!stack && !document_.problem) document_.problem = Malformed();
      // Between events, no open frame means that nothing ran.
      if (!stack || (timeline.first_event && *stack == StackId::None)) continue;
      double weight = timeline.weights[i];
      if (unit_ns != weight_ns_) weight = weight * unit_ns / weight_ns_;
      if (profile_.info.period_ns() && std::abs(weight - std::round(weight)) < 1e-9 * weight)
        weight = std::round(weight);
      Sample sample =
          sample_of_total(profile_.info, without_placeholder(profile_.stacks, *stack), weight);
      sample.thread = thread;
      if (profile_.info.has_times) sample.time_ns = nearest_integer(time * unit_ns - origin_ns_);
      sink_.add_sample(sample);
      ++delivered_;
    }
  }

  Document& document_;
  const std::string& name_;
  Profile& profile_;
  Sink& sink_;
  ThreadFinder threads_;
  std::vector<std::optional<StackId>> stacks_;  // by path; nothing if a frame has no name
  double weight_ns_ = 1;
  double origin_ns_ = HUGE_VAL;
  uint64_t delivered_ = 0;
};

}  // namespace
}  // namespace speedscope

bool looks_like_speedscope(std::string_view start) {
  if (speedscope::find_json(start) == std::string_view::npos) return false;
  const auto has = [&](std::string_view text) {
    return start.find(text) != std::string_view::npos;
  };
  return has("speedscope.app") || (has("\"shared\"") && has("\"frames\"")) ||
         (has("\"profiles\"") && (has("\"sampled\"") || has("\"evented\"")));
}

void read_speedscope(Input& input, Profile& profile, Sink& sink) {
  input.decode_as_text();
  const size_t start = speedscope::find_json(input.peek(speedscope::kTitleBytes));
  if (start != std::string_view::npos) input.skip(start);
  speedscope::Document document = speedscope::parse_document(input);
  speedscope::Converter(document, input.name(), profile, sink).convert();
}

}  // namespace truestack
