// Reads every golden filter through the C library, and gets the answers of the manifest.
// The argument is the directory testdata/golden/v1, whose README describes the manifest.

#include <fuzzyset.h>
#include <inttypes.h>
#include <jansson.h>
#include <string.h>

#include "check.h"

enum { PROBES = 200, KEY_ROOM = 640, PATH_ROOM = 4096 };

static const char *directory;

static const char *text(const json_t *entry, const char *name) {
  return json_string_value(json_object_get(entry, name));
}

static uint64_t number(const json_t *entry, const char *name) {
  return (uint64_t)json_integer_value(json_object_get(entry, name));
}

static char letter(fuzzyset_answer answer) {
  CHECK(answer == FUZZYSET_NO || answer == FUZZYSET_MAYBE);
  return answer == FUZZYSET_NO ? 'N' : 'M';
}

static uint64_t mix(uint64_t n) {
  const uint64_t product = n * 0x9e3779b97f4a7c15;
  return (product << 32 | product >> 32) * 0x9e3779b97f4a7c15;
}

static size_t big_endian(char *out, uint64_t value) {
  for (int byte = 0; byte < 8; byte++) out[byte] = (char)(value >> (56 - 8 * byte));
  return 8;
}

// Writes key `n` of a range filter's kind of keys, and returns its length.
static size_t range_key(const char *kind, uint64_t n, char *out) {
  int len = 0;
  if (strcmp(kind, "integers") == 0) return big_endian(out, mix(n));
  if (strcmp(kind, "series") == 0) {
    return big_endian(out, mix(n % 150)) + big_endian(out + 8, mix(n) % 9999999);
  }
  if (strcmp(kind, "decimal") == 0) len = sprintf(out, "user%012" PRIu64, mix(n) % 1000000000000);
  if (strcmp(kind, "dense") == 0) len = sprintf(out, "id%06" PRIu64, n * 7 % 5003 * 10);
  if (strcmp(kind, "edges") == 0) {
    len = sprintf(out, "v/%" PRIu64 "/follows/%" PRIu64, mix(n % 997) % 1000000000, mix(n) % 1000);
  }
  if (strcmp(kind, "long") == 0) {
    memset(out, 'a', 600);
    len = 600 + sprintf(out + 600, "%" PRIu64, mix(n) % 1000000);
  }
  CHECK(len > 0);
  return (size_t)len;
}

static void check_range_filter(const json_t *entry, const fuzzyset_filter *filter) {
  const uint64_t count = number(entry, "count");
  CHECK(fuzzyset_filter_kind(filter) == FUZZYSET_RANGE);
  for (uint64_t n = 0; n < count + PROBES; n++) {
    char key[KEY_ROOM];
    const size_t len = range_key(text(entry, "keys"), n, key);
    const char whole = n < count ? 'M' : text(entry, "answers")[n - count];
    const char prefix = n < count ? 'M' : text(entry, "prefix_answers")[n - count];
    CHECK(letter(fuzzyset_filter_contains(filter, key, len)) == whole);
    CHECK(letter(fuzzyset_filter_contains_range_inclusive(filter, key, len, key, len)) == whole);
    CHECK(letter(fuzzyset_filter_contains_prefix(filter, key, len - 3)) == prefix);
  }
}

// Asks for the absent keys in each of the four ways.
static void check_answers(const char *expected, const fuzzyset_filter *filter) {
  const fuzzyset_hasher hasher = fuzzyset_filter_hasher(filter);
  char names[PROBES][24];
  fuzzyset_key keys[PROBES];
  uint64_t hashes[PROBES];
  fuzzyset_answer of_keys[PROBES], of_hashes[PROBES];
  for (int n = 0; n < PROBES; n++) {
    keys[n].len = (size_t)sprintf(names[n], "absent-%d", n);
    keys[n].data = names[n];
    hashes[n] = fuzzyset_hash(hasher, keys[n].data, keys[n].len);
  }
  fuzzyset_filter_contains_keys(filter, keys, PROBES, of_keys);
  fuzzyset_filter_contains_hashes(filter, hasher, hashes, PROBES, of_hashes);
  for (int n = 0; n < PROBES; n++) {
    CHECK(letter(of_keys[n]) == expected[n] && letter(of_hashes[n]) == expected[n]);
    CHECK(letter(fuzzyset_filter_contains(filter, keys[n].data, keys[n].len)) == expected[n]);
    CHECK(letter(fuzzyset_filter_contains_hash(filter, hasher, hashes[n])) == expected[n]);
  }
}

