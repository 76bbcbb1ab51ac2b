#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/quantity.h"
#include "formats/common/naming.h"
#include "formats/common/thread_ids.h"
#include "formats/common/ticks.h"
#include "formats/transform/sample_log.h"
#include "formats/vmprof/records.h"
#include "formats/vmprof/vmprof.h"

namespace truestack {
namespace vmprof {
namespace {

constexpr unsigned kWrittenVersion = 6;
constexpr size_t kWord = 8;

void append_word(std::string& bytes, uint64_t value) { append_integer(bytes, value, kWord); }

void append_text(std::string& bytes, std::string_view text) {
  append_word(bytes, text.size());
  bytes += text;
}

void append_time(std::string& bytes, Marker marker, int64_t unix_ns) {
  bytes += static_cast<char>(marker);
  append_word(bytes, static_cast<uint64_t>(unix_ns / kSecond));
  append_word(bytes, static_cast<uint64_t>(unix_ns % kSecond / kMicrosecond));
  append_word(bytes, 0);
}

bool is_native(const Function& function) {
  return function.kind == FrameKind::Native || function.kind == FrameKind::Kernel;
}

class Encoder final : public Sink {
 public:
  Encoder(Profile& profile, OutputFile& output, Ticks& ticks, unsigned mode)
      : profile_(profile),
        stacks_(profile.stacks),
        output_(output),
        ticks_(ticks),
        mode_(mode),
        placeholder_(placeholder(stacks_)) {}

  void add_memory(const MemoryReading& reading) override {
    resident_kib_[reading.process] = reading.resident_bytes / 1024;
  }

  void add_sample(const Sample& sample) override {
    const uint64_t count = ticks_.count(sample);
    if (count == 0) return;
    // vmprof's reader skips a sample without frames.
    const StackId stack = sample.stack == StackId::None ? placeholder_ : sample.stack;
    if (std::exchange(last_stack_, stack) != stack) encode_stack(stack);
    const Thread& thread = profile_.threads[sample.thread];
    uint64_t& number = thread_numbers_[sample.thread];
    if (number == 0) number = numbers_.claim(thread.tid);
    record_.resize(stack_end_);
    append_word(record_, number);
    if ((mode_ & kMemory) != 0) append_word(record_, resident_kib_[thread.process]);
    for (uint64_t i = 0; i < count; ++i) output_.write(record_);
  }

  bool has_renamed() const { return has_renamed_; }

 private:
  void encode_stack(StackId stack) {
    std::string words;
    for (; stack != StackId::None; stack = stacks_[stack].caller) {
      const Frame& frame = stacks_[stacks_[stack].frame];
      const bool has_line = frame.line > 0 && !is_native(stacks_[frame.function]);
      if ((mode_ & kLines) != 0)
        append_word(words, has_line ? static_cast<uint64_t>(frame.line) : 0);
      append_word(words, id_of(as_interpreted(stacks_, frame.function)));
    }
    record_.clear();
    record_ += static_cast<char>(kSample);
    append_word(record_, 1);
    append_word(record_, words.size() / kWord);
    record_ += words;
    stack_end_ = record_.size();
  }

  // Names come before their first use, so that a file that is cut off still has them.
  uint64_t id_of(FunctionId id) {
    const Function& function = stacks_[id];
    const uint64_t number = (uint64_t{index_of(id)} + 1) * 16 + (is_native(function) ? 1 : 0);
    is_named_.resize(stacks_.function_count());
    if (is_named_[index_of(id)]) return number;
    is_named_[index_of(id)] = true;
    // vmprof splits at the first three colons.
    std::string name = stacks_[function.name];
    for (size_t at = 0; (at = name.find(':', at)) != std::string::npos;) {
      if (name.compare(at, 2, "::") == 0) name.erase(at, 1);
      name[at] = '.';
      has_renamed_ = true;
    }
    std::string bytes(1, is_native(function) ? kNativeSymbol : kPythonSymbol);
    append_word(bytes, number);
    append_text(bytes, fmt::format("{}:{}:{}:{}", is_native(function) ? "n" : "py", name,
                                   std::max(function.line, 0),
                                   function.file == StringId::None ? "-" : stacks_[function.file]));
    output_.write(bytes);
    return number;
  }

  Profile& profile_;
  Stacks& stacks_;
  OutputFile& output_;
  Ticks& ticks_;
  unsigned mode_;
  StackId placeholder_;
  std::vector<bool> is_named_;
  DistinctNumbers numbers_;
  std::map<ThreadId, uint64_t> thread_numbers_;
  std::map<ProcessId, uint64_t> resident_kib_;
  StackId last_stack_{};
  std::string record_;
  size_t stack_end_ = 0;
  bool has_renamed_ = false;
};

// The header says what every sample holds, which is known only at the end.
class Writer final : public Sink {
 public:
  Writer(Profile& profile, OutputFile& output) : profile_(profile), output_(output) {}

  void add_sample(const Sample& sample) override { log_.add_sample(sample); }
  void add_memory(const MemoryReading& reading) override {
    has_memory_ = true;
    log_.add_memory(reading);
  }

  void finish() override {
    const Info& info = profile_.info;
    Ticks ticks(info, log_.total(), "vmprof");
    const unsigned mode = choose_mode();
    const int64_t start_ns = std::max<int64_t>(info.start_unix_ns.value_or(0), 0);
    write_header(mode, ticks.period_us(), start_ns);
    Encoder encoder(profile_, output_, ticks, mode);
    log_.replay(encoder, "Writing");
    std::string trailer;
    append_time(trailer, kTrailer,
                later(start_ns, std::max<int64_t>(info.duration_ns.value_or(0), 0)));
    output_.write(trailer);
    ticks.warn(profile_);
    if (encoder.has_renamed()) {
      profile_.warnings.emplace_back(
          "vmprof holds no colon in a function's name: each became a dot.");
    }
  }

 private:
  unsigned choose_mode() const {
    unsigned mode = has_memory_ ? unsigned{kMemory} : 0;
    if (profile_.info.mode() != Mode::Cpu) mode |= kWallClock;
    const Stacks& stacks = profile_.stacks;
    for (uint32_t i = 1; i < stacks.frame_count(); ++i) {
      const Frame& frame = stacks[FrameId{i}];
      if (is_native(stacks[frame.function])) {
        mode |= kNative;
      } else if (frame.line > 0) {
        mode |= kLines;
      }
    }
    return mode;
  }

  void write_header(unsigned mode, int64_t period_us, int64_t start_ns) {
    constexpr std::string_view kInterpreterName = "cpython";
    std::string bytes;
    for (const int64_t word : std::initializer_list<int64_t>{0, 3, 0, period_us, 0}) {
      append_word(bytes, static_cast<uint64_t>(word));
    }
    bytes += {kHeader, 0, kWrittenVersion, static_cast<char>(mode), kInterpreterName.size()};
    bytes += kInterpreterName;
    append_time(bytes, kStartTime, start_ns);
    const auto add_metadata = [&](std::string_view key, std::string_view value) {
      bytes += static_cast<char>(kMetadata);
      append_text(bytes, key);
      append_text(bytes, value);
    };
    add_metadata("bits", "64");
    if (!profile_.info.command.empty()) add_metadata("argv", profile_.info.command);
    output_.write(bytes);
  }

  Profile& profile_;
  OutputFile& output_;
  SampleLog log_;
  bool has_memory_ = false;
};

}  // namespace
}  // namespace vmprof

std::unique_ptr<Sink> make_vmprof_writer(Profile& profile, OutputFile& output) {
  return std::make_unique<vmprof::Writer>(profile, output);
}

}  // namespace truestack
