// The least that a blocked filter can do.

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace {

// For each hash, reads its cache line, which was prefetched `ahead` hashes earlier, and writes an
// answer.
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

extern "C" void floor_batch(const char* data, uint64_t lines, size_t ahead, bool nearest,
                            const uint64_t* hashes, size_t count, bool* answers) {
  (nearest ? Floor<3> : Floor<2>)(data, lines, ahead, hashes, count, answers);
}
