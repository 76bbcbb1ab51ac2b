#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/error.h"
#include "base/hash.h"
#include "formats/common/austin.h"
#include "formats/common/naming.h"
#include "formats/common/thread_ids.h"
#include "formats/io/bytes.h"
#include "formats/io/limits.h"
#include "formats/io/lines.h"
#include "formats/mojo/mojo.h"
#include "formats/transform/omissions.h"

namespace truestack {
namespace {

constexpr int64_t kNewestVersion = 4;

enum Event : uint8_t {
  kMetadata = 1,
  kSample,
  kDefineFrame,
  kInvalidFrame,
  kFrame,
  kKernelFrame,
  kCollecting,
  kIdle,
  kTime,
  kMemory,
  kDefineString,
  kString,
  kRepeatStack,
  kTaskStack,
  kTaskWaiter,
  kTaskRunning,
};

class Reader {
 public:
  Reader(Input& input, Profile& profile, Sink& sink)
      : name_(input.name()),
        reader_(input),
        profile_(profile),
        stacks_(profile.stacks),
        sink_(sink),
        threads_(profile),
        austin_(profile.info),
        long_names_(input.name()) {}

  void read() {
    std::optional<Malformed> problem;
    try {
      read_version();
      while (!reader_.at_end()) read_event(reader_.byte());
      if (austin_.lacks_end() || (in_sample_ && !weight_)) throw Malformed(true);
    } catch (const Malformed& found) {
      problem = found;
    }
    end_sample();
    if (problem && samples_ == 0) {
      throw Error(fmt::format("{} {} before its first whole sample. Copy or record it again.",
                              name_, problem->what()));
    }
    austin_.start_samples();
    if (problem) {
      note_damage(profile_, fmt::format("{} {}. It was read up to its last whole sample.", name_,
                                        problem->what()));
    }
    if (has_tasks_) warn("has asyncio tasks, which were left out. Its threads were read.");
    if (has_memory_ && !austin_.measures_memory()) {
      warn("has times and changes in memory. Only the times were read.");
    }
  }

 private:
  // Keys are per process, and may be defined anew.
  using Key = std::pair<int64_t, int64_t>;
  struct KeyHash {
    size_t operator()(Key key) const { return hash_values(key.first, key.second); }
  };

  struct Chain {
    StackId stack{};
    uint64_t depth = 0;
  };

  void warn(std::string_view text) {
    profile_.warnings.emplace_back(fmt::format("{} {}", name_, text));
  }

  // Six bits, a sign and "more"; then a varint.
  int64_t integer() {
    const uint8_t first = reader_.byte();
    uint64_t value = first & 0x3FU;
    if ((first & 0x80U) != 0) value |= reader_.varint() << 6U;
    return static_cast<int64_t>((first & 0x40U) != 0 ? 0 - value : value);
  }

  std::string text() {
    std::string text;
    while (const uint8_t byte = reader_.byte()) {
      text += static_cast<char>(byte);
      kLineLimit.check(text.size(), name_);
    }
    return text;
  }

  template <typename Value>
  const Value& look_up(const std::unordered_map<Key, Value, KeyHash>& table, int64_t key) const {
    const auto found = table.find({pid_, key});
    expect(found != table.end());
    return found->second;
  }

  std::string string_by_key() {
    const int64_t key = integer();
    if (key == 1) return "<unknown>";
    const std::string& found = stacks_[look_up(strings_, key)];
    long_names_.add(found.size());
    return found;
  }

  void read_version() {
    reader_.bytes(3);
    version_ = integer();
    if (version_ <= kNewestVersion) return;
    throw Error(
        fmt::format("{} has MOJO version {}, and this truestack reads up to {}. Upgrade truestack.",
                    name_, version_, kNewestVersion));
  }

