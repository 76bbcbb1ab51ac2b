#include <fmt/core.h>
#include <zstd.h>

#include <map>
#include <protozero/pbf_reader.hpp>
#include <tuple>
#include <type_traits>

#include "base/error.h"
#include "formats/io/bytes.h"
#include "formats/io/compression.h"
#include "formats/io/limits.h"
#include "formats/transform/omissions.h"
#include "formats/truestack/heap_record.h"
#include "formats/truestack/schema.h"
#include "formats/truestack/truestack.h"
#include "formats/truestack/value_decoder.h"
#include "os/process/proc.h"

namespace truestack {
namespace {

using protozero::pbf_wire_type;
using schema::Record;

constexpr uint64_t kGraphTables = 3;

// The profile's id for each row number in the file.
template <typename Id>
struct Ids {
  std::vector<Id> by_number{Id::None};
};

class Reader : ValueDecoder {
 public:
  Reader(const Input& input, Profile& profile, Sink& sink)
      : ValueDecoder(input), profile_(profile), sink_(sink), repeats_(input.name()) {}

  void read_block(std::string_view compressed) {
    const auto size = ZSTD_getFrameContentSize(compressed.data(), compressed.size());
    expect(size <= schema::kMaxBlockBytes);
    check_decompressed(decompressed_bytes_ += size, input_.stored_bytes(), input_.name());
    block_.resize(size);
    const size_t made = ZSTD_decompress(block_.data(), size, compressed.data(), compressed.size());
    expect(!is_zstd_failure(made) && made == size);
    time_ = 0;
    try {
      for (protozero::pbf_reader records(block_); records.next();) {
        expect(records.wire_type() == pbf_wire_type::length_delimited);
        const auto type = static_cast<Record>(records.tag());
        read_record(type, records.get_view());
      }
    } catch (const protozero::exception&) {
      throw Malformed();
    }
  }

  void hand_over_graphs() {
    for (auto& [measure, graph] : further_graphs_) {
      if (graph && profile_.call_graph) profile_.other_graphs[measure] = std::move(*graph);
    }
  }

  bool has_info() const { return has_info_; }
  bool has_ended() const { return has_ended_; }

 private:
  void read_record(Record type, protozero::data_view body) {
    Stacks& stacks = profile_.stacks;
    switch (type) {
      case Record::Info:
        define_info(decode<Info>(body));
        break;
      case Record::Measure:
        expect(has_info_ && !has_samples_ && further_.size() < kMostMeasures);
        further_.push_back(profile_.info.add(decode<Measure>(body)));
        break;
      case Record::OfMeasure:
        read_further(decode<schema::OfMeasure>(body));
        break;
      case Record::String:
        define_string({body.data(), body.size()});
        break;
      case Record::Function:
        define_function(decode<Function>(body));
        break;
      case Record::Frame:
        append(ids<FrameId>(), stacks.intern(decode<Frame>(body)));
        break;
      case Record::Stack:
        define_stack(decode<Stack>(body));
        break;
      case Record::Process:
        is_in_process_ = true;
        define(profile_.processes, body, kProcessLimit);
        is_in_process_ = false;
        break;
      case Record::Thread:
        define(profile_.threads, body, kThreadLimit);
        break;
      case Record::Task:
        define(profile_.tasks, body, kTableLimit);
        break;
      case Record::Sample:
        add_sample(decode_event<Sample>(body));
        break;
      case Record::Memory:
        sink_.add_memory(decode_event<MemoryReading>(body));
        break;
      case Record::Loss:
        sink_.add_loss(decode_event<Loss>(body));
        break;
      case Record::Heap:
        read_heap(body);
        break;
      case Record::SourceLine:
        append(profile_.source, decode<SourceLine>(body));
        kWholeFileLimit.check(held_bytes_ += profile_.source.back().text.size(), input_.name());
        break;
      case Record::End:
        has_ended_ = true;
        break;
      default:
        read_graph_record(type, body, profile_.call_graph);
        break;
    }
  }

  void read_graph_record(Record type, protozero::data_view body, std::optional<CallGraph>& graph) {
    if (type == Record::Graph) graph = CallGraph{.total = decode<schema::GraphHeader>(body).total};
    if (type < Record::GraphNode || type > Record::GraphLine) return;  // or from a later release
    expect(graph.has_value());
    if (type == Record::GraphNode) append(graph->nodes, decode<CallGraph::Node>(body));
    if (type == Record::GraphEdge) append(graph->edges, decode<CallGraph::Edge>(body));
    if (type == Record::GraphLine) append(graph->lines, decode<CallGraph::Line>(body));
  }

