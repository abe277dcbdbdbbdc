// Loops over RocksDB's FastLocalBloomImpl and its standard ribbon of width 128, with the settings
// and steps of its filter policy. They are on this side of the C boundary so that the headers'
// functions are inlined, which the policy's virtual call for each key would not allow.

// The other headers rely on this one's macros.
#include "port/port.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "util/bloom_impl.h"
#include "util/ribbon_config.h"
#include "util/ribbon_impl.h"
#include "util/xxph3.h"

namespace {

using namespace ROCKSDB_NAMESPACE;

// The policy keeps every hash until it knows their number. It has a deque for that; a vector with
// room for all of them is faster.
using Hashes = std::vector<uint64_t>;

struct Key {
  char bytes[16];
};

inline uint64_t HashOf(uint64_t hash) { return hash; }

// The hash that RocksDB gives its filters.
inline uint64_t HashOf(const Key& key) { return XXPH3_64bits(key.bytes, sizeof key.bytes); }

// A filter's bytes, on cache lines' bounds.
struct alignas(64) Line {
  char bytes[64];
};

char* Zeroed(std::vector<Line>& lines, size_t len) {
  lines.resize((len + 63) / 64);
  return reinterpret_cast<char*>(lines.data());
}

// Each kind of filter has `Build`, which gives its length or 0; `Test`; and the same test in two
// steps, where `Start` asks for the memory that `End` reads.
struct Bloom {
  using Impl = FastLocalBloomImpl;
  struct Pending {
    uint32_t offset, probe_hash;
  };

  int millibits_per_key;
  int probes = Impl::ChooseNumProbes(millibits_per_key);
  char* data = nullptr;
  uint32_t len = 0;

  // Prefetches eight keys ahead.
  size_t Build(const Hashes& hashes, std::vector<Line>& lines) {
    len = (hashes.size() * millibits_per_key + 511999) / 512000 * 64;
    data = Zeroed(lines, len);
    const Bloom self = *this;
    constexpr size_t kAhead = 8;
    Pending ring[kAhead];
    auto next = hashes.begin();
    for (size_t i = 0, count = hashes.size(); i < count + kAhead; i++) {
      Pending& slot = ring[i % kAhead];
      if (i >= kAhead) Impl::AddHashPrepared(slot.probe_hash, self.probes, self.data + slot.offset);
      if (i < count) slot = self.Start(*next++);
    }
    return len;
  }

  bool Test(uint64_t hash) const {
    return Impl::HashMayMatch(uint32_t(hash), hash >> 32, len, probes, data);
  }

  Pending Start(uint64_t hash) const {
    uint32_t offset;
    Impl::PrepareHash(uint32_t(hash), len, data, &offset);
    return {offset, uint32_t(hash >> 32)};
  }

  bool End(Pending pending) const {
    return Impl::HashMayMatchPrepared(pending.probe_hash, probes, data + pending.offset);
  }
};

struct Ribbon {
  struct Standard128 {
    using CoeffRow = Unsigned128;
    using ResultRow = uint32_t;
    using Index = uint32_t;
    using Hash = uint64_t;
    using Seed = uint32_t;
    static constexpr bool kIsFilter = true, kFirstCoeffAlwaysOne = true;
    static constexpr bool kHomogeneous = false, kUseSmash = false, kAllowZeroStarts = false;
  };
  using Settings = ribbon::StandardRehasherAdapter<Standard128>;
  using Solution = ribbon::SerializableInterleavedSolution<Settings>;
  struct Pending {
    uint64_t hash;
    uint32_t segment, columns, start_bit;
  };

  double one_in;
  std::optional<Solution> solution;
  ribbon::StandardHasher<Settings> hasher;

