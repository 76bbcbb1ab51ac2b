#include "formats/io/compression.h"

#define ZLIB_CONST
#include <fmt/core.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/out_of_memory.h"
#include "formats/io/limits.h"

namespace truestack {
namespace {

constexpr size_t kBlockBytes = 128 * 1024;
constexpr uint64_t kSuspectBytes = 16U << 20U;
constexpr int kGzipWindow = 16 + MAX_WBITS;  // zlib's way to ask for gzip framing

class Decompressor : public Source {
 public:
  explicit Decompressor(Input compressed) : compressed_(std::move(compressed)) {}

  bool append_to(std::string& buffer) final {
    if (ended_) return false;
    const std::string_view bytes = compressed_.peek_some();
    const size_t held = buffer.size();
    buffer.resize(held + kBlockBytes);
    const Step step = decompress(bytes, &buffer[held]);
    buffer.resize(held + step.made);
    compressed_.skip(step.used);
    check_decompressed(made_ += step.made, stored_bytes(), compressed_.name());
    if (made_ > std::max(kSuspectBytes, stored_bytes() * kMaxCompressionRatio) &&
        !std::exchange(has_looked_ahead_, true)) {
      look_ahead(compressed_, made_);
    }
    if (step.used + step.made > 0) is_whole_ = step.at_boundary;
    ended_ = step.failed || step.used + step.made == 0;
    if (step.failed) is_whole_ = false;
    return true;
  }

  bool was_cut_off() const final { return (ended_ && !is_whole_) || compressed_.was_cut_off(); }
  uint64_t stored_bytes() const final { return compressed_.stored_bytes(); }

 protected:
  struct Step {
    size_t used;
    size_t made;
    bool at_boundary;
    bool failed;
  };

  const std::string& name() const { return compressed_.name(); }

  // `block` has room for kBlockBytes.
  virtual Step decompress(std::string_view bytes, char* block) = 0;

  // Refuses at once what would pass the limit later. Parsing takes far longer than decompressing.
  virtual void look_ahead(Input& /*compressed*/, uint64_t /*made*/) {}

 private:
  Input compressed_;
  uint64_t made_ = 0;
  bool has_looked_ahead_ = false;
  bool is_whole_ = false;
  bool ended_ = false;
};

class GzipSource final : public Decompressor {
 public:
  explicit GzipSource(Input compressed) : Decompressor(std::move(compressed)) {
    if (inflateInit2(&stream_, kGzipWindow) != Z_OK) throw OutOfMemory();
  }
  ~GzipSource() override { inflateEnd(&stream_); }

 private:
  Step decompress(std::string_view bytes, char* block) override {
    constexpr uLong kMagicBytes = 2;
    const Step step = inflate_block(stream_, bytes, block);
    if (step.failed && stream_.total_in <= kMagicBytes) {
      throw Error(fmt::format(
          "{} has other bytes after the end of its gzip data. Decompress it with 'gzip -d' first.",
          name()));
    }
    return step;
  }

  void look_ahead(Input& compressed, uint64_t made) override {
    z_stream copy{};
    if (inflateCopy(&copy, &stream_) != Z_OK) throw OutOfMemory();
    const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&copy, inflateEnd);
    std::string block(kBlockBytes, '\0');
    std::string_view rest = compressed.peek(kFreeDecompressedBytes / kMaxCompressionRatio);
    while (!rest.empty()) {
      const Step step = inflate_block(copy, rest, block.data());
      if (step.failed || step.used + step.made == 0) return;
      rest.remove_prefix(step.used);
      check_decompressed(made += step.made, compressed.stored_bytes(), compressed.name());
    }
  }

  static Step inflate_block(z_stream& stream, std::string_view bytes, char* block) {
    bytes = bytes.substr(0, kBlockBytes);
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = static_cast<uInt>(bytes.size());
    stream.next_out = reinterpret_cast<Bytef*>(block);
    stream.avail_out = kBlockBytes;
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) throw OutOfMemory();
    const Step step{bytes.size() - stream.avail_in, kBlockBytes - stream.avail_out,
                    status == Z_STREAM_END,
                    status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR};
    if (step.at_boundary) inflateReset(&stream);
    return step;
  }

  z_stream stream_{};
};

class ZstdSource final : public Decompressor {
 public:
  explicit ZstdSource(Input compressed) : Decompressor(std::move(compressed)) {
    if (context_ == nullptr) throw OutOfMemory();
  }
  ~ZstdSource() override { ZSTD_freeDCtx(context_); }

 private:
  Step decompress(std::string_view bytes, char* block) override {
    ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
    ZSTD_outBuffer out{block, kBlockBytes, 0};
    const size_t status = ZSTD_decompressStream(context_, &out, &in);
    return {in.pos, out.pos, status == 0, is_zstd_failure(status)};
  }

  ZSTD_DCtx* context_ = ZSTD_createDCtx();
};

class GzipCompressor final : public Compressor {
 public:
  explicit GzipCompressor(Consumer consumer) : consumer_(std::move(consumer)) {
    if (deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindow, 8,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
      throw OutOfMemory();
    }
  }
  ~GzipCompressor() override { deflateEnd(&stream_); }

  void write(std::string_view bytes) override { compress(bytes, Z_NO_FLUSH); }
  void finish() override { compress({}, Z_FINISH); }

 private:
  void compress(std::string_view bytes, int flush) {
    stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_.avail_in = static_cast<uInt>(bytes.size());
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(block_.data());
      stream_.avail_out = kBlockBytes;
      deflate(&stream_, flush);
      consumer_({block_.data(), kBlockBytes - stream_.avail_out});
    } while (stream_.avail_out == 0);
  }

  Consumer consumer_;
  z_stream stream_{};
  std::string block_ = std::string(kBlockBytes, '\0');
};

}  // namespace

bool is_zstd_failure(size_t status) {
  if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation) throw OutOfMemory();
  return ZSTD_isError(status) != 0;
}

std::unique_ptr<Source> gunzip(Input compressed) {
  return std::make_unique<GzipSource>(std::move(compressed));
}

std::unique_ptr<Source> unzstd(Input compressed) {
  return std::make_unique<ZstdSource>(std::move(compressed));
}

std::unique_ptr<Compressor> make_gzip_compressor(Compressor::Consumer consumer) {
  return std::make_unique<GzipCompressor>(std::move(consumer));
}

Spool compress_with_zstd(const Spool& bytes, int level) {
  const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                   ZSTD_freeCCtx);
  if (!context) throw OutOfMemory();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setPledgedSrcSize(context.get(), bytes.size());
  Input input = bytes.stream(0, bytes.size(), "", "Compressing");
  Spool compressed;
  std::string block(kBlockBytes, '\0');
  for (;;) {
    const std::string_view next = input.peek_some();
    ZSTD_inBuffer in{next.data(), next.size(), 0};
    ZSTD_outBuffer out{block.data(), kBlockBytes, 0};
    const size_t pending =
        ZSTD_compressStream2(context.get(), &out, &in, next.empty() ? ZSTD_e_end : ZSTD_e_continue);
    if (is_zstd_failure(pending))
      throw Error(fmt::format("cannot compress: {}.", ZSTD_getErrorName(pending)));
    compressed.append({block.data(), out.pos});
    if (next.empty() && pending == 0) return compressed;
    input.skip(in.pos);
  }
}

}  // namespace truestack
