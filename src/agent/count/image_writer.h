#pragma once

#include <atomic>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "formats/counter/image.h"

namespace truestack::counter {

// Empty if it has been deleted.
std::string working_folder();

// Hands out the records of an image. They never move. Needs the counter's lock.
class ImageWriter {
 public:
  // What is left of a block. Each thread has its own, so that threads don't share cache lines.
  using Cursor = std::span<char>;

  // With an empty `folder`, the image is only in memory. Throws Error.
  ImageWriter(const std::string& folder, std::string_view python_version);
  ImageWriter(const ImageWriter&) = delete;
  ImageWriter& operator=(const ImageWriter&) = delete;
  ~ImageWriter();

  template <typename Record>
  Record* add(Cursor& cursor, Record record, std::string_view tail = {}) {
    const size_t size = round_up(sizeof record + tail.size(), image::kAlignment);
    if (cursor.size() < size) cursor = take_block(size);
    char* place = cursor.data();
    cursor = cursor.subspan(size);
    record.prefix = {image::Kind::Unfinished, static_cast<uint32_t>(size)};
    auto* added = new (place) Record(record);
    tail.copy(place + sizeof record, tail.size());
    std::atomic_ref(added->prefix.kind).store(Record::kKind, std::memory_order_release);
    return added;
  }

  // Whether `id` is new to the image.
  bool introduce_function(uint32_t id);
  uint32_t new_clock_id() { return ++clocks_; }

  // Needs no lock.
  void note(image::Trouble trouble) { std::atomic_ref(header_->troubles) |= trouble; }

  image::Place* last_place() { return &header_->last_place; }

  std::string copy(int32_t sign) const;

 private:
  static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

  Cursor take_block(size_t size);
  void* map_from_file(size_t size);

  std::string path_;  // no descriptor is kept, because programs close those that they don't know
  size_t file_size_ = 0;
  std::vector<std::span<char>> mappings_;
  Cursor unused_;  // the end of the last mapping
  image::Header* header_ = nullptr;
  std::vector<bool> has_function_;
  uint32_t clocks_ = 0;
};

}  // namespace truestack::counter
