#include <fmt/core.h>
#include <zstd.h>

#include <protozero/pbf_writer.hpp>
#include <type_traits>

#include "base/error.h"
#include "formats/io/bytes.h"
#include "formats/truestack/heap_record.h"
#include "formats/truestack/schema.h"
#include "formats/truestack/truestack.h"

namespace truestack {
namespace {

using schema::Record;

// Small enough to compress between two ticks.
constexpr size_t kBlockBytes = 128 * 1024;
constexpr int kCompressionLevel = 1;

std::string little_endian(uint32_t value) {
  std::string bytes;
  append_integer(bytes, value, sizeof value);
  return bytes;
}

struct FieldEncoder {
  protozero::pbf_writer message;

  template <typename T>
  void operator()(uint32_t number, const T& value) {
    if (value != T{}) add(number, value);
  }
  template <typename T>
  void operator()(uint32_t number, const std::optional<T>& value) {
    if (value) add(number, *value);
  }
  void operator()(uint32_t number, std::optional<HeapInfo> heap) {
    if (!heap || heap->is_left_out) return;
    std::string body;
    schema::fields(*heap, FieldEncoder{protozero::pbf_writer(body)});
    add(number, body);
  }
  void operator()(uint32_t number, const Unit& unit) { add(number, unit.name()); }
  void operator()(uint32_t number, const std::vector<std::string>& values) {
    for (const std::string& value : values) add(number, value);
  }

