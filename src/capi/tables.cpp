// What a profile holds, for Python to read.

#include <cerrno>

#include "analysis/totals/function_totals.h"
#include "base/error.h"
#include "capi/boundary.h"
#include "capi/held_profile.h"
#include "model/books.h"
#include "os/io/descriptor.h"
#include "present/json/json_values.h"
#include "present/json/report_json.h"

namespace truestack::capi {
namespace {

// Calls `write(json, selection)` inside an object, for all that a report shows by default.
template <typename Write>
char* describe(const HeldProfile& held, char** error, Write write) {
  return guarded(error, [&] {
    Profile profile = held.copy();
    Tally tally;
    held.replay_as_shown(profile, tally);
    const Selection selection(profile, tally, {.stacks = {.show_plumbing = true}});
    return hand_over(json_object([&](JsonWriter& json) { write(json, selection); }));
  });
}

void write_calls(JsonWriter& json, const Selection& selection) {
  const Stacks& stacks = selection.profile.stacks;
  const CallGraph graph =
      selection.graph() != nullptr ? *selection.graph() : call_graph_of(stacks, selection.weights);
  json.key("calls").begin_array();
  for (const CallGraph::Edge& edge : graph.edges) {
    json.begin_array().value(index_of(edge.call_site)).value(index_of(edge.callee));
    json.value(edge.total).value(edge.calls).end_array();
  }
  json.end_array();
}

// Calls `write(id)` for each row, row 0 too, so that ids are indexes.
template <typename Id, typename Write>
void write_table(JsonWriter& json, std::string_view name, size_t size, Write write) {
  json.key(name).begin_array();
  for (uint32_t row = 0; row < size; ++row) write(Id{row});
  json.end_array();
}

void write_tables(JsonWriter& json, const Selection& selection) {
  const Profile& profile = selection.profile;
  const Stacks& stacks = profile.stacks;
  write_table<FunctionId>(json, "functions", stacks.function_count(), [&](FunctionId id) {
    write_identity(json.begin_object(), stacks, id);
    json.end_object();
  });
  write_table<FrameId>(json, "frames", stacks.frame_count(), [&](FrameId id) {
    const Frame& frame = stacks[id];
    json.begin_array().value(index_of(frame.function)).value(frame.line);
    json.value(stacks[frame.source_file]).end_array();
  });
  write_table<StackId>(json, "stacks", stacks.stack_count(), [&](StackId id) {
    json.begin_array().value(index_of(stacks[id].caller)).value(index_of(stacks[id].frame));
    json.end_array();
  });
  write_table<ThreadId>(json, "threads", profile.threads.size(), [&](ThreadId id) {
    const Thread& thread = profile.threads[id];
    json.begin_array().value(profile.processes[thread.process].pid).value(thread.tid);
    json.value(stacks[thread.name]).end_array();
  });
  write_table<TaskId>(json, "tasks", profile.tasks.size(),
                      [&](TaskId id) { json.value(stacks[profile.tasks[id].name]); });
  write_table<uint32_t>(json, "waits", static_cast<size_t>(WaitReason::Stopped) + 1,
                        [&](uint32_t wait) { json.value(name_of(static_cast<WaitReason>(wait))); });
  json.field("has_times", profile.info.has_times);
  write_array(json, "weights", selection.weights.by_stack());
  json.field("has_stacks", selection.graph() == nullptr);
}

// python/truestack/_tables.py has the same layout.
struct PackedSample {
  int64_t time_ns;
  int64_t duration_ns;
  uint64_t count;
  double weight;
  ThreadId thread;
  StackId stack;
  TaskId task;
  uint32_t wait;
  ThreadState state;
};
static_assert(sizeof(PackedSample) == 56);

class SamplePacker final : public Sink {
 public:
  SamplePacker(const Profile& profile, int fd) : profile_(profile), fd_(fd) {}

  void add_sample(const Sample& sample) override {
    constexpr size_t kBlockBytes = 64 * 1024;
    const uint64_t observations =
        is_from_books(profile_.stacks, profile_.threads[sample.thread]) ? 0 : sample.count;
    const PackedSample packed{
        sample.time_ns, sample.duration_ns, observations, sample.weight,
        sample.thread,  sample.stack,       sample.task,  static_cast<uint32_t>(sample.wait),
        sample.state};
    block_.append(reinterpret_cast<const char*>(&packed), sizeof packed);
    if (block_.size() >= kBlockBytes) flush();
  }

  void flush() override {
    if (!write_all(fd_, block_)) {
      throw Error("cannot write a temporary file: {}. Set TMPDIR to a folder with more space.",
                  describe_errno(errno));
    }
    block_.clear();
  }

 private:
  const Profile& profile_;
  int fd_;
  std::string block_;
};

}  // namespace

// Each of these returns a JSON object. The first three hold what `report --json` prints.

TRUESTACK_EXPORT char* truestack_profile_report(const HeldProfile* held, char** error) {
  return describe(*held, error, write_report);
}

TRUESTACK_EXPORT char* truestack_profile_lines(const HeldProfile* held, char** error) {
  return describe(*held, error, [](JsonWriter& json, const Selection& selection) {
    SourceFiles sources(selection.profile, {});
    write_lines(json, selection, sources);
  });
}

TRUESTACK_EXPORT char* truestack_profile_entries(const HeldProfile* held, char** error) {
  return describe(*held, error, [](JsonWriter& json, const Selection& selection) {
    write_groups(json, selection, Grouping::Entry);
  });
}

TRUESTACK_EXPORT char* truestack_profile_calls(const HeldProfile* held, char** error) {
  return describe(*held, error, write_calls);
}

// The rows that ids refer to, and the weight of each stack.
TRUESTACK_EXPORT char* truestack_profile_tables(const HeldProfile* held, char** error) {
  return describe(*held, error, write_tables);
}

// Writes a PackedSample for each to the file `fd`, since they may not fit in memory.
TRUESTACK_EXPORT bool truestack_profile_samples(const HeldProfile* held, int fd, char** error) {
  return guarded(error, [&] {
    Profile profile = held->copy();
    SamplePacker packer(profile, fd);
    held->replay_as_shown(profile, packer);
    packer.flush();
    return true;
  });
}

}  // namespace truestack::capi
