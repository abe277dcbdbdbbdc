// Builds every kind of filter through the C library, and misuses each call.
// It writes its files to the working directory.

#include <fuzzyset.h>
#include <pthread.h>
#include <string.h>

#include "check.h"

enum { KEYS = 20000, KEY_LEN = 11 };

// Key `n` is in the filters if `n` is even. Keys sort by their numbers, and ten share a prefix.
static char names[2 * KEYS][KEY_LEN + 1];
static fuzzyset_key present[KEYS], absent[KEYS];

static bool fails(fuzzyset_status status, fuzzyset_status expected, const char *message) {
  return status == expected && strstr(fuzzyset_last_error(), message) != NULL;
}

static bool is_refused(fuzzyset_status status, const char *message) {
  return fails(status, FUZZYSET_INVALID_ARGUMENT, message);
}

static fuzzyset_options *options_for(fuzzyset_kind kind) {
  fuzzyset_options *options = fuzzyset_options_new();
  fuzzyset_options_set_kind(options, kind);
  fuzzyset_options_set_bits_per_key(options, 16);
  return options;
}

// Makes a builder, and frees the options.
static fuzzyset_builder *builder_from(fuzzyset_options *options) {
  fuzzyset_builder *builder;
  CHECK(fuzzyset_builder_new(options, &builder) == FUZZYSET_OK);
  fuzzyset_options_free(options);
  return builder;
}

// Flushes and frees a builder. The caller frees the bytes.
static char *bytes_of(fuzzyset_builder *builder, size_t *len) {
  CHECK(fuzzyset_builder_flush_to_buffer(builder, NULL, 0, len) == FUZZYSET_BUFFER_TOO_SMALL);
  char *bytes = malloc(*len);
  CHECK(fails(fuzzyset_builder_flush_to_buffer(builder, bytes, *len - 1, NULL),
              FUZZYSET_BUFFER_TOO_SMALL, "the filter takes"));
  CHECK(fuzzyset_builder_flush_to_buffer(builder, bytes, *len, NULL) == FUZZYSET_OK);
  fuzzyset_builder_free(builder);
  return bytes;
}

static size_t count_maybes(const fuzzyset_filter *filter, const fuzzyset_key *keys) {
  fuzzyset_answer answers[KEYS];
  size_t count = 0;
  fuzzyset_filter_contains_keys(filter, keys, KEYS, answers);
  for (size_t n = 0; n < KEYS; n++) {
    CHECK(answers[n] == fuzzyset_filter_contains(filter, keys[n].data, keys[n].len));
    count += answers[n];
  }
  return count;
}

static void *ask_from_a_thread(void *filter) {
  CHECK(count_maybes(filter, present) == KEYS && count_maybes(filter, absent) < KEYS / 100);
  CHECK(strcmp(fuzzyset_last_error(), "") == 0);
  return NULL;
}

