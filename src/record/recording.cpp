#include "record/recording.h"

#include "source/keeper.h"

namespace truestack {

// A sample of a waiting thread reaches the sink only when the wait ends, and the process or its
// files may be gone by then.
void Recording::ask_for_source(pid_t pid, std::vector<Sighting>& new_code) const {
  for (const Sighting& each : new_code) {
    if (options.source) options.source->note_function(pid, each.file, each.function, each.shape);
  }
  new_code.clear();
}

}  // namespace truestack
