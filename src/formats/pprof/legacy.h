#pragma once

#include "formats/io/input.h"

namespace truestack {

// Throws Error if the unread input is in one of pprof's formats from before profile.proto, which
// gperftools still writes. They hold only addresses, and resemble formats that we do read.
void refuse_legacy_pprof(Input& input);

}  // namespace truestack
