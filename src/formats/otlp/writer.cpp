#include <algorithm>
#include <array>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <unordered_map>

#include "analysis/numbering.h"
#include "base/text.h"
#include "formats/naming.h"
#include "formats/otlp/fields.h"
#include "formats/otlp/otlp.h"
#include "formats/protobuf.h"
#include "formats/units.h"

namespace truestack {
namespace otlp {
namespace {

using protozero::pbf_writer;

std::string bytes_field(uint32_t field, std::string_view bytes) {
  std::string message;
  pbf_writer(message).add_bytes(field, bytes.empty() ? "" : bytes.data(), bytes.size());
  return message;
}

std::string packed_field(uint32_t field, const std::vector<int64_t>& values) {
  std::string message;
  pbf_writer(message).add_packed_int64(field, values.begin(), values.end());
  return message;
}

std::string text_value(std::string_view text) {
  return bytes_field(any_value::kString, valid_utf8(text));
}

std::string integer_value(int64_t number) { return number_fields({{any_value::kInteger, number}}); }

std::string_view frame_type(FrameKind kind) {
  if (kind == FrameKind::Python) return "cpython";
  if (kind == FrameKind::Kernel) return "kernel";
  return kind == FrameKind::Native ? "native" : "";
}

std::string_view state_name(WaitReason wait) {
  if (wait == WaitReason::None) return "running";
  return wait == WaitReason::Cpu ? "runnable" : name_of(wait);
}

// The tables that all profiles of a message share. Equal rows have one index, and row 0 is empty.
class Dictionary {
 public:
  Dictionary() {
    for (uint32_t table = dictionary::kMappings; table <= dictionary::kStacks; ++table)
      index(table, "");
  }

  int64_t index(uint32_t table, const std::string& row) {
    auto& rows = rows_.at(table);
    const auto [entry, is_new] = rows.try_emplace(row, std::ssize(rows));
    if (is_new) pbf_writer(bytes_).add_bytes(table, row);
    return entry->second;
  }
  int64_t text(std::string_view words) { return index(dictionary::kStrings, std::string(words)); }
  int64_t attribute(std::string_view key, const std::string& value) {
    return index(dictionary::kAttributes, number_fields({{attribute::kKey, text(key)}}) +
                                              bytes_field(attribute::kValue, value));
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::array<std::unordered_map<std::string, int64_t>, dictionary::kStacks + 1> rows_;
  std::string bytes_;
};

class Encoder final : public Sink {
 public:
  Encoder(Profile& profile, ResourceAttributes attributes,
          std::function<void(std::string_view)> consume)
      : profile_(profile),
        stacks_(profile.stacks),
        attributes_(std::move(attributes)),
        consume_(std::move(consume)) {}

  void add_sample(const Sample& sample) override {
    const bool is_running = sample.state.is(StateBit::OnCpu);
    const WaitReason wait = is_running ? WaitReason::None : sample.wait;
    const uint32_t row = numbers_.number(sample.thread, sample.stack, is_running, wait);
    if (row == rows_.size()) rows_.push_back({sample.thread, sample.stack, is_running, wait});
    rows_[row].weight += sample.weight;
  }

  void finish() override {
    const StackId no_frames = placeholder(stacks_);
    locations_.resize(stacks_.frame_count());
    std::map<ProcessId, std::string> samples;
    RunningRounder rounder;
    const double scale = whole_unit(profile_.info.unit).second;
    for (const Row& row : rows_) {
      const StackId id = row.stack == StackId::None ? no_frames : row.stack;
      samples[profile_.threads[row.thread].process] +=
          bytes_field(profile::kSamples,
                      number_fields({{sample::kStack, stack_index(id)}}) +
                          packed_field(sample::kAttributes, attributes_of(row)) +
                          packed_field(sample::kValues, {rounder.round(row.weight * scale)}));
    }
    if (samples.empty()) samples[ProcessId::None];
    std::string message;
    for (const auto& [process, own] : samples)
      message += bytes_field(top::kResourceProfiles, resource_profiles_of(process, own));
    consume_(message + bytes_field(top::kDictionary, dictionary_.bytes()));
  }

 private:
  struct Row {
    ThreadId thread{};
    StackId stack{};
    bool is_running = false;
    WaitReason wait{};
    double weight = 0;
  };

