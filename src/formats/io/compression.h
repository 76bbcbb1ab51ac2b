#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "formats/io/spool.h"

namespace truestack {

// Both end where the data is cut off or damaged, and throw Error where it grows beyond the limit,
// or where something else follows gzip data.
std::unique_ptr<Source> gunzip(Input compressed);
std::unique_ptr<Source> unzstd(Input compressed);

// Whether a result of zstd's is an error. Throws OutOfMemory, which must not pass for damage.
bool is_zstd_failure(size_t status);

// Compresses a stream, and hands on the result block by block.
class Compressor {
 public:
  using Consumer = std::function<void(std::string_view)>;

  Compressor() = default;
  Compressor(const Compressor&) = delete;
  Compressor& operator=(const Compressor&) = delete;
  virtual ~Compressor() = default;

  virtual void write(std::string_view bytes) = 0;
  virtual void finish() = 0;
};

std::unique_ptr<Compressor> make_gzip_compressor(Compressor::Consumer consumer);

Spool compress_with_zstd(const Spool& bytes, int level);

}  // namespace truestack
