#include "formats/transform/merge_measures.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/error.h"

namespace truestack {
namespace {

using Inputs = std::vector<MergedInput>;

template <typename T>
bool all_show_one(const Inputs& inputs, T Measure::* field) {
  return std::ranges::all_of(inputs, [&](const MergedInput& input) {
    return input.info.measure().*field == inputs[0].info.measure().*field;
  });
}

std::string describe_unit(const MergedInput& input) {
  return fmt::format("{} (in {}{})", input.name, input.info.unit().name(),
                     input.info.measure().is_bare_count() ? " at an unknown rate" : "");
}

size_t known_rates(const Inputs& inputs) {
  std::set<int64_t> periods;
  for (const MergedInput& input : inputs) {
    if (input.info.period_ns()) periods.insert(*input.info.period_ns());
  }
  return periods.size();
}

// Whether the weights must be turned into microseconds.
bool settle_unit(const Inputs& inputs, Profile& merged) {
  const Measure& first = inputs[0].info.measure();
  const auto is_time = [](const MergedInput& input) {
    return input.info.measure().nanoseconds().has_value();
  };
  const bool same_unit = all_show_one(inputs, &Measure::unit);
  const bool same_rate = all_show_one(inputs, &Measure::period_ns);
  Measure& measure = merged.info.measure();
  measure.unit = first.unit;
  if (same_rate) measure.period_ns = first.period_ns;
  if (all_show_one(inputs, &Measure::name)) measure.name = first.name;
  if (same_unit && first.unit.is_percent()) {
    throw Error(
        "cannot merge {} with {}: percentages of unknown totals don't add up. Merge the "
        "recordings that they were made from.",
        inputs[0].name, inputs[1].name);
  }
  for (const MergedInput& input : inputs) {
    measure.gap_bytes = std::max(measure.gap_bytes, input.info.measure().gap_bytes);
    if (!first.is_rival_of(input.info.measure())) continue;
    throw Error("cannot merge the {} of {} with the {} of {}. {}.", first.mode_name(),
                inputs[0].name, input.info.measure().mode_name(), input.name,
                give("mode", std::string(first.mode_name())));
  }
  if (same_unit && (same_rate || !first.unit.is_samples())) return false;
  if (std::ranges::all_of(inputs, is_time)) {
    measure.unit = Unit("microseconds");
    return true;
  }
  const MergedInput& odd = *std::ranges::find_if_not(inputs, is_time);
  if (same_unit && known_rates(inputs) < 2) {
    merged.warnings.emplace_back(fmt::format(
        "{} doesn't state its rate, so the samples were added as if all had one rate.", odd.name));
    return false;
  }
  const MergedInput& other = *std::ranges::find_if(inputs, [&](const MergedInput& input) {
    return input.info.unit() != odd.info.unit() || is_time(input);
  });
  throw Error("cannot merge {} with {}: their units don't add up. Open them apart.",
              describe_unit(odd), describe_unit(other));
}

void settle_mode(const Inputs& inputs, Profile& merged) {
  const Mode mode = inputs[0].info.mode();
  const auto other = std::ranges::find_if(
      inputs, [&](const MergedInput& input) { return input.info.mode() != mode; });
  if (other == inputs.end()) {
    merged.info.measure().mode = mode;
    return;
  }
  const auto is_of_tasks = [](const MergedInput& input) {
    return input.info.measure().is_task_time();
  };
  if (const auto tasks = std::ranges::find_if(inputs, is_of_tasks); tasks != inputs.end()) {
    throw Error(
        "cannot merge {} with {}: task time and thread time don't add up. {}, or open them apart.",
        tasks->name, std::ranges::find_if_not(inputs, is_of_tasks)->name, give("mode", "tasks"));
  }
  merged.warnings.emplace_back(fmt::format(
      "{} was recorded in mode {} and {} in mode {}, so their sum mixes two kinds of time.",
      inputs[0].name, name_of(mode), other->name, name_of(other->info.mode())));
}

std::optional<MeasureId> find_column(const Info& info, const Measure& wanted) {
  for (const MeasureId id : info.columns()) {
    if (id != info.shown && info[id] == wanted) return id;
  }
  return std::nullopt;
}

}  // namespace

void merge_measures(const Inputs& inputs, Profile& merged) {
  const bool needs_scale = settle_unit(inputs, merged);
  settle_mode(inputs, merged);
  std::set<std::string_view> dropped;
  for (const auto& [name, info, measures] : inputs) {
    const double scale = needs_scale ? *info.measure().nanoseconds() / 1000 : 1;
    for (size_t i = 0; i < info.measures.size(); ++i) {
      const auto id = static_cast<MeasureId>(i);
      const Measure& own = info[id];
      if (own.is_left_out || measures.contains(id)) continue;
      if (!info.is_further_column(id)) {
        measures[id] = {id == info.shown ? merged.info.shown : merged.info.task_measure(), scale};
      } else if (find_column(info, own) != id) {
        continue;  // of two columns with one name, a user can choose only the first
      } else if (std::ranges::all_of(inputs, [&](const MergedInput& input) {
                   return find_column(input.info, own).has_value();
                 })) {
        const MeasureId column = merged.info.add(own);
        for (const MergedInput& input : inputs)
          input.measures[*find_column(input.info, own)] = {column};
      } else {
        dropped.insert(own.mode_name());
      }
    }
  }
  for (const std::string_view column : dropped)
    merged.warnings.emplace_back(
        fmt::format("not all inputs have {} alike, so it was left out.", column));
}

}  // namespace truestack
