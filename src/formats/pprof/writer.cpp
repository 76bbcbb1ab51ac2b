#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "analysis/selection/tally.h"
#include "formats/common/locations.h"
#include "formats/common/units.h"
#include "formats/io/compression.h"
#include "formats/io/progress.h"
#include "formats/pprof/fields.h"
#include "formats/pprof/pprof.h"
#include "model/numbering.h"

namespace truestack {
namespace pprof {
namespace {

using protozero::pbf_writer;

// Samples come last, so that a file that is cut off still has their names. Ids are ours, plus 1.
class Writer final : public Tally {
 public:
  Writer(Profile& profile, OutputFile& output)
      : Tally(Apart::Threads), profile_(profile), stacks_(profile.stacks), output_(output) {}

  void add_sample(const Sample& sample) override { Tally::add(sample); }

  void finish() override {
    gzip_ = make_gzip_compressor([&](std::string_view block) { output_.write(block); });
    text(StringId::None);
    placeholder_ = placeholder(stacks_);
    write_info();
    write_locations();
    write_samples();
    gzip_->write(buffer_);
    gzip_->finish();
  }

 private:
  struct Column {
    MeasureId measure{};
    std::optional<double> scale;  // of the weight; without one, the column counts samples
    RunningRounder rounder;
  };

  // The string's index. It writes a field of its own, so call it before starting another.
  int64_t text(StringId id) {
    const uint32_t number = strings_.number(id);
    if (number == string_count_) {
      pbf_writer(buffer_).add_string(top::kString, stacks_[id]);
      ++string_count_;
    }
    return number;
  }
  int64_t text(std::string_view words) { return text(stacks_.intern(words)); }

  void add(uint32_t field, const std::string& message) {
    pbf_writer(buffer_).add_message(field, message);
    if (buffer_.size() >= 64 * 1024) gzip_->write(std::exchange(buffer_, {}));
  }

  void add_type(uint32_t field, std::string_view type, std::string_view unit) {
    add(field, number_fields({{value_type::kType, text(type)}, {value_type::kUnit, text(unit)}}));
  }

  // Go's convention: a count of samples comes first.
  void write_types() {
    const Info& info = profile_.info;
    const auto add_column = [&](MeasureId measure, std::optional<double> scale,
                                const ValueType& column) {
      columns_.push_back({measure, scale});
      add_type(top::kSampleType, column.type, column.unit);
      return text(column.type);
    };
    const std::vector<MeasureId> measures = info.columns();
    if (!profile_.call_graph && !info.unit().is_samples())
      add_column(info.shown, {}, {"samples", "count"});
    for (const MeasureId id : measures) {
      const Measure& measure = info[id];
      int64_t type = add_column(id, whole_unit(measure.unit).second, value_type_of(measure));
      if (measure.unit.is_samples() && measure.nanoseconds())
        type = add_column(id, measure.nanoseconds(),
                          {std::string(measure.mode_name()), "nanoseconds"});
      if (id == info.shown && measures.size() > 1)
        buffer_ += number_fields({{top::kDefaultSampleType, type}});
    }
  }

  void write_info() {
    const Info& info = profile_.info;
    write_types();
    const std::optional<SamplingPeriod> period = period_of(info.measure());
    if (period) add_type(top::kPeriodType, period->type.type, period->type.unit);
    buffer_ += number_fields({{top::kPeriod, period ? period->size : 0},
                              {top::kStartTime, info.start_unix_ns.value_or(0)},
                              {top::kDuration, info.duration_ns.value_or(0)}});
  }

  StackId stack_of(const Row& row) const {
    return row.stack == StackId::None ? placeholder_ : row.stack;
  }

  void write_locations() {
    std::vector<bool> has_stack(stacks_.stack_count());
    std::vector<bool> has_frame(stacks_.frame_count());
    for (const Row& row : rows()) {
      for (StackId id = stack_of(row); id != StackId::None && !has_stack[index_of(id)];
           id = stacks_[id].caller) {
        has_stack[index_of(id)] = true;
        const FrameId frame = stacks_[id].frame;
        if (!has_frame[index_of(frame)]) write_location(frame);
        has_frame[index_of(frame)] = true;
      }
    }
  }

