#include "app/count/count.h"

#include <fmt/core.h>
#include <sys/personality.h>
#include <sys/wait.h>

#include <chrono>
#include <cstdlib>

#include "app/count/folder.h"
#include "app/files/saving.h"
#include "app/recording/deaths.h"
#include "base/quantity.h"
#include "base/text.h"
#include "os/process/child.h"
#include "os/process/proc.h"
#include "os/self/clock.h"
#include "os/self/kernel.h"
#include "present/text/dump_text.h"
#include "present/text/report_text.h"
#include "present/text/spelling.h"
#include "source/counted_source.h"

namespace truestack {
namespace {

constexpr size_t kCountSummaryRows = 10;
constexpr int64_t kPatienceWithOrphans = 3 * kSecond;

// Both pass to the programs that we start. Returns what was done.
std::optional<Notice> remove_randomness(const Tell& warn) {
  std::vector<std::string> done;
  const char* seed = std::getenv("PYTHONHASHSEED");
  if (seed == nullptr || *seed == '\0') {
    setenv("PYTHONHASHSEED", "0", 1);
    done.emplace_back("the hash seed was fixed (PYTHONHASHSEED=0)");
  }
  constexpr unsigned long kQuery = 0xFFFFFFFF;
  const int persona = personality(kQuery);
  if (persona >= 0 && personality(static_cast<unsigned>(persona) | ADDR_NO_RANDOMIZE) >= 0) {
    // The allocator of free-threaded builds picks random addresses itself, up to a size of 1 GiB.
    setenv("MIMALLOC_ARENA_RESERVE", "2GiB", 0);
    done.emplace_back("address randomisation was turned off");
  } else {
    const std::string cause = describe_errno(errno);
    warn(fmt::format(
        "cannot turn off address randomisation: {}. Counts that depend on the order of objects in "
        "a set may differ between runs. {}",
        cause, change_kernel("In a container, allow the personality system call.")));
  }
  if (done.empty()) return std::nullopt;
  return Notice("So that counts repeat, {}. {} opts out.", join(done, " and "),
                setting("keep-randomness"));
}

// Helpers such as multiprocessing's resource tracker end just after their parent. Returns how many
// processes go on.
size_t wait_for_orphans(const Child& child) {
  const int64_t deadline = now_ns() + kPatienceWithOrphans;
  for (;; sleep_until(now_ns() + 10 * kMillisecond)) {
    const std::vector<pid_t> orphans = child.orphans();
    if (orphans.empty() || now_ns() >= deadline) return orphans.size();
    for (const pid_t pid : orphans) waitpid(pid, nullptr, WNOHANG);
  }
}

// `deaths` are those that the processes' parents have told of.
void add_deaths(const std::vector<CountedProcess>& processes, const std::map<int64_t, int>& deaths,
                const Child& child, Info& info) {
  std::map<int64_t, const CountedProcess*> latest;
  for (const CountedProcess& each : processes) latest[each.pid] = &each;
  for (const auto& [pid, signal] : deaths) {
    if (pid == child.pid() || !latest.contains(pid)) continue;
    add_death(info,
              describe_death(pid, signal, latest[pid]->command, latest[pid]->last_seen, false),
              signal, false);
  }
  const int signal = child.fatal_signal();
  const std::string last_seen = latest.contains(child.pid()) ? latest[child.pid()]->last_seen : "";
  add_death(info, describe_death(child.pid(), signal, "", last_seen, true), signal, true);
}

// Returns the processes. Throws Error if none was counted.
std::vector<CountedProcess> read_counts(CountFolder& folder, const Child& child, Profile& profile,
                                        const Tell& remark) {
  std::vector<std::string>& omissions = profile.info.omissions;
  if (const size_t running = wait_for_orphans(child)) {
    omissions.push_back(format_count(running, "process is", "processes are") +
                        " still running. What they do from now on is not counted.");
  }
  if (const int signal = child.fatal_signal())
    omissions.push_back(fmt::format("{} ended the command early.", signal_name(signal)));
  std::vector<CountedProcess> processes = folder.read(profile);
  const auto [causes, deaths] = folder.journal();
  add_deaths(processes, deaths, child, profile.info);
  std::ranges::for_each(profile.info.deaths, remark);
  if (profile.processes.size() == 1) {
    throw Error("nothing was counted: " +
                (causes.empty() ? "the command ran no Python code, or had it run out of reach, as "
                                  "sudo and docker do. Put 'truestack count --' directly before "
                                  "the Python command."
                                : join(causes, " ")));
  }
  for (const std::string& cause : causes)
    omissions.push_back("a process was not counted: " + cause);
  profile.warnings.insert(profile.warnings.end(), omissions.begin(), omissions.end());
  return processes;
}

// Without `reads`, it only keeps reports from reading another user's files with our rights.
void add_source(const std::vector<CountedProcess>& processes,
                const std::shared_ptr<NewPaths>& new_paths, bool reads, Profile& profile) {
  const int64_t start = *profile.info.start_unix_ns;
  std::map<std::pair<uid_t, gid_t>, User> users;
  std::map<std::string, std::vector<Loader>> loaders;
  std::set<CountedFile> files;
  for (const CountedProcess& each : processes) files.insert(each.files.begin(), each.files.end());
  for (const CountedFile& file : files) {
    const auto [user, is_new] = users.try_emplace({file.uid, file.gid});
    if (is_new) user->second = user_with(file.uid, file.gid);
    profile.info.has_source = profile.info.has_source || file.uid != geteuid();
    loaders[valid_utf8(file.name)].push_back(
        {{.user = user->second, .working_folder = file.working_folder},
         file.first_folder,
         start,
         new_paths});
  }
  if (reads) add_counted_source(profile, [&](const std::string& name) { return loaders[name]; });
}

std::string summarise(Profile& profile, const Terminal& terminal) {
  const Tally no_samples;
  const Selection selection(profile, no_samples, {});
  return render_functions(selection, {.rows = kCountSummaryRows}, terminal);
}

}  // namespace

Outcome count(const CountRequest& request, const Listener& listener) {
  const SaveOptions& save = request.save;
  save.check_against(request.command, std::nullopt);
  OutputFile output(save.destination(name_of_command(request.command)));
  refuse_binary_on_terminal(save.format(), output);
  CountFolder folder;
  const auto note = request.keeps_randomness ? std::nullopt : remove_randomness(listener.warn);
  std::vector<std::string> handed_down;
  if (!request.keeps_randomness) handed_down = {"PYTHONHASHSEED", "MIMALLOC_ARENA_RESERVE"};
  folder.add_to_environment(request.command, handed_down);

  const auto new_paths = std::make_shared<NewPaths>();
  const auto start = std::chrono::system_clock::now();
  Child child(request.command, request.keeps_root);
  const int status = child.wait();
  const auto duration = std::chrono::system_clock::now() - start;

  survive_failed_writes();
  try {
    Profile profile;
    const auto processes = read_counts(folder, child, profile, listener.remark);
    profile.info.command = join_command(request.command);
    profile.info.start_unix_ns = std::chrono::nanoseconds(start.time_since_epoch()).count();
    profile.info.duration_ns = std::chrono::nanoseconds(duration).count();
    const std::string summary = summarise(profile, listener.terminal());
    add_source(processes, new_paths, save.keeps_source(), profile);
    Outcome saved =
        save_profile(save.format(), profile, output, save.write, [](Sink&) {}, listener.warn);
    if (note) saved.notes.insert(saved.notes.begin(), *note);
    return {status, false, "\n" + summary + "\n", saved.notes, saved.path};
  } catch (const std::exception& error) {
    listener.fail(notice_of(error));
    return {.status = status, .has_failed = true};
  }
}

}  // namespace truestack
