#include "formats/transform/mode_selection.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/quantity.h"

namespace truestack {

Mode ModeSelection::recorded_mode() {
  if (!recorded_) recorded_ = profile_.info.mode;
  // Every time, because a reader may set the whole Info anew.
  if (mode_ != Mode::Wall) profile_.info.mode = mode_;
  return *recorded_;
}

void ModeSelection::add_sample(const Sample& sample) {
  const Mode recorded = recorded_mode();
  if (mode_ == Mode::Wall ? with_tasks_ || recorded == Mode::Tasks : mode_ == recorded) {
    ForwardingSink::add_sample(sample);
    return;
  }
  const auto bit = required_bit(mode_);
  if (bit && !sample.state.knows(*bit) && !sample.state.is(StateBit::TaskTime)) {
    unknown_ += sample.count;
    return;
  }
  if (mode_keeps(mode_, sample.state)) {
    ForwardingSink::add_sample(sample);
  } else if (mode_ == Mode::Wall) {
    has_left_out_tasks_ = true;
  }
  known_ += sample.count;
}

void ModeSelection::conclude(std::string_view input_name) {
  const Mode recorded = recorded_mode();
  if (has_left_out_tasks_) {
    profile_.warnings.push_back(fmt::format(
        "the asyncio tasks in {} were left out. --mode tasks selects them.", input_name));
  }
  if (mode_ == Mode::Wall || mode_ == recorded) return;
  if (profile_.call_graph || (known_ == 0 && unknown_ > 0)) {
    throw Error(fmt::format(
        "{} doesn't hold the state that --mode {} selects. Leave --mode out, or record again with "
        "'truestack record{}'.",
        input_name, name_of(mode_), mode_ == Mode::Tasks ? " --tasks" : ""));
  }
  if (unknown_ > 0 && mode_ != Mode::Tasks) {
    profile_.warnings.push_back(
        fmt::format("{} has {} without the state that --mode {} selects, which were left out.",
                    input_name, format_count(unknown_, "sample", "samples"), name_of(mode_)));
  }
  if (recorded != Mode::Wall) {
    profile_.warnings.push_back(
        fmt::format("{} holds only the samples of mode {}, so --mode {} selects among those.",
                    input_name, name_of(recorded), name_of(mode_)));
  }
}

}  // namespace truestack
