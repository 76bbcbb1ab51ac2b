#include "app/formats.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text_fields.h"
#include "formats/callgrind/callgrind.h"
#include "formats/chrome/chrome.h"
#include "formats/counter/counter.h"
#include "formats/firefox/firefox.h"
#include "formats/mojo/mojo.h"
#include "formats/otlp/otlp.h"
#include "formats/perf/perf.h"
#include "formats/pprof/legacy.h"
#include "formats/pprof/pprof.h"
#include "formats/pstats/pstats.h"
#include "formats/speedscope/speedscope.h"
#include "formats/tachyon/tachyon.h"
#include "formats/transform/heap_weigher.h"
#include "formats/transform/merge.h"
#include "formats/transform/mode_selection.h"
#include "formats/transform/omissions.h"
#include "formats/transform/table_limits.h"
#include "formats/truestack/truestack.h"
#include "formats/vmprof/vmprof.h"
#include "os/memory/view.h"
#include "os/process/proc.h"
#include "present/text/spelling.h"

namespace truestack {
namespace {

constexpr size_t kSniffBytes = 256 * 1024;

template <auto Make>
std::unique_ptr<Sink> without_options(Profile& profile, OutputFile& output, const WriteOptions&) {
  return Make(profile, output);
}

std::unique_ptr<Sink> truestack_with(Profile& profile, OutputFile& output,
                                     const WriteOptions& options) {
  return make_truestack_writer(profile, output, !options.page.omits_source);
}

std::unique_ptr<Sink> page_with(Profile& profile, OutputFile& output, const WriteOptions& options) {
  return make_page_writer(profile, output, options.page);
}

std::unique_ptr<Sink> collapsed_with(Profile& profile, OutputFile& output,
                                     const WriteOptions& options) {
  return make_collapsed_writer(profile, output, options.prefix);
}

// Tried in this order: binary formats, then text from the most to the least distinctive.
constexpr std::array kFormats{
    Format{.name = "truestack",
           .extensions = ".truestack",
           .recognise = looks_like_truestack,
           .read = read_truestack,
           .make_writer = truestack_with,
           .readable_while_written = true,
           .holds_call_graphs = true,
           .holds_columns = true,
           .holds_heap = true,
           .holds_source = true,
           .holds_omissions = true,
           .is_lossless = true,
           .keeps = kAllDetails},
    Format{.name = "tachyon",
           .extensions = ".tachyon .bin",
           .recognise = looks_like_tachyon,
           .read = read_tachyon,
           .make_writer = without_options<make_tachyon_writer>,
           .keeps = kWholeStacks | kSampleTimes | kThreads | kInterpreters | kThreadStates |
                    kLineNumbers | kColumns | kOpcodes | kRate | kModeName | kCpuMode |
                    kLossCounts},
    Format{.name = "vmprof",
           .extensions = ".vmprof",
           .recognise = looks_like_vmprof,
           .read = read_vmprof,
           .make_writer = without_options<make_vmprof_writer>,
           .keeps = kCpuMode | kWholeStacks | kThreads | kMemoryReadings | kLineNumbers |
                    kDefinitionLines | kFrameKinds | kRate},
    Format{.name = "counter", .recognise = looks_like_counter_image, .read = read_counter_images},
    Format{.name = "mojo", .recognise = looks_like_mojo, .read = read_mojo},
    Format{.name = "perf-data", .recognise = looks_like_perf_data, .read = read_perf_data},
    Format{.name = "pstats",
           .extensions = ".pstats",
           .recognise = looks_like_pstats,
           .read = read_pstats,
           .make_writer = without_options<make_pstats_writer>,
           .holds_call_graphs = true,
           .keeps = kCallCounts | kDefinitionLines},
    Format{.name = "otlp",
           .extensions = ".otlp .otlp.pb",
           .recognise = looks_like_otlp,
           .read = read_otlp,
           .make_writer = without_options<make_otlp_writer>,
           .holds_columns = true,
           .keeps = kWholeStacks | kThreads | kThreadNames | kProcesses | kLineNumbers |
                    kDefinitionLines | kColumns | kFrameKinds | kRate | kModeName | kCpuMode},
    Format{.name = "pprof",
           .extensions = ".pprof .pprof.gz .pb.gz",
           .recognise = looks_like_pprof,
           .read = read_pprof,
           .make_writer = without_options<make_pprof_writer>,
           .holds_columns = true,
           .keeps = kWholeStacks | kThreads | kThreadNames | kProcesses | kLineNumbers |
                    kDefinitionLines | kColumns | kFrameKinds | kRate | kModeName | kCpuMode},
    Format{.name = "speedscope",
           .extensions = ".speedscope .speedscope.json",
           .is_text = true,
           .recognise = looks_like_speedscope,
           .read = read_speedscope,
           .make_writer = without_options<make_speedscope_writer>,
           .keeps = kWholeStacks | kThreads | kThreadNames | kProcesses | kLineNumbers | kRate},
    Format{.name = "firefox",
           .extensions = ".firefox.json .gecko.json",
           .is_text = true,
           .make_writer = without_options<make_firefox_writer>,
           .keeps = kCompiledFrames | kWholeStacks | kSampleTimes | kThreads | kThreadNames |
                    kProcesses | kLineNumbers | kDefinitionLines | kColumns | kFrameKinds | kRate},
    Format{.name = "chrome",
           .extensions = ".chrome.json .trace.json .chrometrace.json",
           .is_text = true,
           .make_writer = without_options<make_chrome_writer>,
           .keeps = kCompiledFrames | kWholeStacks | kSampleTimes | kThreads | kThreadNames |
                    kProcesses | kMemoryReadings | kDefinitionLines | kFrameKinds},
    Format{.name = "html",
           .extensions = ".html .htm",
           .is_text = true,
           .make_writer = page_with,
           .holds_call_graphs = true,
           .holds_heap = true,
           .holds_source = true,
           .holds_omissions = true,
           .keeps = kAllDetails},
    Format{.name = "callgrind",
           .extensions = ".callgrind",
           .is_text = true,
           .recognise = looks_like_callgrind,
           .read = read_callgrind,
           .make_writer = without_options<make_callgrind_writer>,
           .holds_call_graphs = true,
           .holds_columns = true,
           .keeps = kCallCounts | kLineNumbers | kDefinitionLines | kFrameKinds | kRate |
                    kModeName | kCpuMode},
    Format{.name = "perf-report",
           .is_text = true,
           .recognise = looks_like_perf_report,
           .read = read_perf_report},
    Format{.name = "perf-script",
           .is_text = true,
           .recognise = looks_like_perf_script,
           .read = read_perf_script},
    Format{.name = "collapsed",
           .extensions = ".collapsed .folded",
           .is_text = true,
           .recognise = looks_like_collapsed,
           .read = read_collapsed,
           .make_writer = collapsed_with,
           .takes_prefix = true,
           .keeps = kWholeStacks | kLineNumbers},
};

bool has_extension(const Format& format, std::string_view path) {
  // Valgrind's own name for its files, which KCachegrind looks for.
  if (base_name(path).starts_with("callgrind.out")) return format.name == "callgrind";
  for (std::string_view rest = format.extensions; !rest.empty();) {
    if (path.ends_with(take_word(rest))) return true;
  }
  return false;
}

template <typename Function>
std::string names_with(Function Format::* ability) {
  std::vector<std::string> names;
  for (const Format& format : kFormats) {
    if (format.*ability != nullptr) names.emplace_back(format.name);
  }
  return join(names, ", ");
}

void refuse_core(Input& input) {
  const std::string_view start = input.peek(sizeof(Elf64_Ehdr));
  if (start.size() < sizeof(Elf64_Ehdr) || !start.starts_with(ELFMAG) ||
      View(start).get<Elf64_Ehdr>(0).e_type != ET_CORE)
    return;
  const std::string path = input.path().empty() ? "FILE" : input.path();
  throw Error("{} is a core file, not a profile. To see its stacks, run: truestack dump --core {}",
              input.name(), join_command({&path, 1}));
}

const Format& recognise(Input& input) {
  refuse_core(input);
  refuse_legacy_pprof(input);
  for (const Format& format : kFormats) {
    if (format.is_text) input.decode_as_text();
    if (format.read != nullptr && format.recognise(input.peek(kSniffBytes))) return format;
  }
  if (input.was_cut_off()) {
    throw Error(
        "{} is cut off or damaged: too little of it can be decompressed. Copy "
        "or record it again.",
        input.name());
  }
  if (input.peek(1).empty()) {
    throw Error(
        "{} is empty, like the unfinished file of a profiler that was killed. Record it again.",
        input.name());
  }
  const bool has_zero = input.peek(2).find('\0') != std::string_view::npos;
  throw Error(
      "{} is not a profile in a format that truestack reads ({}).{}", input.name(),
      names_with(&Format::read),
      has_zero
          ? " It starts like UTF-16 without a byte order mark. If it is text, save it as UTF-8."
          : "");
}

}  // namespace

std::span<const Format> all_formats() { return kFormats; }

std::string writable_formats() { return names_with(&Format::make_writer); }

const Format& choose_output_format(std::string_view name, std::string_view path) {
  for (const Format& format : kFormats) {
    if (format.make_writer == nullptr) continue;
    if (name.empty() ? has_extension(format, path) : name == format.name) return format;
  }
  const std::string names = writable_formats();
  if (!name.empty()) throw Error("cannot write the format '{}'. Choose one of: {}.", name, names);
  if (path == "-")
    throw Error("{}, or {} with one of: {}.", choose("output", "a file"), give("format"), names);
  throw Error("'{}' doesn't tell the format. {} with one of: {}.", path, give("format"), names);
}

void read_profile(Input& input, Profile& profile, Sink& sink) {
  const Format& format = recognise(input);
  profile.format = format.name;
  TableLimits limited(profile, input, sink);
  format.read(input, profile, limited);
  limited.conclude();
  const auto says_so = [&](const Notice& warning) {
    return warning.texts().front().starts_with(input.name() + " is cut off");
  };
  if (input.was_cut_off() && std::ranges::none_of(profile.warnings, says_so)) {
    note_damage(
        profile,
        fmt::format("{} is cut off or damaged. It was read as far as it can be decompressed.",
                    input.name()));
  }
  profile.warnings.insert(profile.warnings.end(), input.warnings.begin(), input.warnings.end());
  gather_omissions(input.name(), profile);
}

void read_profiles(const std::vector<std::string>& paths, Profile& profile, Sink& sink,
                   const ModeChoice& choice, Timing timing, bool sink_weighs_heap) {
  if (std::ranges::count(paths, "-") > 1) throw Error("standard input can be read only once.");
  const auto read = [&](const std::string& path, Profile& into, Sink& next) {
    Input input(path);
    input.timing = timing;
    input.wanted = choice;
    ModeSelection selection(choice, input.name(), into, next);
    if (sink_weighs_heap) selection.let_sink_weigh_heap();
    read_profile(input, into, selection);
    selection.conclude();
  };
  HeapWeigher weigher(profile, choice.range, sink);
  if (paths.size() == 1) {
    read(paths[0], profile, weigher);
  } else {
    merge_profiles(paths, read, profile, weigher);
  }
  weigher.conclude();
}

}  // namespace truestack
