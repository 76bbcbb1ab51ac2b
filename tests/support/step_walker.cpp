// step_walker PID STEPS: runs the exact walker without privileges, both as the kernel does and from
// outside. It steps each thread through that many machine instructions, and walks its stack before
// each and after the last. A line has the kernel's collapsed row, a tab, and the row from outside.

#include <elf.h>
#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <map>
#include <stdexcept>

#include "cpython/outside/exact_reader.h"
#include "host_walker.h"

namespace truestack {
namespace {

using Rows = std::map<std::pair<std::string, std::string>, int>;

struct Target {
  pid_t pid;
  ProcessMemory memory{pid};
  Runtime runtime = RuntimeLocator().locate(pid, memory, true).value();
  HostWalker kernel{runtime, memory};
  ThreadList threads{runtime, memory};
  Objects objects{runtime.layout, memory};
  CodeCache codes{runtime.layout, memory, objects};
  ExactReader outside{runtime.layout, memory, objects, codes};
  std::map<Address, Footprint> footprints;
  Stacks stacks;
};

std::vector<ThreadStack> read_from_outside(Target& target, pid_t tid) {
  std::vector<ThreadStack> stacks;
  target.codes.begin_sample();
  for (const PythonThread& thread : target.threads.all()) {
    if (thread.tid != tid) continue;
    target.outside.read(thread, target.footprints[thread.address], stacks.emplace_back());
    target.outside.verify_old_code(stacks.back());
  }
  return stacks;
}

std::span<const ThreadStack> read_as_kernel(Target& target, pid_t tid) {
  user_regs_struct registers{};
  iovec all{&registers, sizeof registers};
  ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &all);
#ifdef __aarch64__
  uint64_t thread_pointer = 0;
  iovec one{&thread_pointer, sizeof thread_pointer};
  ptrace(PTRACE_GETREGSET, tid, NT_ARM_TLS, &one);
  return target.kernel.read(Address{thread_pointer}, Address{registers.sp});
#else
  return target.kernel.read(Address{registers.fs_base}, Address{registers.rsp});
#endif
}

std::string row_of(Stacks& stacks, std::span<const ThreadStack> read) {
  std::string row;
  for (const ThreadStack& stack : read) {
    if (stack.is_truncated) row += ";[truncated]";
    for (const PythonFrame& each : stack.frames) {
      if (!each.is_visible()) continue;
      const Frame frame = stacks[each.code->code.intern_frame(stacks, each.unit, false)];
      const Function& function = stacks[frame.function];
      row += fmt::format(";{} ({}:{})", stacks[function.name], stacks[function.file], frame.line);
    }
    if (stack.is_unsure) row += ";[unsure]";
  }
  return row.empty() ? "[no frames]" : row.substr(1);
}

void step_through(Target& target, pid_t tid, int steps, Rows& rows) {
  if (ptrace(PTRACE_SEIZE, tid, 0, 0) != 0) throw std::runtime_error("cannot trace the target");
  ptrace(PTRACE_INTERRUPT, tid, 0, 0);
  for (int step = 0; step <= steps; ++step) {
    waitpid(tid, nullptr, __WALL);
    ++rows[{row_of(target.stacks, read_as_kernel(target, tid)),
            row_of(target.stacks, read_from_outside(target, tid))}];
    ptrace(step < steps ? PTRACE_SINGLESTEP : PTRACE_DETACH, tid, 0, 0);
  }
}

}  // namespace
}  // namespace truestack

int main(int count, char** arguments) try {
  if (count != 3) throw std::runtime_error("usage: step_walker PID STEPS");
  truestack::Target target{std::stoi(arguments[1])};
  const std::vector<pid_t> tids = truestack::list_ids(fmt::format("/proc/{}/task", target.pid));
  target.threads.refresh(tids);
  truestack::Rows rows;
  for (const pid_t tid : tids) truestack::step_through(target, tid, std::stoi(arguments[2]), rows);
  for (const auto& [row, times] : rows)
    fmt::print("{0} {2}\t{1} {2}\n", row.first, row.second, times);
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
