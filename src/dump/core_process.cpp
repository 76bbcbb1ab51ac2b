#include "dump/core_process.h"

#include <elf.h>
#include <fmt/core.h>
#include <sys/user.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "base/error.h"
#include "base/text_fields.h"
#include "dump/waits/call_waits.h"
#include "os/memory/page_cache.h"

namespace truestack {
namespace {

#ifdef __x86_64__

// A call that was blocked has been interrupted, with EINTR or one of the kernel's restart codes.
std::optional<BlockedCall> blocked_call(const user_regs_struct& r, Memory& /*memory*/) {
  constexpr int64_t kFirstRestartCode = 512;
  constexpr int64_t kLastRestartCode = 516;
  const auto error = static_cast<int64_t>(-r.rax);
  const auto number = static_cast<int64_t>(r.orig_rax);
  if (number < 0 || (error != EINTR && (error < kFirstRestartCode || error > kLastRestartCode)))
    return std::nullopt;
  return original_call({number, {r.rdi, r.rsi, r.rdx, r.r10}});
}

#else

// The kernel has wound an interrupted call back to its instruction, with its arguments.
std::optional<BlockedCall> blocked_call(const user_regs_struct& r, Memory& memory) {
  constexpr uint32_t kSupervisorCall = 0xD4000001;
  if (memory.read<uint32_t>(Address{r.pc}) != kSupervisorCall) return std::nullopt;
  return original_call(
      {static_cast<int64_t>(r.regs[8]), {r.regs[0], r.regs[1], r.regs[2], r.regs[3]}});
}

#endif

std::string text_of(std::span<const char> field) {
  const std::string text(field.begin(), std::ranges::find(field, '\0'));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

[[noreturn]] void refuse(const CoreBinary& binary) {
  throw Error(fmt::format(
      "{} {}. The core can't be read without it: pass the original, or a folder that has it, with "
      "--binaries.",
      binary.recorded_path, *binary.problem));
}

}  // namespace

// gcore stops a process with a signal that ends nothing.
std::optional<FatalSignal> fatal_signal(const CoreFile::Thread& thread) {
  constexpr std::array kFaults{SIGILL, SIGBUS, SIGFPE, SIGSEGV};
  constexpr std::array kOthers{SIGQUIT, SIGTRAP, SIGABRT, SIGXCPU, SIGXFSZ, SIGSYS};
  const int number = thread.status.pr_cursig;
  const bool is_fault = std::ranges::count(kFaults, number) != 0;
  if (!is_fault && std::ranges::count(kOthers, number) == 0) return std::nullopt;
  FatalSignal signal{.number = number, .tid = thread.status.pr_pid};
  if (const auto& info = thread.signal; info && info->si_signo == number) {
    if (info->si_code <= SI_USER) signal.sender = info->si_pid;
    if (is_fault && info->si_code > SI_USER && info->si_code != SI_KERNEL)
      signal.fault_address = reinterpret_cast<uintptr_t>(info->si_addr);
  }
  return signal;
}

// The notes have only the start of the command. All of it is at the top of the main stack: a count,
// the arguments, the environment and the auxiliary vector, with a null after each list.
std::string command_of(const CoreFile& core, Memory& memory) {
  constexpr size_t kSearchedWords = 16 * 1024;
  constexpr size_t kLongestCommand = 4096;
  const Address random = core.auxiliary_value(AT_RANDOM);
  Address at{value_of(random) / kPointerSize * kPointerSize};
  size_t pointers = 0;  // into the strings above, in a row and followed by a null
  bool is_list = false;
  for (size_t step = 0; step < kSearchedWords; ++step, at = at + -kPointerSize) {
    const Address word = memory.pointer(at);
    if (is_list && pointers != 0 && value_of(word) == pointers) break;
    is_list = word == Address::Null || (is_list && word > random);
    pointers = word > random ? pointers + 1 : 0;
  }
  std::vector<std::string> arguments;
  size_t length = 0;
  for (size_t i = 1;
       value_of(memory.pointer(at)) == pointers && i <= pointers && length < kLongestCommand; ++i) {
    const Address start = memory.pointer(at + i * kPointerSize);
    arguments.push_back(read_text(memory, start, kLongestCommand - length));
    length += 1 + arguments.back().size();
  }
  // A process that sets its title writes it over the strings.
  const bool is_intact = !arguments.empty() && arguments[0].find(' ') == std::string::npos;
  // In a part of an argument, a secret could no longer be recognised.
  if (length >= kLongestCommand) arguments.back() = "...";
  if (is_intact) return join_command(arguments);
  std::string title = text_of(core.process().pr_psargs);
  if (title.size() + 1 >= sizeof core.process().pr_psargs)
    title = title.substr(0, title.rfind(' ') + 1) + "...";
  return masked_command(title);
}

Registers registers_of(const CoreFile::Thread& thread) {
  return Registers::from_kernel(
      std::bit_cast<std::array<uint64_t, ELF_NGREG>>(thread.status.pr_reg));
}

Runtime find_python(const CoreFile& core, CoreMemory& memory) {
  RuntimeLocator locator;
  auto runtime = locator.locate(memory.mappings(), memory, false);
  if (!runtime) runtime = locator.locate(memory.mappings(), memory, true);

  // Its code is in the file that it was found in; failing that, the likeliest one is named.
  const Mapping* suspect = nullptr;
  for (const Mapping& mapping : memory.mappings()) {
    const std::string_view name = base_name(mapping.path);
    const bool is_likely = runtime ? mapping.path == runtime->binary
                                   : name.starts_with("libpython") ||
                                         mapping.range.contains(core.auxiliary_value(AT_ENTRY));
    if (is_likely && memory.binaries().at(mapping.file_id).problem) suspect = &mapping;
  }
  if (suspect != nullptr) refuse(memory.binaries().at(suspect->file_id));
  if (runtime) return *runtime;
  throw Error(
      core.why_incomplete().value_or(fmt::format("the process in {} ({}) was not running Python.",
                                                 core.path(), text_of(core.process().pr_psargs))));
}

std::vector<SeenThread> list_threads(const CoreFile& core, Memory& memory, PythonProcess& python) {
  std::vector<SeenThread> threads;
  std::map<Address, size_t> by_pthread;
  for (const CoreFile::Thread& thread : core.threads()) {
    const auto call = blocked_call(std::bit_cast<user_regs_struct>(thread.status.pr_reg), memory);
    by_pthread[thread.thread_pointer] = threads.size();
    threads.push_back({.tid = thread.status.pr_pid,
                       .namespace_tid = thread.status.pr_pid,
                       .state = call ? RunState::Sleeping : RunState::Running,
                       .call = call});
  }
  std::vector<pid_t> tids(threads.size());
  std::ranges::transform(threads, tids.begin(), &SeenThread::tid);
  auto states = python.states_by_tid(std::move(tids));
  states.erase(0);  // those of no known thread
  for (SeenThread& thread : threads) thread.states = std::move(states[thread.tid]);
  // gcore outside a container notes other ids than the process knew.
  for (const PythonThread& state : python.threads().all()) {
    if (state.tid == 0 && state.pthread != Address::Null && by_pthread.contains(state.pthread))
      threads[by_pthread[state.pthread]].states.push_back(state);
  }
  return threads;
}

std::vector<Mapping> all_mappings(const CoreFile& core, const CoreMemory& memory) {
  std::map<Address, Mapping> by_start;
  for (const Mapping& mapping : memory.mappings()) by_start.emplace(mapping.range.start, mapping);
  for (const CoreFile::Segment& segment : core.segments()) {
    const bool is_vdso = segment.range.start == core.auxiliary_value(AT_SYSINFO_EHDR);
    by_start.try_emplace(segment.range.start, Mapping{.range = segment.range,
                                                      .writable = segment.writable,
                                                      .executable = segment.executable,
                                                      .path = is_vdso ? "[vdso]" : ""});
  }
  std::vector<Mapping> mappings;
  mappings.reserve(by_start.size());
  for (auto& [start, mapping] : by_start) mappings.push_back(std::move(mapping));
  return mappings;
}

}  // namespace truestack
