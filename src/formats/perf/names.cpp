#include "formats/perf/names.h"

#include <fmt/core.h>

#include "base/text_fields.h"

namespace truestack::perf {
namespace {

bool is_generated(std::string_view object) {
  const std::string_view name = base_name(object);
  return object.starts_with("[JIT]") || (name.starts_with("perf-") && name.ends_with(".map")) ||
         (name.starts_with("jitted-") && name.ends_with(".so"));
}

}  // namespace

FunctionId function_of(Stacks& stacks, std::string_view symbol, std::string_view object,
                       bool in_kernel) {
  constexpr std::string_view kPython = "py::";
  if (symbol.starts_with(kPython)) {
    // A second pair of colons means a C++ or Rust namespace called `py`.
    const std::string_view rest = symbol.substr(kPython.size());
    const size_t colon = rest.find(':');
    if (colon != std::string_view::npos && !rest.substr(colon).starts_with("::")) {
      return stacks.intern(Function{FrameKind::Python, stacks.intern(rest.substr(0, colon)),
                                    stacks.intern(rest.substr(colon + 1))});
    }
  }
  Function function{FrameKind::Native, stacks.intern(symbol)};
  if (in_kernel || object.starts_with("[kernel")) function.kind = FrameKind::Kernel;
  if (is_generated(object)) {
    function.kind = FrameKind::Jit;
  } else if (object != kNoName) {
    function.file = stacks.intern(object);
  }
  return stacks.intern(function);
}

FrameId unnamed_frame(Stacks& stacks, uint64_t address, std::string_view object, bool in_kernel) {
  const FunctionId function = function_of(stacks, fmt::format("{:#x}", address), object, in_kernel);
  return stacks.intern(Frame{.function = function, .address = address});
}

std::string plain_event_name(std::string_view event) {
  const auto are_modifiers = [](std::string_view text) {
    return text.find_first_not_of("ukhpPGHSDIWeb") == std::string_view::npos;
  };
  if (const size_t slash = event.find('/'); slash != std::string_view::npos) {
    const bool is_core =
        event.starts_with("cpu/") || event.starts_with("cpu_") || event.starts_with("armv");
    const std::string_view inside = event.substr(slash + 1, event.find('/', slash + 1) - slash - 1);
    const std::string_view first = inside.substr(0, inside.find(','));
    const bool is_setting = first.find('=') != std::string_view::npos;
    if (is_core && is_setting) return std::string(event.substr(0, event.rfind('/') + 1));
    event = is_setting || first.empty() ? event.substr(0, slash) : first;
  }
  const size_t colon = event.rfind(':');
  if (colon != std::string_view::npos && are_modifiers(event.substr(colon + 1)))
    event = event.substr(0, colon);
  return std::string(event == "cpu-cycles" ? "cycles" : event);
}

}  // namespace truestack::perf
