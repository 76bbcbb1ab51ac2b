#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "formats/common/locations.h"
#include "formats/common/thread_ids.h"
#include "formats/common/units.h"
#include "formats/otlp/fields.h"
#include "formats/otlp/otlp.h"

namespace truestack {
namespace otlp {
namespace {

using Message = ProtobufMessage<any_value::kStringIndex + 1>;

constexpr uint8_t key_of_bytes(uint8_t field) { return static_cast<uint8_t>(field * 8 + 2); }

// We write gil-wait with an underscore.
std::string_view with_dash(std::string_view type) { return type == "gil_wait" ? "gil-wait" : type; }

// The dictionary comes last, so the file is held whole.
class Reader : LocationReader {
 public:
  Reader(Input& input, Profile& profile, Sink& sink)
      : LocationReader(input.name(), profile.stacks),
        profile_(profile),
        sink_(sink),
        threads_(profile) {
    const Message whole(input.take_rest());
    if (whole.messages(top::kDictionary).empty()) throw Malformed(true);
    dictionary_.parse(whole.bytes(top::kDictionary));
    for (const std::string_view resource : whole.messages(top::kResourceProfiles))
      find_profiles(Message(resource));
  }

  void read() {
    expect(!parts_.empty());
    settle_info();
    for (const Part& part : parts_) {
      Message().parse(part.bytes, profile::kSamples,
                      [&](std::string_view bytes) { read_sample(Message(bytes), part); });
    }
  }

 private:
  struct Part {
    int64_t pid = 0;
    std::string_view bytes;
    MeasureId measure{};
    Mode mode{};
  };

  std::string_view row(uint32_t table, uint64_t index) const {
    expect(index < dictionary_.messages(table).size());
    repeats_.add(dictionary_.messages(table)[index].size());
    return dictionary_.messages(table)[index];
  }
  std::string_view text(uint64_t index) const { return row(dictionary::kStrings, index); }

  // The value of the attribute with this key, or an empty one.
  Message value_of(const std::vector<uint64_t>& indices, std::string_view key) const {
    for (const uint64_t index : indices) {
      const Message entry(row(dictionary::kAttributes, index));
      if (text(entry.number(attribute::kKey)) == key)
        return Message(entry.bytes(attribute::kValue));
    }
    return {};
  }
  std::string_view text_of(const Message& value) const {
    const uint64_t index = value.number(any_value::kStringIndex);
    return index != 0 ? text(index) : value.bytes(any_value::kString);
  }

  void find_profiles(const Message& owner) {
    int64_t pid = 0;
    const Message described(owner.bytes(resource_profiles::kResource));
    for (const std::string_view bytes : described.messages(resource::kAttributes)) {
      const Message entry(bytes);
      const uint64_t index = entry.number(attribute::kKeyIndex);
      if ((index != 0 ? text(index) : entry.bytes(attribute::kKey)) == kPidKey)
        pid = Message(entry.bytes(attribute::kValue)).signed_number(any_value::kInteger);
    }
    for (const std::string_view bytes : owner.messages(resource_profiles::kScopeProfiles)) {
      const Message of_scope(bytes);
      for (const std::string_view one : of_scope.messages(scope_profiles::kProfiles))
        parts_.push_back({pid, one});
      kTimelineLimit.check(parts_.size(), name_);
    }
  }

  static bool has_weight(const Part& part) {
    bool found = false;
    Message().parse(part.bytes, profile::kSamples, [&](std::string_view bytes) {
      if (found) return;
      Message message(bytes);
      found = weight_of(message) != 0;
    });
    return found;
  }

  Info info_of(const Part& part) const {
    Message whole;
    whole.parse(part.bytes, profile::kSamples, [](std::string_view) {});
    const Message type(whole.bytes(profile::kSampleType));
    const Message period_type(whole.bytes(profile::kPeriodType));
    const std::string_view kind = text(type.number(value_type::kType));
    const std::string_view unit = text(type.number(value_type::kUnit));
    Info info{{measure_of(with_dash(kind), unit,
                          with_dash(text(period_type.number(value_type::kType))))}};
    const auto positive = [&](uint32_t field) {
      const int64_t value = whole.signed_number(field);
      return value > 0 ? std::optional(value) : std::nullopt;
    };
    if (const auto size = positive(profile::kPeriod))
      set_period(info.measure(), text(period_type.number(value_type::kUnit)), *size);
    info.start_unix_ns = positive(profile::kStartTime);
    info.duration_ns = positive(profile::kDuration);
    return info;
  }

  void settle_info() {
    const auto first = std::ranges::find_if(parts_, has_weight);
    Info& info = profile_.info = info_of(first == parts_.end() ? parts_[0] : *first);
    std::vector<Part> all = std::exchange(parts_, {});
    for (Part& part : all) {
      const Info own = info_of(part);
      const auto known =
          std::ranges::find(info.measures, own.measure().mode_name(), &Measure::mode_name);
      const bool is_new = known == info.measures.end();
      if (is_new ? info.measures.size() == kMostMeasures : *known != own.measure()) continue;
      part.measure =
          is_new ? info.add(own.measure()) : static_cast<MeasureId>(known - info.measures.begin());
      part.mode = own.mode();
      parts_.push_back(part);
      if (own.start_unix_ns != info.start_unix_ns) info.start_unix_ns.reset();
      if (own.duration_ns != info.duration_ns || own.start_unix_ns != info.start_unix_ns)
        info.duration_ns.reset();
    }
    if (parts_.size() == all.size()) return;
    profile_.warnings.emplace_back(fmt::format(
        "{} has several rates or units for one sample type. Only the first of each was read.",
        name_));
  }

