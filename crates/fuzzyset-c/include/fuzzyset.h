// fuzzyset: filters that let a storage engine skip segments.
//
// A filter answers FUZZYSET_NO (skip the segment) or FUZZYSET_MAYBE (read it). A key that was added
// never gets NO. A lookup cannot fail: a null handle, a damaged page, a question that the filter
// cannot answer and any other doubt all give MAYBE.
//
// Ownership. A handle that a `_new` or `_open` call gives you is yours. Release it exactly once,
// with the matching `_free` or `_close`, which accept NULL. The library keeps no pointer that you
// pass to it, except for the bytes given to fuzzyset_filter_open_bytes.
//
// Pointers. A pointer with a length must be valid for that many items, and may be NULL if the length
// is zero. Keys are bytes at any alignment. A path ends with a NUL. An output must not overlap an
// input.
//
// Threads. A call that takes a const handle may run on any number of threads at once. A call that
// takes a handle without const needs that handle to itself. Any handle may move between threads.
//
// Errors. A call that can fail returns a fuzzyset_status, and fuzzyset_last_error has the message.
// No Rust panic reaches the caller.

#ifndef FUZZYSET_H
#define FUZZYSET_H

// cbindgen writes this file from the Rust source. To renew it, run `cargo test -p fuzzyset-c`.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// XXH3 with 64 bits, the default hash function.
#define FUZZYSET_XXH3 0

// The first 64 bits of MurmurHash3 x64 128.
#define FUZZYSET_MURMUR3 1

// The outcome of a call. Later releases may add codes, so treat every code but FUZZYSET_OK as a
// failure.
typedef enum {
  // The call succeeded.
  FUZZYSET_OK = 0,
  // Reading or writing a file failed.
  FUZZYSET_IO = 1,
  // The bytes are some other kind of file.
  FUZZYSET_NOT_A_FILTER = 2,
  // The bytes are damaged or truncated.
  FUZZYSET_CORRUPT = 3,
  // The filter needs a newer release.
  FUZZYSET_UNSUPPORTED = 4,
  // The filter is sound, but it has another segment id or key schema than the options demand.
  FUZZYSET_WRONG_SEGMENT = 5,
  // An argument is NULL or out of range, or does not suit the handle.
  FUZZYSET_INVALID_ARGUMENT = 6,
  // The memory for a filter could not be allocated.
  FUZZYSET_OUT_OF_MEMORY = 7,
  // The buffer is shorter than the filter. The call can be repeated with a longer one.
  FUZZYSET_BUFFER_TOO_SMALL = 8,
  // The library has a bug. Please report it, with the message.
  FUZZYSET_INTERNAL = 9,
} fuzzyset_status;

// Makes one filter of exactly the right size, from any number of keys. Repeats cost nothing.
//
// If an add fails, the filter would lack a key, so every later add and flush fails with the same
// error. It is therefore enough to check the flush.
typedef struct fuzzyset_builder fuzzyset_builder;

// A stored filter of any kind, open for lookups from any number of threads. Opening reads only its
// header. Each 4 KiB page is verified when a lookup first needs it. Lookups allocate nothing unless
// they meet damage.
typedef struct fuzzyset_filter fuzzyset_filter;

// The parameters of new filters. When a filter is opened with them, it must have their segment id
// and key schema, if those were set. Every call accepts NULL for the defaults.
//
// A setter never fails. A value that is out of range fails the calls that use the options. An
// unknown kind or hash function, a zero id or a NULL directory does so for good.
typedef struct fuzzyset_options fuzzyset_options;

// A hash function and its seed. Every call that takes a hash also takes the hasher that made it,
// so that a filter with another hasher can answer MAYBE instead of a wrong NO.
typedef struct {
  // FUZZYSET_XXH3 or FUZZYSET_MURMUR3.
  uint32_t function;
  // The seed.
  uint32_t seed;
} fuzzyset_hasher;

// A kind of filter: one of the four constants FUZZYSET_LINE to FUZZYSET_RANGE. The first three are
// point filters, which hash their keys.
typedef uint32_t fuzzyset_kind;

