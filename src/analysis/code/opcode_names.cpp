#include "analysis/code/opcode_names.h"

#include <set>

#include "analysis/code/opcode_tables.h"
#include "base/text_fields.h"

namespace truestack {
namespace {

// "3.14.2t" gives "3.14".
std::string_view minor_version(std::string_view version) {
  return version.substr(0, version.find_first_not_of("0123456789", version.find('.') + 1));
}

std::string_view only_version(const Profile& profile) {
  std::set<std::string_view> versions;
  for (uint32_t i = 1; i < profile.processes.size(); ++i)
    versions.insert(minor_version(profile.stacks[profile.processes[ProcessId{i}].python_version]));
  versions.erase("");
  return versions.size() == 1 ? *versions.begin() : "";
}

}  // namespace

OpcodeNames::OpcodeNames(const Profile& profile) : OpcodeNames(only_version(profile)) {}

OpcodeNames::OpcodeNames(std::string_view python_version) {
  for (const auto& [version, names] : kOpcodeTables) {
    if (version == minor_version(python_version)) names_ = split_fields(names, ' ');
  }
}

std::optional<std::string_view> OpcodeNames::operator[](int32_t opcode) const {
  const auto index = static_cast<size_t>(opcode);
  if (index >= names_.size() || names_[index] == "-") return std::nullopt;
  return names_[index];
}

}  // namespace truestack