  void read_further(const schema::OfMeasure& record) {
    expect(record.number >= 1 && record.number <= further_.size());
    const MeasureId measure = further_[record.number - 1];
    const protozero::data_view body(record.body.data(), record.body.size());
    if (record.type != index_of(Record::Sample)) {
      kTableLimit.check(++further_rows_ / kGraphTables, input_.name());
      read_graph_record(static_cast<Record>(record.type), body, further_graphs_[measure]);
      return;
    }
    auto sample = decode<Sample>(body);
    sample.measure = measure;
    has_samples_ = true;
    sink_.add_sample(sample);
  }

  void read_heap(protozero::data_view body) {
    expect(profile_.info.heap.has_value());
    has_samples_ = true;
    HeapRecord::read({body.data(), body.size()}, [&](HeapChange change) {
      change.thread = id_of<ThreadId>(index_of(change.thread));
      change.stack = id_of<StackId>(index_of(change.stack));
      sink_.add_heap(change);
    });
  }

  // Saying the same again must not undo a sink's choice among the measures.
  void define_info(Info info) {
    Info& old = profile_.info;
    if (std::exchange(stated_, info.measure()) != info.measure()) old.measures[0] = info.measure();
    info.measures = std::move(old.measures);
    info.shown = old.shown;
    if (info.heap && old.heap) info.heap->is_left_out = old.heap->is_left_out;
    info.command = masked_command(info.command);
    old = std::move(info);
    has_info_ = true;
  }

  void add_sample(Sample sample) {
    if (sample.state.knows(schema::kTaskBit)) {
      if (!tasks_) tasks_ = profile_.info.task_measure();
      if (sample.state.is(schema::kTaskBit)) sample.measure = *tasks_;
    }
    sample.state.bits &= ~ThreadState::mask(schema::kTaskBit);
    sample.state.known &= ~ThreadState::mask(schema::kTaskBit);
    has_samples_ = true;
    sink_.add_sample(sample);
  }

  template <typename Row>
  void append(std::vector<Row>& rows, Row row, const Limit& limit = kTableLimit) const {
    limit.check(rows.size(), input_.name());
    rows.push_back(std::move(row));
  }

  // The first release saved commands with their secrets. A copy holds every string that is
  // interned, so one that may be such a command waits until its use is known.
  void define_string(std::string_view text) {
    std::vector<StringId>& known = ids<StringId>();
    kLineLimit.check(text.size(), input_.name());
    const bool waits = text.find(' ') != std::string_view::npos && masked_command(text) != text;
    if (waits) {
      kWholeFileLimit.check(held_bytes_ += text.size(), input_.name());
      waiting_[known.size()] = text;
    }
    append(known, waits ? StringId::None : profile_.stacks.intern(text));
  }

  void settle_string(uint64_t number) {
    if (const auto text = waiting_.extract(number)) {
      ids<StringId>()[number] =
          profile_.stacks.intern(is_in_process_ ? masked_command(text.mapped()) : text.mapped());
    }
  }

  void define_function(const Function& function) {
    Stacks& stacks = profile_.stacks;
    repeats_.add(stacks[function.name].size() + stacks[function.file].size());
    append(ids<FunctionId>(), stacks.intern(function));
  }

  void define_stack(const Stack& stack) {
    const StackId id = profile_.stacks.push(stack.caller, stack.frame);
    append(ids<StackId>(), id, kStackLimit);
    depths_.resize(profile_.stacks.stack_count());
    depths_[index_of(id)] = depths_[index_of(stack.caller)] + 1;
    kDepthLimit.check(depths_[index_of(id)], input_.name());
  }

  template <typename Id>
  std::vector<Id>& ids() {
    return std::get<Ids<Id>>(ids_).by_number;
  }

  template <typename Id>
  Id id_of(uint64_t number) {
    expect(number < ids<Id>().size());
    if constexpr (std::is_same_v<Id, StringId>) settle_string(number);
    return ids<Id>()[number];
  }

  template <typename Id, typename Row>
  void define(Table<Id, Row>& table, protozero::data_view body, const Limit& limit) {
    const auto [number, row] = decode<schema::Numbered<Row>>(body);
    expect(number != 0 && number <= ids<Id>().size());
    if (number == ids<Id>().size()) append(ids<Id>(), table.add({}), limit);
    table[ids<Id>()[number]] = row;
  }

  template <typename Event>
  Event decode_event(protozero::data_view body) {
    expect(has_info_);
    auto event = decode<Event>(body);
    time_ += static_cast<uint64_t>(event.time_ns);
    event.time_ns = static_cast<int64_t>(time_);
    return event;
  }

