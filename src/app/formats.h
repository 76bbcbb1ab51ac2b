#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/collapsed/collapsed.h"
#include "formats/io/input.h"
#include "formats/transform/losses.h"
#include "model/profile.h"
#include "model/sink.h"
#include "os/io/output_file.h"
#include "present/page/page.h"

namespace truestack {

// Each format takes those that apply to it.
struct WriteOptions {
  PageOptions page;  // `omits_source` is for recordings too
  RowPrefix prefix;
};

using WriterMaker = std::unique_ptr<Sink> (*)(Profile&, OutputFile&, const WriteOptions&);

struct Format {
  std::string_view name;
  std::string_view extensions;  // that choose it for output, separated by spaces
  bool is_text = false;         // if so, `recognise` and `read` get UTF-8 without a byte order mark
  bool (*recognise)(std::string_view start) = nullptr;
  void (*read)(Input&, Profile&, Sink&) = nullptr;
  // The writer adds what it had to change or leave out to the profile's warnings.
  WriterMaker make_writer = nullptr;
  bool readable_while_written = false;
  bool holds_call_graphs = false;
  bool holds_columns = false;  // of several measures
  bool holds_heap = false;     // as changes, from which any mode of memory can be had
  bool holds_source = false;
  bool holds_omissions = false;
  bool is_lossless = false;  // a recording can be had back from it
  bool takes_prefix = false;
  uint32_t keeps = 0;  // a mask of Detail

  // Only a format that marks suspended tasks may have them beside the threads.
  bool holds_tasks() const { return (keeps & kTasks) != 0; }
  ModeChoice all_that_it_holds() const {
    return {.with_tasks = holds_tasks(), .with_columns = holds_columns, .with_heap = holds_heap};
  }
};

std::span<const Format> all_formats();

// Their names, separated by commas.
std::string writable_formats();

// The format called `name` or, if that is empty, the one that the extension of `path` tells.
const Format& choose_output_format(std::string_view name, std::string_view path);

// Recognises the input by its content and streams it to `sink`, which it doesn't finish.
void read_profile(Input& input, Profile& profile, Sink& sink);

// The same for several files, merged as merge_profiles says; a single one streams straight through.
// The choice applies to each file before the merge, as ModeSelection says. Memory is weighed
// after it.
void read_profiles(const std::vector<std::string>& paths, Profile& profile, Sink& sink,
                   const ModeChoice& choice = ModeChoice::everything(),
                   Timing timing = Timing::Exact, bool sink_weighs_heap = false);

}  // namespace truestack
