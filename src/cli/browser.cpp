#include "cli/browser.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "base/error.h"
#include "base/text_fields.h"
#include "os/self/clock.h"

namespace truestack {
namespace {

// `command` is words, of which %s stands for the file; without one, the file comes last.
bool opens(std::string_view command, const std::string& file) {
  std::vector<std::string> words;
  while (!trim(command).empty()) words.emplace_back(take_word(command));
  if (words.empty()) return false;
  if (std::ranges::count(words, "%s") == 0) words.emplace_back("%s");
  std::ranges::replace(words, std::string("%s"), file);
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  pid_t pid = 0;
  if (posix_spawnp(&pid, argv[0], nullptr, nullptr, argv.data(), environ) != 0) return false;

  // An opener that fails does so at once. One that keeps running is the browser itself.
  for (const int64_t end = now_ns() + 2 * kSecond; now_ns() < end;) {
    if (int status = 0; waitpid(pid, &status, WNOHANG) == pid) return status == 0;
    sleep_until(now_ns() + 10 * kMillisecond);
  }
  return true;
}

}  // namespace

void open_in_browser(const std::string& path) {
  const std::string file = std::filesystem::absolute(path);
  const char* chosen = std::getenv("BROWSER");
  const bool is_chosen = chosen != nullptr && *chosen != '\0';
  for (const auto command : split_fields(is_chosen ? chosen : "xdg-open:wslview", ':')) {
    if (opens(command, file)) return;
  }
  throw Error("no browser could open {}. Set BROWSER, or copy the file to a machine that has one.",
              path);
}

}  // namespace truestack
