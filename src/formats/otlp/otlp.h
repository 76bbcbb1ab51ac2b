#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "formats/io/input.h"
#include "model/profile.h"
#include "model/sink.h"
#include "os/io/output_file.h"

namespace truestack {

using ResourceAttributes = std::map<std::string, std::string>;

// OpenTelemetry profiles in protobuf: a ProfilesData, which is also the body of an export request.
// Each sample type is a measure, and the first that is not empty is shown.
bool looks_like_otlp(std::string_view start);
void read_otlp(Input& input, Profile& profile, Sink& sink);
std::unique_ptr<Sink> make_otlp_writer(Profile& profile, OutputFile& output);

// Each process becomes a resource, with `attributes` beside its own or in their place. `consume`
// gets the whole message when the sink is finished. With a `mode`, only its time is kept.
std::unique_ptr<Sink> make_otlp_encoder(Profile& profile, std::optional<Mode> mode,
                                        ResourceAttributes attributes,
                                        std::function<void(std::string_view)> consume);

}  // namespace truestack
