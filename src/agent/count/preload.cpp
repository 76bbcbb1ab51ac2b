// How `truestack count` gets into a Python: the loader calls in before main(), and an audit hook
// waits for the program to begin. Python sees neither, so sys.path, sitecustomize, -I and -S play
// no part.

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <stdexcept>

#include "agent/count/counter.h"
#include "agent/loader/journal.h"
#include "agent/loader/library.h"

namespace truestack::counter {
namespace {

using AuditHook = int (*)(const char* event, Object* arguments, void* folder);

// _Py_AuditHookEntry
struct HookEntry {
  HookEntry* next;
  AuditHook hook;
};

HookEntry** hook_list = nullptr;
loader::Journal* journal = nullptr;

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

void refuse(const char* cause) { journal->note(loader::Cause::Refused, cause); }

// Python's own main() may end without a program, as for a script that isn't there.
bool is_embedded() {
  int count = 0;
  wchar_t** arguments = nullptr;
  require<void(int*, wchar_t***)>("Py_GetArgcArgv")(&count, &arguments);
  return count == 0;
}

int on_audit(const char* event, Object* arguments, void* data) {
  const auto* folder = static_cast<const char*>(data);
  try {
    const bool is_ending = std::string_view(event) == "cpython._PySys_ClearAuditHooks";
    if (!is_ending && !begins_program(event, arguments)) return 0;
    remove_hook(on_audit);
    if (!is_ending)
      launch(folder);
    else if (is_embedded())
      refuse("the program that embeds it ran no script, and only imported modules or called them.");
  } catch (const std::exception& error) {
    remove_hook(on_audit);
    refuse(error.what());
  }
  return 0;
}

std::span<HookEntry*> words_of_runtime() {
  void* runtime = find_symbol("_PyRuntime");
  loader::Library library;
  for (size_t i = 0; library.take(i); ++i) {
    const Elf64_Sym* symbol =
        library.extent().contains(runtime) ? library.find_export("_PyRuntime") : nullptr;
    if (symbol != nullptr)
      return {static_cast<HookEntry**>(runtime), symbol->st_size / sizeof(void*)};
  }
  return {};
}

// Such a program exports no symbol of Nuitka's, but has the name of its importer as a constant.
bool is_made_by_nuitka() {
  const auto search_program = [](dl_phdr_info* program, size_t, void*) {
    const auto has_name = [&](const ElfW(Phdr) & segment) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & (PF_R | PF_W)) != PF_R) return false;
      const std::string_view bytes(std::bit_cast<const char*>(program->dlpi_addr + segment.p_vaddr),
                                   segment.p_filesz);
      return bytes.find("<nuitka_module_loader>") != std::string_view::npos;
    };
    return std::ranges::any_of(std::span(program->dlpi_phdr, program->dlpi_phnum), has_name) ? 1
                                                                                             : -1;
  };
  return dl_iterate_phdr(search_program, nullptr) == 1;
}

void wait_for_program(const char* folder) {
  if (is_made_by_nuitka()) {
    throw std::runtime_error(
        "the program was compiled by Nuitka, so it runs machine code and no opcodes. Count the "
        "script that it was made from, or sample it with 'truestack record'.");
  }
  if (require<int()>("Py_IsInitialized")() != 0)
    throw std::runtime_error("a library had started Python before the program's main().");

  // The head of the list is the one word that adding a hook changes.
  const std::span<HookEntry*> words = words_of_runtime();
  const std::vector<HookEntry*> earlier(words.begin(), words.end());
  if (words.empty() ||
      require<int(AuditHook, void*)>("PySys_AddAuditHook")(on_audit, strdup(folder)) != 0)
    throw std::runtime_error("this Python took no audit hook. Use a build of CPython.");
  const auto changed = std::ranges::mismatch(words, earlier).in1;
  if (changed != words.end()) hook_list = &*changed;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] loader::Entry truestack_counter_wait_for_program;

void truestack_counter_wait_for_program(const char* folder, loader::Journal* shared) {
  journal = shared;
  try {
    wait_for_program(folder);
  } catch (const std::exception& error) {
    refuse(error.what());
  }
}

}  // namespace truestack::counter
