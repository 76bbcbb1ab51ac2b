#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "formats/common/json_threads.h"
#include "formats/common/thread_ids.h"
#include "formats/firefox/firefox.h"
#include "formats/firefox/tables.h"
#include "formats/io/limits.h"
#include "formats/transform/timing.h"
#include "model/moments.h"

namespace truestack {
namespace firefox {
namespace {

// The viewer upgrades a file from whichever version it states.
constexpr int kGeckoVersion = 31;
constexpr int kProcessedVersion = 57;

// By FrameKind. The viewer needs a grey one, for its default.
constexpr std::array<std::array<std::string_view, 2>, 5> kCategories{{{"Python", "yellow"},
                                                                      {"Native", "blue"},
                                                                      {"Kernel", "orange"},
                                                                      {"JIT", "green"},
                                                                      {"Other", "grey"}}};

class Writer final : public JsonThreadsWriter {
 public:
  using JsonThreadsWriter::JsonThreadsWriter;

  void add_sample(const Sample& sample) override {
    row_count_ += std::min(rows_of(sample), kSampleLimit.most + 1);
    SamplesByThread::add_sample(sample);
  }

 private:
  void write_members() override {
    kSampleLimit.check(row_count_, "the output");
    choose_weights();
    write_meta();
    json_->key("libs").begin_array().end_array().key("pages").begin_array().end_array();
    json_->key("threads").begin_array();
    Progress progress("Writing", 3 * pass_size());
    for (const ThreadId thread : threads()) write_thread(thread, progress);
    json_->end_array().key("shared").begin_object().key("stringArray").begin_array();
    for (const StringId id : strings_.ids) json_->value(stacks_[id]);
    json_->end_array().end_object();
    if (!has_timeline(profile_.info)) {
      profile_.warnings.emplace_back(
          fmt::format("{}: its stacks were laid end to end, so the timeline means nothing.",
                      why_no_timeline(profile_.info)));
    }
  }

  // A run or a weighed sample is spelled out, so that a selected range of time holds its share.
  uint64_t rows_of(const Sample& sample) const {
    const Moments moments = moments_of(sample, profile_.info);
    return has_timeline(profile_.info) && moments.duration_ns > 0 ? moments.count : 1;
  }

  void choose_weights() {
    const Unit& unit = profile_.info.unit();
    if (const auto nanoseconds = unit.nanoseconds()) {
      weight_type_ = "tracing-ms";
      scale_ = *nanoseconds / 1e6;
    } else if (unit.is_bytes()) {
      weight_type_ = "bytes";
    } else if (!unit.is_samples()) {
      profile_.warnings.emplace_back(
          fmt::format("firefox has no unit for {}: it shows them as samples.", unit.name()));
    }
  }

  void write_meta() {
    const Info& info = profile_.info;
    json_->key("meta").begin_object();
    json_->field("version", kGeckoVersion).field("preprocessedProfileVersion", kProcessedVersion);
    json_->field("interval",
                 info.period_ns() > 0 ? static_cast<double>(*info.period_ns()) / 1e6 : 1.0);
    json_->field("startTime", static_cast<double>(info.start_unix_ns.value_or(0)) / 1e6);
    json_->field("product", info.command.empty() ? "Python" : info.command);
    json_->field("importedFrom", "truestack " TRUESTACK_VERSION);
    json_->field("processType", 0).field("stackwalk", 0).field("symbolicated", true);
    json_->key("markerSchema").begin_array().end_array().key("categories").begin_array();
    for (const auto& [name, colour] : kCategories) {
      json_->begin_object().field("name", name).field("color", colour);
      json_->key("subcategories").begin_array().value("Other").end_array().end_object();
    }
    json_->end_array().end_object();
  }

  void write_thread(ThreadId id, Progress& progress) {
    const Thread& thread = profile_.threads[id];
    const uint64_t tid = tids_.claim(thread.tid);
    const std::string& command = stacks_[profile_.processes[thread.process].command];
    json_->begin_object().field("name", thread.name == StringId::None
                                            ? fmt::format("Thread {}", tid)
                                            : stacks_[thread.name]);
    json_->field("pid", std::to_string(pids_.of(profile_, thread.process))).field("tid", tid);
    json_->field("isMainThread", thread.is_main).field("processType", "default");
    json_->field("processName", command.empty() ? "Python" : command);
    json_->field("processStartupTime", 0).key("processShutdownTime").null();
    json_->field("registerTime", 0).key("unregisterTime").null();
    json_->key("pausedRanges").begin_array().end_array();
    Tables tables(stacks_, strings_);
    write_samples(id, tables, progress);
    tables.write(json_);
    write_empty_table(json_, "markers",
                      {"data", "name", "startTime", "endTime", "phase", "category"});
    write_empty_table(json_, "nativeSymbols", {"libIndex", "address", "name", "functionSize"});
    json_->end_object();
  }

  void write_samples(ThreadId id, Tables& tables, Progress& progress) {
    uint64_t length = 0;
    const auto write_column = [&](std::string_view name, auto value_of) {
      length = 0;
      json_->key(name).begin_array();
      for_each_sample(id, progress, [&](const Sample& sample) {
        for (uint64_t i = 0; i < rows_of(sample); ++i, ++length) json_->value(value_of(sample, i));
      });
      json_->end_array();
    };
    json_->key("samples").begin_object().field("weightType", weight_type_);
    write_column("stack", [&](const Sample& sample, uint64_t) {
      return tables.row_of(never_empty(sample.stack));
    });
    write_column("weight", [&](const Sample& sample, uint64_t) {
      return sample.weight * scale_ / static_cast<double>(rows_of(sample));
    });
    const double weight_ms = profile_.info.measure().nanoseconds().value_or(1e6) / 1e6;
    double time_ms = 0;
    write_column("time", [&](const Sample& sample, uint64_t i) {
      if (!has_timeline(profile_.info))
        return std::exchange(time_ms, time_ms + std::abs(sample.weight) * weight_ms);
      const int64_t time_ns = moments_of(sample, profile_.info).time_of(i);
      return time_ms = std::max(time_ms, static_cast<double>(time_ns) / 1e6);
    });
    json_->field("length", length).end_object();
  }

  uint64_t row_count_ = 0;
  std::string_view weight_type_ = "samples";
  double scale_ = 1;
  Rows<StringId> strings_;
  PidNumbers pids_;
  DistinctNumbers tids_;
};

}  // namespace
}  // namespace firefox

std::unique_ptr<Sink> make_firefox_writer(Profile& profile, OutputFile& output) {
  return std::make_unique<firefox::Writer>(profile, output);
}

}  // namespace truestack
