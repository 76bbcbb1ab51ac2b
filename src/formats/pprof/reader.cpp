#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/text_fields.h"
#include "formats/common/locations.h"
#include "formats/common/thread_ids.h"
#include "formats/common/units.h"
#include "formats/io/spool.h"
#include "formats/pprof/fields.h"
#include "formats/pprof/pprof.h"
#include "formats/transform/omissions.h"

namespace truestack {
namespace pprof {
namespace {

// profile.proto's inner messages all have few fields.
using Message = ProtobufMessage<6>;

struct Field {
  uint64_t number = 0;
  uint64_t value = 0;
  std::string_view bytes;
};

constexpr bool holds_bytes(uint64_t field) {
  return field <= top::kString || field == top::kPeriodType;
}

// The outermost message is streamed, since it may be larger than memory, or cut off.
Field take_field(ByteReader& reader, std::string_view name) {
  const uint64_t key = reader.varint();
  Field field{.number = key >> 3U};
  const bool has_bytes = (key & 7U) == 2;
  expect(field.number != 0 && (has_bytes || (key & 7U) == 0));
  expect(field.number > top::kDefaultSampleType || field.number == top::kComment ||
         has_bytes == holds_bytes(field.number));
  field.value = reader.varint();
  if (has_bytes) field.bytes = take_sized(reader, field.value, name);
  return field;
}

// Tables may come after the samples that use them, so the file is read more than once.
class Reader : LocationReader {
 public:
  Reader(Input& input, Profile& profile, Sink& sink)
      : LocationReader(input.name(), profile.stacks),
        wanted_(input.wanted.name),
        file_(input),
        profile_(profile),
        sink_(sink),
        threads_(profile) {}

  void read() {
    std::optional<Malformed> problem;
    try {
      for_each_field("Reading names", [&](const Field& field) {
        note(field);
        return true;
      });
    } catch (const Malformed& found) {
      problem = found;
    }
    try {
      settle_info();
      read_samples();
    } catch (const Malformed&) {
      if (!problem) problem = Malformed(true);
    }
    if (!problem && broken_ == 0) return;
    if (delivered_ == 0) {
      throw Error(
          fmt::format("{} {}: no sample is whole and has its names. Copy or record it again.",
                      name_, problem.value_or(Malformed(true)).what()));
    }
    note_damage(profile_, fmt::format("{} {}. Only its whole samples were read.", name_,
                                      problem.value_or(Malformed()).what()));
  }

 private:
  // Until `visit` returns false.
  template <typename Visit>
  void for_each_field(std::string job, Visit visit) {
    Input stream = file_.stream(0, file_.size(), name_, std::move(job));
    for (ByteReader reader(stream); !reader.at_end() && visit(take_field(reader, name_));) {
    }
  }

  void note(const Field& field) {
    if (field.number == top::kSample || field.number >= top::kLastKnown) return;
    kWholeFileLimit.check(held_bytes_ += field.bytes.size(), name_);
    kTableLimit.check(++held_rows_, name_);
    if (field.number == top::kSampleType) sample_types_.emplace_back(field.bytes);
    if (field.number == top::kString) strings_.emplace_back(field.bytes);
    if (field.number == top::kPeriodType) period_type_ = field.bytes;
    if (field.number >= top::kMapping && field.number <= top::kFunction) {
      rows_.at(field.number - top::kMapping)[Message(field.bytes).number(1)] = field.bytes;
    }
    numbers_.at(field.number) = field.value;
  }

  const std::string& text(uint64_t index) const {
    expect(index < strings_.size());
    repeats_.add(strings_[index].size());
    return strings_[index];
  }

  Message row(uint32_t table, uint64_t id) const {
    const auto& rows = rows_.at(table - top::kMapping);
    const auto found = rows.find(id);
    expect(found != rows.end());
    repeats_.add(found->second.size());
    return Message(found->second);
  }

  const std::string& kind_of(size_t column) const {
    return text(Message(sample_types_[column]).number(value_type::kType));
  }

  std::optional<int64_t> positive(size_t field) const {
    const auto value = static_cast<int64_t>(numbers_.at(field));
    return value > 0 ? std::optional(value) : std::nullopt;
  }

  Measure measure_in(size_t column) const {
    const Message period(period_type_);
    Measure measure =
        measure_of(kind_of(column), text(Message(sample_types_[column]).number(value_type::kUnit)),
                   text(period.number(value_type::kType)));
    if (const auto size = positive(top::kPeriod))
      set_period(measure, text(period.number(value_type::kUnit)), *size);
    return measure;
  }

