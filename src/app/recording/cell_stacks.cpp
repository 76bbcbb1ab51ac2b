#include "app/recording/cell_stacks.h"

#include <algorithm>
#include <array>

#include "analysis/code/origin.h"
#include "source/cell_files.h"

namespace truestack {
namespace {

// By the folder alone, since a developer of these has them outside site-packages.
bool is_shell_file(const std::string& file) {
  constexpr std::array kFolders = {"/IPython/", "/ipykernel/", "/debugpy/"};
  return std::ranges::any_of(
      kFolders, [&](const char* folder) { return file.find(folder) != std::string::npos; });
}

}  // namespace

CellStacks::Role CellStacks::role_of(FunctionId id) {
  roles_.resize(stacks_.function_count());
  Role& role = roles_[index_of(id)];
  if (role != Role::Unknown) return role;
  const Function& function = stacks_[id];
  const std::string& file = stacks_[function.file];
  const std::string_view name = stacks_[function.name];
  if (function.kind == FrameKind::Marker) return role = Role::Other;
  if (function.kind != FrameKind::Python) return role = Role::Native;
  if (function.file == runner_) return role = Role::Runner;
  if (is_cell_label(file) || is_compiled_cell(file)) return role = Role::Cell;
  // ipykernel 6.29 puts that around the `run` of every thread.
  if (is_shell_file(file))
    return role = name.ends_with("run_closure") ? Role::ThreadWrapper : Role::Shell;

  const Origin origin = origin_of(stacks_, function);
  if ((origin.path == "asyncio/events.py" && name.ends_with("_run")) ||
      (origin.path == "asyncio/tasks.py" && name.find("__") != std::string_view::npos))
    return role = Role::Dispatch;
  if (origin.path == "asyncio/base_events.py" && name.ends_with("_run_once"))
    return role = Role::Loop;
  // It replaces those functions, so that a cell can call `asyncio.run`.
  if (origin.package.starts_with("nest_asyncio"))
    return role = name.ends_with("_run_once") ? Role::Loop : Role::Dispatch;
  if (origin.package == "tornado" || origin.package == "zmq") return role = Role::Dispatch;
  if (origin.path == "multiprocessing/process.py" && name.ends_with("_bootstrap"))
    return role = Role::ForkStart;
  return role = Role::Other;
}

CellStacks::Cut CellStacks::extend(Cut cut, FrameId frame) {
  const FunctionId function = stacks_[frame].function;
  const Role role = role_of(function);
  if (role == Role::ThreadWrapper) return cut;
  const bool is_outside = cut.place == Place::Shell || cut.place == Place::Loop ||
                          (cut.place == Place::Callback && cut.stack == StackId::None);
  if (role == Role::Runner || (role == Role::Shell && (is_outside || cut.place == Place::Program)))
    return {.place = Place::Shell, .follows_shell = true};

  if (!is_outside) {
    cut.stack = stacks_.push(cut.stack, frame);
    if (role == Role::Cell && cut.place == Place::Program) cut.place = Place::Cell;
    cut.runs_cell = role == Role::Cell || (cut.runs_cell && role != Role::ForkStart);
    cut.has_own_loop = cut.has_own_loop || role == Role::Loop;
    return cut;
  }
  if (role == Role::Native) return cut;
  // A kernel may be told to give its cells any name.
  const std::string& name = stacks_[stacks_[function].name];
  if (cut.follows_shell && (name == "<module>" || name == "<statement>"))
    return {.stack = stacks_.push({}, frame), .place = Place::Cell, .runs_cell = true};
  if (role == Role::Loop) return {.place = Place::Loop};
  // A loop that is written in C has no frames, and its callbacks come straight from the shell.
  if (cut.place == Place::Shell && role != Role::Cell) return {.place = Place::Shell};
  if (role == Role::Dispatch) return {.place = Place::Callback};
  if (cut.place == Place::Loop) return cut;
  return {
      .stack = stacks_.push({}, frame), .place = Place::Callback, .runs_cell = role == Role::Cell};
}

CellStacks::Cut CellStacks::operator[](StackId stack) {
  // A caller's id is the smaller.
  while (cuts_.size() <= index_of(stack)) {
    const auto [caller, frame] = stacks_[static_cast<StackId>(cuts_.size())];
    cuts_.push_back(extend(cuts_[index_of(caller)], frame));
  }
  return cuts_[index_of(stack)];
}

}  // namespace truestack
