#include "app/files/destination.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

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

// The start of the file that an output to `path` would replace. Empty if nothing would be lost.
std::string start_of_replaced(const std::string& path) {
  constexpr size_t kStartBytes = 16;
  const std::string start = path == "-" ? "" : read_part(open_regular_file(path), 0, kStartBytes);
  return start.empty() || OutputFile(path).is_stream() ? "" : start;
}

bool is_program(const std::string& path, std::string_view start) {
  std::error_code ignored;
  return start.starts_with("#!") || start.starts_with("\177ELF") ||
         fs::canonical(path, ignored).extension() == ".py";
}

[[noreturn]] void refuse_to_replace(const std::string& path, std::string_view what) {
  throw Error("{} would replace {}. Choose another name.", setting("output", path), what);
}

}  // namespace

const Format& SaveOptions::format() const {
  const bool is_told = !format_name.empty() || fs::path(path.value_or("")).has_extension();
  return choose_output_format(is_told ? format_name : "truestack", path.value_or(""));
}

Destination SaveOptions::destination(const std::string& name) const {
  if (path) return *path;
  const std::string_view extensions = format().extensions;
  return NewName{name, std::string(extensions.substr(0, extensions.find(' ')))};
}

void SaveOptions::check_against(const std::vector<std::string>& command,
                                std::optional<pid_t> pid) const {
  if (!command.empty() && (path == "-" || path == "/dev/stdout")) {
    throw Error(
        "a launched command owns standard output, so the profile can't go there. Give {} a file.",
        setting("output"));
  }
  format();  // an unknown one is refused now
  const std::string start = path ? start_of_replaced(*path) : "";
  if (start.empty()) return;
  const bool is_recording = looks_like_truestack(start);
  const bool has_extension = fs::path(*path).has_extension();
  // The recording `app` is not the module in `python -m app`.
  const bool is_given =
      pid ? !is_recording &&
                is_named_by(arguments_of(*pid), fmt::format("/proc/{}/cwd", *pid), *path, true)
          : (has_extension || !is_recording) && is_named_by(command, ".", *path, !is_recording);
  std::error_code ignored;
  if (is_given || (!command.empty() && fs::equivalent("/dev/stdin", *path, ignored)))
    refuse_to_replace(*path, "a file that the program is given");
  if (is_program(*path, start)) refuse_to_replace(*path, "a program");
  if (format_name.empty() && !has_extension && !is_recording)
    refuse_to_replace(*path, "a file that is not a recording");
}

void check_derived_output(const std::string& path, bool is_lossless) {
  const std::string start = start_of_replaced(path);
  if (!start.empty() && is_program(path, start)) refuse_to_replace(path, "a program");
  if (!is_lossless && looks_like_truestack(start))
    refuse_to_replace(path, "a recording with less than it holds");
}

void refuse_binary_on_terminal(const Format& format, const OutputFile& output) {
  if (format.is_text || !output.is_terminal()) return;
  throw Error("{} is a binary format, and would garble the terminal. {}.", format.name,
              choose("output", "a file"));
}

void publish(OutputFile& output, const Tell& warn) {
  if (const auto detour = output.publish()) warn(*detour);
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
