#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <memory>

#include "app/recording/sampling.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/command.h"
#include "cpython/threads/thread_list.h"
#include "engines/bpf/kernel_sampler.h"
#include "engines/bpf/support.h"
#include "engines/timer/support.h"
#include "os/process/access.h"
#include "os/process/thread_activity.h"
#include "os/process/tracer.h"
#include "os/self/kernel.h"
#include "present/text/spelling.h"

namespace truestack {
namespace {

constexpr std::string_view kSeeCalls = "see what its threads wait for, and find deadlocks";

class Diagnosis {
 public:
  // Returns whether it works.
  bool add(std::string_view feature, const std::optional<Notice>& obstacle) {
    text_ += fmt::format("  {:<4} {}\n", obstacle ? "no" : "yes", printable(feature));
    if (obstacle) text_ += fmt::format("       {}\n", printable(worded(*obstacle)));
    return !obstacle;
  }
  void add_note(std::string_view note) { text_ += fmt::format("       {}\n", note); }
  void add_heading(std::string_view heading) {
    text_ += fmt::format("{}{}\n", text_.empty() ? "" : "\n", printable(heading));
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

std::optional<std::string> unless(bool works, std::string_view obstacle) {
  return works ? std::nullopt : std::optional<std::string>(obstacle);
}

std::optional<Notice> why_bpf_fails() {
  try {
    const KernelSampler trial(kMillisecond, false);
    return std::nullopt;
  } catch (const Error& refusal) {
    return notice_of(refusal);
  }
}

bool examine_machine(Diagnosis& diagnosis) {
  utsname system{};
  uname(&system);
  diagnosis.add_heading(fmt::format("truestack {} on {}Linux {} ({}). It reads CPython {}.",
                                    TRUESTACK_VERSION,
                                    is_gvisor() ? "gVisor, which passes for " : "", system.release,
                                    system.machine, supported_versions()));
  const auto no_reading = why_children_unreadable(true);
  const auto no_timer = why_no_proc() ? why_no_proc() : std::optional<Notice>(why_no_timer());
  const bool can_launch =
      diagnosis.add("launch a command: record -- COMMAND", no_timer ? no_reading : std::nullopt);
  if (can_launch) diagnosis.add("see its waits and tasks, as well as its CPU time", no_reading);
  if (!no_reading) diagnosis.add(kSeeCalls, why_calls_hidden(getpid()));
  diagnosis.add("sample its memory: record --memory", why_no_hooks());
  diagnosis.add("attach to your own processes: record -p PID, dump -p PID", why_no_attaching());
  if (diagnosis.add("attach to other users' processes", why_others_unreadable()))
    diagnosis.add("see what their threads wait for", why_others_calls_hidden());

  diagnosis.add("sleeping threads cost nothing",
                unless(kernel_counts_arrivals(),
                       "/proc/PID/schedstat is missing or empty, so every thread is read at every "
                       "tick. " +
                           change_kernel("Use a kernel with CONFIG_SCHED_INFO.")));
  diagnosis.add(
      "short-lived children are found",
      unless(kernel_lists_children(),
             "/proc/PID/task/TID/children is missing or wrong, so a child may be found 100 ms "
             "late. " +
                 change_kernel("Use a kernel with CONFIG_PROC_CHILDREN.")));

  diagnosis.add_heading("Engines. The default is the first that can be used.");
  if (diagnosis.add("engine bpf: exact stacks and kernel frames",
                    no_reading ? no_reading : why_bpf_fails()))
    diagnosis.add("name its kernel frames", why_no_kernel_names());
  diagnosis.add("engine timer: exact stacks, for a launched command and the Python API", no_timer);
  diagnosis.add("engine peek: marks what it can't confirm as [unsure]", no_reading);

  diagnosis.add_heading("Only if you ask for it");
  if (diagnosis.add("engine pause, and dump --stop: stop a running thread with ptrace",
                    no_reading ? no_reading : std::optional<Notice>(why_unstoppable(std::nullopt))))
    diagnosis.add_note(fmt::format("The risk: {}.", kRiskOfStops));
  return can_launch;
}

// Adds a line for each Python in the tree, and returns how many can be read.
size_t examine_tree(Diagnosis& diagnosis, RuntimeLocator& locator, pid_t root) {
  size_t readable = 0;
  for (std::vector<pid_t> pending{root}; !pending.empty();) {
    const pid_t pid = pending.back();
    pending.pop_back();
    std::ranges::copy(list_children(pid), std::back_inserter(pending));
    ProcessMemory memory(pid);
    try {
      const auto runtime = locator.locate(pid, memory, true);
      if (!runtime) continue;
      ThreadList threads(*runtime, memory);
      threads.refresh({});
      diagnosis.add(
          fmt::format("process {} runs Python {} from {}, with {}", pid, runtime->version.text(),
                      runtime->binary,
                      format_count(threads.all().size(), "thread state", "thread states")),
          std::nullopt);
      ++readable;
    } catch (const Error& unsupported) {
      diagnosis.add(fmt::format("read the Python in process {}", pid), notice_of(unsupported));
    }
  }
  return readable;
}

bool examine_process(Diagnosis& diagnosis, pid_t pid) {
  diagnosis.add_heading(fmt::format("Process {}: {}", pid, command_line(pid)));
  if (!diagnosis.add("read its memory", why_unreadable(pid))) return false;
  diagnosis.add(kSeeCalls, why_calls_hidden(pid));
  diagnosis.add("stop it, if you ask for engine pause or dump --stop", why_unstoppable(pid));
  RuntimeLocator locator;
  const size_t readable = examine_tree(diagnosis, locator, pid);
  if (readable == 0)
    diagnosis.add("record it",
                  "Neither it nor a descendant is running a Python that truestack reads. Find the "
                  "right pid with: pgrep -a python");
  return readable != 0;
}

int doctor(const std::optional<std::string>& pid_text) {
  Diagnosis diagnosis;
  bool can_record = examine_machine(diagnosis);
  if (pid_text) can_record = examine_process(diagnosis, parse_pid(*pid_text));
  print_text(diagnosis.text());
  return can_record ? 0 : kFailure;
}

}  // namespace

Command doctor_command() {
  auto pid = std::make_shared<std::optional<std::string>>();
  return {
      .name = "doctor",
      .summary = "Show what works here, and how to enable the rest",
      .examples = "  truestack doctor\n  truestack doctor -p 1234\n",
      .options = {{"-p,--pid", "PID", "Also examine this process", pid.get()}},
      .run = [pid] { return doctor(*pid); },
  };
}

}  // namespace truestack
