#include <algorithm>

#include "analysis/selection/tally.h"
#include "base/text.h"
#include "formats/common/locations.h"
#include "formats/common/ticks.h"
#include "formats/common/units.h"
#include "formats/otlp/encoding.h"
#include "formats/otlp/otlp.h"

namespace truestack {
namespace otlp {
namespace {

// Beyond this many, listing each sample's time would take too much memory.
constexpr double kMostTimes = 10'000'000;

std::string text_value(std::string_view text) {
  return bytes_field(any_value::kString, valid_utf8(text));
}

std::string integer_value(int64_t number) { return number_fields({{any_value::kInteger, number}}); }

// Elastic refuses a whole profile for one location without a type.
std::string_view frame_type(const Function& code) {
  if (code.kind == FrameKind::Kernel) return "kernel";
  const bool is_native =
      code.kind == FrameKind::Native || (code.kind == FrameKind::Jit && code.line == kUnknown);
  return is_native ? "native" : "cpython";
}

std::string_view state_name(WaitReason wait) {
  if (wait == WaitReason::None) return "running";
  return wait == WaitReason::Cpu ? "runnable" : name_of(wait);
}

// Elastic stores a sample for each time of a row. Pyroscope counts the times too, or takes a single
// value, and refuses several. So a row of CPU samples has all its times and no value. Any other row
// has its sum and its first time: Elastic takes only CPU samples, and sleepers have very many
// times.
class Encoder final : public Sink {
 public:
  Encoder(Profile& profile, std::optional<Mode> mode, ResourceAttributes attributes,
          std::function<void(std::string_view)> consume)
      : profile_(profile),
        stacks_(profile.stacks),
        mode_(mode),
        attributes_(std::move(attributes)),
        consume_(std::move(consume)) {}

  void add_sample(const Sample& sample) override {
    last_thread_ = sample.thread;
    const Info& info = profile_.info;
    if (info[sample.measure].is_memory()) {
      tally_.add(sample);
      return;
    }
    if (mode_ && !info.is_in(*mode_, sample)) return;
    // Only these are written of its state.
    Sample plain = sample;
    plain.state = {.bits = sample.state.bits & ThreadState::mask(StateBit::OnCpu)};
    if (plain.state.is(StateBit::OnCpu)) plain.wait = WaitReason::None;
    const size_t row = tally_.add(plain);
    total_ += sample.weight;
    lists_times_ = lists_times_ && mode_.value_or(info.mode()) == Mode::Cpu &&
                   info[sample.measure].unit.is_samples() && info.has_times && sample.weight >= 0 &&
                   total_ <= kMostTimes;
    if (!lists_times_) return;
    times_ns_.resize(tally_.rows().size());
    const auto count = static_cast<uint64_t>(time_rounder_.round(sample.weight));
    const Moments moments = moments_of(sample, info);
    for (uint64_t i = 0; i < count; ++i) times_ns_[row].push_back(time_in_run(moments, i, count));
  }

  void finish() override {
    const Info& info = profile_.info;
    const StackId no_frames = placeholder(stacks_);
    locations_.resize(stacks_.frame_count());
    lists_times_ = lists_times_ && info.start_unix_ns > 0;
    // Readers show the first profile, so that of the measure which is shown comes first.
    const auto key_of = [&](ThreadId thread, MeasureId measure) {
      return std::tuple(measure != info.shown, measure, profile_.threads[thread].process);
    };
    std::map<decltype(key_of({}, {})), std::string> samples;
    std::vector<RunningRounder> rounders(info.measures.size());
    for (size_t i = 0; i < tally_.rows().size(); ++i) {
      const Tally::Row& row = tally_.rows()[i];
      const Measure& measure = info[row.measure];
      const bool lists_times = lists_times_ && !measure.is_memory();
      if (lists_times && times_ns_[i].empty()) continue;
      // The parts of a large profile must start at different times, also if it is of one moment.
      const int64_t time_ns =
          later(row.time_ns, is_of_a_moment(measure.mode) ? -static_cast<int64_t>(i) : 0);
      const StackId id = row.stack == StackId::None ? no_frames : row.stack;
      const double weight = row.weight * whole_unit(measure.unit).second;
      const std::string amount =
          lists_times
              ? times_field(times_ns_[i])
              : packed_field(sample::kValues, {rounders[index_of(row.measure)].round(weight)}) +
                    times_field({time_ns});
      samples[key_of(row.thread, row.measure)] += bytes_field(
          profile::kSamples, number_fields({{sample::kStack, stack_index(id)}}) +
                                 packed_field(sample::kAttributes, attributes_of(row)) + amount);
    }
    if (samples.empty()) samples[key_of(last_thread_, info.shown)];
    std::map<ProcessId, std::string> resources;
    std::string message;
    for (const auto& [key, own] : samples) {
      const auto [is_later, measure, process] = key;
      if (!resources.contains(process))
        resources[process] = resource_of(profile_.processes[process]);
      message += resource_field(resources[process], profile_header(info[measure]) + own);
    }
    consume_(message + bytes_field(top::kDictionary, dictionary_.bytes()));
  }