static void a_filter_comes_back_from_a_path_and_a_buffer(fuzzyset_kind kind) {
  test_case = __func__;
  fuzzyset_segment_id id = {{7}};
  fuzzyset_options *options = options_for(kind);
  fuzzyset_options_set_segment_id(options, id);
  fuzzyset_options_set_key_schema(options, 3);
  fuzzyset_options_set_spill(options, ".", 0);
  fuzzyset_options_set_threads(options, 2);
  fuzzyset_builder *builder;
  CHECK(fuzzyset_builder_new(options, &builder) == FUZZYSET_OK);
  CHECK(fuzzyset_builder_add(builder, present[0].data, KEY_LEN) == FUZZYSET_OK);
  CHECK(fuzzyset_builder_add_keys(builder, present, KEYS) == FUZZYSET_OK);
  CHECK(fuzzyset_builder_keys_added(builder) == KEYS + 1);

  fuzzyset_stats stats;
  const uint64_t likely = fuzzyset_builder_likely_len(builder);
  const uint64_t planned = fuzzyset_options_len_for(options, KEYS);
  CHECK(fuzzyset_builder_finish(builder, &stats) == FUZZYSET_OK);
  CHECK(stats.keys == KEYS && stats.expected_fpp < 0.01 && stats.len <= planned + 512);
  CHECK(likely > stats.len * 9 / 10 && fuzzyset_builder_likely_len(builder) == stats.len);
  CHECK(planned < 2 * KEYS + 8500 && fuzzyset_options_keys_within(options, planned) >= KEYS);
  CHECK(fuzzyset_options_keys_within(options, planned - 1) < KEYS);
  CHECK(fails(fuzzyset_builder_flush_to_path(builder, "no/folder"), FUZZYSET_IO, "no/folder"));
  CHECK(fuzzyset_builder_flush_to_path(builder, "filter\xff") == FUZZYSET_OK);
  size_t len;
  char *bytes = bytes_of(builder, &len);
  CHECK(len == stats.len);

  fuzzyset_filter *filters[2];
  pthread_t threads[4];
  CHECK(fuzzyset_filter_open("filter\xff", options, &filters[0]) == FUZZYSET_OK);
  CHECK(fuzzyset_filter_open_bytes(bytes, len, options, &filters[1]) == FUZZYSET_OK);
  for (int n = 0; n < 4; n++) {
    CHECK(pthread_create(&threads[n], NULL, ask_from_a_thread, filters[n % 2]) == 0);
  }
  for (int n = 0; n < 4; n++) CHECK(pthread_join(threads[n], NULL) == 0);
  for (int n = 0; n < 2; n++) {
    CHECK(fuzzyset_filter_kind(filters[n]) == kind && fuzzyset_filter_key_count(filters[n]) == KEYS);
    CHECK(fuzzyset_filter_segment_id(filters[n]).bytes[0] == 7);
    CHECK(fuzzyset_filter_key_schema(filters[n]) == 3);
    CHECK(fuzzyset_filter_memory_used(filters[n]) > len);
    fuzzyset_filter_close(filters[n]);
  }

  fuzzyset_options_set_key_schema(options, 4);
  CHECK(fails(fuzzyset_filter_open_bytes(bytes, len, options, filters), FUZZYSET_WRONG_SEGMENT,
              "key schema 3, not 4"));
  id.bytes[0] = 8;
  fuzzyset_options_set_segment_id(options, id);
  CHECK(fails(fuzzyset_filter_open("filter\xff", options, filters), FUZZYSET_WRONG_SEGMENT,
              "of segment 07"));
  CHECK(filters[0] == NULL);
  fuzzyset_options_free(options);

  memset(bytes + len / 2, 0, 100);
  CHECK(fuzzyset_filter_open_bytes(bytes, len, NULL, filters) == FUZZYSET_OK);
  CHECK(count_maybes(filters[0], present) == KEYS && fuzzyset_filter_is_damaged(filters[0]));
  CHECK(fails(fuzzyset_filter_verify(filters[0]), FUZZYSET_CORRUPT, "damaged"));
  // The close does not need the bytes.
  free(bytes);
  fuzzyset_filter_close(filters[0]);
}

static void hashes_stand_for_keys_only_under_their_own_hasher(fuzzyset_kind kind) {
  test_case = __func__;
  static uint64_t hashes[KEYS];
  const fuzzyset_hasher hasher = {FUZZYSET_MURMUR3, 5};
  const fuzzyset_hasher others[] = {{FUZZYSET_MURMUR3, 6}, {FUZZYSET_XXH3, 5}, {9, 5}};
  fuzzyset_options *options = options_for(kind);
  fuzzyset_options_set_hasher(options, hasher);
  fuzzyset_builder *builder = builder_from(options);
  for (size_t n = 0; n < KEYS; n++) hashes[n] = fuzzyset_hash(hasher, present[n].data, KEY_LEN);
  CHECK(fuzzyset_builder_add_hash(builder, hasher, hashes[0]) == FUZZYSET_OK);
  CHECK(fuzzyset_builder_add_hashes(builder, hasher, hashes + 1, KEYS - 1) == FUZZYSET_OK);
  size_t len;
  char *bytes = bytes_of(builder, &len);
  fuzzyset_filter *filter;
  CHECK(fuzzyset_filter_open_bytes(bytes, len, NULL, &filter) == FUZZYSET_OK);
  CHECK(count_maybes(filter, present) == KEYS);
  const uint64_t hash = fuzzyset_hash(hasher, "absent", 6);
  CHECK(fuzzyset_filter_contains_hash(filter, hasher, hash) == FUZZYSET_NO);
  for (size_t n = 0; n < 3; n++) {
    fuzzyset_answer answer = FUZZYSET_NO;
    fuzzyset_filter_contains_hashes(filter, others[n], &hash, 1, &answer);
    CHECK(answer == FUZZYSET_MAYBE);
    CHECK(fuzzyset_filter_contains_hash(filter, others[n], hash) == FUZZYSET_MAYBE);
  }
  CHECK(fuzzyset_filter_contains_range(filter, "y", 1, "z", 1) == FUZZYSET_MAYBE);
  CHECK(fuzzyset_filter_contains_prefix(filter, "z", 1) == FUZZYSET_MAYBE);
  fuzzyset_filter_close(filter);
  free(bytes);
}

