#include "present/json/findings_json.h"

#include <algorithm>
#include <span>

#include "present/json/json_values.h"
#include "present/json/report_json.h"
#include "present/text/findings.h"

namespace truestack {
namespace {

using Place = Findings::Place;

// Each has a whole stack, and there may be one list for every thread.
constexpr size_t kMostPlaces = 100;
constexpr size_t kMostOfOne = 10;

template <typename T>
std::span<const T> first(const std::vector<T>& items, size_t count) {
  return std::span(items).first(std::min(items.size(), count));
}

std::string_view task_state(WaitReason wait) {
  if (wait == WaitReason::None) return "running";
  return wait == WaitReason::Child ? "awaiting_tasks" : "waiting";
}

class FindingsWriter {
 public:
  FindingsWriter(JsonWriter& json, const Selection& selection)
      : json_(json),
        selection_(selection),
        stacks_(selection.profile.stacks),
        findings_(selection.findings) {}

  void write() {
    write_words();
    write_tasks();
    write_loops();
    write_gil();
    write_runnable();
    json_.key("gc").begin_array();
    for (const Place& place : first(findings_.collections, kMostPlaces)) open(place).end_object();
    json_.end_array();
  }

 private:
  void write_frame(FrameId id) {
    const Frame& frame = stacks_[id];
    const Function& function = stacks_[frame.function];
    json_.field("name", stacks_[function.name]).field("file", known(stacks_[function.file]));
    json_.field("line", unless(kUnknown, frame.line));
    json_.field("kind", name_of(function.kind));
  }

  void write_stack(StackId stack) {
    std::vector<FrameId> frames;
    stacks_.unfold(stack, frames);
    json_.key("stack").begin_array();
    for (const FrameId frame : frames) {
      json_.begin_object();
      write_frame(frame);
      json_.end_object();
    }
    json_.end_array();
  }

  void write_thread(ThreadId id) {
    const Thread& thread = selection_.profile.threads[id];
    const int64_t pid = selection_.profile.processes[thread.process].pid;
    json_.field("pid", unless(0, pid));
    json_.field("tid", unless(0, thread.tid)).field("thread", known(stacks_[thread.name]));
  }

  JsonWriter& open(const Place& place) {
    json_.begin_object();
    write_frame(place.frame);
    if (place.thread != ThreadId::None) write_thread(place.thread);
    write_stack(place.stack);
    return json_.field("total", place.weight);
  }

  void write_words() {
    json_.key("findings").begin_array();
    for (const Finding& finding :
         word_findings(selection_.profile, selection_.measure, findings_, kMostOfOne)) {
      json_.begin_object().field("kind", finding.kind).field("title", finding.title);
      json_.field("text", join(finding.sentences, " ")).end_object();
    }
    json_.end_array();
  }

  void write_tasks() {
    json_.key("tasks");
    if (!findings_.tasks) {
      json_.null();
      return;
    }
    const Findings::Tasks& tasks = *findings_.tasks;
    const std::optional<double> nanoseconds = selection_.measure.nanoseconds();
    json_.begin_object()
        .field("total", tasks.total)
        .field("ready", tasks.ready)
        .key("task_seconds");
    nanoseconds ? json_.value(tasks.total * *nanoseconds / 1e9) : json_.null();
    json_.key("groups").begin_array();
    for (const Findings::TaskGroup& group : tasks.groups) {
      write_identity(json_.begin_object(), stacks_, group.coroutine);
      json_.field("most_at_once", unless(0, group.most_at_once));
      json_.field("total", group.weight).end_object();
    }
    json_.end_array().key("places").begin_array();
    for (const Place& place : first(tasks.places, kMostPlaces))
      open(place).field("state", task_state(place.wait)).field("ready", place.ready).end_object();
    json_.end_array().end_object();
  }

  void write_stall(const Stall& stall) {
    json_.begin_object();
    write_thread(stall.thread);
    json_.field("start_ns", stall.start_ns).field("duration_ns", stall.duration_ns);
    json_.field("times", stall.times).field("total_ns", stall.total_ns);
    json_.key("parts").begin_array();
    for (const StallPart& part : first(stall.parts, kMostOfOne)) {
      json_.begin_object().field("total", part.weight).field("wait", known(name_of(part.wait)));
      write_stack(part.stack);
      json_.end_object();
    }
    json_.end_array().end_object();
  }

  void write_loops() {
    json_.key("loops").begin_array();
    for (const Findings::Loop& loop : findings_.loops) {
      json_.begin_object();
      write_thread(loop.thread);
      json_.field("total", loop.total).field("in_callbacks", loop.in_callbacks).end_object();
    }
    json_.end_array().key("stalls").begin_array();
    for (const Stall& stall : first(findings_.stalls, kMostPlaces)) write_stall(stall);
    json_.end_array().key("blocking_calls").begin_array();
    for (const Place& place : first(findings_.blocking, kMostPlaces))
      open(place).field("wait", name_of(place.wait)).end_object();
    json_.end_array();
  }

  void write_gil() {
    json_.key("gil").begin_array();
    for (const Findings::GilThread& thread : findings_.gil) {
      json_.begin_object();
      write_thread(thread.thread);
      json_.field("total", thread.total).field("holding", thread.holding);
      json_.field("waiting", thread.waiting).key("holders").begin_array();
      for (const Place& place : first(thread.holders, kMostOfOne)) open(place).end_object();
      json_.end_array().end_object();
    }
    json_.end_array();
  }

  void write_runnable() {
    json_.key("runnable");
    if (const auto& runnable = findings_.runnable) {
      json_.begin_object().field("total", runnable->total).field("waiting", runnable->waiting);
      json_.end_object();
    } else {
      json_.null();
    }
  }

  JsonWriter& json_;
  const Selection& selection_;
  const Stacks& stacks_;
  const Findings& findings_;
};

}  // namespace

void write_findings(JsonWriter& json, const Selection& selection) {
  FindingsWriter(json, selection).write();
}

}  // namespace truestack
