#include "model/profile.h"

#include <algorithm>

namespace truestack {

MeasureId Info::add(Measure row) {
  measures.push_back(std::move(row));
  return static_cast<MeasureId>(measures.size() - 1);
}

std::vector<MeasureId> Info::columns() const {
  std::vector<MeasureId> ids;
  for (size_t i = 0; i < measures.size(); ++i) {
    const auto id = static_cast<MeasureId>(i);
    if (id == shown || is_further_column(id)) ids.push_back(id);
  }
  return ids;
}

bool Info::has_tasks() const {
  return std::ranges::any_of(
      measures, [](const Measure& each) { return each.is_task_time() && !each.is_left_out; });
}

MeasureId Info::task_measure() {
  const auto found = std::ranges::find_if(measures, &Measure::is_task_time);
  if (found != measures.end()) return static_cast<MeasureId>(found - measures.begin());
  return add({unit(), period_ns(), Mode::Tasks});
}

MeasureId Info::add_memory_measure(Mode mode) {
  return add({.unit = Unit("bytes"), .mode = mode, .gap_bytes = heap ? heap->gap_bytes : 0});
}

void Info::record_in(Mode mode) {
  if (mode == Mode::Tasks) {
    measure().is_left_out = true;
    shown = task_measure();
  }
  measure().mode = mode;
}

std::optional<double> Info::reached_rate() const {
  if (!quality.ticks || duration_ns <= 0) return std::nullopt;
  const double rate = 1e9 * static_cast<double>(*quality.ticks) / static_cast<double>(*duration_ns);
  return period_ns() > 0 ? std::min(rate, 1e9 / static_cast<double>(*period_ns())) : rate;
}

}  // namespace truestack