static void prefixes_and_ranges_are_answered(void) {
  test_case = __func__;
  fuzzyset_options *options[] = {options_for(FUZZYSET_LINE), options_for(FUZZYSET_RIBBON),
                                 options_for(FUZZYSET_RANGE)};
  fuzzyset_options_set_prefix_length(options[0], 7);
  fuzzyset_options_set_prefix_through(options[1], '/');
  for (int n = 0; n < 3; n++) {
    fuzzyset_builder *builder = builder_from(options[n]);
    CHECK(fuzzyset_builder_add_keys(builder, present, KEYS) == FUZZYSET_OK);
    size_t len;
    char *bytes = bytes_of(builder, &len);
    fuzzyset_filter *filter;
    CHECK(fuzzyset_filter_open_bytes(bytes, len, NULL, &filter) == FUZZYSET_OK);
    CHECK(fuzzyset_filter_contains_prefix(filter, "k00012/", 7) == FUZZYSET_MAYBE);
    CHECK(fuzzyset_filter_contains_prefix(filter, "k90012/", 7) == FUZZYSET_NO);
    CHECK(fuzzyset_filter_contains_prefix(filter, NULL, 0) == FUZZYSET_MAYBE);
    if (n == 2) {
      const char *first = names[0];
      CHECK(fuzzyset_filter_contains_range(filter, "a", 1, "k", 1) == FUZZYSET_NO);
      CHECK(fuzzyset_filter_contains_range(filter, NULL, 0, "k0", 2) == FUZZYSET_NO);
      CHECK(fuzzyset_filter_contains_range_inclusive(filter, "", 0, first, KEY_LEN));
      CHECK(fuzzyset_filter_contains_range(filter, "a", 1, NULL, 0) == FUZZYSET_MAYBE);
      CHECK(fuzzyset_filter_contains_range(filter, "l", 1, NULL, 0) == FUZZYSET_NO);
      // Each of these is a doubt: swapped bounds, NULL with a length, and a hash.
      CHECK(fuzzyset_filter_contains_range(filter, "l", 1, "a", 1) == FUZZYSET_MAYBE);
      CHECK(fuzzyset_filter_contains_range(filter, NULL, 1, "b", 1) == FUZZYSET_MAYBE);
      CHECK(fuzzyset_filter_contains_range(filter, "l", 1, NULL, 1) == FUZZYSET_MAYBE);
      CHECK(fuzzyset_filter_contains_hash(filter, fuzzyset_default_hasher(), 1) == FUZZYSET_MAYBE);
    }
    const fuzzyset_key batch[] = {{"z", 1}, {NULL, 1}};
    fuzzyset_answer answers[2] = {FUZZYSET_NO, FUZZYSET_NO};
    fuzzyset_filter_contains_keys(filter, batch, 2, answers);
    CHECK(answers[1] == FUZZYSET_MAYBE && fuzzyset_filter_contains(filter, NULL, 1));
    fuzzyset_filter_contains_keys(filter, batch, 1, NULL);
    fuzzyset_filter_close(filter);
    free(bytes);
  }
}

// Requires that an add was refused, and that the builder then refuses all else. It frees the builder.
static void check_spoilt(fuzzyset_builder *builder, fuzzyset_status added, const char *message) {
  size_t len = 1;
  test_case = message;
  CHECK(is_refused(added, message));
  CHECK(is_refused(fuzzyset_builder_add(builder, "z", 1), message));
  CHECK(is_refused(fuzzyset_builder_add(builder, NULL, 2), message));
  CHECK(is_refused(fuzzyset_builder_flush_to_buffer(builder, NULL, 0, &len), message) && len == 0);
  CHECK(is_refused(fuzzyset_builder_flush_to_path(builder, "spoilt"), message));
  CHECK(fuzzyset_builder_keys_added(builder) == 0 && fuzzyset_builder_likely_len(builder) == 0);
  fuzzyset_builder_free(builder);
}

static void a_key_that_was_not_added_fails_the_flush(void) {
  const fuzzyset_hasher own = fuzzyset_default_hasher(), other = {FUZZYSET_XXH3, 1};
  const fuzzyset_key backwards[] = {{"b", 1}, {"a", 1}}, null[] = {{"a", 1}, {NULL, 1}};
  const uint64_t hash = 1;
  fuzzyset_builder *b = builder_from(options_for(FUZZYSET_RANGE));
  check_spoilt(b, fuzzyset_builder_add_keys(b, backwards, 2), "byte order");
  b = builder_from(options_for(FUZZYSET_RANGE));
  check_spoilt(b, fuzzyset_builder_add_hash(b, own, hash), "cannot take hashes");
  b = builder_from(NULL);
  check_spoilt(b, fuzzyset_builder_add_hashes(b, other, &hash, 1), "the seed differs");
  b = builder_from(NULL);
  check_spoilt(b, fuzzyset_builder_add_hashes(b, own, NULL, 1), "the batch is NULL");
  b = builder_from(NULL);
  check_spoilt(b, fuzzyset_builder_add_keys(b, null, 2), "a key is NULL");
  b = builder_from(NULL);
  CHECK(fuzzyset_builder_finish(b, NULL) == FUZZYSET_OK);
  check_spoilt(b, fuzzyset_builder_add(b, "a", 1), "after the filter was finished");
  fuzzyset_options *options = fuzzyset_options_new();
  fuzzyset_options_set_prefix_length(options, 2);
  b = builder_from(options);
  check_spoilt(b, fuzzyset_builder_add_hash(b, own, hash), "a hash has no prefix");
}

