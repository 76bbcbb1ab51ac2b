#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <protozero/varint.hpp>

#include "base/quantity.h"
#include "base/text_fields.h"
#include "formats/common/naming.h"
#include "formats/common/thread_ids.h"
#include "formats/common/ticks.h"
#include "formats/io/bytes.h"
#include "formats/io/compression.h"
#include "formats/tachyon/layout.h"
#include "formats/tachyon/tachyon.h"
#include "formats/transform/sample_log.h"
#include "formats/transform/timing.h"
#include "model/numbering.h"

namespace truestack {
namespace tachyon {
namespace {

// The string and frame tables, with only what the samples use.
class Tables {
 public:
  explicit Tables(Stacks& stacks) : stacks_(stacks), indexes_(stacks.frame_count(), kUnset) {}

  uint32_t index(FrameId id) {
    uint32_t& index = indexes_[index_of(id)];
    if (index == kUnset) index = add(stacks_[id]);
    return index;
  }

  std::string strings;
  std::string frames;
  uint32_t string_count = 0;
  uint32_t frame_count = 0;

 private:
  static constexpr uint32_t kUnset = UINT32_MAX;

  uint32_t add(const Frame& frame) {
    const Function& function = stacks_[frame.function];
    StringId name = function.name;
    if (function.kind == FrameKind::Marker) {
      if (stacks_[name] == kGcMarker) name = stacks_.intern("<GC>");
      if (stacks_[name] == kNativeMarker) name = stacks_.intern("<native>");
    }
    const uint32_t file =
        add(function.file == StringId::None ? stacks_.intern("~") : function.file);
    const uint32_t name_index = add(name);
    const auto span = [](int32_t from, int32_t to) { return from < 0 || to < 0 ? 0 : to - from; };
    const int32_t lines = span(frame.line, frame.end_line);
    const int32_t columns = span(frame.column, frame.end_column);
    const int32_t opcode = frame.opcode >= 0 && frame.opcode < kNoOpcode ? frame.opcode : kNoOpcode;
    const uint32_t number =
        entries_.number(file, name_index, frame.line, lines, frame.column, columns, opcode);
    if (number < frame_count) return number;
    append_varint(frames, file);
    append_varint(frames, name_index);
    for (const int32_t value : {frame.line, lines, frame.column, columns}) {
      append_varint(frames, protozero::encode_zigzag64(value));
    }
    frames += static_cast<char>(opcode);
    return frame_count++;
  }

  uint32_t add(StringId id) {
    const uint32_t number = string_numbers_.number(id);
    if (number < string_count) return number;
    append_varint(strings, stacks_[id].size());
    strings += stacks_[id];
    return string_count++;
  }

  Stacks& stacks_;
  std::vector<uint32_t> indexes_;  // by FrameId
  Numbering<StringId> string_numbers_;
  Numbering<uint32_t, uint32_t, int32_t, int32_t, int32_t, int32_t, int32_t> entries_;
};

// The records of one thread in one interpreter.
class ThreadEncoder {
 public:
  ThreadEncoder(uint64_t tid, uint32_t interpreter, Spool& records) : records_(records) {
    append_integer(key_, tid, 8);
    append_integer(key_, interpreter, 4);
  }

  // `stack` is outermost first; null if it is that of the sample before.
  void add(int64_t time_us, uint8_t status, const std::vector<uint32_t>* stack) {
    const auto delay = static_cast<uint64_t>(std::max(time_us, time_us_) - time_us_);
    time_us_ += static_cast<int64_t>(delay);
    if (has_samples_ && (stack == nullptr || *stack == stack_)) {
      append_varint(repeats_, delay);
      repeats_ += static_cast<char>(status);
      if (++repeat_count_ == kMaxRepeats) flush();
      return;
    }
    flush();
    const auto kept =
        static_cast<size_t>(std::ranges::mismatch(*stack, stack_).in1 - stack->begin());
    Record kind = kept == stack_.size() ? kSuffix : kPopPush;
    if (kept == 0) kind = kFull;
    start_record(kind);
    append_varint(record_, delay);
    record_ += static_cast<char>(status);
    if (kind != kFull) append_varint(record_, kind == kSuffix ? kept : stack_.size() - kept);
    append_varint(record_, stack->size() - kept);
    for (size_t i = stack->size(); i-- > kept;) append_varint(record_, (*stack)[i]);
    records_.append(record_);
    stack_ = *stack;
    has_samples_ = true;
  }

