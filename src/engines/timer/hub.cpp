#include "engines/timer/hub.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>

#include "os/self/clock.h"

namespace truestack {
namespace {

constexpr size_t kMostSilent = 256;

std::unique_ptr<AgentLink> map_channel(pid_t pid, const Descriptor& file,
                                       const timer::Shape& shape) {
  // If it could shrink, reading it could kill us.
  const int seals = fcntl(file.get(), F_GET_SEALS);
  struct stat status{};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(file.get(), &status) != 0) return nullptr;
  const auto size = static_cast<size_t>(status.st_size);
  if (size - sizeof(timer::Header) - shape.table_bytes() > timer::kMostLanes * shape.ring_bytes)
    return nullptr;
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) return nullptr;
  return std::make_unique<AgentLink>(pid, std::span(static_cast<char*>(start), size), status.st_ino,
                                     shape);
}

}  // namespace

AgentLink::~AgentLink() {
  channel_.close();
  munmap(mapping_.data(), mapping_.size());
}

bool AgentLink::is_left_behind(pid_t live_tid) const {
  // This much can be read of any process.
  const uint64_t handled = status_number(read_proc(live_tid, "status"), "SigCgt", 16);
  if ((handled & channel_.read(&timer::Header::signal_bit)) == 0) return has_memory(live_tid);
  return is_unmapped(live_tid);
}

bool AgentLink::is_unmapped(pid_t live_tid) const {
  const std::string mappings = read_proc(live_tid, "maps");
  for (std::string_view rest = mappings; !rest.empty();) {
    const std::string_view line = take_until(rest, '\n');
    if (line.find("/memfd:") != std::string_view::npos &&
        line.find(fmt::format(" {} ", inode_)) != std::string_view::npos)
      return false;
  }
  // A listing ends early if the process exits meanwhile.
  return !mappings.empty() && has_memory(live_tid);
}

// Every user can see the address that a socket was bound to, and the folder's name is a secret.
AgentHub::AgentHub(const std::string& folder, const timer::Shape& shape)
    : listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)), shape_(shape) {
  const Descriptor place(open(folder.c_str(), O_PATH | O_CLOEXEC));
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(address.sun_path, "/proc/self/fd/{}/{}", place.get(), shape.socket_name);
  if (bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      chmod(address.sun_path, 0666) != 0 || listen(listener_.get(), SOMAXCONN) != 0) {
    throw Error("cannot make a socket in the temporary folder: {}. Set TMPDIR to another.",
                describe_errno(errno));
  }
}

void AgentHub::wait_until(int64_t deadline_ns) {
  const int64_t left = std::max<int64_t>(deadline_ns - now_ns(), 0);
  const timespec timeout{left / kSecond, left % kSecond};
  std::array<pollfd, 2> watched{{{is_stuck_ ? -1 : listener_.get(), POLLIN},
                                 {silent_.empty() ? -1 : silent_.back().get(), POLLIN}}};
  has_news_ = ppoll(watched.data(), watched.size(), &timeout, nullptr) > 0;
  was_quiet_ = !has_news_ && !is_stuck_;
}

// False if it has yet to send.
bool AgentHub::receive(const Descriptor& connection,
                       std::vector<std::unique_ptr<AgentLink>>& links) const {
  char byte = 0;
  iovec content{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> rights{};
  msghdr message{.msg_iov = &content,
                 .msg_iovlen = 1,
                 .msg_control = rights.data(),
                 .msg_controllen = CMSG_LEN(sizeof(int))};  // so that only one descriptor fits
  if (recvmsg(connection.get(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
    return errno != EAGAIN;
  cmsghdr* entry = CMSG_FIRSTHDR(&message);
  if (entry == nullptr || entry->cmsg_type != SCM_RIGHTS ||
      entry->cmsg_len != CMSG_LEN(sizeof(int)))
    return true;
  const Descriptor file(*reinterpret_cast<int*>(CMSG_DATA(entry)));
  ucred sender{};
  socklen_t size = sizeof sender;
  getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &sender, &size);
  auto link = map_channel(sender.pid, file, shape_);
  // In a pid namespace of its own, its threads have other ids than we know them by.
  if (link && sender.pid > 0 && link->channel().own_pid() == sender.pid)
    links.push_back(std::move(link));
  return true;
}

std::vector<std::unique_ptr<AgentLink>> AgentHub::take_new() {
  has_news_ = false;
  std::vector<std::unique_ptr<AgentLink>> links;
  std::erase_if(silent_, [&](const Descriptor& each) { return receive(each, links); });
  if (std::exchange(was_quiet_, false)) return links;
  // Agents can call faster than they are answered.
  for (size_t count = 0; count < SOMAXCONN; ++count) {
    Descriptor connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!connection) {
      is_stuck_ = errno != EAGAIN;
      break;
    }
    if (!receive(connection, links)) silent_.push_back(std::move(connection));
    if (silent_.size() > kMostSilent) silent_.pop_front();
  }
  return links;
}

}  // namespace truestack
