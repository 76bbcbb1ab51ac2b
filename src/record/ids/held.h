#pragma once

// A rolling recording drops the rows that it no longer needs, and renumbers the rest. So whatever
// outlasts one call keeps a Held in place of an id. The row stays for as long as a Held of it does,
// and only the owner of the Holdings can tell its number.

#include <compare>
#include <utility>
#include <vector>

#include "model/table.h"

namespace truestack {

template <typename Id>
class Holdings;

// Equal for the same row, and in an order that a renewal doesn't change. Empty for `Id::None`.
template <typename Id>
class Held {
 public:
  Held() = default;
  Held(const Held& other) : Held(other.owner_, other.slot_) {}
  Held(Held&& other) noexcept : owner_(other.owner_), slot_(std::exchange(other.slot_, 0)) {}
  ~Held() {
    if (slot_ != 0) owner_->release(slot_);
  }

  Held& operator=(Held other) noexcept {
    std::swap(owner_, other.owner_);
    std::swap(slot_, other.slot_);
    return *this;
  }

  explicit operator bool() const { return slot_ != 0; }
  bool operator==(const Held& other) const { return slot_ == other.slot_; }
  auto operator<=>(const Held& other) const { return slot_ <=> other.slot_; }

 private:
  friend Holdings<Id>;

  Held(Holdings<Id>* owner, uint32_t slot) : owner_(owner), slot_(slot) {
    if (slot != 0) ++owner->slots_[slot].holders;
  }

  Holdings<Id>* owner_ = nullptr;
  uint32_t slot_ = 0;
};

// The held rows of one table. It must outlive them.
template <typename Id>
class Holdings {
 public:
  Holdings() = default;
  Holdings(const Holdings&) = delete;
  Holdings& operator=(const Holdings&) = delete;
  ~Holdings() = default;

  Held<Id> hold(Id id) {
    if (id == Id::None) return {};
    uint32_t& slot = slot_of(id);
    if (slot == 0) {
      if (free_.empty()) {
        free_.push_back(static_cast<uint32_t>(slots_.size()));
        slots_.emplace_back();
      }
      slot = free_.back();
      free_.pop_back();
      slots_[slot].id = id;
    }
    return {this, slot};
  }

  // Valid until the next renewal.
  Id operator[](const Held<Id>& held) const { return slots_[held.slot_].id; }

  // `keep` gives each held row its new id.
  template <typename Keep>
  void renew(Keep& keep) {
    slot_by_id_ = {};
    for (uint32_t slot = 1; slot < slots_.size(); ++slot) {
      if (slots_[slot].holders != 0) slot_of(slots_[slot].id = keep(slots_[slot].id)) = slot;
    }
  }

 private:
  friend Held<Id>;

  struct Slot {
    Id id{};
    uint32_t holders = 0;
  };

  uint32_t& slot_of(Id id) {
    if (index_of(id) >= slot_by_id_.size()) slot_by_id_.resize(index_of(id) + 1);
    return slot_by_id_[index_of(id)];
  }

  void release(uint32_t slot) {
    if (--slots_[slot].holders != 0) return;
    slot_by_id_[index_of(slots_[slot].id)] = 0;
    free_.push_back(slot);
  }

  std::vector<Slot> slots_ = std::vector<Slot>(1);
  std::vector<uint32_t> slot_by_id_;
  std::vector<uint32_t> free_;
};

}  // namespace truestack
