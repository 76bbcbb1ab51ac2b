#include "cli/destination.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/error.h"
#include "cli/command.h"
#include "formats/truestack/truestack.h"
#include "native/elf/regular_file.h"
#include "os/process/proc.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;

// As in `app.py` and `--config=app.toml`, and with `in_scripts` as in `sh -c "python app.py"`.
bool is_named_by(const std::vector<std::string>& command, const fs::path& folder,
                 const std::string& path, bool in_scripts) {
  const auto is_it = [&](std::string_view word) {
    std::error_code ignored;
    return fs::equivalent(folder / word, path, ignored) ||
           fs::equivalent(folder / word.substr(word.find('=') + 1), path, ignored);
  };
  return std::ranges::any_of(command, [&](const std::string& word) {
    return is_it(word) || (in_scripts && std::ranges::any_of(split_as_shell(word), is_it));
  });
}

}  // namespace

Destination choose_destination(const std::optional<std::string>& path, const std::string& name,
                               const Format& format) {
  if (path) return *path;
  return NewName{name, std::string(format.extensions.substr(0, format.extensions.find(' ')))};
}

void publish(OutputFile& output) {
  if (const auto detour = output.publish()) print_warning(*detour);
}

void refuse_to_destroy(const std::optional<std::string>& path, std::string_view format_name,
                       const std::vector<std::string>& command, std::optional<pid_t> pid) {
  constexpr size_t kStartBytes = 16;
  if (!path || *path == "-") return;
  const std::string start = read_part(open_regular_file(*path), 0, kStartBytes);
  if (start.empty() || OutputFile(*path).is_stream()) return;
  std::error_code ignored;
  std::string_view what;
  const bool is_recording = looks_like_truestack(start);
  const bool has_extension = fs::path(*path).has_extension();
  if (format_name.empty() && !has_extension && !is_recording)
    what = "a file that is not a recording";
  if (format_name == kLossyOutput && is_recording) what = "a recording with less than it holds";
  if (start.starts_with("#!") || start.starts_with("\177ELF") ||
      fs::canonical(*path, ignored).extension() == ".py")
    what = "a program";
  // The recording `app` is not the module in `python -m app`.
  const bool is_given =
      pid ? !is_recording &&
                is_named_by(arguments_of(*pid), fmt::format("/proc/{}/cwd", *pid), *path, true)
          : (has_extension || !is_recording) && is_named_by(command, ".", *path, !is_recording);
  if (is_given || (!command.empty() && fs::equivalent("/dev/stdin", *path, ignored)))
    what = "a file that the program is given";
  if (!what.empty())
    throw Error(fmt::format("-o {} would replace {}. Choose another name.", *path, what));
}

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

}  // namespace truestack
