#include "present/page/waits.h"

#include <bit>

#include "analysis/selection/sieve.h"
#include "analysis/waits/places.h"
#include "model/numbering.h"

namespace truestack {

bool is_waiting(const Sample& sample, const Info& info) {
  const ThreadState state = sample.state;
  const bool knows_cpu = state.knows(StateBit::OnCpu);
  if (info[sample.measure].is_task_time() && !knows_cpu) return false;
  return state.is(StateBit::WaitsForGil) || sample.wait == WaitReason::Cpu ||
         (knows_cpu && !state.is(StateBit::OnCpu));
}

void write_waits(const std::vector<Sample>& samples, const Selection& selection,
                 const std::vector<StackId>& order, CodeTables& code, Payload& payload) {
  Stacks& stacks = code.stacks();
  std::vector<uint32_t> reasons(stacks.stack_count());  // a bit for each
  for (const Sample& sample : samples) {
    if (is_waiting(sample, selection.profile.info))
      reasons[index_of(sample.stack)] |= 1U << static_cast<unsigned>(sample.wait);
  }
  std::vector<Tally::Row> waits;
  std::vector<uint64_t> steps;  // in `order`, from the row before
  for (size_t i = 0, last = 0; i < order.size(); ++i) {
    for (uint32_t rest = reasons[index_of(order[i])]; rest != 0; rest &= rest - 1) {
      waits.push_back(
          {{.stack = order[i], .wait = static_cast<WaitReason>(std::countr_zero(rest))}});
      steps.push_back(i - std::exchange(last, i));
    }
  }
  payload.add_integers("waitStackStep", steps);

  PlaceFinder finder(stacks);
  Numbering<FunctionId, int32_t, WaitReason, bool> places;
  uint32_t written = 0;
  JsonWriter& json = payload.json().key("waitPlaces").begin_array();
  const auto place_of = [&](const Tally::Row& row) {
    const std::string_view excuse = excuse_for(stacks, row.stack, row.wait);
    const FrameId id = excuse.empty() ? finder.frame_of(row.stack) : FrameId::None;
    const uint32_t place =
        places.number(stacks[id].function, stacks[id].line, row.wait, excuse.empty());
    if (place < written) return place;
    json.begin_object().field("wait", name_of(row.wait)).field("frame", code.number(id));
    json.field("cause", cause_of_wait(stacks, selection.findings, stacks[id], row.wait));
    json.field("excuse", excuse).end_object();
    return written++;
  };
  payload.add_integers("waitPlace", waits, place_of);
  if (!waits.empty()) Sieve(stacks, {.fold_libraries = true}).sift(waits);
  payload.add_integers("waitFoldedPlace", waits, place_of);
  json.end_array();
}

}  // namespace truestack