  void read_event(uint8_t event) {
    switch (event) {
      case kMetadata: {
        const std::string key = text();
        austin_.add(key, text());
        break;
      }
      case kSample:
        start_sample();
        break;
      case kDefineFrame:
        define_frame();
        break;
      case kDefineString: {
        const int64_t key = integer();
        strings_[{pid_, key}] = stacks_.intern(text());
        break;
      }
      case kInvalidFrame:
        add_frame(stacks_.marker(kUnsureMarker));
        break;
      case kFrame:
        add_frame(look_up(frames_, integer()));
        break;
      case kKernelFrame:
        add_frame(stacks_.intern(
            Frame{stacks_.intern(Function{FrameKind::Kernel, stacks_.intern(text())})}));
        break;
      case kCollecting:
        sample_.state.set(StateBit::InGc, true);
        break;
      case kIdle:
        sample_.state.set(StateBit::OnCpu, false);
        break;
      case kTime:
      case kMemory:
        read_metric(event == kMemory);
        break;
      case kRepeatStack:
        repeats_ = true;
        break;
      case kTaskStack:
        integer();
        integer();
        task_frames_ = integer();
        has_tasks_ = true;
        break;
      case kTaskWaiter:
        integer();
        integer();
        break;
      case kString:
      case kTaskRunning:
        integer();
        break;
      default:
        throw Malformed();
    }
    kTableLimit.check(std::max(strings_.size(), frames_.size()), name_);
  }

  void read_metric(bool is_memory) {
    const int64_t amount = integer();
    has_memory_ = has_memory_ || is_memory;
    if (is_memory == austin_.measures_memory()) weight_ = static_cast<double>(amount);
  }

  void define_frame() {
    const int64_t key = integer();
    const std::string file = string_by_key();
    Frame frame{.function = intern_function(stacks_, string_by_key(), file)};
    frame.line = line_or_unknown(integer());
    if (version_ >= 2) {
      frame.end_line = line_or_unknown(integer());
      frame.column = column_or_unknown(integer());
      frame.end_column = column_or_unknown(integer());
    }
    frames_[{pid_, key}] = stacks_.intern(frame);
  }

  void add_frame(FrameId frame) {
    if (task_frames_ > 0) {
      --task_frames_;
      return;
    }
    path_.push_back(frame);
    kDepthLimit.check(path_.size(), name_);
  }

  void start_sample() {
    end_sample();
    austin_.start_samples();
    pid_ = integer();
    const auto interpreter = static_cast<uint32_t>(version_ >= 3 ? integer() : 0);
    const std::string thread = text();
    const auto tid = parse_integer<uint64_t>(thread, 16);
    sample_ = {.thread = threads_.thread(pid_, tid.value_or(0), tid ? "" : thread),
               .interpreter = interpreter,
               .state = austin_.state(false)};
    path_.clear();
    weight_.reset();
    repeats_ = false;
    task_frames_ = 0;
    in_sample_ = true;
  }

  // The metric comes last, so a sample without one is not whole.
  void end_sample() {
    if (!std::exchange(in_sample_, false) || !weight_) return;
    Chain& chain = previous_[sample_.thread];
    if (!repeats_) chain = {};
    while (chain.depth > 0 &&
           stacks_[stacks_.innermost_function(chain.stack)].kind != FrameKind::Python) {
      chain = {stacks_[chain.stack].caller, chain.depth - 1};
    }
    kDepthLimit.check(chain.depth += path_.size(), name_);
    for (const FrameId frame : path_) chain.stack = stacks_.push(chain.stack, frame);
    sample_.stack = chain.stack;
    sample_.weight = *weight_;
    sink_.add_sample(sample_);
    ++samples_;
  }

  const std::string& name_;
  ByteReader reader_;
  Profile& profile_;
  Stacks& stacks_;
  Sink& sink_;
  ThreadFinder threads_;
  AustinMetadata austin_;
  RepeatMeter long_names_;
  int64_t version_ = 0;
  std::unordered_map<Key, StringId, KeyHash> strings_;
  std::unordered_map<Key, FrameId, KeyHash> frames_;
  std::map<ThreadId, Chain> previous_;
  uint64_t samples_ = 0;
  bool has_tasks_ = false;
  bool has_memory_ = false;

  bool in_sample_ = false;
  int64_t pid_ = 0;
  Sample sample_;
  std::vector<FrameId> path_;
  std::optional<double> weight_;
  bool repeats_ = false;
  int64_t task_frames_ = 0;  // how many of the next frames are a task's
};

}  // namespace

bool looks_like_mojo(std::string_view start) {
  return start.starts_with("MOJ") && start.size() > 3 && static_cast<uint8_t>(start[3]) < ' ';
}

void read_mojo(Input& input, Profile& profile, Sink& sink) { Reader(input, profile, sink).read(); }

}  // namespace truestack
