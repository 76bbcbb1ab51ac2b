#pragma once

#include "app/files/destination.h"

namespace truestack {

struct CountRequest {
  std::vector<std::string> command;
  SaveOptions save;
  bool keeps_randomness = false;
  bool keeps_root = false;
};

// Runs the command under the counter. It changes our own environment, to hand that down.
Outcome count(const CountRequest& request, const Listener& listener);

}  // namespace truestack
