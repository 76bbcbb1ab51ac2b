#include "present/text/quality.h"

#include <fmt/core.h>

#include "base/quantity.h"
#include "base/text.h"
#include "present/text/spelling.h"

namespace truestack {

std::vector<std::string> describe_quality(const Info& info) {
  const Quality& quality = info.quality;
  std::vector<std::string> parts;
  if (!info.engine.empty()) parts.push_back("engine " + printable(info.engine));
  if (const auto rate = info.reached_rate(); rate && info.period_ns() > 0) {
    parts.push_back(fmt::format("{} of {}", format_rate(*rate),
                                format_rate(1e9 / static_cast<double>(*info.period_ns()))));
  }
  if (quality.observations) {
    const auto made = static_cast<double>(*quality.observations);
    const auto lost = static_cast<double>(quality.lost.value_or(0));
    parts.push_back(format_count(*quality.observations, "sample", "samples"));
    if (quality.lost) parts.push_back(spell_share(lost, made + lost) + " lost");
    if (quality.unsure)
      parts.push_back(spell_share(static_cast<double>(*quality.unsure), made) + " unsure");
    if (quality.truncated)
      parts.push_back(spell_share(static_cast<double>(*quality.truncated), made) + " truncated");
  }
  if (quality.stops == 0) {
    parts.emplace_back("never stopped");
  } else if (quality.stops && quality.stopped_ns) {
    const auto stopped = static_cast<double>(*quality.stopped_ns);
    parts.push_back(fmt::format("stopped for {} ({} a time)", format_duration(stopped),
                                format_duration(stopped / static_cast<double>(*quality.stops))));
  }
  return parts;
}

std::string render_quality(const Info& info, const Terminal& terminal, size_t fewest_parts) {
  std::vector<std::string> parts = describe_quality(info);
  if (parts.size() < fewest_parts) return "";
  for (size_t i = 0; i + 1 < parts.size(); ++i) parts[i] += ',';
  parts.insert(parts.begin(), "Quality:");
  return "\n" + wrap_pieces(parts, terminal.width);
}

}  // namespace truestack