  void flush() {
    if (repeat_count_ == 0) return;
    start_record(kRepeat);
    append_varint(record_, std::exchange(repeat_count_, 0));
    records_.append(record_);
    records_.append(repeats_);
    repeats_.clear();
  }

  std::optional<StackId> last_stack;

 private:
  static constexpr uint64_t kMaxRepeats = 16383;  // Tachyon's reader holds a whole run in memory

  void start_record(Record kind) {
    record_ = key_;
    record_ += static_cast<char>(kind);
  }

  Spool& records_;
  std::string key_;
  std::string record_;
  std::string repeats_;
  uint64_t repeat_count_ = 0;
  std::vector<uint32_t> stack_;
  int64_t time_us_ = 0;
  bool has_samples_ = false;
};

// Thread by thread, which the format allows, and which compresses better than tick by tick.
class Writer final : public SamplesByThread {
 public:
  Writer(Profile& profile, OutputFile& output) : profile_(profile), output_(output) {}

  void finish() override {
    Ticks ticks(profile_.info, total(), "tachyon");
    Tables tables(profile_.stacks);
    {
      Progress progress("Encoding", pass_size());
      for (const ThreadId thread : threads()) encode_thread(thread, ticks, tables, progress);
    }
    const Spool body = compress_with_zstd(records_, records_.size() < 1U << 20U ? 19 : 7);

    const uint64_t strings_at = kHeaderBytes + body.size();
    output_.write(header(ticks.period_us(), strings_at, strings_at + tables.strings.size()));
    for (uint64_t at = 0; at < body.size(); at += kBlockBytes) {
      output_.write(body.read(at, kBlockBytes));
    }
    std::string end = tables.strings + tables.frames + statistics();
    const uint64_t file_bytes = strings_at + end.size() + kFooterBytes;
    append_integer(end, tables.string_count, 4);
    append_integer(end, tables.frame_count, 4);
    append_integer(end, file_bytes, 8);
    end.append(16, '\0');
    output_.write(end);

    ticks.warn(profile_);
    warn();
  }

 private:
  static constexpr uint64_t kBlockBytes = 256 * 1024;

  void warn() {
    const Info& info = profile_.info;
    const char* without_times = knows_gil_ ? "times" : "times and states";
    if (samples_ > 0 && (!has_timeline(info) || !knows_gil_)) {
      profile_.warnings.emplace_back(
          fmt::format("tachyon can't say that a sample's time or state is unknown: ignore its {}.",
                      has_timeline(info) ? "states" : without_times));
    }
    if (std::ranges::count(kModes, info.mode()) == 0) {
      profile_.warnings.emplace_back(
          fmt::format("tachyon can't say that the mode is {}.", name_of(info.mode())));
    }
    if (too_deep_ > 0) {
      profile_.warnings.emplace_back(
          fmt::format("tachyon holds {} frames a stack: {} lost the outer ones.", kMaxDepth,
                      format_count(too_deep_, "sample", "samples")));
    }
  }

  void encode_thread(ThreadId id, Ticks& ticks, Tables& tables, Progress& progress) {
    const Thread thread = profile_.threads[id];
    std::map<uint32_t, ThreadEncoder> encoders;  // by interpreter
    int64_t made_up_us = 0;
    for_each_sample(id, progress, [&](const Sample& sample) {
      const uint64_t count = ticks.count(sample);
      if (count == 0) return;
      auto found = encoders.find(sample.interpreter);
      if (found == encoders.end()) {
        const uint64_t tid = tids_.claim(thread.tid, sample.interpreter);
        found = encoders.try_emplace(sample.interpreter, tid, sample.interpreter, records_).first;
      }
      ThreadEncoder& encoder = found->second;
      const bool is_new = std::exchange(encoder.last_stack, sample.stack) != sample.stack;
      if (is_new || encoders.size() > 1) look_up(sample.stack, tables);
      const uint8_t status = status_of(sample.state, thread.is_main);
      const Moments moments = moments_of(sample, profile_.info);
      has_weighed_ = has_weighed_ || is_weighed(sample, profile_.info);
      for (uint64_t i = 0; i < count; ++i) {
        made_up_us = later(made_up_us, ticks.period_us());
        const int64_t time_us = has_timeline(profile_.info)
                                    ? time_in_run(moments, i, count) / kMicrosecond
                                    : made_up_us;
        encoder.add(time_us, status, is_new && i == 0 ? &stack_ : nullptr);
      }
      samples_ += count;
      knows_gil_ = knows_gil_ || sample.state.knows(StateBit::HoldsGil);
      if (is_too_deep_) too_deep_ += count;
    });
    for (auto& [interpreter, encoder] : encoders) encoder.flush();
    thread_count_ += encoders.size();
  }

