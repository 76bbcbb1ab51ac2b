#pragma once

#include <functional>
#include <optional>

#include "app/formats.h"

namespace truestack {

// The filter that samples need before they go to `format`, if the user chose none.
std::optional<Mode> mode_held_by(const Format& format);

// Writes what `produce` streams, and finishes `writer`. What the format can't hold as it is gets
// estimated or left out, and is named in the profile's warnings.
void write_converted(Profile& profile, const Format& format, Sink& writer,
                     const std::function<void(Sink&)>& produce);

}  // namespace truestack
