#include "agent/timer/connection.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <bit>

#include "agent/loader/bare.h"
#include "agent/timer/kernel.h"

namespace truestack::timer {
namespace {

using loader::File;

// A thread can lose its CPU while it has a lane.
uint32_t count_lanes() {
  std::array<uint64_t, 64> cpus{};
  call(SYS_sched_getaffinity, 0, sizeof cpus, cpus.data());
  uint32_t lanes = 2;
  for (uint64_t word : cpus) {
    for (; word != 0; word &= word - 1) ++lanes;
  }
  return std::min(lanes, kMostLanes);
}

size_t shared_bytes(const Channel& channel) {
  return sizeof(Header) + channel.shape.table_bytes() +
         channel.lane_count * channel.shape.ring_bytes;
}

// A filter that the launcher has not tried may kill for any call of ours.
bool is_in_known_sandbox(const Settings& settings) {
  static std::array<char, 16384> status;
  if (seccomp_mode() <= 0) return true;
  const File file(AT_FDCWD, "/proc/thread-self/status", O_RDONLY);
  return sandbox_in({status.data(), file.read(status.data(), status.size(), 0)}) ==
         settings.sandbox;
}

// Only the pages that get used take memory. No fork and no core file gets any.
void* map_pages(size_t size, int flags, int file) {
  const long start =
      call(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, file, 0);
  if (start < 0) return nullptr;
  for (const int advice : {MADV_DONTFORK, MADV_DONTDUMP, MADV_NOHUGEPAGE})
    call(SYS_madvise, start, size, advice);
  return std::bit_cast<void*>(start);
}

// Going past the limit would raise SIGXFSZ.
bool set_size(const File& file, size_t size) {
  rlimit limit{};
  return call(SYS_prlimit64, 0, RLIMIT_FSIZE, nullptr, &limit) == 0 && limit.rlim_cur >= size &&
         call(SYS_ftruncate, file.get(), size) == 0 &&
         call(SYS_fcntl, file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
}

// It never waits for the recorder. The folder's own path may be too long for a socket's address.
bool connect_to(const File& socket, const char* folder, const char* name) {
  const File place(AT_FDCWD, folder, O_PATH);
  sockaddr_un address{.sun_family = AF_UNIX};
  *loader::append(loader::append(loader::append_descriptor(address.sun_path, place.get()), "/"),
                  name) = '\0';
  return place.get() >= 0 && call(SYS_connect, socket.get(), &address, sizeof address) == 0;
}

bool hand_over(const File& socket, const File& memory) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> rights{};
  auto* entry = reinterpret_cast<cmsghdr*>(rights.data());
  *entry = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  *reinterpret_cast<int*>(CMSG_DATA(entry)) = memory.get();
  char byte = 0;
  iovec content{&byte, 1};
  const msghdr message{.msg_iov = &content,
                       .msg_iovlen = 1,
                       .msg_control = rights.data(),
                       .msg_controllen = sizeof rights};
  return call(SYS_sendmsg, socket.get(), &message, MSG_NOSIGNAL) == 1;
}

}  // namespace

long seccomp_mode() { return call(SYS_prctl, PR_GET_SECCOMP); }

Channel open_channel(const char* folder, const Settings& settings, const Shape& shape,
                     const Interpreter& python, void (*prepare)(Header&)) {
  if (!is_in_known_sandbox(settings)) return {};
  Channel channel{
      .lane_count = count_lanes(), .is_native = settings.is_native != 0, .shape = shape};
  const File memory(call(SYS_memfd_create, "truestack", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!set_size(memory, shared_bytes(channel))) return {};
  channel.header = static_cast<Header*>(map_pages(shared_bytes(channel), MAP_SHARED, memory.get()));
  channel.workspaces = static_cast<Workspace*>(
      map_pages(channel.lane_count * workspace_bytes(), MAP_PRIVATE | MAP_ANONYMOUS, -1));
  if (channel.header != nullptr && channel.workspaces != nullptr) {
    python.describe(*channel.header);
    if (prepare != nullptr) prepare(*channel.header);
    const File socket(call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (connect_to(socket, folder, shape.socket_name) && hand_over(socket, memory)) return channel;
  }
  close_channel(channel);
  return {};
}

void close_channel(const Channel& channel) {
  if (channel.header != nullptr) call(SYS_munmap, channel.header, shared_bytes(channel));
  if (channel.workspaces != nullptr)
    call(SYS_munmap, channel.workspaces, channel.lane_count * workspace_bytes());
}

}  // namespace truestack::timer
