#include "analysis/code/own_code.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include "analysis/code/imports.h"
#include "analysis/code/plumbing.h"
#include "base/text_fields.h"
#include "model/function_names.h"

namespace truestack {
namespace {

// These run other people's code, so they are not the user's even while none of that is seen.
bool is_runner(std::string_view package) {
  constexpr std::array<std::string_view, 22> kRunners{
      "IPython", "_pytest",  "celery",    "coverage",  "daphne",
      "debugpy", "django",   "dramatiq",  "fastapi",   "flask",
      "granian", "gunicorn", "hypercorn", "ipykernel", "ipykernel_launcher",
      "pytest",  "rq",       "sanic",     "streamlit", "truestack",
      "uvicorn", "waitress"};
  return std::ranges::find(kRunners, package) != kRunners.end();
}

bool is_dotted_name(std::string_view word) {
  return !word.empty() && std::isdigit(static_cast<unsigned char>(word[0])) == 0 &&
         std::ranges::all_of(
             word, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; });
}

// A server is given its application as `package.module:name`, and Celery after -A or --app.
void add_applications(std::string_view command, std::set<std::string, std::less<>>& packages) {
  std::string_view previous;
  for (std::string_view word : split_fields(command, ' ')) {
    bool is_named = previous == "-A" || previous == "--app";
    previous = word;
    if (word.starts_with("--app=")) {
      take_until(word, '=');
      is_named = true;
    }
    if (word.starts_with('\'')) word.remove_prefix(1);
    std::string_view module = take_until(word, ':');
    if (!is_dotted_name(module) || !(is_named || is_dotted_name(word.substr(0, 1)))) continue;
    if (const auto package = take_until(module, '.'); !is_runner(package))
      packages.emplace(package);
  }
}

std::vector<std::string_view> commands_of(const Profile& profile) {
  std::set<StringId> ids;
  for (uint32_t i = 1; i < profile.processes.size(); ++i)
    ids.insert(profile.processes[ProcessId{i}].command);
  std::vector<std::string_view> commands{profile.info.command};
  for (const StringId id : ids) commands.emplace_back(profile.stacks[id]);
  return commands;
}

// Such as the methods of a dataclass. What was typed at a prompt has no real file either.
bool is_generated(std::string_view file) {
  return file.starts_with('<') && file != "<stdin>" &&
         file.find("input") == std::string_view::npos && !file.starts_with("<cell");
}

}  // namespace

OwnCode::OwnCode(const Profile& profile) : OwnCode(profile.stacks, commands_of(profile)) {}

OwnCode::OwnCode(const Stacks& stacks, const std::vector<std::string_view>& commands)
    : stacks_(stacks) {
  // One function for each file, and not its module's body if it has another.
  std::map<StringId, Function> by_file;
  for (uint32_t i = 1; i < stacks.function_count(); ++i) {
    const Function& function = stacks[FunctionId{i}];
    if (function.kind != FrameKind::Python) continue;
    const auto [entry, is_new] = by_file.try_emplace(function.file, function);
    if (!is_module_body(stacks[function.name])) entry->second = function;
  }
  std::vector<Function> files;
  files.reserve(by_file.size());
  for (const auto& [file, function] : by_file) files.push_back(function);
  find_launchers(files);
  for (const std::string_view command : commands) add_applications(command, packages_);

  exists_ = has_own_function();
  if (exists_) return;
  if (std::string package = launched_package(); !package.empty() && !is_runner(package)) {
    packages_.insert(std::move(package));
    ranks_.clear();
    exists_ = has_own_function();
  }
}

bool OwnCode::has_own_function() const {
  for (uint32_t i = 1; i < stacks_.function_count(); ++i) {
    if (is_own(FunctionId{i})) return true;
  }
  return false;
}

// An installer's script has no functions, and stands in `bin` beside the `lib` of its package.
void OwnCode::find_launchers(const std::vector<Function>& files) {
  for (const Function& script : files) {
    const std::string_view path = stacks_[script.file];
    const std::string_view folder = path.substr(0, path.size() - base_name(path).size());
    if (!folder.ends_with("/bin/") || path.ends_with(".py") ||
        !is_module_body(stacks_[script.name]))
      continue;
    const std::string libraries = std::string(folder.substr(0, folder.size() - 4)) + "lib";
    if (std::ranges::any_of(files, [&](const Function& other) {
          return stacks_[other.file].starts_with(libraries) &&
                 origin_of(stacks_, other).kind == Origin::Kind::Installed;
        }))
      launchers_.insert(script.file);
  }
}

// The one that `python -m` runs, or that a launcher imports. What a launcher calls may be a
// command-line library, so that counts only where no import was seen.
std::string OwnCode::launched_package() const {
  std::string called;
  for (uint32_t i = 1; i < stacks_.stack_count(); ++i) {
    const Function& function = stacks_[stacks_.innermost_function(StackId{i})];
    if (function.kind != FrameKind::Python) continue;
    const bool is_body = is_module_body(stacks_[function.name]);
    const auto caller_of = [&](StackId stack) -> const Function& {
      return stacks_[stacks_.innermost_function(stacks_[stack].caller)];
    };
    StackId at{i};
    while (is_body && stacks_[at].caller != StackId::None &&
           (caller_of(at).kind != FrameKind::Python || is_import_machinery(stacks_, caller_of(at))))
      at = stacks_[at].caller;
    const Function& caller = caller_of(at);
    const bool is_run = is_body && stacks_[caller.name] == "_run_code";
    if (!is_run && !launchers_.contains(caller.file)) continue;
    const Origin origin = origin_of(stacks_, function);
    if (origin.kind != Origin::Kind::Installed || origin.package.starts_with("__")) continue;
    if (is_body) return origin.package;
    if (origin.package != "click" && origin.package != "typer") called = origin.package;
  }
  return called;
}

Origin OwnCode::origin(const Function& function) const {
  Origin origin = origin_of(stacks_, function);
  if (origin.kind == Origin::Kind::Installed && packages_.contains(origin.package))
    origin.kind = Origin::Kind::Own;
  if (function.kind == FrameKind::Python && launchers_.contains(function.file)) {
    origin.kind = Origin::Kind::Installed;
    origin.package = origin.library = base_name(origin.path);
  }
  return origin;
}

OwnCode::Rank OwnCode::rank(FunctionId id) const {
  if (index_of(id) >= ranks_.size()) ranks_.resize(stacks_.function_count());
  std::optional<Rank>& rank = ranks_[index_of(id)];
  if (!rank) rank = id == FunctionId::None ? Rank::System : find_rank(stacks_[id]);
  return *rank;
}

OwnCode::Rank OwnCode::find_rank(const Function& function) const {
  const std::string_view file = base_name(stacks_[function.file]);
  // Native waits all end in these.
  if (function.kind == FrameKind::Kernel || is_c_library(file)) return Rank::System;
  const Origin::Kind kind = origin(function).kind;
  if (kind == Origin::Kind::Installed) return Rank::Package;
  if (kind != Origin::Kind::Own) return Rank::Library;
  if (file == "manage.py") return Rank::Package;
  if (!is_generated(stacks_[function.file])) return Rank::Own;
  // That may be the `python -c` that starts a worker.
  return stacks_[function.name] == kModuleBody ? Rank::Package : Rank::Library;
}

}  // namespace truestack