  static double weight_of(Message& message) {
    double weight = 0;
    for (const uint64_t value : message.numbers(sample::kValues))
      weight += static_cast<double>(static_cast<int64_t>(value));
    if (message.numbers(sample::kValues).empty()) {
      const size_t packed_times = message.bytes(sample::kTimes).size() / sizeof(uint64_t);
      weight = static_cast<double>(packed_times != 0 ? packed_times
                                                     : message.numbers(sample::kTimes).size());
    }
    return weight;
  }

  void read_sample(Message message, const Part& part) {
    const double weight = weight_of(message);
    if (weight == 0) return;
    Sample read = sample_of_total(profile_.info, stack_at(message.number(sample::kStack)), weight,
                                  part.measure);
    const std::vector<uint64_t>& attributes = message.numbers(sample::kAttributes);
    read.thread =
        threads_.thread(part.pid, value_of(attributes, kTidKey).number(any_value::kInteger),
                        text_of(value_of(attributes, kThreadNameKey)));
    if (const auto bit = required_bit(part.mode)) read.state.set(*bit, true);
    sink_.add_sample(read);
  }

  StackId stack_at(uint64_t index) {
    if (const auto known = stack_ids_.find(index); known != stack_ids_.end()) return known->second;
    Message whole(row(dictionary::kStacks, index));
    return stack_ids_[index] = stack_of(whole.numbers(stack::kLocations),
                                        [&](uint64_t at) { return frames_at(at); });
  }

  std::vector<FrameId> frames_at(uint64_t index) {
    Message place(row(dictionary::kLocations, index));
    const uint64_t mapping_index = place.number(location::kMapping);
    const Message map(mapping_index == 0 ? "" : row(dictionary::kMappings, mapping_index));
    const std::string_view library = text(map.number(mapping::kFile));
    const std::vector<uint64_t>& attributes = place.numbers(location::kAttributes);
    const bool is_marker = text_of(value_of(attributes, kFrameKindKey)) == kMarkerKind;
    const std::string_view type =
        is_marker ? kMarkerKind : text_of(value_of(attributes, kFrameTypeKey));
    uint64_t address = place.number(location::kAddress);
    if (address != 0) address += map.number(mapping::kOffset) - map.number(mapping::kStart);
    const FrameKind kind = type == "kernel" ? FrameKind::Kernel : FrameKind::Native;
    return frames_of(place.messages(location::kLines), address, kind, library, [&](uint64_t code) {
      return name_frame(Message(row(dictionary::kFunctions, code)),
                        type == "cpython" ? "" : library, type);
    });
  }

  Frame name_frame(const Message& entry, std::string_view library, std::string_view type) {
    const uint64_t name_index = entry.number(function::kName);
    const std::string_view name =
        text(name_index != 0 ? name_index : entry.number(function::kSystemName));
    const std::string_view file = text(entry.number(function::kFile));
    repeats_.add(library.size());
    Function code = stacks_[intern_function(
        stacks_, name, library.empty() ? file : library,
        library.empty() ? line_or_unknown(entry.signed_number(function::kStartLine)) : kUnknown)];
    if (type == "cpython") code.kind = FrameKind::Python;
    if (type == "kernel") code.kind = FrameKind::Kernel;
    if (type == kMarkerKind) code.kind = FrameKind::Marker;
    if ((type == "native" && code.kind != FrameKind::Jit) ||
        (!library.empty() && code.kind == FrameKind::Python))
      code.kind = FrameKind::Native;
    const bool has_own_source = !library.empty() && file != library;
    return {.function = stacks_.intern(code),
            .source_file = stacks_.intern(has_own_source ? file : "")};
  }

  Profile& profile_;
  Sink& sink_;
  ThreadFinder threads_;
  Message dictionary_;
  std::vector<Part> parts_;
  std::unordered_map<uint64_t, StackId> stack_ids_;
};

}  // namespace
}  // namespace otlp

// There is no magic number, so the way down to the first profile's sample type must be sound.
bool looks_like_otlp(std::string_view start) {
  using namespace otlp;
  ByteReader reader(start);
  uint64_t room = UINT64_MAX;
  // Steps into `field`, over a description of its owner in field 1 if that comes first.
  const auto enter = [&](uint8_t field) {
    uint8_t key = reader.byte();
    if (field != 1 && key == key_of_bytes(1)) {
      const Message description(reader.bytes(reader.varint()));
      key = reader.byte();
    }
    const uint64_t size = reader.varint();
    return key == key_of_bytes(field) && size < std::exchange(room, size);
  };
  try {
    return enter(top::kResourceProfiles) && enter(resource_profiles::kScopeProfiles) &&
           enter(scope_profiles::kProfiles) && enter(profile::kSampleType);
  } catch (const Malformed&) {
    return false;
  }
}

void read_otlp(Input& input, Profile& profile, Sink& sink) {
  try {
    otlp::Reader(input, profile, sink).read();
  } catch (const Malformed& problem) {
    throw Error(fmt::format(
        "{} is cut off or damaged{}. Copy or record it again.", input.name(),
        problem.cut_off ? ": the names of its frames, which come last, are missing" : ""));
  }
}

}  // namespace truestack
