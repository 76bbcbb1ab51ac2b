#include "agent/loader/loader.h"

#include <link.h>
#include <sys/mman.h>

#include <cerrno>

namespace truestack::loader {
namespace {

constinit Follower the_follower;
constinit std::array<char, 1024> defaults{};
bool began_with_python = false;

bool has_symbol(const char* name) { return dlsym(RTLD_DEFAULT, name) != nullptr; }

void note_own_program(Cause cause) {
  std::array<char, sizeof(Journal::Note::text)> path{};
  syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path.data(), path.size() - 1);
  the_follower.journal()->note(cause, path.data());
}

void find_launcher() {
  const char* folder = find_variable(own_environment(), kFolderVariable);
  if (folder == nullptr) return;
  Path path;
  path.assign({folder, "/", kDefaultsName});
  const size_t size =
      File(AT_FDCWD, path.get(), O_RDONLY).read(defaults.data(), defaults.size() - 1, 0);
  path.assign({folder, "/", kJournalName});
  const File file(AT_FDCWD, path.get(), O_RDWR);
  if (char last = 0; file.read(&last, 1, sizeof(Journal) - 1) == 0) return;
  void* journal = mmap(nullptr, sizeof(Journal), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (journal != MAP_FAILED)
    the_follower.begin(folder, {defaults.data(), size}, *static_cast<Journal*>(journal));
}

void load_counter() {
  began_with_python = has_symbol("Py_IsInitialized") || has_symbol("PyPy_IsInitialized");
  if (!began_with_python) return;
  if (!has_symbol("PySys_AddAuditHook")) {
    note_own_program(Cause::OtherPython);
    return;
  }
  Path path;
  the_follower.find_library(kCounterName, path);
  // Global, so that the Python API finds this counter and doesn't load a second one.
  void* library =
      has_symbol("gnu_get_libc_version") ? dlopen(path.get(), RTLD_NOW | RTLD_GLOBAL) : nullptr;
  void* entry = library == nullptr ? nullptr : dlsym(library, kEntryName);
  if (entry == nullptr)
    note_own_program(Cause::OtherLibc);
  else
    reinterpret_cast<Entry*>(entry)(the_follower.folder(), the_follower.journal());
}

[[gnu::constructor]] void enter() {
  const int saved_errno = errno;
  find_exec_functions();
  find_wait_functions();
  find_launcher();
  if (the_follower.journal() != nullptr) load_counter();
  dlerror();  // the program must not find a failure of ours there
  errno = saved_errno;
}

// Standing in for dlopen would change where it searches, which depends on who calls it.
[[gnu::destructor]] void look_for_late_python() {
  if (the_follower.journal() == nullptr || began_with_python) return;
  const auto is_python = [](dl_phdr_info* library, size_t, void*) {
    return library->dlpi_name != nullptr && last_part(library->dlpi_name).starts_with("libpython")
               ? 1
               : 0;
  };
  if (dl_iterate_phdr(is_python, nullptr) != 0) note_own_program(Cause::LoadedLate);
}

}  // namespace

const Follower& follower() { return the_follower; }

}  // namespace truestack::loader
