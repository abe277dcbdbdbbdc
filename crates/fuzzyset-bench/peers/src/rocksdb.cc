// Loops over RocksDB's FastLocalBloomImpl, and the floor. They are on this side of the C boundary
// so that the header's functions are inlined.

// The other headers rely on this one's macros.
#include "port/port.h"

#include <algorithm>

#include "util/bloom_impl.h"
#include "util/xxph3.h"

namespace {

using Bloom = ROCKSDB_NAMESPACE::FastLocalBloomImpl;

struct Key {
  char bytes[16];
};

struct Filter {
  char* data;
  uint32_t len;
  int probes;
};

inline uint64_t Hash(uint64_t hash) { return hash; }

// The hash that RocksDB gives its filters.
inline uint64_t Hash(const Key& key) { return XXPH3_64bits(key.bytes, sizeof key.bytes); }

// A key whose cache line has been asked for.
struct Pending {
  uint32_t offset, probe_hash;

  void Start(const Filter& filter, uint64_t hash) {
    Bloom::PrepareHash(uint32_t(hash), filter.len, filter.data, &offset);
    probe_hash = hash >> 32;
  }
};

// Prefetches eight keys ahead, as RocksDB's filter builder does.
template <class T>
void Add(Filter filter, const T* items, size_t count) {
  constexpr size_t kAhead = 8;
  Pending ring[kAhead];
  for (size_t i = 0; i < count + kAhead; i++) {
    Pending& slot = ring[i % kAhead];
    if (i >= kAhead) Bloom::AddHashPrepared(slot.probe_hash, filter.probes, filter.data + slot.offset);
    if (i < count) slot.Start(filter, Hash(items[i]));
  }
}

template <class T>
size_t Single(Filter filter, const T* items, size_t count) {
  size_t maybes = 0;
  for (size_t i = 0; i < count; i++) {
    uint64_t hash = Hash(items[i]);
    maybes += Bloom::HashMayMatch(uint32_t(hash), hash >> 32, filter.len, filter.probes, filter.data);
  }
  return maybes;
}

// Prefetches 32 keys and then probes them, as RocksDB's MultiGet does.
template <class T>
void Batch(Filter filter, const T* items, size_t count, bool* answers) {
  constexpr size_t kGroup = 32;
  Pending group[kGroup];
  for (size_t start = 0; start < count; start += kGroup) {
    size_t len = std::min(kGroup, count - start);
    for (size_t i = 0; i < len; i++) group[i].Start(filter, Hash(items[start + i]));
    for (size_t i = 0; i < len; i++) {
      answers[start + i] = Bloom::HashMayMatchPrepared(group[i].probe_hash, filter.probes,
                                                       filter.data + group[i].offset);
    }
  }
}

// The least that a blocked filter can do: for each hash, read its cache line, which was prefetched
// `ahead` hashes earlier, and write an answer.
template <int kLocality>
void Floor(const char* data, uint64_t lines, size_t ahead, const uint64_t* hashes, size_t count,
           bool* answers) {
  auto line = [&](size_t i) { return data + 64 * uint64_t((__uint128_t(hashes[i]) * lines) >> 64); };
  ahead = std::min(ahead, count);
  for (size_t i = 0; i < ahead; i++) __builtin_prefetch(line(i), 0, kLocality);
  for (size_t i = 0; i < count - ahead; i++) {
    __builtin_prefetch(line(i + ahead), 0, kLocality);
    answers[i] = *line(i) & 1;
  }
  for (size_t i = count - ahead; i < count; i++) answers[i] = *line(i) & 1;
}

}  // namespace

extern "C" {

int rocks_probes(int millibits_per_key) { return Bloom::ChooseNumProbes(millibits_per_key); }
void rocks_add_hashes(Filter f, const uint64_t* items, size_t n) { Add(f, items, n); }
void rocks_add_keys(Filter f, const Key* items, size_t n) { Add(f, items, n); }
size_t rocks_single_hashes(Filter f, const uint64_t* items, size_t n) { return Single(f, items, n); }
size_t rocks_single_keys(Filter f, const Key* items, size_t n) { return Single(f, items, n); }
void rocks_batch_hashes(Filter f, const uint64_t* items, size_t n, bool* out) { Batch(f, items, n, out); }
void rocks_batch_keys(Filter f, const Key* items, size_t n, bool* out) { Batch(f, items, n, out); }

void floor_batch(const char* data, uint64_t lines, size_t ahead, bool nearest, const uint64_t* hashes,
                 size_t count, bool* answers) {
  (nearest ? Floor<3> : Floor<2>)(data, lines, ahead, hashes, count, answers);
}

}  // extern "C"