// Sixteen bytes of your choice that tie a filter to its segment. All zeros mean no id.
typedef struct {
  // The id, such as a UUID or a file number that is never reused.
  uint8_t bytes[16];
} fuzzyset_segment_id;

// One key of a batch.
typedef struct {
  // The key's bytes.
  const void *data;
  // The number of bytes.
  size_t len;
} fuzzyset_key;

// The figures of a finished filter.
typedef struct {
  // The exact length of the filter in bytes.
  uint64_t len;
  // The number of distinct keys.
  uint64_t keys;
  // The measured chance that an absent key gets MAYBE. For a range filter it is the chance for
  // short, empty ranges that fall where keys do; one that starts just after a key nearly always
  // gets MAYBE.
  double expected_fpp;
} fuzzyset_stats;

// A filter's answer: FUZZYSET_NO or FUZZYSET_MAYBE.
typedef uint8_t fuzzyset_answer;

// A Bloom filter whose lookups touch one cache line. It is the default and the fastest kind.
#define FUZZYSET_LINE 1

// A Bloom filter whose lookups touch one 4 KiB page. It is smaller than FUZZYSET_LINE at low rates.
#define FUZZYSET_PAGE 2

// A ribbon filter, which is 30% smaller than a Bloom filter and slower to build and to ask.
#define FUZZYSET_RIBBON 3

// A range filter, which answers for any range or prefix. It takes keys in byte order, and no hashes.
#define FUZZYSET_RANGE 4

// The segment has no such key: skip it.
#define FUZZYSET_NO 0

// The segment may have such a key, or the filter cannot tell: read the segment.
#define FUZZYSET_MAYBE 1

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The message of the last call that failed on this thread, or "" if none has. The text belongs to
// the library. It is valid until another call fails on this thread, or the thread ends.
const char *fuzzyset_last_error(void);

// The library's version, as static text such as "1.2.3".
const char *fuzzyset_version(void);

// The hasher that a filter has unless its options name another.
fuzzyset_hasher fuzzyset_default_hasher(void);

// Hashes a key, so that many filters can be asked for it without hashing it again. It returns zero
// if the hash function is unknown, or if `key` is NULL and `len` is not zero.
uint64_t fuzzyset_hash(fuzzyset_hasher hasher, const void *key, size_t len);

// Makes the default options: FUZZYSET_LINE, with a false-positive rate of 0.001.
fuzzyset_options *fuzzyset_options_new(void);

// Frees the options. Builders and filters that were made with them do not need them any more.
void fuzzyset_options_free(fuzzyset_options *options);

// Chooses the kind of filter to build.
void fuzzyset_options_set_kind(fuzzyset_options *options, fuzzyset_kind kind);

// Sizes filters for this false-positive rate, at least 1e-12 and below 1, in place of bits per key.
void fuzzyset_options_set_fpp(fuzzyset_options *options, double rate);

// Sizes filters for this many bits per distinct key, from 1 to 256, in place of a rate.
void fuzzyset_options_set_bits_per_key(fuzzyset_options *options, double bits);

// Chooses the hash function and the seed of a point filter.
void fuzzyset_options_set_hasher(fuzzyset_options *options, fuzzyset_hasher hasher);

// Makes a point filter hold the first `len` bytes of each key too, for prefix scans. Its builder
// then needs keys, and refuses hashes.
void fuzzyset_options_set_prefix_length(fuzzyset_options *options, size_t len);

// Like fuzzyset_options_set_prefix_length, for each key's bytes up to and including its first `last`.
void fuzzyset_options_set_prefix_through(fuzzyset_options *options,
                                         uint8_t last);

// Records this id in new filters, and demands it of opened ones. A sound filter of another segment
// gives wrong NOs, and only its id can show that. An id of all zeros means none, and cannot be
// demanded, so it fails the calls that use the options.
void fuzzyset_options_set_segment_id(fuzzyset_options *options, fuzzyset_segment_id id);

// Records this number in new filters, and demands it of opened ones. Change it whenever you change
// how keys become bytes.
void fuzzyset_options_set_key_schema(fuzzyset_options *options, uint64_t schema);

