#include "app/recording/invitation.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/timer/abi.h"
#include "agent/timer/kernel.h"
#include "app/agent_folder.h"
#include "engines/timer/support.h"
#include "os/io/file_status.h"
#include "os/process/trial.h"
#include "os/self/clock.h"
#include "target/process_label.h"
#include "target/process_tree.h"

namespace truestack {
namespace {

constexpr const char* kScriptName = "enter.py";

// It says nothing aloud, whatever fails. A library that an earlier recording has loaded
// serves again.
constexpr std::string_view kScript = R"(
def enter(folder, library, entry):
    import os
    def say(word):
        os.close(os.open(f"{folder}/{word}-{os.getpid()}", os.O_CREAT | os.O_EXCL, 0o644))
    say("begun")
    has_entered = 0
    try:
        import _ctypes
        try:
            handle = _ctypes.dlopen(library, os.RTLD_NOW | os.RTLD_NOLOAD)
        except OSError:
            handle = _ctypes.dlopen(f"{os.path.dirname(folder)}/{library}", os.RTLD_NOW)
        has_entered = _ctypes.call_function(_ctypes.dlsym(handle, entry), (os.fsencode(folder),))
    finally:
        say("entered" if has_entered else "failed")
def enter_quietly(folder, library, entry):
    try:
        import os
        enter(os.fsdecode(bytes.fromhex(folder)), library, entry)
    except Exception:
        pass
)";

std::string script_for(const std::string& folder) {
  std::string digits;
  for (const uint8_t byte : folder) digits += fmt::format("{:02x}", byte);
  return fmt::format("{}enter_quietly('{}', '{}', '{}')\n", kScript, digits, loader::kLoaderName,
                     timer::kEnterName);
}

bool is_same_path(const std::string& one, const std::string& other) {
  struct stat first{};
  struct stat second{};
  return stat(one.c_str(), &first) == 0 && stat(other.c_str(), &second) == 0 &&
         is_same_file(first, second);
}

std::vector<PythonThread> main_interpreters_threads(pid_t pid, const Runtime& runtime) {
  ProcessMemory memory(pid);
  ThreadList list(runtime, memory);
  list.refresh(list_ids(fmt::format("/proc/{}/task", pid)));
  std::vector<PythonThread> threads = list.all();
  std::erase_if(threads, [](const PythonThread& each) { return each.interpreter.id != 0; });
  return threads;
}

}  // namespace

// Returns the obstacle, if there is one.
std::optional<Notice> Invitation::admit(pid_t pid, const Runtime& runtime, Memory& memory) {
  if (!takes_scripts(runtime.layout))
    return fmt::format("it runs Python {}, and only from 3.14 can one be asked to load the agent.",
                       runtime.version.text());
  const std::string script = folder_ / kScriptName;
  const std::string status = read_proc(pid, "status");
  if (!is_same_path(script, fmt::format("/proc/{}/root{}", pid, script)) ||
      innermost_id(status, pid) != pid)
    return "it is in a container, or has a temporary folder of its own, and can't reach the agent.";
  if (const uint64_t sandbox = timer::sandbox_in(status); sandbox != 0 && sandbox != own_sandbox())
    return "it has a seccomp filter, which might kill it for one of the agent's calls.";
  if (has_failed(try_filter(SYS_process_vm_writev)))
    return "a seccomp filter refuses process_vm_writev, with which it is asked. Allow that call.";
  Guest guest{pid, runtime, main_interpreters_threads(pid, runtime)};
  if (guest.threads.empty() || !is_ready_for_scripts(runtime, memory)) return std::nullopt;
  if (!allows_scripts(runtime.layout, memory, guest.threads.front().interpreter))
    return "its Python has remote debugging turned off, and so can't be asked to load the agent.";
  guests_.push_back(std::move(guest));
  return std::nullopt;
}

// A script may start a program and attach to it at once.
void Invitation::find_guests(pid_t root) {
  RuntimeLocator locator;
  std::optional<Notice> obstacle;
  for (const int64_t start = now_ns();; sleep_until(now_ns() + 5 * kMillisecond)) {
    visit_family(root, [&](pid_t pid, pid_t /*parent*/) {
      ProcessMemory memory(pid);
      const std::optional<Runtime> runtime = locator.locate(pid, memory, pid == root);
      const std::optional<Notice> own = runtime ? admit(pid, *runtime, memory) : std::nullopt;
      if (!obstacle) obstacle = own;
      return true;
    });
    if (!guests_.empty()) return;
    if (obstacle) throw Error(*obstacle);
    if (now_ns() - start > (locator.has_seen_python() ? 2 * kSecond : kSecond / 2))
      throw Error("neither it nor its descendants are running Python.");
  }
}

// Any other thread may end just before we write, and its state would then be another block's
// memory.
void Invitation::ask_main_thread(const Guest& guest) {
  for (const PythonThread& thread : guest.threads) {
    if (thread.tid != guest.pid) continue;
    ScriptRequest request(guest.pid, guest.runtime.layout, thread, folder_ / kScriptName);
    if (request.send()) requests_.push_back(std::move(request));
  }
}

bool Invitation::has_said(const Guest& guest, std::string_view word) const {
  return access((folder_ / fmt::format("{}-{}", word, guest.pid)).c_str(), F_OK) == 0;
}

// One that has begun gets longer.
void Invitation::await_answers(int64_t patience_ns) const {
  const int64_t start = now_ns();
  const auto is_awaited = [&](const Guest& guest) {
    return !has_said(guest, "entered") && !has_said(guest, "failed") &&
           now_ns() - start < (has_said(guest, "begun") ? 5 * kSecond : patience_ns);
  };
  while (std::ranges::any_of(guests_, is_awaited)) sleep_until(now_ns() + kMillisecond);
}

Invitation::Invitation(pid_t root, const AgentFolder& folder) : folder_(folder.path()) {
  folder.add_file(kScriptName, script_for(folder_), 0644);
  find_guests(root);
  for (const Guest& guest : guests_) ask_main_thread(guest);
  await_answers(100 * kMillisecond);
  if (requests_.empty()) throw Error("its interpreter could not be asked to load the agent.");
  if (std::ranges::all_of(guests_, [&](const Guest& each) { return has_said(each, "failed"); })) {
    for (ScriptRequest& request : requests_) request.withdraw();
    throw Error(
        "the agent could not start in it. Another truestack may be recording it, or its Python "
        "lacks ctypes, or is linked to musl and truestack is not.");
  }
}

// A thread that has just taken its request up must still find the script.
Invitation::~Invitation() {
  bool was_any_standing = false;
  for (ScriptRequest& request : requests_)
    was_any_standing = request.withdraw() || was_any_standing;
  if (was_any_standing) sleep_until(now_ns() + 50 * kMillisecond);
  await_answers(0);
}

std::string Invitation::describe() const {
  SomeProcesses asked;
  for (const Guest& guest : guests_)
    asked.add(label_of_process(guest.pid, command_line(guest.pid)));
  return fmt::format(
      "asked the interpreter of {} to load truestack's agent (PEP 768). It stays there, idle, "
      "after the recording.",
      asked.named());
}

}  // namespace truestack
