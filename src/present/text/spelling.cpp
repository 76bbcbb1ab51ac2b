#include "present/text/spelling.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <filesystem>

#include "analysis/code/markers.h"
#include "analysis/code/origin.h"
#include "base/quantity.h"
#include "base/text.h"
#include "base/text_fields.h"

namespace truestack {
namespace {

// "0.004", "1.25", "48.1", "12,345"
std::string spell_seconds(double nanoseconds) {
  const double seconds = nanoseconds / 1e9;
  const double size = std::abs(seconds);
  if (!(size < 100)) return spell_number({}, seconds);
  return fmt::format("{:.{}f}", seconds, 1 + (size < 10 ? 1 : 0) + (size < 1 ? 1 : 0));
}

}  // namespace

std::string spell_share(double part, double whole) {
  if (part == 0 || whole == 0) return "0%";
  const double percent = 100 * part / whole;
  return percent > 0 && percent < 0.05 ? "<0.1%" : fmt::format("{:.1f}%", percent);
}

std::string spell_time(int64_t nanoseconds) {
  return format_duration(static_cast<double>(nanoseconds));
}

std::string spell_number(const Measure& measure, double weight) {
  constexpr double kLargestCount = 1e19;
  if (measure.nanoseconds() && measure.is_task_time())
    return spell_seconds(weight * *measure.nanoseconds()) + " task-s";
  if (measure.nanoseconds()) return format_duration(weight * *measure.nanoseconds());
  if (measure.unit.is_percent()) return fmt::format("{:.2f}%", weight);
  if (measure.unit.is_bytes()) return format_bytes(weight);
  const double size = std::abs(weight);
  if (!(size < kLargestCount) || (size < 100 && size != std::round(size)))
    return fmt::format("{:.3g}", weight);
  return (weight < 0 ? "-" : "") + format_count(static_cast<uint64_t>(std::round(size)));
}

std::string spell_amount(const Measure& measure, double weight) {
  if (measure.nanoseconds() && measure.is_task_time())
    return spell_seconds(weight * *measure.nanoseconds()) + " task-seconds";
  const std::string number = spell_number(measure, weight);
  return measure.nanoseconds() || measure.unit.is_percent() || measure.unit.is_bytes()
             ? number
             : number + " " + printable(measure.unit.name());
}

std::string_view title_of(Mode mode) {
  constexpr std::array kTitles{"Total",
                               "On CPU",
                               "Holding the GIL",
                               "Waiting for the GIL",
                               "Handling an exception",
                               "In tasks",
                               "Peak",
                               "Held",
                               "Allocated",
                               "Touched for the first time"};
  return kTitles.at(static_cast<size_t>(mode));
}

std::string spell_path(const std::string& path, int32_t line) {
  std::error_code ignored;
  static const std::string here = std::filesystem::current_path(ignored).string() + "/";
  const bool is_inside = here.size() > 2 && path.starts_with(here);
  const std::string text = printable(is_inside ? path.substr(here.size()) : path);
  return line == kUnknown || path.empty() ? text : fmt::format("{}:{}", text, line);
}

std::string last_of_path(const std::string& path) {
  const size_t slash = path.rfind('/');
  if (slash == 0 || slash == std::string::npos) return path;
  return path.substr(path.rfind('/', slash - 1) + 1);
}

std::string spell_command(const std::string& command, size_t width) {
  constexpr size_t kLongestCommand = 200;
  return cut_end(printable(command), std::min(width, kLongestCommand));
}

Label label_of(const Stacks& stacks, FunctionId id, std::optional<int32_t> line) {
  const Function& function = stacks[id];
  const int32_t shown_line = line.value_or(function.line);
  const std::string& name = stacks[function.name];
  const std::string& file = stacks[function.file];
  Label label{name.empty() ? "[unnamed]" : printable(name), spell_path(file, shown_line)};
  if (function.kind == FrameKind::Marker && file.empty())
    label.place = meaning_of_marker(stacks, function);
  // Where Python or a library is installed says little, and is the same on many rows.
  const Origin origin = origin_of(stacks, function);
  const std::string_view end =
      origin.kind == Origin::Kind::Native ? base_name(origin.path) : origin.path;
  if (origin.is_library() && file.starts_with('/') && end.size() < file.size())
    label.short_place = spell_path(fmt::format("…/{}", end), shown_line);
  return label;
}

std::string spell_frame(const Stacks& stacks, FrameId id) {
  const Frame& frame = stacks[id];
  const Function& function = stacks[frame.function];
  std::string name = label_of(stacks, frame.function).name;
  if (function.file == StringId::None) return name;
  return fmt::format("{} ({})", name,
                     spell_path(std::string(base_name(stacks[function.file])), frame.line));
}

std::string fit(const Label& label, const Terminal& terminal, size_t width, size_t name_width) {
  constexpr size_t kGap = 2;
  constexpr size_t kShortestPlace = 12;
  if (label.name.empty()) return cut_start(label.place, width);
  std::string name = cut_end(label.name, width);
  const size_t used = display_width(name);
  const size_t start = std::max(used, name_width) + kGap;
  const std::string& place = label.shortest_place();
  if (place.empty() || start + std::min(kShortestPlace, place.size()) > width) return name;
  return name.append(start - used, ' ') + terminal.dim(cut_start(place, width - start));
}

std::string wrap_pieces(const std::vector<std::string>& pieces, size_t width,
                        std::string_view prefix) {
  std::string done;
  std::string line;
  width -= prefix.size();
  for (const std::string& piece : pieces) {
    if (!line.empty() && display_width(line) + 1 + display_width(piece) > width)
      done += fmt::format("{}{}\n", prefix, std::exchange(line, ""));
    line += (line.empty() ? "" : " ") + cut_start(piece, width);
  }
  return line.empty() ? done : done + fmt::format("{}{}\n", prefix, line);
}

std::string wrap(std::string_view text, size_t width, std::string_view prefix) {
  std::vector<std::string> words;
  while (!text.empty()) words.emplace_back(take_until(text, ' '));
  return wrap_pieces(words, width, prefix);
}

std::string wrap_bold(std::string_view text, const Terminal& terminal) {
  std::string lines = wrap(text, terminal.width);
  if (lines.empty()) return lines;
  lines.pop_back();
  return terminal.bold(lines) + "\n";
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) text.append(&part == parts.data() ? "" : separator) += part;
  return text;
}

namespace {

std::string as_option(const Remedy& remedy) {
  using enum Remedy::Action;
  const auto& [action, name, value] = remedy;
  const bool is_short = name == "output" || name == "format" || name == "duration";
  const std::string option = is_short ? "-" + name.substr(0, 1) : "--" + name;
  if (action == Choose) return "choose " + value + " with " + option;
  if (action == List) return name == "function" ? "'report -n 0'" : "'report --by " + name + "'";
  if (action == BeRoot) return "run truestack with sudo";
  const std::string given = value.empty() ? option : option + " " + value;
  if (action == Give) return "add " + given;
  return action == LeaveOut ? "leave out " + given : given;
}

}  // namespace

std::string worded(const Notice& notice) { return notice.worded(as_option); }

}  // namespace truestack