  void look_up(StackId id, Tables& tables) {
    const Stacks& stacks = profile_.stacks;
    stack_.clear();
    for (; id != StackId::None && stack_.size() < kMaxDepth; id = stacks[id].caller) {
      stack_.push_back(tables.index(stacks[id].frame));
    }
    std::ranges::reverse(stack_);
    is_too_deep_ = id != StackId::None && !stacks.is_marker(stacks[id].frame, kTruncatedMarker);
  }

  std::string header(int64_t period_us, uint64_t strings_at, uint64_t frames_at) const {
    std::string bytes;
    append_integer(bytes, kMagic, 4);
    append_integer(bytes, kVersion, 4);
    append_python_version(bytes);
    append_integer(bytes, 0, 8);  // times count from here
    append_integer(bytes, static_cast<uint64_t>(period_us), 8);
    append_integer(bytes, samples_, 8);
    append_integer(bytes, thread_count_, 4);
    append_integer(bytes, strings_at, 8);
    append_integer(bytes, frames_at, 8);
    append_integer(bytes, 1, 4);  // zstd
    const auto* mode = std::find(kModes.begin() + 1, kModes.end(), profile_.info.mode());
    append_integer(bytes, mode == kModes.end() ? 0 : mode - kModes.begin(), 4);
    return bytes;
  }

  // It says whose numbering the opcodes have.
  void append_python_version(std::string& bytes) const {
    std::string_view version;
    for (uint32_t i = 1; i < profile_.processes.size() && version.empty(); ++i) {
      version = profile_.stacks[profile_.processes[ProcessId{i}].python_version];
    }
    for (int part = 0; part < 4; ++part) {
      const std::string_view digits = version.substr(0, version.find_first_not_of("0123456789"));
      append_integer(bytes, part < 3 ? parse_integer<uint8_t>(digits).value_or(0) : 0, 1);
      version.remove_prefix(std::min(digits.size() + 1, version.size()));
    }
  }

  std::string statistics() const {
    const Info& info = profile_.info;
    const Quality& quality = info.quality;
    if (info.duration_ns.value_or(0) <= 0 || !quality.ticks) return {};
    // A weighed sample is written once for each period, so no tick is missing between two.
    const auto ticks = static_cast<double>(
        has_weighed_ ? static_cast<uint64_t>(*info.duration_ns / *info.period_ns())
                     : *quality.ticks);
    const double seconds = static_cast<double>(*info.duration_ns) / 1e9;
    const bool knows_losses =
        ticks > 0 && info.period_ns() > 0 && quality.lost && quality.observations.value_or(0) > 0;
    double failed = 0;
    double missed = 0;
    if (knows_losses) {
      const int64_t whole_periods = *info.duration_ns / *info.period_ns();
      const double due = std::max(ticks, static_cast<double>(whole_periods));
      const auto made = static_cast<double>(has_weighed_ ? samples_ : *quality.observations);
      const double good_ticks =
          std::round(due * made / (made + static_cast<double>(*quality.lost)));
      failed = std::max(0.0, ticks - good_ticks) / ticks * 100;
      missed = (due - ticks) / due * 100;
    }
    std::string bytes;
    for (const double value : {seconds, ticks / seconds, failed, missed}) {
      append_integer(bytes, std::bit_cast<uint64_t>(value), 8);
    }
    append_integer(bytes, knows_losses ? 3 : 0, 8);
    bytes += kStatisticsMagic;
    append_integer(bytes, 1, 4);
    append_integer(bytes, kStatisticsBytes, 4);
    return bytes;
  }

  Profile& profile_;
  OutputFile& output_;
  Spool records_;
  DistinctNumbers tids_;
  std::vector<uint32_t> stack_;  // the last one looked up
  bool is_too_deep_ = false;
  bool knows_gil_ = false;
  bool has_weighed_ = false;
  uint64_t samples_ = 0;
  uint64_t thread_count_ = 0;
  uint64_t too_deep_ = 0;
};

}  // namespace
}  // namespace tachyon

std::unique_ptr<Sink> make_tachyon_writer(Profile& profile, OutputFile& output) {
  return std::make_unique<tachyon::Writer>(profile, output);
}

}  // namespace truestack
