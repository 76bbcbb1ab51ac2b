#include "os/process/trial.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <csignal>

#include "base/quantity.h"
#include "os/libc_gaps.h"
#include "os/memory/memory.h"
#include "os/process/proc.h"
#include "os/process/tracer.h"
#include "os/self/capabilities.h"

namespace truestack {
namespace {

struct Pipe {
  Pipe() {
    if (std::array<int, 2> ends{}; pipe2(ends.data(), O_CLOEXEC) == 0) {
      out = Descriptor(ends[0]);
      in = Descriptor(ends[1]);
    }
  }

  Descriptor out;
  Descriptor in;
};

bool pass_byte(const Pipe& to) { return write(to.in.get(), "", 1) == 1; }

bool await_byte(const Pipe& from) {
  char byte = 0;
  return TEMP_FAILURE_RETRY(read(from.out.get(), &byte, 1)) == 1;
}

// A child that answers each byte with another.
class Subject {
 public:
  explicit Subject(bool is_dumpable) : pid_(fork()) {
    if (pid_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      prctl(PR_SET_DUMPABLE, is_dumpable ? 1 : 0);
      questions_.in = {};
      while (await_byte(questions_) && pass_byte(answers_)) {
      }
      _exit(0);
    }
    answers_.in = {};
  }
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  ~Subject() {
    if (pid_ > 0 && kill(pid_, SIGKILL) == 0) TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
  }

  pid_t pid() const { return pid_; }
  bool answers() const { return pid_ > 0 && pass_byte(questions_) && await_byte(answers_); }

 private:
  Pipe questions_;
  Pipe answers_;
  pid_t pid_;
};

}  // namespace

Trial try_in_child(const std::function<Trial()>& attempt) {
  void* shared = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return Trial::Untried;
  // Not its exit status, which is lost where SIGCHLD is ignored.
  Trial& written = *static_cast<Trial*>(shared) = Trial::Killed;
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_DUMPABLE, 0);  // so that a kill leaves no core file
    signal(SIGCHLD, SIG_DFL);
    written = attempt();
    _exit(0);
  }
  if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  const Trial result = child > 0 ? written : Trial::Untried;
  munmap(shared, 1);
  return result;
}

bool has_seccomp_filter() { return status_number(read_file("/proc/self/status"), "Seccomp") != 0; }

Trial try_filter(long call) {
  if (!has_seccomp_filter()) return Trial::Works;
  return try_in_child([call] {
    const bool is_refused =
        syscall(call, -1L, 0L, 0L, 0L, 0L, 0L) < 0 && (errno == EPERM || errno == ENOSYS);
    return is_refused ? Trial::Refused : Trial::Works;
  });
}

Trial try_reading(Kin kin) {
  return try_in_child([kin] {
    static constexpr uint64_t kMark = 0x0123456789ABCDEF;
    const Subject subject(kin != Kin::Guarded);
    if (!subject.answers()) return Trial::Untried;
    const auto read_mark = [&] {
      const auto found =
          ProcessMemory(subject.pid()).read<uint64_t>(std::bit_cast<Address>(&kMark));
      return found == kMark ? Trial::Works : Trial::Refused;
    };
    return kin == Kin::Child ? read_mark() : try_in_child(read_mark);
  });
}

Trial try_stopping() {
  return try_in_child([] {
    const Subject subject(true);
    if (!subject.answers()) return Trial::Untried;
    Tracer tracer(10 * kSecond);
    const Tracer::Outcome outcome = tracer.stop(subject.pid(), subject.pid(), true);
    if (outcome == Tracer::Outcome::Refused) return Trial::Refused;
    if (outcome == Tracer::Outcome::Missed) return Trial::Harms;
    const bool has_registers = tracer.registers() != Tracer::RegisterWords{};
    tracer.resume();
    return has_registers && !tracer.has_stragglers() && subject.answers() ? Trial::Works
                                                                          : Trial::Harms;
  });
}

bool opens_closed_files() {
  const Pipe closed;
  // gVisor's pipes have no mode to change.
  if (fchmod(closed.out.get(), 0) != 0)
    return has_capability(Capability::DacOverride) || has_capability(Capability::DacReadSearch);
  return static_cast<bool>(open_proc(getpid(), fmt::format("fd/{}", closed.out.get())));
}

}  // namespace truestack
