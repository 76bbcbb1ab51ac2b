#include <fmt/core.h>

#include "base/error.h"
#include "base/quantity.h"
#include "formats/io/bytes.h"
#include "formats/io/compression.h"
#include "formats/io/limits.h"
#include "formats/tachyon/contents.h"
#include "formats/tachyon/layout.h"
#include "formats/tachyon/tachyon.h"
#include "formats/transform/omissions.h"
#include "model/numbering.h"

namespace truestack {
namespace tachyon {
namespace {

constexpr uint64_t kLatestUs = INT64_MAX / kMicrosecond;

class RecordReader {
 public:
  RecordReader(Input& records, const Contents& contents, Profile& profile, Sink& sink)
      : name_(records.name()),
        reader_(records),
        contents_(contents),
        profile_(profile),
        stacks_(profile.stacks),
        sink_(sink),
        joins_runs_(records.timing == Timing::Rough) {}

  // False if it had to stop at a record that is not sound.
  bool read_all() {
    bool is_sound = true;
    try {
      while (!reader_.at_end()) read_record();
    } catch (const Malformed&) {
      is_sound = false;
    }
    for (ThreadSoFar& thread : threads_) deliver(thread);
    return is_sound;
  }

  uint64_t delivered() const { return delivered_; }
  uint64_t at_depth_limit() const { return at_depth_limit_; }

 private:
  // Each record is a change to its thread's previous sample.
  struct ThreadSoFar {
    Sample sample;  // its count is that of the observations not yet delivered
    uint64_t run_start_us = 0;
    uint8_t status = 0;
    uint64_t time_us = 0;
    StackId stack{};
    uint64_t depth = 0;
    uint64_t unnamed = 0;  // how many inner frames of `depth` are not in `stack`
  };

  void read_record() {
    ThreadSoFar& thread = read_thread();
    const uint8_t kind = reader_.byte();
    if (kind == kRepeat) {
      for (uint64_t left = reader_.varint(); left > 0; --left) {
        const uint64_t delay_us = reader_.varint();
        observe(thread, delay_us, reader_.byte());
      }
      return;
    }
    deliver(thread);
    expect(kind <= kPopPush);
    const uint64_t delay_us = reader_.varint();
    const uint8_t status = reader_.byte();
    const uint64_t operand = kind == kFull ? 0 : reader_.varint();
    expect(operand <= thread.depth);
    pop(thread, kind == kPopPush ? operand : thread.depth - operand);
    push(thread, reader_.varint());
    thread.sample.stack = thread.depth == kMaxDepth ? marked_truncated(thread.stack) : thread.stack;
    observe(thread, delay_us, status);
  }

  ThreadSoFar& read_thread() {
    const uint64_t tid = reader_.integer(8, contents_.big_endian);
    const auto interpreter = static_cast<uint32_t>(reader_.integer(4, contents_.big_endian));
    const uint32_t number = numbers_.number(tid, interpreter);
    if (number == threads_.size()) {
      kThreadLimit.check(number + 1, name_);
      const ThreadId id = profile_.threads.add({.process = contents_.process, .tid = tid});
      threads_.push_back({.sample = {.count = 0, .thread = id, .interpreter = interpreter}});
    }
    return threads_[number];
  }

  void pop(ThreadSoFar& thread, uint64_t count) {
    thread.depth -= count;
    for (; count > 0 && thread.unnamed > 0; --count) --thread.unnamed;
    for (; count > 0; --count) thread.stack = stacks_[thread.stack].caller;
  }

  void push(ThreadSoFar& thread, uint64_t count) {
    kDepthLimit.check(count, name_);
    kDepthLimit.check(thread.depth += count, name_);
    indexes_.resize(count);
    for (uint64_t& index : indexes_) index = reader_.varint();
    for (size_t i = count; i-- > 0;) {
      if (thread.unnamed > 0 || indexes_[i] >= contents_.frames.size()) {
        expect(!contents_.is_whole);
        ++thread.unnamed;
      } else {
        thread.stack = stacks_.push(thread.stack, contents_.frames[indexes_[i]]);
      }
    }
  }

