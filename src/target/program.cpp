#include "target/program.h"

#include <elf.h>

#include "base/error.h"
#include "cpython/objects/line_cache.h"
#include "os/process/access.h"
#include "os/process/pid_space.h"
#include "record/death_watch.h"
#include "record/native_process.h"
#include "source/keeper.h"

namespace truestack {
namespace {

constexpr size_t kIdentityBytes = 16;
constexpr int64_t kMemoryEveryNs = 20 * kMillisecond;

// Most programs that are not Python are gone by then, and are spared the slow checks.
constexpr int64_t kSettledNs = 250 * kMillisecond;

}  // namespace

Program::Program(Session& session, pid_t pid, int64_t now)
    : session_(session), pid_(pid), start_ns_(now), memory_(pid), statm_(pid, "statm") {
  searching_.restart(now);
  if (session_.deaths != nullptr) session_.deaths->note_new_program(pid);
}

Program::~Program() {
  if (session_.options.source) session_.options.source->dismiss(pid_, identity());
}

bool Program::read_identity(pid_t tid) {
  identity_at_ = {auxiliary_value(tid, AT_RANDOM), kIdentityBytes};
  identity_ = memory_.bytes(identity_at_).value_or("");
  return !identity_.empty();
}

void Program::read_through(pid_t tid) {
  memory_.read_through(tid);
  if (native_) native_->space().read_through(tid);
}

bool Program::is_replaced(pid_t tid) {
  read_through(tid);
  if (identity_.empty() || memory_.bytes(identity_at_) == identity_) return false;
  // A thread that is exiting has no memory to read, and no auxiliary vector either. A process that
  // has gained privileges hides both, but still has memory.
  return auxiliary_value(tid, AT_RANDOM) != Address::Null ||
         !status_field(read_proc(tid, "status"), "VmSize").empty();
}

bool Program::search(pid_t tid, int64_t now, bool thorough) {
  if (python_ || has_given_up_) return true;
  if (!searching_.take(now)) return false;
  const bool is_settled = now - start_ns_ > kSettledNs;
  if (identity_.empty() && !read_identity(tid)) {
    const auto refusal =
        is_settled && !read_proc(tid, "cmdline").empty() ? why_unreadable(tid) : std::nullopt;
    if (refusal) session_.note_obstacle(*refusal);
    return refusal.has_value();
  }
  try {
    if (auto runtime = session_.locator.locate(tid, memory_, thorough || is_settled)) {
      start_python(std::move(*runtime));
    }
  } catch (const Error& unsupported) {
    session_.note_obstacle(unsupported.what());
    has_given_up_ = true;
  }
  return python_ || has_given_up_ || is_settled;
}

void Program::start_python(Runtime runtime, const NativeProcess* parent) {
  python_ = std::make_unique<PythonProcess>(std::move(runtime), memory_);
  if (session_.options.tasks) {
    tasks_ =
        std::make_unique<TaskSampler>(session_, python_->runtime(), memory_, python_->threads());
  }
  if (session_.native) {
    native_ = std::make_shared<NativeProcess>(session_.native->library(), memory_, pid_,
                                              python_->runtime(), parent);
  }
  loops_.emplace(session_, tasks_.get());
  observer_.emplace(session_, *python_, *loops_, native_.get(), pid_);
  session_.has_read_python = true;
  if (session_.deaths != nullptr) session_.deaths->watch(pid_);
  if (!session_.options.source) return;
  session_.options.source->admit(
      pid_, identity(),
      [pid = pid_, own = std::make_shared<Runtime>(python_->runtime())](const std::string& name) {
        ProcessMemory memory(pid);
        return read_line_cache(*own, memory, name);
      });
}

void Program::ask_for_new_source() {
  if (!python_) return;
  for (const Sighting& each : std::exchange(python_->sightings(), {})) {
    if (session_.options.source)
      session_.options.source->note_function(pid_, each.file, each.function, each.shape);
  }
}

Program::Heritage Program::heritage() const {
  return {python_->runtime(), identity_at_, identity_, command_line(pid_), native_};
}

void Program::inherit(const Heritage& heritage, pid_t parent_pid) {
  identity_at_ = heritage.identity_at;
  identity_ = heritage.identity;
  inherited_command_ = heritage.command;
  parent_pid_ = parent_pid;
  start_python(heritage.runtime, heritage.native.get());
}

ProcessId Program::id() {
  if (id_ == ProcessId::None) {
    Stacks& stacks = session_.profile.stacks;
    const bool is_gone = !inherited_command_.empty() && memory_.bytes(identity_at_) != identity_;
    id_ = session_.profile.processes.add({
        .pid = pid_,
        .parent_pid = is_gone
                          ? parent_pid_
                          : static_cast<int64_t>(status_number(read_proc(pid_, "status"), "PPid")),
        .command = stacks.intern(is_gone ? inherited_command_ : command_line(pid_)),
        .python_version = stacks.intern(python_->runtime().version.text()),
        .pid_space = own_pid_space(),
    });
  }
  return id_;
}

void Program::record_memory(int64_t now, int64_t time_ns) {
  if (!python_ || now < next_memory_ns_ || !std::exchange(has_run_, false)) return;
  next_memory_ns_ = now + kMemoryEveryNs;
  static const auto page_bytes = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  std::string_view pages = statm_.read().value_or("");
  take_number(pages);  // the virtual size
  const uint64_t bytes = take_number(pages) * page_bytes;
  if (bytes != 0 && std::exchange(resident_bytes_, bytes) != bytes)
    session_.sink.add_memory({time_ns, id(), bytes});
}

void Program::renew(ProfileCopier& keep) {
  id_ = keep(id_);
  if (!python_) return;
  python_->forget_ids();
  loops_->renew(keep);
  if (tasks_) tasks_->renew(keep);
}

}  // namespace truestack
