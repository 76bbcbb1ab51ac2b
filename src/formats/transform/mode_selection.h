#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/profile.h"
#include "model/sink.h"

namespace truestack {

// Applies a choice of mode to a file that is being read: it settles which measure is shown, and
// passes on the samples that were asked for. A file may hold only one mode's samples already, or
// not know the state that is asked for, and neither may pass for an empty answer. For a mode of
// memory it adds the measure, and a HeapWeigher must follow. Throws Error.
class ModeSelection final : public ForwardingSink {
 public:
  ModeSelection(ModeChoice choice, std::string input_name, Profile& profile, Sink& next);

  // The time is then passed on beside the heap's changes, and a mode of memory only says what the
  // profile opens in.
  void let_sink_weigh_heap() { sink_weighs_heap_ = true; }

  void add_sample(const Sample& sample) override;
  void add_memory(const MemoryReading& reading) override;
  void add_loss(const Loss& loss) override;
  void add_heap(const HeapChange& change) override;

  // After the reader is done.
  void conclude();

 private:
  std::optional<MeasureId> find_measure() const;
  void show(MeasureId measure);
  [[noreturn]] void refuse_memory_mode() const;
  void offer_heap();
  void choose_early();
  void note_new_measures();
  void list_modes();
  void warn_of_left_out();

  ModeChoice choice_;
  std::optional<Mode> mode_;  // that the choice names
  std::string input_name_;
  Profile& profile_;
  std::vector<Measure> offered_;  // as the reader gave them
  MeasureId default_{};
  std::vector<Mode> heap_modes_;  // that the file's changes can give
  bool sink_weighs_heap_ = false;
  std::optional<Mode> opens_in_;  // that the choice named, if so
  bool passes_heap_ = false;
  bool has_chosen_ = false;
  std::optional<StateBit> bit_;  // that narrows the measure
  uint32_t known_states_ = 0;
  uint64_t known_ = 0;
  uint64_t unknown_ = 0;
  bool has_left_out_tasks_ = false;
};

}  // namespace truestack
