#include "cli/destination.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/error.h"

namespace truestack {

const Format& choose_saved_format(const std::string& name, const std::optional<std::string>& path) {
  const bool is_told = !name.empty() || std::filesystem::path(path.value_or("")).has_extension();
  return choose_output_format(is_told ? name : "truestack", path.value_or(""));
}

void refuse_standard_output(const std::optional<std::string>& path) {
  if (path != "-" && path != "/dev/stdout") return;
  throw Error(
      "a launched command owns standard output, so the profile can't go there. Give -o a file.");
}

void survive_failed_writes() {
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
}

std::string name_of_command(const std::vector<std::string>& command) {
  auto word = std::ranges::find_if(
      command, [](const std::string& each) { return each == "-m" || each.ends_with(".py"); });
  const bool is_module = word != command.end() && *word == "-m" && std::next(word) != command.end();
  if (is_module) ++word;
  std::string name = is_module
                         ? *word
                         : std::filesystem::path(word == command.end() ? command.front() : *word)
                               .filename()
                               .string();
  if (name.ends_with(".py") || name.ends_with(".sh")) name.resize(name.size() - 3);
  std::erase_if(name, [](char c) { return c == '/' || static_cast<uint8_t>(c) <= ' '; });
  return name.empty() || name.front() == '-' || name.front() == '.' ? "profile"
                                                                    : name.substr(0, 100);
}

std::string unused_path(const std::string& name, const Format& format) {
  const std::string_view extension =
      format.extensions.empty() ? "" : format.extensions.substr(0, format.extensions.find(' '));
  for (int number = 1;; ++number) {
    std::string path = number == 1 ? fmt::format("{}{}", name, extension)
                                   : fmt::format("{}-{}{}", name, number, extension);
    if (std::error_code ignored;
        !std::filesystem::exists(std::filesystem::symlink_status(path, ignored)))
      return path;
  }
}

}  // namespace truestack
