// Other writers share the file and no lock with us. What keeps lines whole is the kernel: each
// write to a file opened with O_APPEND lands at its end in one piece. So every write holds whole
// lines. Our own mutex guards only the descriptor.
//
// This links into C programs, so it uses nothing of the C++ library that isn't inline. It also runs
// in the child of a fork, so it doesn't call malloc.

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <truestack/perfmap.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <utility>

namespace {

constexpr size_t kMostDigits = 16;

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
std::atomic<int> map_fd{-1};
std::atomic<uint64_t> appends{0};
std::atomic<bool> inherits{false};

// A thread that is cancelled in a system call would never unlock.
class Lock {
 public:
  Lock() {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
    pthread_mutex_lock(&mutex);
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() {
    pthread_mutex_unlock(&mutex);
    pthread_setcancelstate(cancel_state_, nullptr);
  }

 private:
  int cancel_state_ = 0;
};

class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { release(); }

  // Keeps the content.
  bool grow_to(size_t size) {
    if (size <= size_) return true;
    void* larger = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (larger == MAP_FAILED) return false;
    std::memcpy(larger, data_, size_);
    release();
    data_ = static_cast<char*>(larger);
    size_ = size;
    return true;
  }

  char* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  void release() {
    if (data_ != small_.data()) munmap(data_, size_);
  }

