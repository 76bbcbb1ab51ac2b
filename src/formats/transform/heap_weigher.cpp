#include "formats/transform/heap_weigher.h"

namespace truestack {

void HeapWeigher::start() {
  has_started_ = true;
  for (const MeasureId id : profile_.info.columns()) {
    const Mode mode = profile_.info[id].mode;
    if (is_of_memory(mode)) measures_.push_back(id);
    if (is_of_a_moment(mode) && !ledger_) ledger_.emplace(profile_, range_);
  }
}

void HeapWeigher::add_heap(const HeapChange& change) {
  if (!has_started_) start();
  if (profile_.info.has_heap()) next_.add_heap(change);
  if (ledger_) ledger_->add(change);
  if (!range_.contains(change.time_ns)) return;
  for (const MeasureId id : measures_) {
    if (const auto sample = as_sample(change, profile_.info[id].mode, id))
      next_.add_sample(*sample);
  }
}

void HeapWeigher::conclude() {
  if (!ledger_) return;
  ledger_->conclude();
  for (const MeasureId id : measures_) {
    const Mode mode = profile_.info[id].mode;
    if (!is_of_a_moment(mode)) continue;
    profile_.info[id].moment_ns = ledger_->time_of(mode);
    ledger_->weigh(mode, id, next_);
  }
}

void HeapAsSamples::add_sample(const Sample& sample) {
  if (!replaces_time()) writer_.add_sample(sample);
}

void HeapAsSamples::add_loss(const Loss& loss) {
  if (!replaces_time()) writer_.add_loss(loss);
}

void HeapAsSamples::add_heap(const HeapChange& change) {
  if (has_room()) changes_.add_heap(change);
}

void HeapAsSamples::finish() {
  Info& info = profile_.info;
  if (!info.heap || !has_room()) {
    writer_.finish();
    return;
  }
  struct Restorer {
    ~Restorer() { changed = std::move(original); }

    Info& changed;
    Info original;
  } restorer{info, info};
  if (const std::optional<Mode> only = opening_mode(info)) {
    for (Measure& measure : info.measures) measure.is_left_out = true;
    info.shown = info.add_memory_measure(*only);
  } else {
    for (const Mode mode : kMemoryModes) {
      if (info.heap->has(mode)) info.add_memory_measure(mode);
    }
  }
  info.heap->is_left_out = true;
  HeapWeigher weigher(profile_, {}, writer_);
  changes_.replay(weigher, "");
  weigher.conclude();
  writer_.finish();
}

}  // namespace truestack