  void settle_info() {
    expect(!sample_types_.empty());
    size_t usual = sample_types_.size() - 1;
    for (size_t i = 0; i < sample_types_.size(); ++i) {
      const uint64_t stated = numbers_[top::kDefaultSampleType];
      if (stated != 0 && kind_of(i) == text(stated)) usual = i;
      if (measure_in(i).unit.is_samples()) count_column_ = i;
    }
    const size_t shown = filled_column(usual);
    if (shown != usual && wanted_.empty()) {
      profile_.warnings.emplace_back(
          fmt::format("{} has nothing of its default sample type, {}, so {} was read.", name_,
                      kind_of(usual), kind_of(shown)));
    }
    Info& info = profile_.info;
    info.start_unix_ns = positive(top::kStartTime);
    info.duration_ns = positive(top::kDuration);
    info.measures.clear();
    for (size_t i = 0; i < sample_types_.size(); ++i) {
      const bool is_wanted = kind_of(i) == wanted_;
      // The count of samples belongs to each of the others.
      if (i != shown && !is_wanted && i == count_column_) continue;
      if (i != shown && columns_.size() + 1 >= kMostMeasures) continue;
      const MeasureId id = info.add(measure_in(i));
      columns_.push_back(i);
      if (i == shown) info.shown = id;
      if (i == count_column_ && i != shown) info[id] = {.name = wanted_};
    }
    if (is_at_one_rate(shown)) {
      columns_[index_of(info.shown)] = *count_column_;
      info.measure().unit = {};
    }
  }

  template <typename Visit>
  void for_each_sample(std::string job, Visit visit) {
    Message message;
    for_each_field(std::move(job), [&](const Field& field) {
      if (field.number != top::kSample) return true;
      message.parse(field.bytes);
      expect(message.numbers(sample::kValue).size() == sample_types_.size());
      return visit(message);
    });
  }

  // Up to the first that is damaged, which read_samples() meets again.
  template <typename Visit>
  void preview_samples(Visit visit) {
    try {
      for_each_sample("Reading units", visit);
    } catch (const Malformed&) {
      return;
    }
  }

  static double value(Message& message, size_t column) {
    return static_cast<double>(static_cast<int64_t>(message.numbers(sample::kValue)[column]));
  }

  // The default column or, if that holds only zeros, the last that doesn't. Counts of samples come
  // after all others.
  size_t filled_column(size_t usual) {
    std::vector<bool> is_filled(sample_types_.size());
    preview_samples([&](Message& message) {
      for (size_t i = 0; i < is_filled.size(); ++i) {
        if (value(message, i) != 0) is_filled[i] = true;
      }
      return !is_filled[usual];
    });
    if (is_filled[usual]) return usual;
    for (size_t i = is_filled.size(); i-- > 0;) {
      if (is_filled[i] && i != count_column_) return i;
    }
    return count_column_ && is_filled[*count_column_] ? *count_column_ : usual;
  }

  // Whether every time is just a count of samples times the period.
  bool is_at_one_rate(size_t column) {
    const Info& info = profile_.info;
    const auto scale = info.unit().nanoseconds();
    if (!scale || !count_column_ || !info.period_ns()) return false;
    bool agrees = true;
    preview_samples([&](Message& message) {
      agrees = value(message, column) * *scale ==
               value(message, *count_column_) * static_cast<double>(*info.period_ns());
      return agrees;
    });
    return agrees;
  }

  void read_samples() {
    std::vector<Mode> modes;  // as the file has them, whichever is chosen
    modes.reserve(columns_.size());
    for (const Measure& measure : profile_.info.measures) modes.push_back(measure.mode);
    for_each_sample("Reading samples", [&](Message& message) {
      if (std::ranges::all_of(columns_, [&](size_t i) { return value(message, i) == 0; }))
        return true;
      StackId stack{};
      ThreadId thread{};
      try {
        stack = stack_of(message.numbers(sample::kLocation),
                         [&](uint64_t id) { return frames_at(id); });
        thread = thread_of(message.messages(sample::kLabel));
      } catch (const Malformed&) {
        ++broken_;
        return true;
      }
      for (size_t i = 0; i < columns_.size(); ++i) {
        const auto measure = static_cast<MeasureId>(i);
        Sample sample = sample_of_total(profile_.info, stack, value(message, columns_[i]), measure);
        sample.thread = thread;
        if (count_column_ && value(message, *count_column_) > 0)
          sample.count = message.numbers(sample::kValue)[*count_column_];
        if (const auto bit = required_bit(modes[i])) sample.state.set(*bit, true);
        if (sample.weight != 0) sink_.add_sample(sample);
      }
      ++delivered_;
      return true;
    });
  }

