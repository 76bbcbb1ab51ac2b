#include "analysis/overview/import_totals.h"

#include <algorithm>
#include <map>

#include "analysis/code/imports.h"
#include "model/function_names.h"

namespace truestack {
namespace {

struct ImportState {
  bool is_importing = false;
  FunctionId module{};  // that is charged
  FrameId importer{};   // of that
  FrameId own{};        // the innermost frame of the user's
};

ImportState enter(ImportState state, const Stacks& stacks, const OwnCode& own, FrameId frame) {
  const FunctionId id = stacks[frame].function;
  const Function& function = stacks[id];
  const bool is_charging_library = state.module != FunctionId::None && !own.is_own(state.module);
  if (is_import_machinery(stacks, function)) {
    state.is_importing = true;
  } else if (state.is_importing && stacks[function.name] == kModuleBody &&
             stacks[function.file] != "<string>" && (own.is_own(id) || !is_charging_library)) {
    state.module = id;
    state.importer = state.own;
  }
  if (own.is_own(id)) state.own = frame;
  return state;
}

}  // namespace

Imports import_totals(const Selection& selection, const OwnCode& own) {
  const Stacks& stacks = selection.profile.stacks;
  std::vector<ImportState> states(1);
  std::map<std::pair<FunctionId, FrameId>, double> weights;
  Imports imports;
  for (size_t i = 0; i < selection.rows.size(); ++i) {
    const uint32_t index = index_of(selection.whole_stacks[i]);
    for (auto next = static_cast<uint32_t>(states.size()); next <= index; ++next) {
      const auto [caller, frame] = stacks[StackId{next}];
      states.push_back(enter(states[index_of(caller)], stacks, own, frame));
    }
    const ImportState& state = states[index];
    if (state.is_importing) imports.total += selection.rows[i].weight;
    if (state.module != FunctionId::None)
      weights[{state.module, state.importer}] += selection.rows[i].weight;
  }
  if (weights.empty()) return imports;

  const ModuleNames names(stacks);
  std::map<std::string, std::pair<Imports::Module, double>> by_name;  // with its largest part
  for (const auto& [key, weight] : weights) {
    const Function& body = stacks[key.first];
    const std::string name = own.is_own(key.first) ? names.name_of(body) : own.origin(body).package;
    auto& [module, largest] = by_name[name];
    module = {name, weight > largest ? key.second : module.importer, module.weight + weight};
    largest = std::max(largest, weight);
  }
  for (auto& [name, entry] : by_name) imports.modules.push_back(std::move(entry.first));
  std::ranges::stable_sort(imports.modules, std::greater{}, &Imports::Module::weight);
  return imports;
}

}  // namespace truestack
