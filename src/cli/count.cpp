#include <fmt/core.h>
#include <sys/personality.h>
#include <sys/wait.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/conversion.h"
#include "cli/count_folder.h"
#include "cli/deaths.h"
#include "cli/destination.h"
#include "cli/page_options.h"
#include "formats/transform/losses.h"
#include "os/process/child.h"
#include "os/process/proc.h"
#include "os/self/clock.h"
#include "present/text/dump_text.h"
#include "present/text/report_text.h"
#include "present/text/words.h"
#include "source/counted_source.h"

namespace truestack {

extern const std::string_view kCounterLibrary;  // from cmake/counter.cmake
extern const std::string_view kLoaderLibrary;

namespace {

constexpr size_t kCountSummaryRows = 10;
constexpr int64_t kPatienceWithOrphans = 3 * kSecond;

struct CountArguments {
  std::vector<std::string> command;
  std::optional<std::string> output;
  std::string format;
  PageOptions page;
  bool keep_randomness = false;
  bool keeps_root = false;
  bool quiet = false;
};

// Both pass to the programs that we start. Returns what was done, as a sentence.
std::string remove_randomness() {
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
    print_warning(fmt::format(
        "cannot turn off address randomisation: {}. Counts that depend on the order of objects in "
        "a set may differ between runs. In a container, allow the personality system call.",
        describe_errno(errno)));
  }
  if (done.empty()) return "";
  return fmt::format("So that counts repeat, {}. --keep-randomness opts out.", join(done, " and "));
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

void add_deaths(CountFolder& folder, const Child& child, Info& info) {
  const int signal = child.fatal_signal();
  if (signal != 0) {
    folder.note_death(child.pid(), signal);
    info.omissions.push_back(fmt::format("{} ended the command early.", signal_name(signal)));
  }
  std::string last_seen;
  for (const UnfinishedProcess& each : folder.unfinished()) {
    if (each.pid == child.pid())
      last_seen = each.last_seen;
    else
      add_death(info, describe_death(each.pid, each.signal, each.command, each.last_seen, false),
                each.signal, false);
  }
  add_death(info, describe_death(child.pid(), signal, "", last_seen, true), signal, true);
}

// Without `reads`, it only keeps reports from reading another user's files with our rights.
void add_source(const CountFolder& folder, const std::shared_ptr<NewPaths>& new_paths, bool reads,
                Profile& profile) {
  const int64_t start = *profile.info.start_unix_ns;
  std::map<std::pair<uid_t, gid_t>, User> users;
  std::map<std::string, std::vector<Loader>> loaders;
  for (const CountedFile& file : folder.files()) {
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

std::string summarise(Profile& profile) {
  const Tally no_samples;
  const Selection selection(profile, no_samples, {}, {profile.info.unit});
  return render_functions(selection, {.rows = kCountSummaryRows}, Terminal::of(STDERR_FILENO));
}

int count(const CountArguments& arguments) {
  if (arguments.command.empty())
    throw Error("give a command, as in 'truestack count -- python app.py'.");
  refuse_standard_output(arguments.output);
  const Format& format = choose_saved_format(arguments.format, arguments.output);
  refuse_to_destroy(arguments.output, arguments.format, arguments.command, std::nullopt);
  OutputFile output(
      choose_destination(arguments.output, name_of_command(arguments.command), format));
  refuse_binary_on_terminal(format, output);
  CountFolder folder(kCounterLibrary, kLoaderLibrary);
  const std::string repeatability = arguments.keep_randomness ? "" : remove_randomness();
  std::vector<std::string> handed_down;
  if (!arguments.keep_randomness) handed_down = {"PYTHONHASHSEED", "MIMALLOC_ARENA_RESERVE"};
  folder.add_to_environment(arguments.command, handed_down);

  const auto new_paths = std::make_shared<NewPaths>();
  const auto start = std::chrono::system_clock::now();
  Child child(arguments.command, arguments.keeps_root);
  const int status = child.wait();
  const auto duration = std::chrono::system_clock::now() - start;

  survive_failed_writes();
  try {
    Profile profile;
    if (const size_t running = wait_for_orphans(child)) {
      folder.keep_library();
      profile.info.omissions.push_back(format_count(running, "process is", "processes are") +
                                       " still running. What they do from now on is not counted.");
    }
    add_deaths(folder, child, profile.info);
    for (const std::string& death : profile.info.deaths) print_error(death);
    folder.read(profile);
    profile.info.command = join_command(arguments.command);
    profile.info.start_unix_ns = std::chrono::nanoseconds(start.time_since_epoch()).count();
    profile.info.duration_ns = std::chrono::nanoseconds(duration).count();
    std::string summary = "\n" + summarise(profile);
    add_source(folder, new_paths, format.keeps == kAllDetails && !arguments.page.omits_source,
               profile);
    std::string source_note;
    write_converted(
        profile, format,
        *make_writer(format, profile, output, noting_source(arguments.page, source_note)),
        [](Sink&) {});
    publish(output);
    for (const std::string& warning : profile.warnings) print_warning(warning);
    summary += "\n" + wrap(repeatability, Terminal::of(STDERR_FILENO).width) + source_note;
    if (!arguments.quiet)
      std::fprintf(stderr, "%sSaved %s\n", summary.c_str(), printable(output.path()).c_str());
  } catch (const std::exception& error) {
    print_error(error.what());
    return status == 0 ? kFailure : status;
  }
  return status;
}

}  // namespace

Command count_command() {
  auto arguments = std::make_shared<CountArguments>();
  return {
      .name = "count",
      .summary = "Count every call and bytecode instruction, exactly and repeatably",
      .examples =
          "  truestack count -- python app.py\n"
          "  truestack count -o app.callgrind -- python -m app\n"
          "  truestack count -o new.truestack -- pytest\n"
          "  truestack diff base.truestack new.truestack --fail-above 1%\n",
      .options = {{"-o,--output", "FILE", "Where to save (default: a new NAME.truestack)",
                   &arguments->output},
                  {"-f,--format", "FORMAT", "The format, where the extension doesn't tell",
                   &arguments->format},
                  {"--keep-randomness", "",
                   "Don't fix the hash seed or turn off address randomisation",
                   &arguments->keep_randomness},
                  keep_root_option(arguments->keeps_root),
                  no_source_option(arguments->page),
                  {"-q,--quiet", "", "Print no summary", &arguments->quiet}},
      .run = [arguments] { return count(*arguments); },
      .launched = &arguments->command,
  };
}

}  // namespace truestack
