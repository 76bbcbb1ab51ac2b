#pragma once

#include "sending/otlp_settings.h"

namespace truestack {

// What a response means for the request. Its words are free of secrets.
struct OtlpAnswer {
  enum class Verdict : uint8_t { Taken, TryAgain, TooLarge, Refused };

  Verdict verdict = Verdict::Refused;
  // Why it was not taken, and the remedy. If it was, any message of the backend's, in brackets.
  std::string words;
  uint64_t rejected_profiles = 0;
};

OtlpAnswer understand(const HttpResponse& response, const OtlpSettings& settings);

}  // namespace truestack
