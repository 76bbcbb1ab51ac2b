#pragma once

#include <unordered_map>

#include "engines/timer/hub.h"
#include "record/heap/growth.h"
#include "record/heap/mapped_memory.h"
#include "record/heap/origins.h"

namespace truestack {

// What all heaps of one recording share.
struct HeapCommons {
  Recording& recording;
  Target& target;
  uint64_t gap_bytes = 0;
  int64_t end_ns = 0;
};

// The memory of one program in one process: its sampled blocks, its mappings, and under markers
// whatever else is resident.
class ProgramHeap {
 public:
  // What a fork has in common with the rest of its family.
  struct Sharing {
    int64_t counted_elsewhere = 0;  // of its anonymous pages; below 0 if it counts for the others
    bool counts_files = true;
  };

  ProgramHeap(HeapCommons& commons, std::unique_ptr<AgentLink> link,
              const Program::Heritage& heritage);

  pid_t pid() const { return link_->pid(); }
  pid_t live_tid() const { return live_tid_; }
  Program& program() { return program_; }
  const AgentChannel& channel() const { return link_->channel(); }
  const std::string& label() const { return label_; }

  // Takes what the agent has sent.
  void drain();

  // Follows a drain, and looks at the process from outside.
  void look(bool is_last);

  // For a program that is gone, or has been replaced.
  void end();
  bool has_ended() const { return has_ended_; }

  void share(const Sharing& sharing) { sharing_ = sharing; }

  uint64_t lost_bytes() const { return channel().read(&timer::Header::lost_bytes) + given_up_; }

 private:
  struct Block {
    std::shared_ptr<Lot> lot;
    uint64_t address = 0;
  };

  struct Resident {
    uint64_t anonymous = 0;
    uint64_t in_files = 0;  // and in shared memory

    bool operator==(const Resident&) const = default;
  };

  int64_t in_order(int64_t now);
  void take(const timer::Change& change, const Reading& reading, int64_t now);
  void take_back(const Block& block, HeapEvent event, int64_t time_ns);
  void find_untold_frees();
  void give_up(HeapEvent event, int64_t time_ns);
  std::optional<Resident> read_resident();
  bool is_still_there(int64_t now);
  void balance(const Resident& resident, int64_t time_ns);

  HeapCommons& commons_;
  std::unique_ptr<AgentLink> link_;
  pid_t live_tid_ = pid();
  Program program_;
  std::shared_ptr<ProgramNotes> notes_;
  Origins origins_;
  std::string label_;
  bool is_fork_;
  uint64_t earlier_bytes_;

  std::unordered_map<uint32_t, Block> blocks_;  // by slot
  uint64_t block_bytes_ = 0;
  uint64_t untold_frees_ = 0;
  uint64_t given_up_ = 0;
  MappedMemory mappings_{commons_.recording.heap};
  Growth growth_{commons_.recording.heap};
  std::map<std::string_view, Pile> markers_;
  Sharing sharing_;

  ProcFile statm_{pid(), "statm"};
  Resident resident_{earlier_bytes_};
  std::optional<Resident> surveyed_;  // nothing once a mapping has changed
  int64_t next_survey_ns_ = 0;
  int64_t next_exec_check_ns_ = 0;
  bool is_hidden_ = false;  // it is known to be the same program only by the slow check
  int64_t latest_ns_ = 0;
  bool has_ended_ = false;
};

}  // namespace truestack
