#include "present/page/payload.h"

#include <fmt/core.h>

#include <array>
#include <bit>

#include "formats/io/compression.h"
#include "present/json/json_values.h"
#include "present/page/viewer.h"
#include "present/text/spelling.h"

namespace truestack {
namespace {

// The policy lets the browser run our one script and the worker that it makes, and fetch nothing.
constexpr std::string_view kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'sha256-{}'; worker-src blob:; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="truestack {}">
<title>truestack</title>
<link rel="icon" href="data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E%3Cpath fill='%23e69f00' d='M0 1h16v4H0zM0 6h11v4H0zM0 11h6v4H0z'/%3E%3C/svg%3E">
<style>{}</style>
<body>
<div class="empty" id="loading">Opening the profile. This takes JavaScript, and the whole file.</div>
<script type="application/octet-stream" id="payload">)";

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  text.reserve(bytes.size() / 3 * 4 + 4);
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view group = bytes.substr(at, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < group.size(); ++i)
      bits |= uint32_t{static_cast<uint8_t>(group[i])} << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i)
      text += i <= group.size() ? kDigits[(bits >> (18 - 6 * i)) & 0x3FU] : '=';
  }
  return text;
}

}  // namespace

void Payload::add_unit(const Measure& measure) {
  const bool is_count =
      !measure.nanoseconds() && !measure.unit.is_percent() && !measure.unit.is_bytes();
  std::string_view timeless = measure.unit.is_bytes() ? "bytes" : "percent";
  if (is_count) timeless = "count";
  json_.key("unit").begin_object().field("notation", measure.nanoseconds() ? "duration" : timeless);
  json_.field("scale", measure.nanoseconds().value_or(1))
      .field("noun", is_count ? measure.unit.name() : "");
  json_.field("isSampleCount", measure.is_bare_count()).end_object();
}

void Payload::add_modes(const std::vector<Mode>& modes) {
  constexpr std::array kLabels{"Wall",  "CPU",  "GIL",  "GIL wait",  "Exception",
                               "Tasks", "Peak", "Held", "Allocated", "Growth"};
  write_objects(json_, "modes", modes, [&](Mode mode) {
    json_.field("name", name_of(mode)).field("label", kLabels.at(static_cast<size_t>(mode)));
    json_.field("totalLabel", mode == Mode::Tasks ? "Summed over all tasks" : title_of(mode));
    json_.field("isOfTasks", mode == Mode::Tasks);
  });
}

void Payload::add_integers(std::string_view name, std::span<const uint64_t> values) {
  uint64_t used_bits = 0;
  for (const uint64_t value : values) used_bits |= value;
  const unsigned width = (static_cast<unsigned>(std::bit_width(used_bits)) + 7) / 8;
  columns_.push_back({std::string(name), values.size(), width});
  for (unsigned byte = 0; byte < width; ++byte) {
    for (const uint64_t value : values) bytes_ += static_cast<char>(value >> (8 * byte));
  }
}

void Payload::add_reals(std::string_view name, std::span<const double> values) {
  add_integers(name, values, [](double value) { return std::bit_cast<uint64_t>(value); });
  columns_.back().is_real = true;
}

void Payload::write_page(OutputFile& output) {
  write_objects(json_, "columns", columns_, [&](const Column& column) {
    json_.field("name", column.name).field("length", column.length);
    json_.field("width", column.width).field("isReal", column.is_real);
  });
  json_.end_object();
  text_ += '\0';

  std::string compressed;
  const auto compressor =
      make_gzip_compressor([&](std::string_view block) { compressed += block; });
  compressor->write(text_);
  compressor->write(bytes_);
  compressor->finish();

  output.write(fmt::format(kHead, base64(kViewerScriptSha256), TRUESTACK_VERSION, kViewerStyle));
  output.write(base64(compressed));
  output.write(fmt::format("</script>\n<script type=\"module\">{}</script>\n", kViewerScript));
}

}  // namespace truestack