 private:
  // The protocol wants them within the profile's own span.
  std::string times_field(std::vector<int64_t> times_ns) const {
    const Info& info = profile_.info;
    if (info.start_unix_ns <= 0) return "";
    const int64_t last_ns = info.duration_ns > 0 ? *info.duration_ns - 1 : INT64_MAX;
    for (int64_t& time : times_ns)
      time = later(*info.start_unix_ns, std::clamp<int64_t>(time, 0, last_ns));
    std::ranges::sort(times_ns);
    std::string message;
    protozero::pbf_writer(message).add_packed_sfixed64(sample::kTimes, times_ns.begin(),
                                                       times_ns.end());
    return message;
  }

  std::vector<int64_t> attributes_of(const Sample& row) {
    std::vector<int64_t> indices;
    const Thread& thread = profile_.threads[row.thread];
    if (thread.tid != 0) {
      indices.push_back(
          dictionary_.attribute(kTidKey, integer_value(static_cast<int64_t>(thread.tid))));
    }
    if (thread.name != StringId::None)
      indices.push_back(dictionary_.attribute(kThreadNameKey, text_value(stacks_[thread.name])));
    if (row.state.is(StateBit::OnCpu) || row.wait != WaitReason::None) {
      indices.push_back(dictionary_.attribute("truestack.state", text_value(state_name(row.wait))));
    }
    return indices;
  }

  int64_t stack_index(StackId id) {
    std::vector<int64_t> indices;
    for (; id != StackId::None; id = stacks_[id].caller) {
      int64_t& known = locations_[index_of(stacks_[id].frame)];
      if (known == 0) known = location_index(stacks_[stacks_[id].frame]);
      indices.push_back(known);
    }
    return dictionary_.index(dictionary::kStacks, packed_field(stack::kLocations, indices));
  }

  int64_t location_index(const Frame& frame) {
    const Function& code = stacks_[frame.function];
    const bool has_library = is_in_library(code);
    const int64_t file = dictionary_.text(stacks_[code.file]);
    const int64_t source = has_library ? dictionary_.text(stacks_[frame.source_file]) : file;
    const int64_t function_index =
        dictionary_.index(dictionary::kFunctions,
                          number_fields({{function::kName, dictionary_.text(stacks_[code.name])},
                                         {function::kFile, source},
                                         {function::kStartLine, std::max(code.line, 0)}}));
    const int64_t mapping_index =
        has_library
            ? dictionary_.index(dictionary::kMappings,
                                number_fields({{mapping::kLimit, -1}, {mapping::kFile, file}}))
            : 0;
    std::string row = number_fields({{location::kMapping, mapping_index},
                                     {location::kAddress, static_cast<int64_t>(frame.address)}}) +
                      bytes_field(location::kLines, encode_line(function_index, frame));
    std::vector attributes{dictionary_.attribute(kFrameTypeKey, text_value(frame_type(code)))};
    if (code.kind == FrameKind::Marker)
      attributes.push_back(dictionary_.attribute(kFrameKindKey, text_value(kMarkerKind)));
    row += packed_field(location::kAttributes, attributes);
    return dictionary_.index(dictionary::kLocations, row);
  }

