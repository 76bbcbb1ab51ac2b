#pragma once

#include "record/death_watch.h"
#include "record/ids/interner.h"

namespace truestack {

// What all processes and threads of one recording share. The profile's tables are not among it.
struct Recording {
  Recording(RecordOptions chosen, Profile& profile, Sink& sink)
      : options(std::move(chosen)),
        quality(profile.info.quality),
        warnings(profile.warnings),
        interner(profile, sink, options),
        deaths(options.period_ns) {}

  RecordOptions options;
  Quality& quality;
  std::vector<Notice>& warnings;
  Interner interner;
  DeathWatch deaths;
  bool has_read_python = false;
  int task_readers = 0;  // processes with tasks, which share the time for reading them
};

}  // namespace truestack