  size_t Build(const Hashes& hashes, std::vector<Line>& lines) {
    using Config = ribbon::BandingConfigHelper1TS<ribbon::kOneIn20, Settings>;
    uint32_t slots = Solution::RoundUpNumSlots(Config::GetNumSlots(hashes.size()));
    ribbon::StandardBanding<Settings> banding;
    if (!banding.ResetAndFindSeedToSolve(slots, hashes.begin(), hashes.end(), hashes[0] & 255, 255)) {
      return 0;
    }
    size_t len = Solution::GetBytesForOneInFpRate(slots, one_in, hashes[0] >> 32);
    solution.emplace(Zeroed(lines, len), len).BackSubstFrom(banding);
    hasher.SetOrdinalSeed(banding.GetOrdinalSeed());
    return len;
  }

  bool Test(uint64_t hash) const { return solution->FilterQuery(hash, hasher); }

  Pending Start(uint64_t hash) const {
    Pending p;
    ribbon::InterleavedPrepareQuery(hash, hasher, *solution, &p.hash, &p.segment, &p.columns,
                                    &p.start_bit);
    return p;
  }

  bool End(Pending p) const {
    return ribbon::InterleavedFilterQuery(p.hash, p.segment, p.columns, p.start_bit, hasher,
                                          *solution);
  }
};

// The lookups work on a copy of the filter's few fields, which can then stay in registers.
template <class Kind, class T>
size_t Single(const Kind filter, const T* items, size_t count) {
  size_t maybes = 0;
  for (size_t i = 0; i < count; i++) maybes += filter.Test(HashOf(items[i]));
  return maybes;
}

// Prefetches 32 keys and then probes them, as MultiGet does.
template <class Kind, class T>
void Batch(const Kind filter, const T* items, size_t count, bool* answers) {
  constexpr size_t kGroup = 32;
  typename Kind::Pending group[kGroup];
  for (size_t start = 0; start < count; start += kGroup) {
    size_t len = std::min(kGroup, count - start);
    for (size_t i = 0; i < len; i++) group[i] = filter.Start(HashOf(items[start + i]));
    for (size_t i = 0; i < len; i++) answers[start + i] = filter.End(group[i]);
  }
}

}  // namespace

struct Handle {
  std::optional<Bloom> bloom;
  std::optional<Ribbon> ribbon;
  Hashes hashes;
  std::vector<Line> lines;

  // A repeat of the key before is dropped.
  template <class T>
  void Add(const T* items, size_t count) {
    for (size_t i = 0; i < count; i++) {
      uint64_t hash = HashOf(items[i]);
      if (hashes.empty() || hash != hashes.back()) hashes.push_back(hash);
    }
  }

  template <class Work>
  auto With(Work work) {
    return bloom ? work(*bloom) : work(*ribbon);
  }
};

extern "C" {

Handle* rocks_bloom(int millibits_per_key) { return new Handle{.bloom = Bloom{millibits_per_key}}; }
Handle* rocks_ribbon(double one_in) { return new Handle{.ribbon = Ribbon{one_in}}; }
void rocks_reserve(Handle* f, size_t n) { f->hashes.reserve(n); }
void rocks_drop(Handle* f) { delete f; }
void rocks_add_hashes(Handle* f, const uint64_t* items, size_t n) { f->Add(items, n); }
void rocks_add_keys(Handle* f, const Key* items, size_t n) { f->Add(items, n); }

size_t rocks_finish(Handle* f) {
  const Hashes hashes = std::move(f->hashes);
  return hashes.empty() ? 0 : f->With([&](auto& kind) { return kind.Build(hashes, f->lines); });
}

size_t rocks_single_hashes(Handle* f, const uint64_t* items, size_t n) {
  return f->With([&](auto& kind) { return Single(kind, items, n); });
}

size_t rocks_single_keys(Handle* f, const Key* items, size_t n) {
  return f->With([&](auto& kind) { return Single(kind, items, n); });
}

void rocks_batch_hashes(Handle* f, const uint64_t* items, size_t n, bool* out) {
  f->With([&](auto& kind) { Batch(kind, items, n, out); });
}

void rocks_batch_keys(Handle* f, const Key* items, size_t n, bool* out) {
  f->With([&](auto& kind) { Batch(kind, items, n, out); });
}

}  // extern "C"
