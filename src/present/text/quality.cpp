#include "present/text/quality.h"

#include <fmt/core.h>

#include "base/quantity.h"
#include "base/text.h"
#include "present/text/spelling.h"

namespace truestack {

namespace {

std::string spell_rate(const Info& info, double reached, double asked) {
  // A CPU timer can't fire more often, so falling short is no sign of trouble.
  if (info.engine == "timer" && reached < 0.95 * asked)
    return format_rate(reached) + " (the kernel's tick)";
  return fmt::format("{} of {}", format_rate(reached), format_rate(asked));
}

std::vector<std::string> describe_memory_sampling(const Info& info) {
  if (info.mode() == Mode::Growth || !info.heap) return {};
  const auto size = [](uint64_t bytes) { return format_bytes(static_cast<double>(bytes)); };
  return {info.heap->gap_bytes > 1
              ? "a sample for about every " + size(info.heap->gap_bytes) + " allocated"
              : "every allocation",
          size(info.heap->lost_bytes) + " lost"};
}

}  // namespace

std::string spell_loss(const Info& info, const Coverage& coverage) {
  const bool is_bound = !info.engine.empty() && info.mode() != Mode::Wall &&
                        info.mode() != Mode::Cpu && coverage.loss_share > 0;
  return (is_bound ? "up to " : "") + spell_share(coverage.loss_share, 1);
}

std::vector<std::string> describe_quality(const Info& info, const Coverage& coverage) {
  if (info.measure().is_memory()) return describe_memory_sampling(info);
  const Quality& quality = info.quality;
  std::vector<std::string> parts;
  if (!info.engine.empty()) parts.push_back("engine " + printable(info.engine));
  if (const auto rate = info.reached_rate(); rate && info.period_ns() > 0) {
    parts.push_back(spell_rate(info, *rate, 1e9 / static_cast<double>(*info.period_ns())));
  }
  if (quality.observations) {
    const auto made = static_cast<double>(*quality.observations);
    parts.push_back(format_count(*quality.observations, "sample", "samples"));
    if (quality.lost) parts.push_back(spell_loss(info, coverage) + " lost");
    if (quality.unsure)
      parts.push_back(spell_share(static_cast<double>(*quality.unsure), made) + " unsure");
    if (quality.truncated)
      parts.push_back(spell_share(static_cast<double>(*quality.truncated), made) + " truncated");
  }
  if (coverage.share_with_stacks && quality.kernel_cpu_ns) {
    parts.push_back(fmt::format("stacks for {} of the {} of CPU time used",
                                spell_share(*coverage.share_with_stacks, 1),
                                format_duration(static_cast<double>(*quality.kernel_cpu_ns))));
  }
  if (quality.stops > 0U && quality.stopped_ns) {
    const auto stopped = static_cast<double>(*quality.stopped_ns);
    parts.push_back(fmt::format("stopped for {} ({} a time)", format_duration(stopped),
                                format_duration(stopped / static_cast<double>(*quality.stops))));
  }
  return parts;
}

std::string render_memory_quality(const Info& info, const Terminal& terminal) {
  if (!info.heap || !info.heap->has_blocks) return "";
  return wrap("Memory: " + join(describe_memory_sampling(info), ", "), terminal.width);
}

std::string render_quality(const Info& info, const Coverage& coverage, const Terminal& terminal,
                           size_t fewest_parts) {
  std::vector<std::string> parts = describe_quality(info, coverage);
  if (parts.size() < fewest_parts) return "";
  for (size_t i = 0; i + 1 < parts.size(); ++i) parts[i] += ',';
  parts.insert(parts.begin(), "Quality:");
  return "\n" + wrap_pieces(parts, terminal.width);
}

}  // namespace truestack
