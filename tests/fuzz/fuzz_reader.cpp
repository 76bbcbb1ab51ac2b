// Feeds bytes to one reader, and some of what it accepts to a writer. Only Error may come out.

#include <zstd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "analysis/memory/memory_analysis.h"
#include "app/formats.h"
#include "base/error.h"
#include "formats/common/units.h"
#include "formats/transform/estimate.h"
#include "formats/transform/heap_weigher.h"
#include "formats/transform/mode_selection.h"
#include "formats/transform/sample_log.h"
#include "formats/truestack/schema.h"

namespace truestack {
namespace {

const Format* fuzzed_format = nullptr;

// Stops at a sample that refers to what the profile doesn't have.
class Checker final : public ForwardingSink {
 public:
  Checker(const Profile& profile, Sink& next) : ForwardingSink({&next}), profile_(profile) {}

  void add_sample(const Sample& sample) override {
    if (index_of(sample.stack) >= profile_.stacks.stack_count() ||
        index_of(sample.measure) >= profile_.info.measures.size() ||
        index_of(sample.thread) >= profile_.threads.size() || !std::isfinite(sample.weight)) {
      std::abort();
    }
    size_ += std::abs(sample.weight) + static_cast<double>(sample.count);
    ForwardingSink::add_sample(sample);
  }

  void add_heap(const HeapChange& change) override {
    if (index_of(change.stack) >= profile_.stacks.stack_count() ||
        index_of(change.thread) >= profile_.threads.size()) {
      std::abort();
    }
    ForwardingSink::add_heap(change);
  }

  // Some formats spell out every sample, which is slow and finds nothing more.
  bool is_small() const {
    return size_ * std::max(1.0, profile_.info.unit().nanoseconds().value_or(1) / 1e3) < 1e5;
  }

 private:
  const Profile& profile_;
  double size_ = 0;
};

// No mutation survives a block's checksum, so what is not a whole file is taken as records.
std::string as_truestack(std::string_view records) {
  std::string frame(ZSTD_compressBound(records.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), records.data(), records.size(), 1));
  const std::string size{static_cast<char>(frame.size()), static_cast<char>(frame.size() >> 8U), 0,
                         0};
  return std::string(schema::kMagic) + std::string{1, 0, 0, 0} + size + frame;
}

void convert(std::string_view bytes) {
  const bool is_records = fuzzed_format->name == "truestack" && !bytes.starts_with(schema::kMagic);
  Input input = Input::from_bytes(is_records ? as_truestack(bytes) : std::string(bytes));
  if (fuzzed_format->is_text) input.decode_as_text();
  if (!fuzzed_format->recognise(input.peek(bytes.size() + schema::kMagic.size()))) return;
  Profile profile;
  SampleLog log;
  Checker checker(profile, log);
  const Format& target = all_formats()[bytes.size() % all_formats().size()];
  input.wanted = target.all_that_it_holds();
  HeapWeigher weigher(profile, {}, checker);
  MemoryAnalysis memory(profile, {&weigher});
  ModeSelection selection(input.wanted, input.name(), profile, memory);
  fuzzed_format->read(input, profile, selection);
  selection.conclude();
  weigher.conclude();
  memory.conclude();

  // Writers are slower than readers, so only some inputs go on to one.
  if (bytes.size() / all_formats().size() % 4 != 0 || target.make_writer == nullptr) return;
  if (profile.call_graph && !target.holds_call_graphs) estimate_samples(profile, checker);
  const bool spells_out =
      target.name == "tachyon" || target.name == "vmprof" || target.name == "firefox";
  if (spells_out && !checker.is_small()) return;
  OutputFile output("/dev/null");
  const auto writer = target.make_writer(profile, output, {});
  log.replay(*writer, "Writing");
  writer->finish();
}

}  // namespace
}  // namespace truestack

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** argv) {
  const std::string_view program = (*argv)[0];
  for (const truestack::Format& format : truestack::all_formats()) {
    if (program.ends_with("fuzz-" + std::string(format.name))) truestack::fuzzed_format = &format;
  }
  if (truestack::fuzzed_format != nullptr) return 0;
  std::fputs("Run this program through a link named fuzz-FORMAT.\n", stderr);
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    truestack::convert({reinterpret_cast<const char*>(data), size});
  } catch (const truestack::Error&) {
    return 0;
  }
  return 0;
}
