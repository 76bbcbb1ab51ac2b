#include "dump/core.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "cpython/objects/line_cache.h"
#include "dump/core_process.h"
#include "dump/native_frames.h"
#include "dump/source_lines.h"
#include "dump/stack_reader.h"
#include "dump/tasks.h"
#include "dump/verdict/marks.h"
#include "dump/verdict/verdicts.h"
#include "dump/waits/explain.h"
#include "model/native_names.h"

namespace truestack {
namespace {

std::string debug_root(const std::vector<std::string>& binaries) {
  const auto folder = std::ranges::find_if(binaries, [](const std::string& place) {
    std::error_code ignored;
    return std::filesystem::is_directory(place, ignored);
  });
  return folder == binaries.end() ? "" : *folder;
}

// A core says whose the process was. But whoever owns the file may have made it say anything.
Loader loader_in_core(const CoreFile& core, const std::string& path) {
  struct stat file{};
  const bool is_of_other_user =
      stat(path.c_str(), &file) == 0 && file.st_uid != 0 && file.st_uid != geteuid();
  std::error_code ignored;
  return {
      .view = {.user = is_of_other_user ? user_with(file.st_uid, file.st_gid)
                                        : user_with(core.process().pr_uid, core.process().pr_gid),
               .working_folder = std::filesystem::current_path(ignored)},
      .began_unix_ns = core.modified_unix_ns()};
}

// A handler such as faulthandler's raises the signal again, from a stack of its own. But a handler
// of another signal may also call abort, and is then the place of the crash.
Registers registers_at_fault(const DumpProcess& process, const Registers& last,
                             AddressSpace& space) {
  if (process.signal->sender != process.pid) return last;
  std::string buffer;
  const auto before = registers_before_signal(space, {last, copy_stack(space, last.sp(), buffer)});
  return before && (process.signal->number != SIGABRT || before->pc == last.pc) ? *before : last;
}

void warn_of_libraries(const CoreMemory& memory, Dump& dump) {
  constexpr size_t kMostNamed = 5;
  size_t count = 0;
  for (const auto& [key, binary] : memory.binaries()) {
    if (!binary.problem || ++count > kMostNamed) continue;
    dump.warnings.emplace_back(
        fmt::format("{} {}, so native stacks end there. Pass it with --binaries.",
                    binary.recorded_path, *binary.problem));
  }
  if (count > kMostNamed)
    dump.warnings.emplace_back(fmt::format("the same goes for {} more.", count - kMostNamed));
}

}  // namespace

Dump dump_core(const std::string& path, const std::vector<std::string>& binaries,
               const DumpOptions& options) {
  const CoreFile core(path);
  CoreMemory memory(core, binaries);
  PythonProcess python(find_python(core, memory), memory);
  Heap heap(python.runtime().layout, memory);

  Dump dump{.is_core = true};
  DumpProcess& process = dump.processes.emplace_back(DumpProcess{
      .pid = core.process().pr_pid,
      .parent_pid = core.process().pr_ppid,
      .command = command_of(core, heap.memory()),
      .python_version = python.runtime().version.text(),
      .signal = fatal_signal(core.threads().front()),
      .is_forked = (core.process().pr_flag & kForkedWithoutExec) != 0,
  });
  std::vector<SeenThread> threads = list_threads(core, memory, python);
  StackReader reader(python, heap, dump.stacks);
  CodeLibrary library(options.uses_debuginfod);
  std::optional<AddressSpace> space;
  if (options.native || process.signal)
    reader.unwind_in(
        space.emplace(library, memory, all_mappings(core, memory), debug_root(binaries)));
  for (size_t i = 0; i < threads.size(); ++i) {
    threads[i].stack = reader.read_still(threads[i], options.locals);
    if (!options.native) continue;
    reader.copy_native(registers_of(core.threads()[i]));
    threads[i].merge = reader.merge_native();
  }
  Descriptors descriptors(std::nullopt);
  explain_threads(python, heap, dump.stacks, descriptors, threads, process);
  mark_threads(dump.stacks, process);
  add_wanted_tasks(python, memory, threads, options, dump, process);
  if (options.native) add_native_frames(dump.stacks, threads, options.shows_plumbing, process);
  if (process.signal) {
    SeenThread first = threads.front();  // is the one that got the signal
    first.stack = reader.read_still(first, options.locals);
    reader.copy_native(registers_at_fault(process, registers_of(core.threads().front()), *space));
    first.merge = reader.merge_native();
    process.signal->frames = with_native_frames(dump.stacks, first);
  }
  const auto is_gap = [&](const DumpFrame& each) {
    return dump.stacks.is_marker(each.id, kGapMarker);
  };
  if (options.native || (process.signal && std::ranges::any_of(process.signal->frames, is_gap)))
    warn_of_libraries(memory, dump);
  Loader loader = loader_in_core(core, path);
  loader.generated = [&](const std::string& name) {
    return read_line_cache(python.runtime(), memory, name);
  };
  add_source_lines(loader, options.source_folders, true, dump.stacks, process);
  add_verdicts(dump, options, [](const DumpProcess*, int64_t) { return true; });

  if (const auto cut = core.why_incomplete())
    dump.damage = *cut + " This dump may lack threads, frames and values.";
  return dump;
}

}  // namespace truestack