// Keeps a builder's memory within about `budget` bytes, with temporary files in `directory`.
// Without this, the builder of a point filter holds 8 bytes for each key.
void fuzzyset_options_set_spill(fuzzyset_options *options, const char *directory, size_t budget);

// Lets the flush of a point filter use up to this many threads. The default is the caller's alone.
void fuzzyset_options_set_threads(fuzzyset_options *options, size_t threads);

// Estimates the bytes of a filter of `keys` distinct keys, or returns UINT64_MAX if the options are
// out of range. After the first call it is cheap enough for every key. The size of a range filter
// for a rate depends on its keys, so ask fuzzyset_builder_likely_len about that.
uint64_t fuzzyset_options_len_for(const fuzzyset_options *options, uint64_t keys);

// The most keys whose estimate from fuzzyset_options_len_for is at most `len` bytes. It is zero if
// not even an empty filter fits, or if the options are out of range. The real filter can be a
// little longer, so leave a margin if `len` is a hard limit.
uint64_t fuzzyset_options_keys_within(const fuzzyset_options *options, uint64_t len);

// Makes a builder, or sets `*builder` to NULL if the options are out of range.
fuzzyset_status fuzzyset_builder_new(const fuzzyset_options *options, fuzzyset_builder **builder);

// Frees a builder, whether or not it was flushed.
void fuzzyset_builder_free(fuzzyset_builder *builder);

// Adds a key. Add tombstones too, or a lookup would skip them and find an older value. A range
// filter fails if a key sorts before the last one.
fuzzyset_status fuzzyset_builder_add(fuzzyset_builder *builder, const void *key, size_t len);

// Adds `count` keys.
fuzzyset_status fuzzyset_builder_add_keys(fuzzyset_builder *builder,
                                          const fuzzyset_key *keys,
                                          size_t count);

// Adds a key to a point filter by its hash, which is the value that fuzzyset_hash gives. It fails
// if `hasher` is not the filter's. To use a hash function of your own, add and look up the eight
// bytes of its value as a key.
fuzzyset_status fuzzyset_builder_add_hash(fuzzyset_builder *builder,
                                          fuzzyset_hasher hasher,
                                          uint64_t hash);

// Like fuzzyset_builder_add_hash, for `count` hashes.
fuzzyset_status fuzzyset_builder_add_hashes(fuzzyset_builder *builder,
                                            fuzzyset_hasher hasher,
                                            const uint64_t *hashes,
                                            size_t count);

// The number of keys and hashes added so far, repeats included. It is zero after a failure.
uint64_t fuzzyset_builder_keys_added(const fuzzyset_builder *builder);

// Estimates the filter's length in bytes, cheaply enough for every key. It is exact once the filter
// is finished, and zero after a failure.
uint64_t fuzzyset_builder_likely_len(const fuzzyset_builder *builder);

// Makes the filter, and fills `stats` unless that is NULL. No key can be added afterwards. A flush
// does this too, so call it only to learn the length or the rate first.
fuzzyset_status fuzzyset_builder_finish(fuzzyset_builder *builder, fuzzyset_stats *stats);

// Writes the filter to the front of `buffer`, and sets `*len` to its length unless `len` is NULL.
// If `capacity` is less than that length, it still sets `*len`, leaves the buffer alone and returns
// FUZZYSET_BUFFER_TOO_SMALL. A builder can be flushed any number of times.
fuzzyset_status fuzzyset_builder_flush_to_buffer(fuzzyset_builder *builder,
                                                 void *buffer,
                                                 size_t capacity,
                                                 size_t *len);

// Writes the filter to a file, atomically and durably. After a failure, an existing file at `path`
// is intact and the flush can be tried again.
fuzzyset_status fuzzyset_builder_flush_to_path(fuzzyset_builder *builder, const char *path);

// Opens a file. After a failure `*filter` is NULL, which answers MAYBE to everything.
//
// The file is mapped if it is over 64 KiB. It may be deleted, or replaced by a rename, but it must
// not be truncated or overwritten in place while the filter is open.
fuzzyset_status fuzzyset_filter_open(const char *path,
                                     const fuzzyset_options *options,
                                     fuzzyset_filter **filter);

