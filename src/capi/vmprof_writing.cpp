// Makes of one of our recordings the file that vmprof would have written.

#include <algorithm>
#include <span>

#include "capi/boundary.h"
#include "capi/held_profile.h"
#include "formats/vmprof/vmprof.h"

namespace truestack::capi {

// python/truestack/vmprof/_session.py has the same layouts.
struct ThreadSpan {
  uint64_t tid;  // 0 is every thread
  int64_t from_unix_ns;
  int64_t to_unix_ns;
};

struct VmprofChoices {
  int64_t pid;
  const ThreadSpan* spans;
  size_t span_count;
  bool lines;
  bool memory;
};

namespace {

class Narrower final : public ForwardingSink {
 public:
  Narrower(const Profile& source, const VmprofChoices& choices, Stacks& stacks, Sink& next)
      : ForwardingSink({&next}), source_(source), choices_(choices), stacks_(stacks) {}

  void add_sample(const Sample& sample) override {
    const Thread& thread = source_.threads[sample.thread];
    if (source_.processes[thread.process].pid != choices_.pid) return;
    while (narrowed_.size() <= index_of(sample.stack)) narrow_next_stack();
    const int64_t start = source_.info.start_unix_ns.value_or(0);
    for (const ThreadSpan& span : std::span(choices_.spans, choices_.span_count)) {
      if (span.tid != 0 && span.tid != thread.tid) continue;
      auto part =
          cut_to_range(sample, {span.from_unix_ns - start, span.to_unix_ns - start}, source_.info);
      if (!part) continue;
      part->stack = narrowed_[index_of(sample.stack)];
      ForwardingSink::add_sample(*part);
    }
  }

  void add_memory(const MemoryReading& reading) override {
    if (choices_.memory && source_.processes[reading.process].pid == choices_.pid)
      ForwardingSink::add_memory(reading);
  }

 private:
  void narrow_next_stack() {
    const Stacks& from = source_.stacks;
    const Stack& stack = from[static_cast<StackId>(narrowed_.size())];
    const Frame& frame = from[stack.frame];
    Function function = from[frame.function];
    std::string_view name = from[function.name];
    // vmprof's names are not qualified.
    if (function.kind == FrameKind::Python) name.remove_prefix(name.rfind('.') + 1);
    if (function.kind == FrameKind::Jit) function.kind = FrameKind::Native;  // not PyPy's kind
    function.name = stacks_.intern(name);
    function.file = stacks_.intern(from[function.file]);
    const Frame place{stacks_.intern(function), choices_.lines ? frame.line : kUnknown};
    narrowed_.push_back(stacks_.push(narrowed_[index_of(stack.caller)], stacks_.intern(place)));
  }

  const Profile& source_;
  const VmprofChoices& choices_;
  Stacks& stacks_;
  std::vector<StackId> narrowed_{StackId::None};  // by the stack's id in the source
};

// A reading follows the samples of its tick, but vmprof has one in every sample.
class FirstReading final : public ForwardingSink {
 public:
  explicit FirstReading(Sink& next) : ForwardingSink({&next}) {}

  void add_sample(const Sample& /*sample*/) override {}
  void add_memory(const MemoryReading& reading) override {
    if (std::ranges::count(seen_, reading.process) != 0) return;
    seen_.push_back(reading.process);
    ForwardingSink::add_memory(reading);
  }

 private:
  std::vector<ProcessId> seen_;
};

}  // namespace

TRUESTACK_EXPORT bool truestack_vmprof_write(const HeldProfile* held, const VmprofChoices* choices,
                                             const char* path, char** error) {
  return guarded(error, [&] {
    Profile source = held->copy();
    // The writer reads no name of a process or thread, so their rows can stay as they are.
    Profile profile{.info = source.info, .processes = source.processes, .threads = source.threads};
    OutputFile output(path);
    const auto writer = make_vmprof_writer(profile, output);
    Narrower narrower(source, *choices, profile.stacks, *writer);
    FirstReading first_reading(narrower);
    if (choices->memory) held->samples.replay(first_reading, "");
    held->replay_as_shown(source, narrower);
    writer->finish();
    output.publish();
    return true;
  });
}

}  // namespace truestack::capi