static void check_point_filter(const json_t *entry, const fuzzyset_filter *filter) {
  static const char *const kinds[] = {"", "line", "page", "ribbon", "range"};
  const fuzzyset_hasher hasher = fuzzyset_filter_hasher(filter);
  const fuzzyset_segment_id id = fuzzyset_filter_segment_id(filter);
  const char *prefix_answers = text(entry, "prefix_answers");
  char key[40];
  size_t index;
  const json_t *source;

  CHECK(strcmp(kinds[fuzzyset_filter_kind(filter)], text(entry, "layout")) == 0);
  CHECK(strcmp(hasher.function == FUZZYSET_XXH3 ? "xxh3" : "murmur3", text(entry, "hash")) == 0);
  CHECK(hasher.seed == number(entry, "seed"));
  CHECK(fuzzyset_filter_key_count(filter) == number(entry, "key_count"));
  CHECK(fuzzyset_filter_key_schema(filter) == strtoull(text(entry, "key_schema"), NULL, 16));
  for (size_t byte = 0; byte < 16; byte++) sprintf(key + 2 * byte, "%02x", id.bytes[byte]);
  CHECK(strcmp(key, text(entry, "segment_id")) == 0);

  check_answers(text(entry, "answers"), filter);
  json_array_foreach(json_object_get(entry, "sources"), index, source) {
    for (uint64_t n = number(source, "from"), end = number(source, "to"); n < end; n++) {
      const size_t len = (size_t)sprintf(key, "key-%" PRIu64, n);
      CHECK(fuzzyset_filter_contains(filter, key, len) == FUZZYSET_MAYBE);
    }
  }
  for (int n = 0; n < PROBES; n++) {
    const size_t len = (size_t)sprintf(key, "key-%d", n);
    const char expected = prefix_answers == NULL ? 'M' : prefix_answers[n];
    CHECK(letter(fuzzyset_filter_contains_prefix(filter, key, len)) == expected);
  }
}

// Checks a filter that was opened with the status `opened`, and closes it.
static void check_entry(const json_t *entry, fuzzyset_status opened, fuzzyset_filter *filter) {
  const char *error = text(entry, "error");
  if (error == NULL) {
    CHECK(opened == FUZZYSET_OK);
    (text(entry, "keys") == NULL ? check_point_filter : check_range_filter)(entry, filter);
    CHECK(fuzzyset_filter_verify(filter) == FUZZYSET_OK && !fuzzyset_filter_is_damaged(filter));
  } else {
    const fuzzyset_status expected = strcmp(error, "corrupt") == 0       ? FUZZYSET_CORRUPT
                                     : strcmp(error, "unsupported") == 0 ? FUZZYSET_UNSUPPORTED
                                                                         : FUZZYSET_NOT_A_FILTER;
    const bool opens = strcmp(text(entry, "when"), "verify") == 0;
    CHECK((filter != NULL) == opens);
    if (text(entry, "answers") != NULL) check_answers(text(entry, "answers"), filter);
    CHECK((opens ? fuzzyset_filter_verify(filter) : opened) == expected);
    CHECK(strlen(fuzzyset_last_error()) > 0);
    if (text(entry, "answers") == NULL) {
      CHECK(fuzzyset_filter_contains(filter, "", 0) == FUZZYSET_MAYBE);
    }
  }
  fuzzyset_filter_close(filter);
}

// Opens an entry by its path, and then from bytes at an odd address that end with their allocation.
static void check_file(const json_t *entry) {
  char path[PATH_ROOM];
  fuzzyset_filter *filter;
  CHECK(snprintf(path, sizeof path, "%s/%s", directory, text(entry, "file")) < PATH_ROOM);
  fuzzyset_status opened = fuzzyset_filter_open(path, NULL, &filter);
  CHECK(opened == FUZZYSET_OK || strstr(fuzzyset_last_error(), path) != NULL);
  check_entry(entry, opened, filter);

  FILE *file = fopen(path, "rb");
  CHECK(file != NULL && fseek(file, 0, SEEK_END) == 0);
  const size_t len = (size_t)ftell(file);
  char *bytes = malloc(len + 1);
  CHECK(bytes != NULL && fseek(file, 0, SEEK_SET) == 0 && fread(bytes + 1, 1, len, file) == len);
  CHECK(fclose(file) == 0);
  opened = fuzzyset_filter_open_bytes(bytes + 1, len, NULL, &filter);
  check_entry(entry, opened, filter);
  free(bytes);
}

int main(int argc, char **argv) {
  static const char *const groups[] = {
      "filters",         "ribbons",         "prefixed",         "range_filters",
      "invalid_filters", "invalid_ribbons", "invalid_prefixed", "invalid_range_filters"};
  char path[PATH_ROOM];
  size_t files = 0;
  CHECK(argc == 2);
  directory = argv[1];
  CHECK(snprintf(path, sizeof path, "%s/manifest.json", directory) < PATH_ROOM);
  json_t *manifest = json_load_file(path, 0, NULL);
  for (size_t group = 0; group < sizeof groups / sizeof *groups; group++) {
    const json_t *entries = json_object_get(manifest, groups[group]), *entry;
    size_t index;
    CHECK(json_array_size(entries) > 0);
    json_array_foreach(entries, index, entry) {
      test_case = text(entry, "file");
      // This file is a sound point filter, and is invalid only for a reader of range filters alone.
      if (strcmp(test_case, "invalid/ranges-a-filter.fzr") == 0) continue;
      check_file(entry);
      files++;
    }
  }
  json_decref(manifest);
  printf("%zu golden files gave their answers.\n", files);
  return 0;
}
