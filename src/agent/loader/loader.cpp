#include "agent/loader/loader.h"

#include <link.h>
#include <sys/mman.h>

#include <cerrno>

#include "agent/loader/imports.h"
#include "agent/memory/heap.h"
#include "agent/timer/kernel.h"
#include "agent/timer/timer.h"

namespace truestack::loader {
namespace {

#ifdef __GLIBC__
constexpr bool kIsForGlibc = true;
#else
constexpr bool kIsForGlibc = false;
#endif

constinit Follower the_follower;
constinit std::array<char, 1024> defaults{};
bool began_with_python = false;

bool has_symbol(const char* name) { return dlsym(RTLD_DEFAULT, name) != nullptr; }

auto own_path() {
  std::array<char, sizeof(Journal::Note::text)> path{};
  syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path.data(), path.size() - 1);
  return path;
}

void note_own_program(Cause cause) { the_follower.note(cause, own_path().data()); }

// Null unless the folder is a count's.
Journal* open_journal(const char* folder) {
  Path path;
  path.assign({folder, "/", kJournalName});
  const File file(AT_FDCWD, path.get(), O_RDWR);
  if (char last = 0; file.read(&last, 1, sizeof(Journal) - 1) == 0) return nullptr;
  void* journal = mmap(nullptr, sizeof(Journal), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  return journal == MAP_FAILED ? nullptr : static_cast<Journal*>(journal);
}

size_t read_file(const char* folder, const char* name, void* to, size_t size) {
  Path path;
  path.assign({folder, "/", name});
  return File(AT_FDCWD, path.get(), O_RDONLY).read(to, size, 0);
}

// False if the recorder is gone. One that was killed has left its folder behind.
bool read_settings(timer::Settings& settings) {
  return read_file(the_follower.folder(), timer::kSettingsName, &settings, sizeof settings) ==
             sizeof settings &&
         (settings.gap_bytes == 0 || timer::is_alive(settings.recorder_pid));
}

bool start_sampling(Entrance entrance) {
  const char* folder = the_follower.folder();
  timer::Settings settings{};
  if (!read_settings(settings)) return false;
  const bool has_timer = settings.period_ns == 0 || timer::start(folder, settings);
  return (settings.gap_bytes == 0 || memory::start(folder, settings, entrance)) && has_timer;
}

// The list that the kernel made stays as it is. Go reads that one, and so passes the variables on,
// though it starts programs without the C library.
void hide_variables() {
  void* room = mmap(nullptr, the_follower.room_for(own_environment()), PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room != MAP_FAILED)
    __environ = the_follower.environment_without_agent(own_environment(), room);
}

void load_counter() {
  const bool is_pypy = has_symbol("pypy_main_startup");
  began_with_python = is_pypy || has_symbol("Py_IsInitialized");
  if (!began_with_python) return;
  if (is_pypy || !has_symbol("PySys_AddAuditHook")) {
    note_own_program(is_pypy ? Cause::PyPy : Cause::OtherPython);
    return;
  }
  Path path;
  the_follower.find_library(kCounterName, path);
  // Global, so that the Python API finds this counter and doesn't load a second one.
  void* library =
      is_under_glibc() == kIsForGlibc ? dlopen(path.get(), RTLD_NOW | RTLD_GLOBAL) : nullptr;
  void* entry = library == nullptr ? nullptr : dlsym(library, kEntryName);
  if (entry == nullptr)
    note_own_program(Cause::OtherLibc);
  else
    reinterpret_cast<Entry*>(entry)(the_follower.folder(), the_follower.journal());
}

void follow_launcher(const char* folder) {
  Journal* journal = open_journal(folder);
  const size_t size = journal == nullptr
                          ? 0
                          : read_file(folder, kDefaultsName, defaults.data(), defaults.size() - 1);
  the_follower.begin(folder, {defaults.data(), size}, journal);
  if (journal == nullptr)
    start_sampling(Entrance::AtStart);
  else
    load_counter();
  // A count must not lose the children of a wrapper that starts them without the C library.
  if (journal == nullptr || began_with_python) hide_variables();
}

[[gnu::constructor]] void enter() {
  const int saved_errno = errno;
  find_exec_functions();
  find_wait_functions();
  timer::find_thread_functions();
  if (const char* folder = find_variable(own_environment(), kFolderVariable))
    follow_launcher(folder);
  dlerror();  // the program must not find a failure of ours there
  errno = saved_errno;
}

// Its launcher unloads Python again, but leaves its own path in a variable.
bool is_pyinstaller_program() {
  const char* archive = find_variable(own_environment(), "_PYI_ARCHIVE_FILE");
  return archive != nullptr && std::strcmp(archive, own_path().data()) == 0;
}

// Standing in for dlopen would change where it searches, which depends on who calls it.
[[gnu::destructor]] void look_for_late_python() {
  if (the_follower.journal() == nullptr || began_with_python) return;
  const auto is_python = [](dl_phdr_info* library, size_t, void*) {
    return library->dlpi_name != nullptr && last_part(library->dlpi_name).starts_with("libpython")
               ? 1
               : 0;
  };
  if (is_pyinstaller_program())
    note_own_program(Cause::PyInstaller);
  else if (dl_iterate_phdr(is_python, nullptr) != 0)
    note_own_program(Cause::LoadedLate);
}

}  // namespace

const Follower& follower() { return the_follower; }

extern "C" [[gnu::visibility("default")]] timer::Start truestack_agent_start;
extern "C" [[gnu::visibility("default")]] timer::Stop truestack_agent_stop;
extern "C" [[gnu::visibility("default")]] timer::Enter truestack_agent_enter;

bool truestack_agent_start(void* own_handle, const char* folder) {
  truestack_agent_stop();
  the_follower.begin(folder);
  redirect_imports(own_handle);
  const bool has_started = start_sampling(Entrance::Later);
  if (!has_started) truestack_agent_stop();
  dlerror();
  return has_started;
}

int truestack_agent_enter(const char* folder) {
  if (timer::Settings settings{};
      the_follower.is_following() && (the_follower.journal() != nullptr || read_settings(settings)))
    return 0;
  return truestack_agent_start(dlopen(kLoaderName, RTLD_NOW | RTLD_NOLOAD), folder) ? 1 : 0;
}

void truestack_agent_stop() {
  the_follower.end();
  timer::stop();
  memory::stop();
}

}  // namespace truestack::loader