  std::vector<int64_t> attributes_of(const Row& row) {
    std::vector<int64_t> indices;
    const Thread& thread = profile_.threads[row.thread];
    if (thread.tid != 0) {
      indices.push_back(
          dictionary_.attribute(kTidKey, integer_value(static_cast<int64_t>(thread.tid))));
    }
    if (thread.name != StringId::None)
      indices.push_back(dictionary_.attribute(kThreadNameKey, text_value(stacks_[thread.name])));
    if (row.is_running || row.wait != WaitReason::None) {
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
    std::string row =
        number_fields({{location::kMapping, mapping_index},
                       {location::kAddress, static_cast<int64_t>(frame.address)}}) +
        bytes_field(location::kLines,
                    number_fields({{line::kFunction, function_index},
                                   {line::kLine, std::max(frame.line, 0)},
                                   {line::kColumn, std::max<int64_t>(frame.column, -1) + 1}}));
    if (const std::string_view type = frame_type(code.kind); !type.empty()) {
      row += packed_field(location::kAttributes,
                          {dictionary_.attribute(kFrameTypeKey, text_value(type))});
    }
    return dictionary_.index(dictionary::kLocations, row);
  }

  // A command's arguments stay here, because they may hold secrets.
  std::string resource_of(const Process& process) const {
    std::map<std::string, std::string> values;
    const std::string& command = stacks_[process.command];
    const std::string program = command.substr(0, command.find(' '));
    values["service.name"] =
        text_value(program.empty() ? "unknown_service"
                                   : "unknown_service:" + program.substr(program.rfind('/') + 1));
    if (!program.empty()) values["process.command"] = text_value(program);
    if (process.pid != 0) values[std::string(kPidKey)] = integer_value(process.pid);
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

  std::string profile_header() {
    const Info& info = profile_.info;
    const std::string_view mode = name_of(info.mode);
    const std::string_view unit = whole_unit(info.unit).first;
    const bool is_time = nanoseconds_in(unit).has_value();
    std::string message = type_field(profile::kSampleType, is_time ? mode : unit,
                                     is_time || unit == "bytes" ? unit : "count");
    if (info.period_ns > 0 || info.mode != Mode::Wall)
      message += type_field(profile::kPeriodType, mode, "nanoseconds");
    if (info.start_unix_ns > 0)
      pbf_writer(message).add_fixed64(profile::kStartTime,
                                      static_cast<uint64_t>(*info.start_unix_ns));
    // By this a backend can tell a request that was repeated.
    std::string id(16, '\0');
    for (char& byte : id) byte = static_cast<char>(random_());
    return message +
           number_fields({{profile::kDuration, std::max<int64_t>(info.duration_ns.value_or(0), 0)},
                          {profile::kPeriod, info.period_ns.value_or(0)}}) +
           bytes_field(profile::kId, id);
  }

  std::string resource_profiles_of(ProcessId process, const std::string& samples) {
    const std::string producer =
        bytes_field(scope::kName, "truestack") + bytes_field(scope::kVersion, TRUESTACK_VERSION);
    return bytes_field(resource_profiles::kResource, resource_of(profile_.processes[process])) +
           bytes_field(resource_profiles::kScopeProfiles,
                       bytes_field(scope_profiles::kScope, producer) +
                           bytes_field(scope_profiles::kProfiles, profile_header() + samples));
  }

  Profile& profile_;
  Stacks& stacks_;
  ResourceAttributes attributes_;
  std::function<void(std::string_view)> consume_;
  Numbering<ThreadId, StackId, bool, WaitReason> numbers_;
  std::vector<Row> rows_;
  Dictionary dictionary_;
  std::vector<int64_t> locations_;  // by frame
  std::random_device random_;
};

}  // namespace
}  // namespace otlp

std::unique_ptr<Sink> make_otlp_encoder(Profile& profile, ResourceAttributes attributes,
                                        std::function<void(std::string_view)> consume) {
  return std::make_unique<otlp::Encoder>(profile, std::move(attributes), std::move(consume));
}

std::unique_ptr<Sink> make_otlp_writer(Profile& profile, OutputFile& output) {
  return make_otlp_encoder(profile, {}, [&output](std::string_view bytes) { output.write(bytes); });
}

}  // namespace truestack