  template <typename Row>
  Row decode(protozero::data_view body) {
    Row row;
    schema::fields(row, [](uint32_t, auto& value) { value = {}; });
    for (protozero::pbf_reader message(body); message.next();) {
      const uint32_t tag = message.tag();
      bool known = false;
      schema::fields(row, [&](uint32_t number, auto& value) {
        if (number != tag) return;
        known = true;
        decode_field(message, value);
      });
      if (!known) message.skip();
    }
    return row;
  }

  using ValueDecoder::decode_field;

  template <typename T>
  void decode_field(protozero::pbf_reader& message, std::optional<T>& value) {
    decode_field(message, value.emplace());
  }

  void decode_field(protozero::pbf_reader& message, std::vector<std::string>& values) {
    append(values, {});
    decode_field(message, values.back());
  }

  void decode_field(protozero::pbf_reader& message, HeapInfo& value) {
    expect(message.wire_type() == pbf_wire_type::length_delimited);
    value = decode<HeapInfo>(message.get_view());
  }

  template <typename T>
    requires(std::is_integral_v<T> || (std::is_enum_v<T> && !std::is_same_v<T, Mode>))
  void decode_field(protozero::pbf_reader& message, T& value) {
    expect(message.wire_type() == pbf_wire_type::varint);
    const uint64_t number = message.get_uint64();
    if constexpr (std::is_same_v<T, FrameKind>) {
      value = number > index_of(FrameKind::Marker) ? FrameKind::Native : static_cast<T>(number);
    } else if constexpr (std::is_same_v<T, WaitReason>) {
      value = number > index_of(WaitReason::Stopped) ? WaitReason::Other : static_cast<T>(number);
    } else if constexpr (std::is_enum_v<T>) {
      value = id_of<T>(number);
    } else if constexpr (std::is_signed_v<T>) {
      value = static_cast<T>(protozero::decode_zigzag64(number));
    } else {
      value = static_cast<T>(number);
    }
  }

  Profile& profile_;
  Sink& sink_;
  RepeatMeter repeats_;
  std::string block_;
  std::tuple<Ids<StringId>, Ids<FunctionId>, Ids<FrameId>, Ids<StackId>, Ids<ProcessId>,
             Ids<ThreadId>, Ids<TaskId>>
      ids_;
  std::vector<uint32_t> depths_;             // by StackId
  std::map<uint64_t, std::string> waiting_;  // by string number
  bool is_in_process_ = false;
  uint64_t decompressed_bytes_ = 0;
  uint64_t held_bytes_ = 0;
  uint64_t time_ = 0;
  Measure stated_;
  std::vector<MeasureId> further_;
  std::map<MeasureId, std::optional<CallGraph>> further_graphs_;
  uint64_t further_rows_ = 0;
  std::optional<MeasureId> tasks_;
  bool has_samples_ = false;
  bool has_info_ = false;
  bool has_ended_ = false;
};

void check_header(Input& input) {
  const std::string_view header = input.take(schema::kMagic.size() + 4);
  if (!looks_like_truestack(header)) {
    throw Error(fmt::format("{} is not a .truestack file.", input.name()));
  }
  if (header.size() < schema::kMagic.size() + 4) return;
  const uint64_t version = load_integer(header.substr(schema::kMagic.size()));
  if (version == 0 || version > schema::kVersion) {
    throw Error(fmt::format(
        "{} has format version {}, and this truestack reads up to {}. Upgrade truestack.",
        input.name(), version, schema::kVersion));
  }
}

}  // namespace

bool looks_like_truestack(std::string_view start) { return start.starts_with(schema::kMagic); }

void read_truestack(Input& input, Profile& profile, Sink& sink) {
  check_header(input);
  Reader reader(input, profile, sink);
  std::string_view problem = "is still being written, or was cut off";
  try {
    while (!reader.has_ended() && input.peek(4).size() == 4) {
      const uint64_t size = load_integer(input.take(4));
      expect(size <= schema::kMaxBlockBytes);
      const std::string_view block = input.take(size);
      if (block.size() < size) break;
      reader.read_block(block);
    }
  } catch (const Malformed&) {
    problem = "is damaged";
  }
  reader.hand_over_graphs();
  if (!reader.has_info()) {
    throw Error(fmt::format("{} {}: not even its first block is whole.", input.name(), problem));
  }
  if (!reader.has_ended()) {
    note_damage(profile, fmt::format("{} {}. It was read up to its last whole block.", input.name(),
                                     problem));
  } else if (!input.peek(1).empty()) {
    note_damage(profile,
                fmt::format("{} has data after its end, which was ignored.", input.name()));
  }
}

}  // namespace truestack
