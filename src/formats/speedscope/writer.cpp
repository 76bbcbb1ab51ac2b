#include <fmt/core.h>

#include "formats/common/json_threads.h"
#include "formats/common/naming.h"
#include "formats/speedscope/document.h"
#include "formats/speedscope/speedscope.h"
#include "model/numbering.h"

namespace truestack {
namespace {

// One sampled profile for each thread, in time order, with equal neighbours joined.
class Writer final : public JsonThreadsWriter {
 public:
  using JsonThreadsWriter::JsonThreadsWriter;

  void add_sample(const Sample& sample) override {
    // speedscope refuses a whole file for one negative weight.
    if (sample.weight < 0) has_negative_ = true;
    if (sample.weight <= 0) return;
    if (index_of(sample.stack) >= is_used_.size()) is_used_.resize(index_of(sample.stack) + 1);
    is_used_[index_of(sample.stack)] = true;
    SamplesByThread::add_sample(sample);
  }

 private:
  void write_members() override {
    const Info& info = profile_.info;
    json_->field("$schema", "https://www.speedscope.app/file-format-schema.json");
    json_->field("exporter", "truestack@" TRUESTACK_VERSION);
    if (!info.command.empty()) json_->field("name", info.command);
    choose_unit();
    write_frames();
    json_->key("profiles").begin_array();
    Progress progress("Writing", 2 * pass_size());
    for (const ThreadId thread : threads()) write_thread(thread, progress);
    json_->end_array();
    if (has_negative_)
      profile_.warnings.emplace_back("speedscope holds no negative weights: they were left out.");
  }

  void choose_unit() {
    const Info& info = profile_.info;
    if (info.unit().nanoseconds() || info.unit().is_bytes()) {
      unit_ = info.unit().name();
    } else if (const auto period_ns = info.measure().nanoseconds()) {
      unit_ = "microseconds";
      scale_ = *period_ns / 1e3;
      json_->field(speedscope::kPeriodKey, *period_ns);
    } else if (!info.unit().is_samples()) {
      profile_.warnings.emplace_back(fmt::format(
          "speedscope has no unit for {}: its numbers have none, and will be read as samples.",
          info.unit().name()));
    }
  }

  // First, so that a file that is cut off still has the names.
  void write_frames() {
    is_used_.resize(stacks_.stack_count());
    if (is_used_[0]) is_used_[index_of(never_empty(StackId::None))] = true;
    indexes_.resize(stacks_.frame_count());
    Numbering<FunctionId, int32_t> numbers;
    uint32_t count = 0;
    json_->key("shared").begin_object().key("frames").begin_array();
    for (auto i = static_cast<uint32_t>(is_used_.size()); i-- > 1;) {
      if (!is_used_[i]) continue;
      const Stack& stack = stacks_[StackId{i}];
      is_used_[index_of(stack.caller)] = true;
      const Frame& frame = stacks_[stack.frame];
      const Function& function = stacks_[frame.function];
      const int32_t line = frame.source_file == StringId::None ? frame.line : kUnknown;
      indexes_[index_of(stack.frame)] = numbers.number(frame.function, line);
      if (indexes_[index_of(stack.frame)] < count) continue;
      ++count;
      json_->begin_object().field("name", stacks_[function.name]);
      if (function.file != StringId::None) json_->field("file", stacks_[function.file]);
      if (line != kUnknown) json_->field("line", line);
      json_->end_object();
    }
    json_->end_array().end_object();
  }

  template <typename Visit>
  void for_each_run(ThreadId thread, Progress& progress, Visit visit) const {
    StackId stack{};
    double weight = 0;
    for_each_sample(thread, progress, [&](const Sample& sample) {
      if (sample.stack != stack && weight > 0) visit(stack, std::exchange(weight, 0) * scale_);
      stack = sample.stack;
      weight += sample.weight;
    });
    visit(stack, weight * scale_);
  }

  void write_thread(ThreadId thread, Progress& progress) {
    json_->begin_object().field("type", "sampled").field("name", thread_title(profile_, thread));
    json_->field("unit", unit_).field("startValue", 0).key("samples").begin_array();
    std::vector<FrameId> frames;
    for_each_run(thread, progress, [&](StackId stack, double) {
      stacks_.unfold(never_empty(stack), frames);
      json_->begin_array();
      for (const FrameId frame : frames) json_->value(indexes_[index_of(frame)]);
      json_->end_array();
    });
    json_->end_array().key("weights").begin_array();
    double end = 0;
    for_each_run(thread, progress, [&](StackId, double weight) {
      json_->value(weight);
      end += weight;
    });
    json_->end_array().field("endValue", end).end_object();
  }

  std::vector<bool> is_used_;      // by StackId
  std::vector<uint32_t> indexes_;  // by FrameId
  std::string unit_ = "none";
  double scale_ = 1;
  bool has_negative_ = false;
};

}  // namespace

std::unique_ptr<Sink> make_speedscope_writer(Profile& profile, OutputFile& output) {
  return std::make_unique<Writer>(profile, output);
}

}  // namespace truestack