static void wrong_options_are_refused_when_they_are_used(void) {
  const char *const messages[] = {"0 is not a kind", "false-positive rate", "hash function 9",
                                  "the path is NULL", "segment id 0"};
  fuzzyset_options *options[] = {options_for(0), options_for(FUZZYSET_RANGE),
                                 fuzzyset_options_new(), fuzzyset_options_new(),
                                 fuzzyset_options_new()};
  CHECK(fuzzyset_options_len_for(options[1], 1) < UINT64_MAX);
  fuzzyset_options_set_fpp(options[1], 1);
  fuzzyset_options_set_hasher(options[2], (fuzzyset_hasher){9, 0});
  fuzzyset_options_set_spill(options[3], NULL, 0);
  fuzzyset_options_set_segment_id(options[4], (fuzzyset_segment_id){{0}});
  for (int n = 0; n < 5; n++) {
    fuzzyset_builder *builder = (fuzzyset_builder *)options;
    test_case = messages[n];
    CHECK(is_refused(fuzzyset_builder_new(options[n], &builder), messages[n]) && builder == NULL);
    CHECK(fuzzyset_options_len_for(options[n], 1) == UINT64_MAX);
    CHECK(fuzzyset_options_keys_within(options[n], 1 << 20) == 0);
    fuzzyset_options_free(options[n]);
  }
}

static void null_handles_answer_maybe(void) {
  test_case = __func__;
  const fuzzyset_hasher hasher = fuzzyset_filter_hasher(NULL);
  fuzzyset_filter *filter;
  fuzzyset_answer answer = FUZZYSET_NO;
  CHECK(count_maybes(NULL, absent) == KEYS && fuzzyset_filter_contains_hash(NULL, hasher, 1));
  CHECK(fuzzyset_filter_contains_prefix(NULL, "a", 1));
  CHECK(fuzzyset_filter_contains_range(NULL, "a", 1, "b", 1));
  fuzzyset_filter_contains_hashes(NULL, hasher, NULL, 1, &answer);
  CHECK(answer == FUZZYSET_MAYBE && fuzzyset_filter_kind(NULL) == 0);
  CHECK(is_refused(fuzzyset_filter_verify(NULL), "the filter is NULL"));
  CHECK(is_refused(fuzzyset_filter_open(NULL, NULL, &filter), "the path is NULL"));
  CHECK(is_refused(fuzzyset_filter_open("a", NULL, NULL), "the handle is NULL"));
  CHECK(is_refused(fuzzyset_filter_open_bytes(NULL, 1, NULL, &filter), "the data is NULL"));
  CHECK(fails(fuzzyset_filter_open("missing", NULL, &filter), FUZZYSET_IO, "missing"));
  CHECK(is_refused(fuzzyset_builder_add(NULL, "a", 1), "the builder is NULL"));
  CHECK(is_refused(fuzzyset_builder_finish(NULL, NULL), "the builder is NULL"));
  fuzzyset_options_set_fpp(NULL, 0.1);
  fuzzyset_options_free(NULL);
  fuzzyset_builder_free(NULL);
  fuzzyset_filter_close(NULL);
}

int main(void) {
  for (unsigned n = 0; n < 2 * KEYS; n++) {
    CHECK(sprintf(names[n], "k%05u/%04u", n / 20, n % 20 * 500 + n * 7919 % 499) == KEY_LEN);
    (n % 2 == 0 ? present : absent)[n / 2] = (fuzzyset_key){names[n], KEY_LEN};
  }
  for (fuzzyset_kind kind = FUZZYSET_LINE; kind <= FUZZYSET_RANGE; kind++) {
    a_filter_comes_back_from_a_path_and_a_buffer(kind);
    if (kind != FUZZYSET_RANGE) hashes_stand_for_keys_only_under_their_own_hasher(kind);
  }
  prefixes_and_ranges_are_answered();
  a_key_that_was_not_added_fails_the_flush();
  wrong_options_are_refused_when_they_are_used();
  null_handles_answer_maybe();
  printf("The calls of fuzzyset %s passed.\n", fuzzyset_version());
  return 0;
}