  std::vector<FrameId> frames_at(uint64_t id) {
    const Message place = row(top::kLocation, id);
    const uint64_t mapping_id = place.number(location::kMapping);
    const Message map = mapping_id == 0 ? Message() : row(top::kMapping, mapping_id);
    std::string_view library;
    if (mapping_id != 0) library = text(map.number(mapping::kFile));
    uint64_t address = place.number(location::kAddress);
    if (address != 0) address += map.number(mapping::kOffset) - map.number(mapping::kStart);
    return frames_of(place.messages(location::kLine), address, FrameKind::Native, library,
                     [&](uint64_t code) { return name_frame(row(top::kFunction, code), library); });
  }

  Frame name_frame(const Message& entry, std::string_view library) {
    const uint64_t name_index = entry.number(function::kName);
    const std::string& name =
        text(name_index != 0 ? name_index : entry.number(function::kSystemName));
    const std::string& file = text(entry.number(function::kFile));
    const FrameKind kind = guess_kind(name, file);
    if (library.empty() || kind == FrameKind::Marker ||
        (kind == FrameKind::Python && !file.empty())) {
      const int32_t start = line_or_unknown(entry.signed_number(function::kStartLine));
      return {intern_function(stacks_, name, file, start)};
    }
    repeats_.add(library.size());
    const FrameKind by_library = guess_kind(name, library);
    Frame frame{
        stacks_.intern(Function{by_library == FrameKind::Python ? FrameKind::Native : by_library,
                                stacks_.intern(name), stacks_.intern(library)})};
    if (file != library) frame.source_file = stacks_.intern(file);
    return frame;
  }

  ThreadId thread_of(const std::vector<std::string_view>& labels) {
    uint64_t pid = 0;
    uint64_t tid = 0;
    std::string_view thread_name;
    for (const std::string_view bytes : labels) {
      label_.parse(bytes);
      const std::string& key = text(label_.number(label::kKey));
      const std::string_view words = text(label_.number(label::kText));
      // Austin gives `interpreter:thread`.
      const uint64_t number = parse_integer<uint64_t>(words.substr(words.find(':') + 1))
                                  .value_or(label_.number(label::kNumber));
      if (key == "pid" || key == "Process ID" || key == "process.pid") pid = number;
      if (key == "tid" || key == "Thread ID" || key == "thread id" || key == "thread.id")
        tid = number;
      if (key == "thread" || key == "thread name" || key == "thread.name") thread_name = words;
    }
    return threads_.thread(static_cast<int64_t>(pid), tid, thread_name);
  }

  std::string wanted_;
  Spool file_;
  Profile& profile_;
  Sink& sink_;
  ThreadFinder threads_;
  std::vector<std::string> sample_types_;
  std::string period_type_;
  std::vector<std::string> strings_;
  std::array<std::unordered_map<uint64_t, std::string>, 3> rows_;  // mappings, locations, functions
  std::array<uint64_t, top::kLastKnown> numbers_{};
  uint64_t held_bytes_ = 0;
  uint64_t held_rows_ = 0;
  std::vector<size_t> columns_;  // by MeasureId
  std::optional<size_t> count_column_;
  Message label_;
  uint64_t delivered_ = 0;
  uint64_t broken_ = 0;
};

}  // namespace
}  // namespace pprof

// There is no magic number, so the first fields must all be sound, and one must be distinctive.
bool looks_like_pprof(std::string_view start) {
  using namespace pprof;
  bool is_distinctive = false;
  ByteReader reader(start);
  try {
    for (int i = 0; i < 50 && !reader.at_end(); ++i) {
      const Field field = take_field(reader, "");
      if (field.number > top::kLastKnown) return false;
      if (field.number == top::kString && field.bytes.empty()) is_distinctive = true;
      if (field.number == top::kString || !holds_bytes(field.number)) continue;
      const Message message(field.bytes);
      if (field.number != top::kSample && !message.messages(1).empty()) return false;
      if (field.bytes.starts_with('\x08')) is_distinctive = true;
    }
  } catch (const Malformed& problem) {
    return problem.cut_off && is_distinctive;
  }
  return is_distinctive;
}

void read_pprof(Input& input, Profile& profile, Sink& sink) {
  pprof::Reader(input, profile, sink).read();
}

}  // namespace truestack