  void write_location(FrameId id) {
    const Frame frame = stacks_[id];
    const Function code = stacks_[frame.function];
    const bool has_library = is_in_library(code);
    const StringId source = has_library ? frame.source_file : code.file;
    const uint32_t function_number = functions_.number(frame.function, source);
    if (function_number == function_count_) {
      // Without a system name, pprof leaves the name alone; with one, it strips `<...>` as C++.
      add(top::kFunction, number_fields({{function::kId, ++function_count_},
                                         {function::kName, text(code.name)},
                                         {function::kFile, text(source)},
                                         {function::kStartLine, std::max(code.line, 0)}}));
    }
    std::string bytes =
        number_fields({{location::kId, index_of(id) + 1},
                       {location::kMapping, has_library ? mapping_of(code.file) : 0},
                       {location::kAddress, static_cast<int64_t>(frame.address)}});
    pbf_writer(bytes).add_message(location::kLine, encode_line(function_number + 1, frame));
    add(top::kLocation, bytes);
  }

  uint32_t mapping_of(StringId library) {
    const uint32_t number = mappings_.number(library);
    if (number == mapping_count_) {
      add(top::kMapping, number_fields({{mapping::kId, ++mapping_count_},
                                        {mapping::kLimit, -1},
                                        {mapping::kFile, text(library)},
                                        {mapping::kHasFunctions, 1}}));
    }
    return number + 1;
  }

  std::string labels_of(ThreadId id) {
    const Thread& thread = profile_.threads[id];
    std::string bytes;
    const auto add_label = [&](std::string_view key, const std::string& value) {
      if (value.empty() || value == "0") return;
      pbf_writer(bytes).add_message(
          sample::kLabel, number_fields({{label::kKey, text(key)}, {label::kText, text(value)}}));
    };
    // As text, because pprof scales numeric labels as if they had a unit.
    add_label("pid", std::to_string(profile_.processes[thread.process].pid));
    add_label("tid", std::to_string(thread.tid));
    add_label("thread", std::string(stacks_[thread.name]));
    return bytes;
  }

  // Moves on from `next` over the rows of one thread and stack, which readers give one after
  // another.
  std::vector<int64_t> take_values(size_t& next) {
    std::vector<int64_t> values(columns_.size());
    const Row& first = rows()[next];
    for (; next < rows().size() && rows()[next].stack == first.stack &&
           rows()[next].thread == first.thread;
         ++next) {
      const Row& row = rows()[next];
      for (size_t i = 0; i < columns_.size(); ++i) {
        auto& [measure, scale, rounder] = columns_[i];
        if (measure == row.measure)
          values[i] = scale ? rounder.round(row.weight * *scale) : static_cast<int64_t>(row.count);
      }
    }
    return values;
  }

  void write_samples() {
    std::vector<std::optional<std::string>> labels(profile_.threads.size());
    Progress progress("Writing", rows().size());
    std::vector<uint64_t> locations;
    for (size_t next = 0, told = 0; next < rows().size();) {
      if (next >= told + 1024) {
        progress.advance(next - told);
        told = next;
      }
      const Row& row = rows()[next];
      locations.clear();
      for (StackId id = stack_of(row); id != StackId::None; id = stacks_[id].caller) {
        locations.push_back(index_of(stacks_[id].frame) + 1);
      }
      const std::vector<int64_t> values = take_values(next);
      std::string bytes;
      pbf_writer(bytes).add_packed_uint64(sample::kLocation, locations.begin(), locations.end());
      pbf_writer(bytes).add_packed_int64(sample::kValue, values.begin(), values.end());
      std::optional<std::string>& own_labels = labels[index_of(row.thread)];
      if (!own_labels) own_labels = labels_of(row.thread);
      add(top::kSample, bytes + *own_labels);
    }
  }

  Profile& profile_;
  Stacks& stacks_;
  OutputFile& output_;
  std::unique_ptr<Compressor> gzip_;
  std::string buffer_;
  StackId placeholder_{};
  std::vector<Column> columns_;
  Numbering<StringId> strings_;
  Numbering<FunctionId, StringId> functions_;
  Numbering<StringId> mappings_;
  uint32_t string_count_ = 0;
  uint32_t function_count_ = 0;
  uint32_t mapping_count_ = 0;
};

}  // namespace
}  // namespace pprof

std::unique_ptr<Sink> make_pprof_writer(Profile& profile, OutputFile& output) {
  return std::make_unique<pprof::Writer>(profile, output);
}

}  // namespace truestack