  std::array<char, 1024> small_;
  char* data_ = small_.data();
  size_t size_ = small_.size();
};

// std::to_chars would make whatever links this export its table of digits.
template <unsigned Base>
char* put_number(char* at, uint64_t number) {
  char* end = at;
  do {
    *end++ = "0123456789abcdef"[number % Base];
    number /= Base;
  } while (number != 0);
  std::reverse(at, end);
  return end;
}

using Path = std::array<char, 32>;

Path path_of(pid_t pid) {
  Path path{"/tmp/perf-"};
  char* end = put_number<10>(path.data() + std::strlen(path.data()), pid);
  std::memcpy(end, ".map", sizeof ".map");
  return path;
}

// Returns a descriptor or a negative errno value. Anyone may have put something in /tmp under the
// name, such as a link to a file of ours, or a pipe that would block us.
int open_trusted(const char* path, int flags, struct stat& status) {
  const int fd = open(path, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
  if (fd < 0) return errno == EISDIR || errno == ENXIO ? -EPERM : -errno;
  const bool is_source = flags == O_RDONLY;
  if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
      (status.st_uid != geteuid() && (!is_source || status.st_uid != 0)) ||
      (!is_source && status.st_nlink != 1)) {
    close(fd);
    return -EPERM;
  }
  if (fd > STDERR_FILENO) return fd;
  // In place of a closed standard stream, the map would get the program's output.
  const int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const int result = moved < 0 ? -errno : moved;
  close(fd);
  return result;
}

// As an earlier process with this pid may have left it.
bool ends_in_mid_line(int fd, const struct stat& status) {
  char last = '\n';
  if (status.st_size == 0 || pread(fd, &last, 1, status.st_size - 1) != 1 || last == '\n')
    return false;
  // A write in progress looks the same. fchmod waits for it, because both lock the inode.
  struct stat later{};
  return fchmod(fd, status.st_mode & 07777U) == 0 && fstat(fd, &later) == 0 &&
         later.st_size == status.st_size;
}

int open_map() {
  if (map_fd >= 0) return 0;
  struct stat status{};
  const int fd = open_trusted(path_of(getpid()).data(), O_RDWR | O_CREAT | O_APPEND, status);
  if (fd < 0) return fd;
  if (ends_in_mid_line(fd, status) && write(fd, "\n", 1) != 1) {
    const int failure = errno;
    close(fd);
    return -failure;
  }
  map_fd = fd;
  return 0;
}

int close_map() {
  const int fd = map_fd.exchange(-1);
  return fd < 0 || close(fd) == 0 || errno == EINTR ? 0 : -errno;
}

// Turns the torn end of a short write into a blank line. Otherwise it would give code half a name,
// and swallow the next entry. Returns why the write was short.
int blank_torn_line(char* lines, size_t written) {
  char* const end = lines + written;
  char* start = end;
  while (start != lines && start[-1] != '\n') --start;
  const off_t file_end = lseek(map_fd, 0, SEEK_CUR);
  // With O_APPEND, even pwrite appends.
  if (start != end && fcntl(map_fd, F_SETFL, 0) == 0) {
    std::fill(start, end, ' ');
    end[-1] = '\n';
    const bool is_blank = pwrite(map_fd, start, end - start, file_end - (end - start)) > 0;
    if (fcntl(map_fd, F_SETFL, O_APPEND) != 0 || !is_blank) close_map();
  }
  rlimit limit{};
  const bool is_at_limit =
      getrlimit(RLIMIT_FSIZE, &limit) == 0 && std::cmp_greater_equal(file_end, limit.rlim_cur);
  return is_at_limit ? -EFBIG : -ENOSPC;
}

template <typename Call>
ssize_t uninterrupted(Call call) {
  ssize_t result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

int append(char* lines, size_t size) {
  if (const int failure = open_map()) return failure;
  const ssize_t written = uninterrupted([&] { return write(map_fd, lines, size); });
  if (written < 0) {
    if (errno == EBADF) map_fd = -1;  // the program closed it: the next write opens it again
    return -errno;
  }
  appends.store(appends.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  return std::cmp_equal(written, size) ? 0 : blank_torn_line(lines, written);
}

enum class LastLine : uint8_t { Complete, Drop };  // if it has no newline

int append_file(int source, size_t size, LastLine last_line) {
  constexpr size_t kBlockBytes = 64 * 1024;
  Buffer buffer;
  size_t held = 0;
  while (size > 0) {
    if (!buffer.grow_to(std::max(kBlockBytes, 2 * held))) return -ENOMEM;
    const ssize_t got = uninterrupted([&] {
      return read(source, buffer.data() + held, std::min(size, buffer.size() - held - 1));
    });
    if (got < 0) return -errno;
    if (got == 0) break;
    size -= got;
    held += got;
    const auto* newline = static_cast<const char*>(memrchr(buffer.data(), '\n', held));
    if (newline == nullptr) continue;
    const size_t whole = newline + 1 - buffer.data();
    if (const int failure = append(buffer.data(), whole)) return failure;
    held -= whole;
    std::memmove(buffer.data(), buffer.data() + whole, held);
  }
  if (held == 0 || last_line == LastLine::Drop) return 0;
  buffer.data()[held] = '\n';
  return append(buffer.data(), held + 1);
}

int copy_map(const char* path, off_t most_bytes, LastLine last_line) {
  struct stat status{};
  const int source = open_trusted(path, O_RDONLY, status);
  if (source < 0) return source;
  int result = open_map();
  struct stat own{};
  if (result == 0 && fstat(map_fd, &own) != 0) result = -errno;
  // Our own map has all of its entries already.
  if (result == 0 && (own.st_dev != status.st_dev || own.st_ino != status.st_ino))
    result = append_file(source, std::min(status.st_size, most_bytes), last_line);
  close(source);
  return result;
}

// The parent's map as it was at the fork. Later entries name code that the child doesn't have.
struct Heritage {
  pid_t pid;
  off_t size;
  uint64_t appends;
};
thread_local Heritage heritage;

// This takes no lock. A JIT that holds its own lock while it writes, and takes that lock before a
// fork, would deadlock with us.
void before_fork() {
  heritage = {};
  if (!inherits) return;
  const int saved_errno = errno;
  heritage = {getpid(), 0, appends};
  if (struct stat status{}; stat(path_of(heritage.pid).data(), &status) == 0)
    heritage.size = status.st_size;
  errno = saved_errno;
}

void in_child() {
  const int saved_errno = errno;
  pthread_mutex_init(&mutex, nullptr);  // the thread that may have held it is gone
  const Lock lock;
  close_map();
  if (heritage.pid != 0) {
    // If another thread wrote since we looked, too many entries are better than too few.
    const off_t size = heritage.appends == appends ? heritage.size : INT64_MAX;
    copy_map(path_of(heritage.pid).data(), size, LastLine::Drop);
    close_map();  // a daemon closes all descriptors next, and would reuse our number
  }
  errno = saved_errno;
}

// Early, so that the program's own fork handlers run after ours, and may write.
[[gnu::constructor(101)]] void on_load() { pthread_atfork(before_fork, nullptr, in_child); }

char* put_field(char* at, uint64_t number) {
  at = put_number<16>(at, number);
  *at = ' ';
  return at + 1;
}

}  // namespace

int truestack_perfmap_init() {
  const Lock lock;
  return open_map();
}

int truestack_perfmap_write_n(const void* code, size_t size, const char* name, size_t name_size) {
  if (name == nullptr || name_size == 0 || name_size > INT32_MAX / 2) return -EINVAL;
  Buffer line;
  if (!line.grow_to(2 * (kMostDigits + 1) + name_size + 1)) return -ENOMEM;
  char* end = put_field(put_field(line.data(), reinterpret_cast<uintptr_t>(code)), size);
  end = std::transform(name, name + name_size, end, [](char c) {
    return static_cast<unsigned char>(c) < ' ' || c == '\x7f' ? '?' : c;
  });
  *end++ = '\n';
  const Lock lock;
  return append(line.data(), end - line.data());
}

int truestack_perfmap_write(const void* code, size_t size, const char* name) {
  return truestack_perfmap_write_n(code, size, name, name == nullptr ? 0 : std::strlen(name));
}

int truestack_perfmap_copy(const char* path) {
  if (path == nullptr) return -EINVAL;
  const Lock lock;
  return copy_map(path, INT64_MAX, LastLine::Complete);
}

void truestack_perfmap_inherit_on_fork(int inherit) { inherits = inherit != 0; }

int truestack_perfmap_close() {
  const Lock lock;
  return close_map();
}
