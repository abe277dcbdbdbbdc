// Writes a point filter to a file and a range filter to a buffer, and asks both.

#include <fuzzyset.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void require(fuzzyset_status status) {
  if (status != FUZZYSET_OK) {
    fprintf(stderr, "%s\n", fuzzyset_last_error());
    exit(1);
  }
}

static fuzzyset_builder *builder_with_keys(const fuzzyset_options *options) {
  const char *const keys[] = {"order:1041", "order:1042", "order:2977"};
  fuzzyset_builder *builder;
  require(fuzzyset_builder_new(options, &builder));
  // If an add fails, so does the flush.
  for (int n = 0; n < 3; n++) fuzzyset_builder_add(builder, keys[n], strlen(keys[n]));
  return builder;
}

static void show(const char *question, fuzzyset_answer answer) {
  printf("%s: %s\n", question, answer == FUZZYSET_NO ? "skip" : "read");
}

int main(void) {
  const fuzzyset_segment_id id = {{7}};
  fuzzyset_options *options = fuzzyset_options_new();
  fuzzyset_options_set_segment_id(options, id);

  fuzzyset_builder *builder = builder_with_keys(options);
  require(fuzzyset_builder_flush_to_path(builder, "segment-7.fzs"));
  fuzzyset_builder_free(builder);

  fuzzyset_filter *filter;
  require(fuzzyset_filter_open("segment-7.fzs", options, &filter));
  show("order:1042", fuzzyset_filter_contains(filter, "order:1042", 10));
  show("order:1043", fuzzyset_filter_contains(filter, "order:1043", 10));
  fuzzyset_filter_close(filter);

  fuzzyset_options_set_kind(options, FUZZYSET_RANGE);
  builder = builder_with_keys(options);
  fuzzyset_stats stats;
  require(fuzzyset_builder_finish(builder, &stats));
  void *bytes = malloc(stats.len);
  require(fuzzyset_builder_flush_to_buffer(builder, bytes, stats.len, NULL));
  fuzzyset_builder_free(builder);

  require(fuzzyset_filter_open_bytes(bytes, stats.len, options, &filter));
  show("order:11 to order:20", fuzzyset_filter_contains_range(filter, "order:11", 8, "order:20", 8));
  show("order:29...", fuzzyset_filter_contains_prefix(filter, "order:29", 8));
  fuzzyset_filter_close(filter);
  free(bytes);
  fuzzyset_options_free(options);
  return 0;
}
