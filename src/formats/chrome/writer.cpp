#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "formats/chrome/chrome.h"
#include "formats/common/json_threads.h"
#include "formats/common/thread_ids.h"
#include "formats/transform/timing.h"
#include "model/moments.h"

namespace truestack {
namespace {

// A slice is a stretch of samples that all have its function at its depth.
class Writer final : public JsonThreadsWriter {
 public:
  using JsonThreadsWriter::JsonThreadsWriter;

  void add_memory(const MemoryReading& reading) override { memory_.push_back(reading); }

 private:
  void write_members() override {
    const Info& info = profile_.info;
    weight_ns_ = info.measure().nanoseconds().value_or(1e6);
    // Ticks are jittered. But where a mode discarded samples, one that is missing is a real gap.
    slack_ns_ =
        static_cast<double>(info.period_ns().value_or(0)) * (info.mode() == Mode::Wall ? 1 : 0.5);
    json_->field("displayTimeUnit", "ms").key("traceEvents").begin_array();
    Progress progress("Writing", pass_size());
    for (const ThreadId thread : threads()) write_thread(thread, progress);
    if (has_timeline(info)) write_memory();
    json_->end_array();

    if (!has_timeline(info)) {
      profile_.warnings.emplace_back(
          fmt::format("{}: its stacks were laid end to end, so only their "
                      "lengths mean anything{}.",
                      why_no_timeline(info),
                      info.measure().nanoseconds()
                          ? ""
                          : fmt::format(", and 1 ms stands for 1 of its {}", info.unit().name())));
    }
  }

  JsonWriter& begin_event(std::string_view phase, std::string_view name, double time_ns) {
    return json_->begin_object()
        .field("ph", phase)
        .field("name", name)
        .field("ts", time_ns / 1e3)
        .field("pid", pid_)
        .field("tid", tid_);
  }

  void write_name(std::string_view what, StringId name) {
    if (name == StringId::None) return;
    begin_event("M", what, 0).field("cat", "__metadata").key("args").begin_object();
    json_->field("name", stacks_[name]).end_object().end_object();
  }

  void write_thread(ThreadId id, Progress& progress) {
    const Thread& thread = profile_.threads[id];
    pid_ = pids_.of(profile_, thread.process);
    tid_ = tids_.claim(thread.tid, pid_);
    if (named_.insert(thread.process).second)
      write_name("process_name", profile_.processes[thread.process].command);
    write_name("thread_name", thread.name);

    std::optional<StackId> stack;
    double start = 0;  // of the last sample
    double end = 0;
    bool keeps_length = false;
    for_each_sample(id, progress, [&](const Sample& sample) {
      if (sample.weight <= 0) return;
      start =
          has_timeline(profile_.info) ? std::max(static_cast<double>(sample.time_ns), start) : end;
      // A weighed sample may reach over the next ones, which then follow it, so that none is cut.
      const bool is_pushed = keeps_length && start < end;
      if (is_pushed) start = end;
      keeps_length = is_pushed || is_weighed(sample, profile_.info);
      if (start > end + slack_ns_) {
        close_down_to(0, end);
        stack.reset();
      }
      if (std::exchange(stack, sample.stack) != sample.stack) switch_to(sample.stack, start);
      const double each =
          sample.weight * weight_ns_ / static_cast<double>(std::max<uint64_t>(sample.count, 1));
      end = start + (sample.duration_ns > 0 && has_timeline(profile_.info)
                         ? static_cast<double>(sample.duration_ns) + each
                         : sample.weight * weight_ns_);
    });
    close_down_to(0, end);
  }

  void switch_to(StackId stack, double time_ns) {
    stacks_.unfold(never_empty(stack), frames_);
    const auto function_of = [&](FrameId frame) { return stacks_[frame].function; };
    const auto kept = static_cast<size_t>(
        std::ranges::mismatch(open_, frames_, {}, {}, function_of).in1 - open_.begin());
    close_down_to(kept, time_ns);
    for (size_t i = kept; i < frames_.size(); ++i) {
      const Function& function = stacks_[open_.emplace_back(function_of(frames_[i]))];
      begin_event("B", stacks_[function.name], time_ns).field("cat", name_of(function.kind));
      json_->key("args").begin_object();
      if (function.file != StringId::None) json_->field("file", stacks_[function.file]);
      if (function.line != kUnknown) json_->field("line", function.line);
      json_->end_object().end_object();
    }
  }

  void close_down_to(size_t depth, double time_ns) {
    for (; open_.size() > depth; open_.pop_back()) {
      const Function& function = stacks_[open_.back()];
      begin_event("E", stacks_[function.name], time_ns)
          .field("cat", name_of(function.kind))
          .end_object();
    }
  }

  void write_memory() {
    for (const MemoryReading& reading : memory_) {
      tid_ = pid_ = pids_.of(profile_, reading.process);
      begin_event("C", "Resident memory", static_cast<double>(reading.time_ns))
          .field("cat", "memory");
      json_->key("args")
          .begin_object()
          .field("bytes", reading.resident_bytes)
          .end_object()
          .end_object();
    }
  }

  std::vector<MemoryReading> memory_;
  double weight_ns_ = 0;
  double slack_ns_ = 0;
  PidNumbers pids_;
  DistinctNumbers tids_;
  std::set<ProcessId> named_;
  uint64_t pid_ = 0;
  uint64_t tid_ = 0;
  std::vector<FunctionId> open_;
  std::vector<FrameId> frames_;
};

}  // namespace

std::unique_ptr<Sink> make_chrome_writer(Profile& profile, OutputFile& output) {
  return std::make_unique<Writer>(profile, output);
}

}  // namespace truestack
