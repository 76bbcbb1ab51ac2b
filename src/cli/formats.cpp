#include "cli/formats.h"

#include <fmt/core.h>

#include <array>
#include <filesystem>

#include "base/error.h"
#include "formats/collapsed/collapsed.h"
#include "formats/truestack/truestack.h"

namespace truestack {
namespace {

constexpr std::array kFormats{
    Format{"truestack", ".truestack", looks_like_truestack, read_truestack, make_truestack_writer,
           true},
    Format{"collapsed", ".collapsed .folded", nullptr, nullptr, make_collapsed_writer},
};

bool has_extension(const Format& format, std::string_view path) {
  const std::string extension = std::filesystem::path(path).extension();
  return !extension.empty() &&
         fmt::format("{} ", format.extensions).find(extension + " ") != std::string::npos;
}

}  // namespace

const Format& choose_output_format(std::string_view name, std::string_view path) {
  std::string names;
  for (const Format& format : kFormats) {
    if (format.make_writer == nullptr) continue;
    if (name.empty() ? has_extension(format, path) : name == format.name) return format;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", format.name);
  }
  if (name.empty())
    throw Error(fmt::format("'{}' doesn't tell the format. Add -f with one of: {}.", path, names));
  throw Error(fmt::format("cannot write the format '{}'. Choose one of: {}.", name, names));
}

void read_profile(const std::string& path, Profile& profile, Sink& sink) {
  constexpr size_t kSniffBytes = 64 * 1024;
  Input input(path);
  for (const Format& format : kFormats) {
    if (format.read == nullptr || !format.recognise(input.peek(kSniffBytes))) continue;
    profile.format = format.name;
    format.read(input, profile, sink);
    return;
  }
  throw Error(fmt::format("{} is not a profile in a format that truestack reads.", input.name()));
}

}  // namespace truestack
