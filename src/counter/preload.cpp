// How `truestack count` gets into a process: through LD_PRELOAD, and an audit hook that waits for
// the program to begin. Python sees neither, so sys.path, sitecustomize, -I and -S play no part.
// In a process that has no CPython, nothing happens.

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>

#include "counter/counter.h"
#include "os/descriptor.h"

namespace truestack::counter {
namespace {

using AuditHook = int (*)(const char* event, Object* arguments, void* folder);

// _Py_AuditHookEntry
struct HookEntry {
  HookEntry* next;
  AuditHook hook;
};

HookEntry** hook_list = nullptr;

// CPython has no function for it. A hook that stayed would slow every audited call, and with
// `-X dev` its entry would be freed by another allocator than made it.
void remove_hook(AuditHook hook) {
  for (HookEntry** link = hook_list; link != nullptr && *link != nullptr; link = &(*link)->next) {
    if ((*link)->hook != hook) continue;
    *link = (*link)->next;
    return;
  }
}

bool begins_program(std::string_view event, Object* arguments) {
  if (event == "cpython.run_module") return true;
  if (event == "cpython.run_file") {
    const Object* path = require<Object*(Object*, ssize_t)>("PyTuple_GetItem")(arguments, 0);
    return text_of(path).ends_with(".pyc");
  }
  // A script, -c, or the first code of a program that embeds Python. The prompt, from 3.13.
  return (event == "exec" || event == "cpython.run_stdin") &&
         require<int()>("Py_IsInitialized")() != 0 &&
         require<Object*()>("PyEval_GetGlobals")() == nullptr;
}

void launch(const char* folder) {
  Counter& counter = Counter::get();
  counter.launch(folder);
  const Object* flags = require<Object*(const char*)>("PySys_GetObject")("flags");
  if (std::getenv("PYTHONHASHSEED") != nullptr && flags != nullptr &&
      integer_attribute(flags, "ignore_environment") != 0)
    counter.note(image::kSeedIgnored);
}

void report_refusal(const char* folder, std::string_view cause) try {
  const std::string path = create_process_file(folder, image::kRefusalExtension);
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  std::ignore = write(file.get(), cause.data(), cause.size());
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): `truestack count` has ended
}

int on_audit(const char* event, Object* arguments, void* data) {
  const auto* folder = static_cast<const char*>(data);
  try {
    const bool is_ending = std::string_view(event) == "cpython._PySys_ClearAuditHooks";
    if (!is_ending && !begins_program(event, arguments)) return 0;
    remove_hook(on_audit);
    if (!is_ending) launch(folder);
  } catch (const std::exception& error) {
    remove_hook(on_audit);
    report_refusal(folder, error.what());
  }
  return 0;
}

std::span<HookEntry*> words_of_runtime() {
  void* runtime = find_symbol("_PyRuntime");
  Dl_info library{};
  void* symbol = nullptr;
  if (runtime == nullptr || dladdr1(runtime, &library, &symbol, RTLD_DL_SYMENT) == 0 ||
      symbol == nullptr)
    return {};
  return {static_cast<HookEntry**>(runtime),
          static_cast<ElfW(Sym)*>(symbol)->st_size / sizeof(void*)};
}

[[gnu::constructor]] void wait_for_program() {
  const char* folder = std::getenv(image::kFolderVariable);
  auto* add_hook = reinterpret_cast<int (*)(AuditHook, void*)>(find_symbol("PySys_AddAuditHook"));
  auto* is_initialized = reinterpret_cast<int (*)()>(find_symbol("Py_IsInitialized"));
  dlerror();  // the program must not find a failure of ours there
  if (folder == nullptr || add_hook == nullptr || is_initialized == nullptr ||
      is_initialized() != 0)
    return;

  // The head of the list is the one word that adding a hook changes.
  const std::span<HookEntry*> words = words_of_runtime();
  const std::vector<HookEntry*> earlier(words.begin(), words.end());
  if (words.empty() || add_hook(on_audit, strdup(folder)) != 0) return;
  const auto changed = std::ranges::mismatch(words, earlier).in1;
  if (changed != words.end()) hook_list = &*changed;
}

}  // namespace
}  // namespace truestack::counter
