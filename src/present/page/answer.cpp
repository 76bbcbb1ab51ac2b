#include "present/page/answer.h"

#include "present/findings/first_screen.h"
#include "present/json/json_values.h"
#include "present/text/report_text.h"

namespace truestack {
namespace {

constexpr size_t kFindingRows = 8;

}  // namespace

void write_answer(const Selection& selection, const PageOptions& options, CodeTables& code,
                  JsonWriter& json) {
  const auto write_finding = [&](const Finding& finding) {
    json.field("kind", finding.kind).field("title", finding.title);
    json.field("headline", finding.headline).field("leads", finding.leads);
    write_array(json, "sentences", finding.sentences);
    json.field("labelTitle", finding.table.label_title).key("columns").begin_array();
    for (const TextTable::Column& column : finding.table.columns) json.value(column.title);
    json.end_array();
    write_objects(json, "rows", finding.table.rows, [&](const TextTable::Row& row) {
      json.field("fn", code.number(row.function)).field("name", row.label.name);
      json.field("place", row.label.shortest_place()).field("callee", row.callee);
      json.field("code", options.omits_source ? "" : row.code);
      write_array(json, "cells", row.cells);
      write_array(json, "details", row.details);
    });
  };

  // Estimated stacks would name lines and entries that never met.
  if (selection.is_estimate) return;
  const Overview overview(selection);
  SourceFiles sources(selection.profile, options.source_folders);
  const FirstScreen screen = word_first_screen(overview, sources, kFindingRows);
  write_objects(json, "findings", screen.findings, write_finding);
  json.key("answer").begin_object().field("total", describe_amount(overview.active));
  json.field("leftOut", word_idle_waits(overview.active));
  write_optional(json, "entries", screen.entries, write_finding);
  write_optional(json, "lines", screen.lines, write_finding);
  json.key("entryFunctions").begin_array();
  for (size_t i = 0; screen.entries && i < screen.entries->table.rows.size(); ++i) {
    const FunctionId function = overview.entries[i].function;
    json.value(code.number(function == kCollection ? FunctionId::None : function));
  }
  json.end_array().end_object();
}

}  // namespace truestack
