#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/mode.h"

namespace truestack {

// Where an Input gets its bytes.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // Appends the next block. False at the end.
  virtual bool append_to(std::string& buffer) = 0;

  // Whether the end came too early, where the source can tell.
  virtual bool was_cut_off() const { return false; }

  // How many bytes of the file, as it is stored, the blocks so far came from; 0 if not known.
  virtual uint64_t stored_bytes() const { return 0; }
};

// Whether each sample's own time is needed. If not, a reader may join equal samples into runs,
// however unevenly they are spread.
enum class Timing : uint8_t { Exact, Rough };

// A file or standard input ("-"), read once from start to end. Gzip is undone. Throws Error.
class Input {
 public:
  explicit Input(const std::string& path);
  Input(std::string name, std::unique_ptr<Source> source);
  static Input from_bytes(std::string bytes);

  // The next `size` bytes, or fewer at the end. The view lasts until the next call.
  std::string_view peek(size_t size) {
    if (buffer_.size() - position_ < size) fill(size);
    return std::string_view(buffer_).substr(position_, size);
  }
  std::string_view take(size_t size) {
    const std::string_view bytes = peek(size);
    position_ += bytes.size();
    return bytes;
  }

  // Passes over bytes that were peeked at.
  void skip(size_t size) noexcept { position_ += size; }

  // Whatever is at hand: empty only at the end.
  std::string_view peek_some() {
    if (position_ == buffer_.size()) fill(1);
    return std::string_view(buffer_).substr(position_);
  }

  // All that is left, within kWholeFileLimit.
  std::string_view take_rest();

  // From here on, text that a byte order mark declares reads as UTF-8, without the mark.
  void decode_as_text();

  // Known only at the end, and only for compressed data.
  bool was_cut_off() const { return source_ && source_->was_cut_off(); }

  uint64_t stored_bytes() const { return source_ ? source_->stored_bytes() : buffer_.size(); }

  const std::string& name() const { return name_; }

  // Empty unless the bytes come from a named file.
  const std::string& path() const { return path_; }

  // An open regular file that holds exactly these bytes, or -1.
  int regular_file() const { return regular_file_; }

  ModeChoice wanted = ModeChoice::everything();  // a reader may skip other measures
  Timing timing = Timing::Exact;

  // If set, it is called before more is read, and may throw.
  std::function<void()> before_block;

  // For the user, from the layers below a reader, which have no profile to put them in.
  std::vector<std::string> warnings;

 private:
  void fill(size_t size);
  void undo_gzip();
  Input detach();

  std::string name_;
  std::string path_;
  std::unique_ptr<Source> source_;
  std::string buffer_;
  size_t position_ = 0;
  int regular_file_ = -1;
  bool ended_ = false;
  bool is_text_ = false;
};

}  // namespace truestack