  // A command's arguments stay here, because they may hold secrets.
  std::string resource_of(const Process& process) {
    std::map<std::string, std::string> values;
    const std::string& command = stacks_[process.command];
    const std::string program = command.substr(0, command.find(' '));
    values["service.name"] =
        text_value(program.empty() ? "unknown_service"
                                   : "unknown_service:" + program.substr(program.rfind('/') + 1));
    if (!program.empty()) values["process.command"] = text_value(program);
    if (process.pid != 0) {
      values[std::string(kPidKey)] = integer_value(process.pid);
      // Pyroscope makes labels only of text, and shows just one of the profiles that have the same
      // labels and start. After an exec, a pid has a second profile.
      const int earlier = programs_[process.pid]++;
      values["truestack.process"] = text_value(std::to_string(process.pid) +
                                               (earlier == 0 ? "" : "." + std::to_string(earlier)));
    }
    if (process.parent_pid != 0)
      values[std::string(kParentPidKey)] = integer_value(process.parent_pid);
    if (process.python_version != StringId::None) {
      values["process.runtime.name"] = text_value("cpython");
      values["process.runtime.version"] = text_value(stacks_[process.python_version]);
    }
    for (const auto& [key, text] : attributes_) values[valid_utf8(key)] = text_value(text);
    std::string message;
    for (const auto& [key, value] : values) {
      message += bytes_field(resource::kAttributes, bytes_field(attribute::kKey, key) +
                                                        bytes_field(attribute::kValue, value));
    }
    return message;
  }

  std::string type_field(uint32_t field, std::string_view type, std::string_view unit) {
    return bytes_field(field, number_fields({{value_type::kType, dictionary_.text(type)},
                                             {value_type::kUnit, dictionary_.text(unit)}}));
  }

  std::string profile_header(Measure measure) {
    const Info& info = profile_.info;
    if (!measure.is_memory()) measure.mode = mode_.value_or(measure.mode);
    // Pyroscope makes a metric's name of a type.
    const auto without_dash = [](std::string_view type) {
      return type == "gil-wait" ? "gil_wait" : type;
    };
    const ValueType column = value_type_of(measure);
    std::string message = type_field(profile::kSampleType, without_dash(column.type), column.unit);
    const std::optional<SamplingPeriod> period = period_of(measure);
    if (period)
      message +=
          type_field(profile::kPeriodType, without_dash(period->type.type), period->type.unit);
    return message +
           identity_fields(info.start_unix_ns.value_or(0),
                           std::max<int64_t>(info.duration_ns.value_or(0), 0)) +
           number_fields({{profile::kPeriod, period ? period->size : 0}});
  }

  Profile& profile_;
  Stacks& stacks_;
  std::optional<Mode> mode_;
  ResourceAttributes attributes_;
  std::function<void(std::string_view)> consume_;
  Tally tally_;
  std::vector<std::vector<int64_t>> times_ns_;  // by row
  double total_ = 0;
  bool lists_times_ = true;
  RunningRounder time_rounder_;
  ThreadId last_thread_{};  // names the resource of an empty profile
  Dictionary dictionary_;
  std::vector<int64_t> locations_;   // by frame
  std::map<int64_t, int> programs_;  // by pid
};

}  // namespace
}  // namespace otlp

std::unique_ptr<Sink> make_otlp_encoder(Profile& profile, std::optional<Mode> mode,
                                        ResourceAttributes attributes,
                                        std::function<void(std::string_view)> consume) {
  return std::make_unique<otlp::Encoder>(profile, mode, std::move(attributes), std::move(consume));
}

std::unique_ptr<Sink> make_otlp_writer(Profile& profile, OutputFile& output) {
  return make_otlp_encoder(profile, std::nullopt, {},
                           [&output](std::string_view bytes) { output.write(bytes); });
}

}  // namespace truestack
