#pragma once

#include <cstdint>
#include <string_view>

// The field numbers of opentelemetry.proto.profiles.v1development, by message. A ProfilesData and
// an ExportProfilesServiceRequest have the same ones.
namespace truestack::otlp {

namespace top {
enum : uint8_t { kResourceProfiles = 1, kDictionary };
}
namespace resource_profiles {
enum : uint8_t { kResource = 1, kScopeProfiles };
}
namespace resource {
enum : uint8_t { kAttributes = 1 };
}
namespace scope_profiles {
enum : uint8_t { kScope = 1, kProfiles };
}
namespace scope {
enum : uint8_t { kName = 1, kVersion };
}
namespace dictionary {
enum : uint8_t { kMappings = 1, kLocations, kFunctions, kLinks, kStrings, kAttributes, kStacks };
}
namespace profile {
enum : uint8_t { kSampleType = 1, kSamples, kStartTime, kDuration, kPeriodType, kPeriod, kId };
}
namespace value_type {
enum : uint8_t { kType = 1, kUnit };
}
namespace sample {
enum : uint8_t { kStack = 1, kAttributes, kLink, kValues, kTimes };
}
namespace stack {
enum : uint8_t { kLocations = 1 };
}
namespace location {
enum : uint8_t { kMapping = 1, kAddress, kLines, kAttributes };
}
namespace function {
enum : uint8_t { kName = 1, kSystemName, kFile, kStartLine };
}
namespace mapping {
enum : uint8_t { kStart = 1, kLimit, kOffset, kFile };
}
// Of a KeyValue, whose key is a string, and of a KeyValueAndUnit, whose key is an index.
namespace attribute {
enum : uint8_t { kKey = 1, kValue, kKeyIndex };
}
namespace any_value {
enum : uint8_t { kString = 1, kInteger = 3, kStringIndex = 8 };
}

constexpr std::string_view kPidKey = "process.pid";
constexpr std::string_view kParentPidKey = "process.parent_pid";
constexpr std::string_view kTidKey = "thread.id";
constexpr std::string_view kThreadNameKey = "thread.name";
constexpr std::string_view kFrameTypeKey = "profile.frame.type";
// There is no frame type for a marker, so it has Python's, and this attribute beside it.
constexpr std::string_view kFrameKindKey = "truestack.frame.kind";
constexpr std::string_view kMarkerKind = "marker";

}  // namespace truestack::otlp