  // Tachyon drops the outer frames of a deeper stack without a mark, which leaves a false root.
  StackId marked_truncated(StackId stack) {
    const uint32_t number = deep_stacks_.number(stack);
    if (number == marked_.size()) {
      stacks_.unfold(stack, frames_);
      stack = stacks_.push(StackId::None, stacks_.marker(kTruncatedMarker));
      for (const FrameId frame : frames_) stack = stacks_.push(stack, frame);
      marked_.push_back(stack);
    }
    return marked_[number];
  }

  void observe(ThreadSoFar& thread, uint64_t delay_us, uint8_t status) {
    expect(++decoded_ <= contents_.samples && delay_us < kLatestUs - thread.time_us);
    if (!joins_runs_ || status != thread.status) deliver(thread);
    thread.time_us += delay_us;
    if (thread.sample.count++ == 0) thread.run_start_us = thread.time_us;
    thread.status = status;
  }

  void deliver(ThreadSoFar& thread) {
    Sample& sample = thread.sample;
    if (sample.count > 0 && thread.unnamed == 0) {
      sample.weight = static_cast<double>(sample.count);
      sample.time_ns = static_cast<int64_t>(thread.run_start_us) * kMicrosecond;
      sample.duration_ns = static_cast<int64_t>(thread.time_us) * kMicrosecond - sample.time_ns;
      sample.state = state_of(thread.status);
      if (stacks_.is_marker(stacks_[sample.stack].frame, kGcMarker)) {
        sample.state.set(StateBit::InGc, true);
      }
      if ((thread.status & kMainThread) != 0) profile_.threads[sample.thread].is_main = true;
      if (thread.depth == kMaxDepth) at_depth_limit_ += sample.count;
      delivered_ += sample.count;
      sink_.add_sample(sample);
    }
    sample.count = 0;
  }

  const std::string& name_;
  ByteReader reader_;
  const Contents& contents_;
  Profile& profile_;
  Stacks& stacks_;
  Sink& sink_;
  bool joins_runs_;
  Numbering<uint64_t, uint32_t> numbers_;
  std::vector<ThreadSoFar> threads_;
  std::vector<uint64_t> indexes_;
  std::vector<FrameId> frames_;
  Numbering<StackId> deep_stacks_;
  std::vector<StackId> marked_;
  uint64_t decoded_ = 0;
  uint64_t delivered_ = 0;
  uint64_t at_depth_limit_ = 0;
};

void read_file(Input& input, Profile& profile, Sink& sink) {
  // The names come after the samples that use them.
  const Spool file(input);
  const Contents contents = read_contents(file, input.name(), profile);
  Input records = file.stream(kHeaderBytes, contents.records_end, input.name(), "Reading");
  if (contents.compressed) records = Input(input.name(), unzstd(std::move(records)));
  records.timing = input.timing;

  RecordReader reader(records, contents, profile, sink);
  const bool is_sound = reader.read_all() && contents.is_whole;
  if (!is_sound || reader.delivered() != contents.samples) {
    if (reader.delivered() == 0) throw Malformed(!contents.is_whole);
    note_damage(profile,
                fmt::format("{} {}. {} of its {} samples are whole, and were read.", input.name(),
                            Malformed(!contents.is_whole).what(), format_count(reader.delivered()),
                            format_count(contents.samples)));
  }
  if (reader.at_depth_limit() > 0) profile.info.quality.truncated = reader.at_depth_limit();
}

}  // namespace
}  // namespace tachyon

bool looks_like_tachyon(std::string_view start) {
  // The header stays zero until the writer finishes. A real one has zeros in its version.
  const bool has_magic = start.starts_with("HCAT") || start.starts_with("TACH");
  if (has_magic) return start.size() < 8 || start.substr(4, 4).find('\0') != std::string_view::npos;
  return start.starts_with(std::string(tachyon::kHeaderBytes, '\0'));
}

void read_tachyon(Input& input, Profile& profile, Sink& sink) {
  try {
    tachyon::read_file(input, profile, sink);
  } catch (const Malformed& problem) {
    throw Error(fmt::format("{} {}{}. Copy or record it again.", input.name(), problem.what(),
                            problem.cut_off ? ", and Tachyon keeps all names at the end"
                                            : ": none of its samples can be read"));
  }
}

}  // namespace truestack
