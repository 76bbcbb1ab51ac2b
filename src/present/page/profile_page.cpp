#include <fmt/core.h>

#include <algorithm>

#include "analysis/memory/memory_use.h"
#include "analysis/totals/line_totals.h"
#include "analysis/waits/wait_analysis.h"
#include "base/quantity.h"
#include "formats/common/naming.h"
#include "formats/transform/estimate.h"
#include "formats/transform/sample_log.h"
#include "present/json/json_values.h"
#include "present/page/answer.h"
#include "present/page/filter_words.h"
#include "present/page/heap.h"
#include "present/page/page.h"
#include "present/page/samples.h"
#include "present/page/sources.h"
#include "present/text/quality.h"
#include "present/text/spelling.h"

namespace truestack {
namespace {

void write_graph_lines(const Selection& selection, CodeTables& code, JsonWriter& json) {
  const Stacks& stacks = selection.profile.stacks;
  const auto has_line = [&](const CallGraph::Line& line) { return stacks[line.frame].line > 0; };
  if (std::ranges::none_of(selection.graph()->lines, has_line)) return;
  for (const CallGraph::Line& line : selection.graph()->lines) code.number(line.frame);
  for (const auto& [function, lines] : line_totals(selection)) {
    for (const LineTotal& line : lines) {
      if (line.line < 1) continue;
      json.begin_object().field("fn", code.number(function));
      json.field("file", code.number(line.file, stacks[function].kind)).field("line", line.line);
      json.field("self", line.self).field("total", line.total).end_object();
    }
  }
}

// The flame graph of a call graph is an estimate, but its tables need not be.
void write_graph(const Selection& selection, CodeTables& code, JsonWriter& json) {
  json.key("graph").begin_object().field("total", selection.total);
  write_objects(json, "functions", selection.functions, [&](const CallGraph::Node& node) {
    json.field("fn", code.number(node.function)).field("self", node.self);
    json.field("total", node.total).field("calls", node.calls);
  });
  write_objects(json, "edges", selection.graph()->edges, [&](const CallGraph::Edge& edge) {
    json.field("site", code.number(edge.call_site)).field("callee", code.number(edge.callee));
    json.field("total", edge.total).field("calls", edge.calls);
  });
  json.key("lines").begin_array();
  write_graph_lines(selection, code, json);
  json.end_array().end_object();
}

class PageWriter final : public Sink {
 public:
  PageWriter(Profile& profile, OutputFile& output, PageOptions options)
      : profile_(profile), output_(output), options_(std::move(options)) {}

  // The work waits for the end, so that a recording loses no ticks to it.
  void add_sample(const Sample& sample) override { log_.add_sample(sample); }
  void add_memory(const MemoryReading& reading) override { log_.add_memory(reading); }
  void add_loss(const Loss& loss) override { log_.add_loss(loss); }
  void add_heap(const HeapChange& change) override { log_.add_heap(change); }

  void finish() override {
    CodeTables code(profile_);
    Tally tally(profile_.info, options_.range);
    Filter filter = options_.filter;
    filter.stacks.folds_imports = !profile_.call_graph;
    if (profile_.call_graph) {
      if (filter.stacks.is_empty())
        write_graph(Selection(profile_, tally, filter), code, payload_.json());
      estimate_samples(profile_, log_);
      filter.stacks.hide.emplace_back(kEstimatedMarker);  // the page says so in words
    }
    WaitAnalysis waits(profile_, options_.range, {});
    ForwardingSink sums({&tally, &waits});
    MemoryAnalysis memory(profile_, {&sums});
    const bool sums_up_memory =
        options_.range.is_everything() && filter.threads.empty() && filter.processes.empty();
    log_.replay(sums_up_memory ? static_cast<Sink&>(memory) : sums, "Summing samples");
    Selection selection(profile_, tally, filter);
    selection.findings = waits.conclude(profile_, filter);
    if (sums_up_memory) {
      selection.memory_use = sum_up_memory(profile_, memory.conclude(), filter.stacks,
                                           !heap_modes_of(profile_.info).empty());
    }

    Sieve sieve(profile_, filter);
    const auto replay = [&](Sink& sink) {
      SiftedSink selected(profile_.info, sieve, options_.range, sink);
      log_.replay(selected, "Writing the page");
    };
    Info info = profile_.info;
    info.has_times = info.has_times && !profile_.call_graph;
    SampleGrid grid = put_on_grid(replay, info, tally.last_time_ns().value_or(0));
    write_answer(selection, options_, code, payload_.json());
    const HeapGrid heap = add_heap_to(selection, sieve, grid.step_ns);
    write_samples(selection, std::move(grid), heap.accounts, code, payload_);
    write_source(selection, code);
    write_overview(selection, info);
    code.write(payload_);
    payload_.write_page(output_);
  }

 private:
  // A thread that only allocated is in no sample, so it is added to the census.
  HeapGrid add_heap_to(Selection& selection, Sieve& sieve, int64_t finest_step_ns) {
    if (heap_modes_of(profile_.info).empty()) return {};
    const auto replay = [&](Sink& sink) { log_.replay(sink, "Summing memory"); };
    HeapGrid heap = put_heap_on_grid(replay, profile_, sieve, options_.range, finest_step_ns);
    write_heap(heap, profile_.info, payload_);
    std::vector<Tally::Row> rows = selection.rows;
    for (const HeapGrid::Account& account : heap.accounts)
      rows.push_back({{.weight = 0, .thread = account.thread}});
    selection.census = take_census(profile_, rows, selection.memory);
    return heap;
  }

  void write_source(const Selection& selection, CodeTables& code) {
    JsonWriter& json = payload_.json().field("wantsSource", !options_.omits_source);
    json.key("sources").begin_array();
    const auto [files, left_out] =
        options_.omits_source ? WrittenSources{}
                              : write_sources(selection, options_.source_folders, code, json);
    json.end_array();
    if (files != 0 && options_.on_source) options_.on_source(files);
    if (left_out == 0) return;
    profile_.warnings.emplace_back(
        fmt::format("{} left out of the page, to keep it small. 'report --lines' shows all source.",
                    format_count(left_out, "source file was", "source files were")));
  }

  void write_overview(const Selection& selection, const Info& info) {
    JsonWriter& json = payload_.json();
    json.field("title", info.command.empty() ? options_.title : info.command);
    json.field("format", profile_.format).field("hasTimes", info.has_times);
    json.field("periodNs", info.period_ns()).field("durationNs", info.duration_ns);
    json.field("startUnixNs", info.start_unix_ns)
        .field("isEstimate", profile_.call_graph.has_value());
    json.field("fromNs", options_.range.from_ns).field("toNs", options_.range.to_ns);
    write_array(json, "filters", word_filters(options_.filter, options_.range));
    payload_.add_unit(selection.measure);
    write_array(json, "quality", describe_quality(info, selection.findings.coverage));
    json.key("warnings").begin_array();
    for (const Notice& warning : profile_.warnings) json.value(worded(warning));
    json.end_array();
  }

  Profile& profile_;
  OutputFile& output_;
  PageOptions options_;
  SampleLog log_;
  Payload payload_;
};

}  // namespace

std::unique_ptr<Sink> make_page_writer(Profile& profile, OutputFile& output, PageOptions options) {
  return std::make_unique<PageWriter>(profile, output, std::move(options));
}

}  // namespace truestack
