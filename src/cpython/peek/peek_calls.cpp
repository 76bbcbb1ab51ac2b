#include "cpython/peek/peek_calls.h"

namespace truestack {
namespace {

constexpr int kRoundsPerWatch = 3;
constexpr int kRoundsInFastLoop = 8;
constexpr size_t kTurnsPerRound = 6;
constexpr size_t kMostLooksInARow = 4;
constexpr size_t kMostHiddenFrames = 4;
constexpr size_t kMostRecords = 64 * 1024;

// A fast loop now and then shows even a true callee under another line.
constexpr uint64_t kTruePerStray = 20;

// Of a call that is not proven, before it is believed.
constexpr uint32_t kLeastSightings = 3;

int32_t line_of(const PythonFrame& frame) { return frame.code->code.line_at(frame.unit); }

}  // namespace

bool CallJudge::confirms(std::span<const PythonFrame> call, bool is_steady) {
  if (!is_steady) return record_of(call).is_proven;
  Record& record = watched(call);
  return record.is_proven || (++record.sightings >= kLeastSightings && !record.recurs &&
                              record.elsewhere * kTruePerStray <= record.at_line);
}

bool CallJudge::is_usual(std::span<const PythonFrame> call) {
  const uint32_t of_any_callee = ++record_of(call.front(), 0).sightings;
  const uint32_t sightings = ++record_of(call).sightings;
  return sightings >= kLeastSightings && sightings * kTruePerStray >= of_any_callee;
}

bool CallJudge::is_no_stranger(std::span<const PythonFrame> call) {
  const uint32_t of_any_callee = ++record_of(call.front(), 0).sightings;
  const uint32_t sightings = ++record_of(call).sightings;
  return sightings >= kLeastSightings || of_any_callee - sightings < kLeastSightings;
}

CallJudge::Record& CallJudge::record_of(std::span<const PythonFrame> call) {
  return record_of(call.front(), call.back().code->code.function_key());
}

CallJudge::Record& CallJudge::record_of(const PythonFrame& caller, uint64_t callee_key) {
  if (records_.size() == kMostRecords) records_.clear();
  return records_[hash_values(caller.code->code.function_key(), line_of(caller), callee_key)];
}

CallJudge::Record& CallJudge::watched(std::span<const PythonFrame> call) {
  Record& record = record_of(call);
  if (record.is_proven || call.size() > kMostHiddenFrames + 2) return record;
  bool is_still = true;
  for (int i = 0; i < (record.recurs ? kRoundsInFastLoop : kRoundsPerWatch); ++i) {
    const Round round = look(call, record);
    if (!round.has_seen_callee && !round.has_seen_line) return record;
    is_still = is_still && round.has_seen_callee && !round.has_left_line;
    if (!is_still && record.recurs) return record;
  }
  record.is_proven = is_still;
  return record;
}

CallJudge::Round CallJudge::look(std::span<const PythonFrame> call, Record& record) {
  const PythonFrame& caller = call.front();
  looks_.clear();
  bytes_.resize((kTurnsPerRound + 1) * (call.size() + kMostLooksInARow) * layout_.frame_size);
  for (size_t turn = 0; turn < kTurnsPerRound; ++turn) {
    // Looking slows the thread, which soon falls into step with any even pace.
    for (size_t i = 1 + pace_() % kMostLooksInARow; i != 0; --i) plan_look(caller);
    for (const PythonFrame& frame : call.subspan(1)) plan_look(frame);
  }
  plan_look(caller);
  memory_.read_all(looks_);

  Round round;
  bool was_elsewhere = false;
  for (size_t at = 0; at < looks_.size(); ++at) {
    if (looks_[at].from.start != caller.address) continue;
    const auto line = line_in(at, caller);
    const bool is_on_line = line == line_of(caller);
    record.recurs = record.recurs || (is_on_line && was_elsewhere);
    was_elsewhere = was_elsewhere || (!is_on_line && (line || layout_.heap_frames));
    (is_on_line ? round.has_seen_line : round.has_left_line) = true;
    if (at + call.size() >= looks_.size() || !is_linked_in(at + 1, call)) continue;
    round.has_seen_callee = true;
    if (line && line == line_in(at + call.size(), caller))
      ++(is_on_line ? record.at_line : record.elsewhere);
  }
  return round;
}

void CallJudge::plan_look(const PythonFrame& frame) {
  looks_.push_back(
      {{frame.address, layout_.frame_size}, &bytes_.at(looks_.size() * layout_.frame_size)});
}

std::optional<PythonFrame> CallJudge::seen_in(size_t look) const {
  const Transfer& copy = looks_[look];
  if (!copy.done) return std::nullopt;
  return parse_frame(layout_, copy.from.start, {static_cast<const char*>(copy.to), copy.from.size});
}

// Nothing if the frame has ended, or another has its place.
std::optional<int32_t> CallJudge::line_in(size_t look, const PythonFrame& frame) {
  auto seen = seen_in(look);
  if (!seen || seen->address != frame.address || seen->code_address != frame.code_address ||
      !resolve(*seen, layout_, codes_) ||
      (layout_.heap_frames ? !seen->is_executing : has_returned(*seen, layout_)))
    return std::nullopt;
  return line_of(*seen);
}

bool CallJudge::is_linked_in(size_t first_look, std::span<const PythonFrame> call) {
  for (size_t i = 1; i < call.size(); ++i) {
    const auto frame = seen_in(first_look + i - 1);
    if (!frame || frame->previous != call[i - 1].address) return false;
  }
  return line_in(first_look + call.size() - 2, call.back()).has_value();
}

}  // namespace truestack
