#pragma once

#include "app/files/destination.h"
#include "app/recording/host.h"
#include "app/recording/sampling.h"

namespace truestack {

// With any of these, a recording is saved and sent period by period, and its path is a folder.
struct AlwaysOnOptions {
  std::optional<std::string> every;
  std::optional<std::string> keep;
  std::optional<std::string> otlp;

  bool is_chosen() const { return every || keep || otlp; }
};

struct RecordRequest {
  SamplingOptions sampling;
  SaveOptions save;
  AlwaysOnOptions always_on;
  HostOptions host;
  bool is_quiet = false;  // no remark that the file is saved while the command goes on
};

Outcome record(const RecordRequest& request, const Listener& listener);

// The same for a host, which is told all of it. Returns whether the file was saved.
bool record_for_host(const RecordRequest& request);

}  // namespace truestack
