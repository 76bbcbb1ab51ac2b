#include "formats/counter/process.h"

#include <map>

#include "base/text_fields.h"
#include "formats/counter/records.h"

namespace truestack {
namespace {

struct PythonFunction {
  std::string name;
  std::string file;
};

// The functions on one thread's stack, and those of them that are in a call.
struct OpenCalls {
  std::set<uint32_t> callees;
  std::set<uint32_t> callers;
};

uint32_t innermost_function(const std::map<uint32_t, OpenCalls>& threads, image::Place last) {
  if (threads.empty()) return 0;
  const auto ran_last = std::ranges::find_if(
      threads, [&](const auto& entry) { return entry.second.callees.contains(last.function); });
  const OpenCalls& open = (ran_last == threads.end() ? threads.begin() : ran_last)->second;
  for (const uint32_t function : open.callees) {
    if (!open.callers.contains(function)) return function;
  }
  // The innermost one is also further out, in a recursion.
  return ran_last == threads.end() ? 0 : last.function;
}

}  // namespace

CountedProcess read_counted_process(
    Input& input, const std::function<void(image::Kind, std::string_view)>& also) {
  CountedProcess process;
  image::Place last{};
  std::map<uint32_t, PythonFunction> functions;
  std::map<uint32_t, OpenCalls> threads;
  image::for_each_record(input, [&](image::Kind kind, std::string_view bytes) {
    if (also) also(kind, bytes);
    if (kind == image::Kind::Header) {
      const image::Beginning beginning(bytes);
      process = {beginning.header.pid, beginning.command, beginning.working_folder};
      last = beginning.header.last_place;
    } else if (kind == image::Kind::Function) {
      const auto record = image::take<image::Function>(bytes);
      if (record.is_builtin != 0) return;
      PythonFunction& function = functions[record.id];
      function.name = image::take_text(bytes, record.name_size);
      function.file = image::take_text(bytes, record.file_size);
      const std::string folder(image::take_text(bytes, record.folder_size));
      process.files.insert({function.file, record.uid, record.gid, folder,
                            folder.empty() ? "" : process.working_folder});
    } else if (kind == image::Kind::Edge) {
      const auto record = image::take<image::Edge>(bytes);
      if (record.is_open == 0) return;
      threads[record.clock].callees.insert(record.callee);
      threads[record.clock].callers.insert(record.caller);
    }
  });
  if (const auto found = functions.find(innermost_function(threads, last));
      found != functions.end()) {
    const bool has_line = found->first == last.function && last.line > 0;
    process.last_seen = fmt::format("{} ({}{})", found->second.name, base_name(found->second.file),
                                    has_line ? fmt::format(":{}", last.line) : "");
  }
  return process;
}

}  // namespace truestack
