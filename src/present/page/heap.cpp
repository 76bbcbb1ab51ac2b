#include "present/page/heap.h"

#include "formats/transform/heap_weigher.h"
#include "present/json/json_values.h"
#include "present/text/quality.h"

namespace truestack {

std::vector<Mode> heap_modes_of(const Info& info) {
  std::vector<Mode> modes;
  for (const Mode mode : kMemoryModes) {
    if (info.has_heap() && info.heap->has(mode) && !info.measure().is_memory())
      modes.push_back(mode);
  }
  return modes;
}

void write_heap(const HeapGrid& grid, const Info& info, Payload& payload) {
  JsonWriter& json = payload.json().key("heap").begin_object();
  json.field("stepNs", grid.step_ns).field("lastNs", grid.last_ns);
  json.field("held", grid.held).field("heldNs", grid.held_ns);
  if (const std::optional<Mode> mode = opening_mode(info)) json.field("opensIn", name_of(*mode));
  json.key("quality").begin_object();
  for (const Mode mode : heap_modes_of(info)) {
    Info weighed = info;
    weighed.measure() = {.unit = Unit("bytes"), .mode = mode};
    write_array(json, name_of(mode), describe_quality(weighed, {}));
  }
  json.end_object().end_object();

  payload.add_integers("accountIsMarker", grid.accounts, [](auto each) { return each.is_marker; });
  payload.add_integers("rowAccount", grid.rows, [](const auto& row) { return row.account; });
  payload.add_integers("rowKind", grid.rows, [](const auto& row) { return row.kind; });
  payload.add_integers("rowBorn", grid.rows, [](const auto& row) { return row.born; });
  payload.add_integers("rowBytes", grid.rows, [](const auto& row) { return row.bytes; });
  const auto add = [&](std::string_view name, auto field) {
    payload.add_integers(name, grid.steps, [&](const auto& step) { return step.*field; });
  };
  add("stepNumber", &HeapGrid::Step::number);
  add("stepPeak", &HeapGrid::Step::peak);
  add("stepEnd", &HeapGrid::Step::end);
  add("stepPeakNs", &HeapGrid::Step::peak_ns);
  add("stepPeakBytes", &HeapGrid::Step::peak_bytes);
  add("stepEndBytes", &HeapGrid::Step::end_bytes);
  add("stepStartsAtPeak", &HeapGrid::Step::starts_at_peak);
  add("stepEndsAtPeak", &HeapGrid::Step::ends_at_peak);
}

}  // namespace truestack
