#pragma once

#include "app/recording/record.h"

namespace truestack {

// A request with all that can be settled before the target is touched.
struct RecordJob : SamplingPlan {
  // Backends want CPU time, and Elastic refuses all else.
  Mode sent_mode() const { return request.sampling.mode ? mode : Mode::Cpu; }

  const RecordRequest& request;
  const Listener& listener;
  SaveOptions file;  // in a folder, without a path
};

Outcome record_always_on(const RecordJob& job);

}  // namespace truestack
