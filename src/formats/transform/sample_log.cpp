#include "formats/transform/sample_log.h"

#include <bit>
#include <tuple>
#include <type_traits>

#include "formats/io/bytes.h"

namespace truestack {
namespace {

// A record starts with a varint: one of these, or a sample's mask of changed fields, times four.
enum Record : uint8_t { kSample = 0, kMemory = 1, kLoss = 2, kMark = 3, kHeapChange = 5 };

// Those that change most come first, which keeps the mask to one byte.
template <typename SampleType>
auto fields_of(SampleType& s) {
  return std::tuple_cat(std::tie(s.weight, s.count), labels_of(s), std::tie(s.duration_ns));
}

constexpr auto kFields =
    std::make_index_sequence<std::tuple_size_v<decltype(fields_of(std::declval<Sample&>()))>>();

template <typename T>
void append_field(std::string& bytes, T value) {
  if constexpr (std::is_same_v<T, double>) {
    append_integer(bytes, std::bit_cast<uint64_t>(value), 8);
  } else {
    append_varint(bytes, static_cast<uint64_t>(value));
  }
}

template <typename T>
void take_field(ByteReader& reader, T& value) {
  if constexpr (std::is_same_v<T, double>) {
    value = std::bit_cast<double>(reader.integer(8));
  } else {
    value = static_cast<T>(reader.varint());
  }
}

template <size_t... I>
void encode(const Sample& sample, Sample& previous, std::string& bytes, std::index_sequence<I...>) {
  const auto now = fields_of(sample);
  const auto before = fields_of(previous);
  const unsigned changed = ((std::get<I>(now) == std::get<I>(before) ? 0U : 1U << I) | ...);
  append_varint(bytes, changed << 2U);
  // Unsigned, because the times in a damaged file may overflow.
  append_varint(bytes,
                static_cast<uint64_t>(sample.time_ns) - static_cast<uint64_t>(previous.time_ns));
  (((changed >> I) & 1U ? append_field(bytes, std::get<I>(now)) : void()), ...);
  previous = sample;
}

template <size_t... I>
void decode(uint64_t head, ByteReader& reader, Sample& sample, std::index_sequence<I...>) {
  sample.time_ns = static_cast<int64_t>(static_cast<uint64_t>(sample.time_ns) + reader.varint());
  const auto fields = fields_of(sample);
  (((head >> (I + 2)) & 1U ? take_field(reader, std::get<I>(fields)) : void()), ...);
}

template <typename... Values>
std::string record_of(Values... values) {
  std::string bytes;
  (append_field(bytes, values), ...);
  return bytes;
}

template <typename... Values>
void take_fields(ByteReader& reader, Values&... values) {
  (take_field(reader, values), ...);
}

}  // namespace

void SampleLog::add_sample(const Sample& sample) {
  record_.clear();
  encode(sample, previous_, record_, kFields);
  spool_.append(record_);
  total_ += sample.weight;
}

void SampleLog::add_memory(const MemoryReading& reading) {
  spool_.append(record_of(kMemory, reading.time_ns, reading.process, reading.resident_bytes));
}

void SampleLog::add_loss(const Loss& loss) {
  spool_.append(record_of(kLoss, loss.time_ns, loss.thread, loss.count));
}

void SampleLog::add_heap(const HeapChange& change) {
  spool_.append(record_of(kHeapChange, change.time_ns, change.born_ns, change.bytes, change.count,
                          change.thread, change.stack, change.event));
}

uint64_t SampleLog::mark() {
  spool_.append(record_of(kMark));
  previous_ = {};
  return spool_.size();
}

void SampleLog::replay(Sink& sink, std::string job, uint64_t from, uint64_t to) const {
  for (Cursor cursor(*this, std::move(job), from, to); cursor.pass_next(sink);) {
  }
}

bool SampleLog::Cursor::pass_next(Sink& sink) {
  while (!reader_.at_end()) {
    const uint64_t head = reader_.varint();
    if (head == kMark) {
      sample_ = {};
      continue;
    }
    if (head == kMemory) {
      MemoryReading reading;
      take_fields(reader_, reading.time_ns, reading.process, reading.resident_bytes);
      sink.add_memory(reading);
    } else if (head == kLoss) {
      Loss loss;
      take_fields(reader_, loss.time_ns, loss.thread, loss.count);
      sink.add_loss(loss);
    } else if (head == kHeapChange) {
      HeapChange change;
      take_fields(reader_, change.time_ns, change.born_ns, change.bytes, change.count,
                  change.thread, change.stack, change.event);
      sink.add_heap(change);
    } else {
      decode(head, reader_, sample_, kFields);
      sink.add_sample(sample_);
    }
    return true;
  }
  return false;
}

void SamplesByThread::add_sample(const Sample& sample) {
  if (index_of(sample.thread) >= lanes_.size()) lanes_.resize(index_of(sample.thread) + 1);
  Lane& lane = lanes_[index_of(sample.thread)];
  const size_t held = lane.pending.size();
  encode(sample, lane.previous, lane.pending, kFields);
  pending_bytes_ += lane.pending.size() - held;
  total_ += sample.weight;
  if (pending_bytes_ >= 2U << 20U) spill();
}

void SamplesByThread::spill() {
  for (Lane& lane : lanes_) {
    if (lane.pending.empty()) continue;
    lane.chunks.push_back({spool_.size(), lane.pending.size()});
    spool_.append(lane.pending);
    std::string().swap(lane.pending);
  }
  pending_bytes_ = 0;
}

std::vector<ThreadId> SamplesByThread::threads() const {
  std::vector<ThreadId> threads;
  for (uint32_t i = 0; i < lanes_.size(); ++i) {
    if (!lanes_[i].chunks.empty() || !lanes_[i].pending.empty()) threads.push_back(ThreadId{i});
  }
  return threads;
}

void SamplesByThread::for_each_sample(ThreadId thread, Progress& progress,
                                      const std::function<void(const Sample&)>& visit) const {
  Sample sample;
  const auto visit_all = [&](std::string_view bytes) {
    for (ByteReader reader(bytes); !reader.at_end();) {
      decode(reader.varint(), reader, sample, kFields);
      visit(sample);
    }
    progress.advance(bytes.size());
  };
  const Lane& lane = lanes_[index_of(thread)];
  for (const Chunk& chunk : lane.chunks) visit_all(spool_.read(chunk.offset, chunk.size));
  visit_all(lane.pending);
}

}  // namespace truestack