// Like fuzzyset_filter_open, for bytes that are exactly one filter. They are borrowed, not copied:
// they must stay valid and unchanged until the last call on the filter other than its close. Any
// alignment works, and a multiple of 64 is the fastest.
fuzzyset_status fuzzyset_filter_open_bytes(const void *bytes,
                                           size_t len,
                                           const fuzzyset_options *options,
                                           fuzzyset_filter **filter);

// Closes a filter. This does not touch any borrowed bytes.
void fuzzyset_filter_close(fuzzyset_filter *filter);

// Answers for a key.
fuzzyset_answer fuzzyset_filter_contains(const fuzzyset_filter *filter,
                                         const void *key,
                                         size_t len);

// Answers for a hash from fuzzyset_hash. The answer is MAYBE if `hasher` is not the filter's, or if
// this is a range filter.
fuzzyset_answer fuzzyset_filter_contains_hash(const fuzzyset_filter *filter,
                                              fuzzyset_hasher hasher,
                                              uint64_t hash);

// Writes an answer for each of `count` keys. In a large point filter, this is several times as fast
// as asking for one key at a time.
void fuzzyset_filter_contains_keys(const fuzzyset_filter *filter,
                                   const fuzzyset_key *keys,
                                   size_t count,
                                   fuzzyset_answer *answers);

// Like fuzzyset_filter_contains_keys, for hashes.
void fuzzyset_filter_contains_hashes(const fuzzyset_filter *filter,
                                     fuzzyset_hasher hasher,
                                     const uint64_t *hashes,
                                     size_t count,
                                     fuzzyset_answer *answers);

// Answers whether any key starts with `prefix`. A range filter answers for any prefix. A point
// filter answers MAYBE unless it was built with a prefix rule and `prefix` is long enough for it.
fuzzyset_answer fuzzyset_filter_contains_prefix(const fuzzyset_filter *filter,
                                                const void *prefix,
                                                size_t len);

// Answers whether any key is at least `start` and below `end`, in byte order. If `end` is NULL, the
// range has no end. The answer is MAYBE for a point filter, and if `start` is past `end`.
fuzzyset_answer fuzzyset_filter_contains_range(const fuzzyset_filter *filter,
                                               const void *start,
                                               size_t start_len,
                                               const void *end,
                                               size_t end_len);

// Like fuzzyset_filter_contains_range, for a range that includes `last`.
fuzzyset_answer fuzzyset_filter_contains_range_inclusive(const fuzzyset_filter *filter,
                                                         const void *start,
                                                         size_t start_len,
                                                         const void *last,
                                                         size_t last_len);

// Checks every byte. Lookups need no such check to be right or fast, but they answer MAYBE wherever
// it has found damage.
fuzzyset_status fuzzyset_filter_verify(const fuzzyset_filter *filter);

// Whether a lookup or a verification has met damage. It is cheap enough to follow every lookup.
bool fuzzyset_filter_is_damaged(const fuzzyset_filter *filter);

// The kind of the filter, or zero for NULL.
fuzzyset_kind fuzzyset_filter_kind(const fuzzyset_filter *filter);

// The hasher of a point filter. A range filter and NULL give the default hasher.
fuzzyset_hasher fuzzyset_filter_hasher(const fuzzyset_filter *filter);

// The id of the segment that the filter describes. It is all zeros if there is none.
fuzzyset_segment_id fuzzyset_filter_segment_id(const fuzzyset_filter *filter);

// The filter's key schema. It is zero if there is none.
uint64_t fuzzyset_filter_key_schema(const fuzzyset_filter *filter);

// The number of distinct keys. It is zero for NULL, and for a filter that is too full to tell.
uint64_t fuzzyset_filter_key_count(const fuzzyset_filter *filter);

// The bytes of memory that the filter holds, with all of its mapped or borrowed bytes.
size_t fuzzyset_filter_memory_used(const fuzzyset_filter *filter);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* FUZZYSET_H */