  template <typename T>
  void add(uint32_t number, const T& value) {
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      message.add_string(number, value.data(), value.size());
    } else if constexpr (std::is_same_v<T, Mode>) {
      message.add_string(number, std::string(name_of(value)));
    } else if constexpr (std::is_same_v<T, double>) {
      message.add_double(number, value);
    } else if constexpr (std::is_signed_v<T>) {
      message.add_sint64(number, value);
    } else {
      message.add_uint64(number, static_cast<uint64_t>(value));
    }
  }
};

class Writer final : public Sink {
 public:
  Writer(const Profile& profile, OutputFile& output, bool with_source)
      : profile_(profile), output_(output), with_source_(with_source) {
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_compressionLevel, kCompressionLevel);
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_checksumFlag, 1);
    output_.write(schema::kMagic);
    output_.write(little_endian(schema::kVersion));
  }

  void add_sample(const Sample& sample) override {
    const Info& info = profile_.info;
    if (info.measures.size() == 1 && !info.measure().is_task_time()) {
      add_event(Record::Sample, sample);
    } else if (info.is_further_column(sample.measure)) {
      encode_of(events_, sample.measure, Record::Sample, sample);
      if (events_.size() >= kBlockBytes) write_events();
    } else {
      Sample marked = sample;
      if (info.has_tasks()) marked.state.set(schema::kTaskBit, info[sample.measure].is_task_time());
      add_event(Record::Sample, marked);
    }
  }
  void add_memory(const MemoryReading& reading) override { add_event(Record::Memory, reading); }
  void add_loss(const Loss& loss) override { add_event(Record::Loss, loss); }
  void add_heap(const HeapChange& change) override {
    heap_.add(change);
    if (heap_.size() >= kBlockBytes) write_events();
  }

  void flush() override {
    define_changed_rows();
    write_events();
    output_.flush();
  }

  void finish() override {
    define_changed_rows();
    if (profile_.call_graph) define_graph(*profile_.call_graph, profile_.info.shown);
    for (const auto& [measure, graph] : profile_.other_graphs) define_graph(graph, measure);
    protozero::pbf_writer(events_).add_bytes(index_of(Record::End), "");
    write_events();
    output_.flush();
  }

 private:
  template <typename Row>
  void encode(std::string& block, Record type, Row row) {
    scratch_.clear();
    schema::fields(row, FieldEncoder{protozero::pbf_writer(scratch_)});
    protozero::pbf_writer(block).add_bytes(index_of(type), scratch_);
  }

  // Further measures are numbered from 1, in the order of their records.
  template <typename Row>
  void encode_of(std::string& block, MeasureId measure, Record type, Row row) {
    if (!profile_.info.is_further_column(measure)) {
      encode(block, type, row);
      return;
    }
    uint32_t number = 0;
    for (uint32_t i = 0; i <= index_of(measure); ++i)
      number += profile_.info.is_further_column(static_cast<MeasureId>(i)) ? 1 : 0;
    std::string body;
    schema::fields(row, FieldEncoder{protozero::pbf_writer(body)});
    encode(block, Record::OfMeasure, schema::OfMeasure{number, index_of(type), body});
  }

  template <typename Event>
  void add_event(Record type, Event event) {
    const auto time = static_cast<uint64_t>(event.time_ns);
    event.time_ns = static_cast<int64_t>(time - std::exchange(last_time_, time));
    encode(events_, type, event);
    if (events_.size() >= kBlockBytes) write_events();
  }

  template <typename Row>
  void define(Record type, const Row& row) {
    encode(block_, type, row);
    if (block_.size() >= kBlockBytes) write_block();
  }

  void define_new_strings() {
    for (; strings_ < profile_.stacks.string_count(); ++strings_) {
      protozero::pbf_writer(block_).add_string(index_of(Record::String),
                                               profile_.stacks[StringId{strings_}]);
      if (block_.size() >= kBlockBytes) write_block();
    }
  }

  template <typename Id, typename Row>
  void define_new(Record type, const Table<Id, Row>& table, std::vector<Row>& written) {
    for (auto number = static_cast<uint32_t>(written.size()); number < table.size(); ++number) {
      define(type, schema::Numbered<Row>{number, written.emplace_back(table[Id{number}])});
    }
  }

  template <typename Id, typename Row>
  void define_changed(Record type, const Table<Id, Row>& table, std::vector<Row>& written) {
    for (uint32_t number = 1; number < written.size(); ++number) {
      if (written[number] == table[Id{number}]) continue;
      written[number] = table[Id{number}];
      define(type, schema::Numbered<Row>{number, written[number]});
    }
  }

  void define_new_rows() {
    if (info_ != profile_.info) define(Record::Info, info_.emplace(profile_.info));
    for (; measures_ < profile_.info.measures.size(); ++measures_) {
      if (profile_.info.is_further_column(static_cast<MeasureId>(measures_)))
        define(Record::Measure, profile_.info.measures[measures_]);
    }
    define_new_strings();
    const Stacks& all = profile_.stacks;
    for (; functions_ < all.function_count(); ++functions_)
      define(Record::Function, all[FunctionId{functions_}]);
    for (; frames_ < all.frame_count(); ++frames_) define(Record::Frame, all[FrameId{frames_}]);
    for (; stacks_ < all.stack_count(); ++stacks_) define(Record::Stack, all[StackId{stacks_}]);
    define_new(Record::Process, profile_.processes, processes_);
    define_new(Record::Thread, profile_.threads, threads_);
    define_new(Record::Task, profile_.tasks, tasks_);
    for (; with_source_ && source_lines_ < profile_.source.size(); ++source_lines_)
      define(Record::SourceLine, profile_.source[source_lines_]);
  }

  void define_changed_rows() {
    define_new_rows();
    define_changed(Record::Process, profile_.processes, processes_);
    define_changed(Record::Thread, profile_.threads, threads_);
    define_changed(Record::Task, profile_.tasks, tasks_);
  }

  void define_graph(const CallGraph& graph, MeasureId measure) {
    const auto define_part = [&](Record type, const auto& row) {
      encode_of(block_, measure, type, row);
      if (block_.size() >= kBlockBytes) write_block();
    };
    define_part(Record::Graph, schema::GraphHeader{graph.total});
    for (const auto& node : graph.nodes) define_part(Record::GraphNode, node);
    for (const auto& edge : graph.edges) define_part(Record::GraphEdge, edge);
    for (const auto& line : graph.lines) define_part(Record::GraphLine, line);
  }

  void write_events() {
    define_new_rows();
    if (heap_.size() != 0)
      protozero::pbf_writer(block_).add_bytes(index_of(Record::Heap), heap_.take());
    block_ += events_;
    events_.clear();
    last_time_ = 0;
    write_block();
  }

  void write_block() {
    if (block_.empty()) return;
    scratch_.resize(ZSTD_compressBound(block_.size()));
    if (scratch_.size() > schema::kMaxBlockBytes) {
      throw Error(
          fmt::format("cannot write {}: a name is longer than the format allows.", output_.path()));
    }
    const size_t size = ZSTD_compress2(compressor_.get(), scratch_.data(), scratch_.size(),
                                       block_.data(), block_.size());
    if (ZSTD_isError(size))
      throw Error(fmt::format("cannot compress: {}.", ZSTD_getErrorName(size)));
    block_.clear();
    output_.write(little_endian(static_cast<uint32_t>(size)));
    output_.write({scratch_.data(), size});
  }

  const Profile& profile_;
  OutputFile& output_;
  bool with_source_;
  std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> compressor_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::string block_;
  std::string events_;  // held back until the rows that they refer to are defined
  HeapRecord heap_;     // likewise
  std::string scratch_;
  uint64_t last_time_ = 0;

  // What the file already holds.
  std::optional<Info> info_;
  uint32_t measures_ = 0;
  uint32_t strings_ = 1;
  uint32_t functions_ = 1;
  uint32_t frames_ = 1;
  uint32_t stacks_ = 1;
  size_t source_lines_ = 0;
  std::vector<Process> processes_{Process{}};
  std::vector<Thread> threads_{Thread{}};
  std::vector<Task> tasks_{Task{}};
};

}  // namespace

std::unique_ptr<Sink> make_truestack_writer(const Profile& profile, OutputFile& output,
                                            bool with_source) {
  return std::make_unique<Writer>(profile, output, with_source);
}

}  // namespace truestack
