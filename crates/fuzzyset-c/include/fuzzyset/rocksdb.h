// Lets scans in stock RocksDB skip the tables that have no key in their range.
//
//   options.table_properties_collector_factories.push_back(fuzzyset::NewRangeFilterCollectorFactory(16));
//   std::unique_ptr<rocksdb::Iterator> it = fuzzyset::NewRangeIterator(db, read_options, column_family, start, end);
//
// Each new table gets a range filter as one of its properties, and the iterator asks the filters
// through ReadOptions::table_filter. The header uses only RocksDB's public headers. Link with
// libfuzzyset_c. Every function may be called from any thread.

#ifndef FUZZYSET_ROCKSDB_H
#define FUZZYSET_ROCKSDB_H

#include <fuzzyset.h>
#include <rocksdb/comparator.h>
#include <rocksdb/db.h>
#include <rocksdb/table_properties.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

namespace fuzzyset {

namespace rocks = ROCKSDB_NAMESPACE;

// The name of the table property that holds the filter.
inline const std::string kRangeFilterProperty = "fuzzyset.range-filter";

// Returns a factory for ColumnFamilyOptions::table_properties_collector_factories, which gives a
// range filter to every table that a flush, a compaction or an SstFileWriter makes. The bits per key
// are brought into the range from 1 to 256.
inline std::shared_ptr<rocks::TablePropertiesCollectorFactory> NewRangeFilterCollectorFactory(
    double bits_per_key = 16);

// Returns an iterator over the keys from `start` up to but not including `end`. It gives the rows
// that db->NewIterator gives with those two as iterate_lower_bound and iterate_upper_bound, and it
// is used in the same way: seek it first, and check its status at the end.
//
// A bound of std::nullopt leaves that side open. As in RocksDB, an empty `end` has no key before it.
// The bounds are copied, and no seek can leave them. Bounds and a table_filter in `options` apply
// too. A null `column_family` is the default one.
inline std::unique_ptr<rocks::Iterator> NewRangeIterator(rocks::DB* db, rocks::ReadOptions options,
                                                         rocks::ColumnFamilyHandle* column_family,
                                                         std::optional<rocks::Slice> start,
                                                         std::optional<rocks::Slice> end);

// How often the iterators of this process have come to a table, by what they did with it.
struct RangeFilterCounters {
  uint64_t tables_skipped = 0;
  uint64_t tables_read = 0;
  // Of the tables read, those with no filter, with a range tombstone, or with another comparator.
  uint64_t tables_without_filter = 0;
  // Of the tables read, those whose filter is damaged or from a newer release.
  uint64_t tables_with_damaged_filter = 0;
};

inline RangeFilterCounters GetRangeFilterCounters();

// The rest of this file is the implementation.
namespace detail {

// This is "rocksdb1", and says that the filter's keys are a table's user keys.
constexpr uint64_t kKeySchema = 0x726f636b73646231;

struct Release {
  void operator()(fuzzyset_options* options) const { fuzzyset_options_free(options); }
  void operator()(fuzzyset_builder* builder) const { fuzzyset_builder_free(builder); }
  void operator()(fuzzyset_filter* filter) const { fuzzyset_filter_close(filter); }
};

template <class Handle>
using Owned = std::unique_ptr<Handle, Release>;

inline Owned<fuzzyset_options> NewOptions() {
  Owned<fuzzyset_options> options(fuzzyset_options_new());
  fuzzyset_options_set_kind(options.get(), FUZZYSET_RANGE);
  fuzzyset_options_set_key_schema(options.get(), kKeySchema);
  return options;
}

// Builds one table's filter. If anything goes wrong, the table gets none and is always read.
class Collector final : public rocks::TablePropertiesCollector {
 public:
  explicit Collector(const fuzzyset_options* options) {
    fuzzyset_builder* builder = nullptr;
    fuzzyset_builder_new(options, &builder);
    builder_.reset(builder);
  }

  // Tombstones are added like any key: skipping one would bring an older value back. A table with a
  // range tombstone is never skipped, so it needs no filter. An add fails under another comparator,
  // whose keys are not in byte order.
  rocks::Status AddUserKey(const rocks::Slice& key, const rocks::Slice& /*value*/,
                           rocks::EntryType type, rocks::SequenceNumber /*sequence*/,
                           uint64_t /*file_size*/) override {
    if (builder_ && (type == rocks::kEntryRangeDeletion ||
                     fuzzyset_builder_add(builder_.get(), key.data(), key.size()) != FUZZYSET_OK)) {
      builder_.reset();
    }
    return rocks::Status::OK();
  }

  rocks::Status Finish(rocks::UserCollectedProperties* properties) override {
    if (builder_ && fuzzyset_builder_finish(builder_.get(), &stats_) == FUZZYSET_OK) {
      std::string filter(stats_.len, '\0');
      if (fuzzyset_builder_flush_to_buffer(builder_.get(), filter.data(), filter.size(), nullptr) ==
          FUZZYSET_OK) {
        properties->emplace(kRangeFilterProperty, std::move(filter));
      }
    }
    builder_.reset();
    return rocks::Status::OK();
  }

  // RocksDB writes these to its log.
  rocks::UserCollectedProperties GetReadableProperties() const override {
    return {{kRangeFilterProperty + ".bytes", std::to_string(stats_.len)},
            {kRangeFilterProperty + ".rate", std::to_string(stats_.expected_fpp)}};
  }

  const char* Name() const override { return "fuzzyset.RangeFilterCollector"; }

 private:
  Owned<fuzzyset_builder> builder_;
  fuzzyset_stats stats_{0, 0, 1.0};
};

class CollectorFactory final : public rocks::TablePropertiesCollectorFactory {
 public:
  explicit CollectorFactory(double bits_per_key) {
    // Unlike std::clamp, these two also replace a NaN.
    fuzzyset_options_set_bits_per_key(options_.get(), std::fmin(std::fmax(bits_per_key, 1), 256));
  }

  rocks::TablePropertiesCollector* CreateTablePropertiesCollector(Context /*context*/) override {
    return new Collector(options_.get());
  }

  const char* Name() const override { return "fuzzyset.RangeFilterCollectorFactory"; }

 private:
  Owned<fuzzyset_options> options_ = NewOptions();
};

// The filters that one thread has opened, in place in their tables' properties. An open filter
// remembers which of its pages have passed their checksums, which saves most of a lookup's time.
//
// RocksDB does not say when it frees a table's properties, and may put another table's at the same
// address. So an entry is used only for the same table, with the same header at the same address.
class OpenFilters {
 public:
  // Returns NULL, which answers MAYBE, if `bytes` are not a range filter of this plug-in.
  static const fuzzyset_filter* Get(const rocks::TableProperties& table, const std::string& bytes) {
    if (has_ended_) return nullptr;
    thread_local OpenFilters instance;
    return instance.Find(table, bytes);
  }

  ~OpenFilters() { has_ended_ = true; }

 private:
  static constexpr size_t kMostEntries = 2048;
  static constexpr size_t kHeaderLen = 128;

  struct Entry {
    std::string session;
    uint64_t file_number = 0;
    size_t len = 0;
    std::array<char, kHeaderLen> header{};
    Owned<fuzzyset_filter> filter;
  };

  const fuzzyset_filter* Find(const rocks::TableProperties& table, const std::string& bytes) {
    if (bytes.size() < kHeaderLen) return nullptr;
    if (entries_.size() > kMostEntries) entries_.clear();
    Entry& entry = entries_[bytes.data()];
    if (entry.len != bytes.size() || entry.file_number != table.orig_file_number ||
        entry.session != table.db_session_id ||
        !std::equal(entry.header.begin(), entry.header.end(), bytes.begin())) {
      entry = {table.db_session_id, table.orig_file_number, bytes.size(), {}, nullptr};
      std::copy_n(bytes.begin(), kHeaderLen, entry.header.begin());
      fuzzyset_filter* filter = nullptr;
      fuzzyset_filter_open_bytes(bytes.data(), bytes.size(), demands_.get(), &filter);
      entry.filter.reset(filter);
    }
    return entry.filter.get();
  }

  // The destructor of another thread-local or static object may still scan after this one's.
  static inline thread_local bool has_ended_ = false;
  Owned<fuzzyset_options> demands_ = NewOptions();
  std::unordered_map<const char*, Entry> entries_;
};

enum Outcome : uint8_t { kSkipped, kPassed, kNoFilter, kDamaged, kOutcomes };

// Threads count in different cache lines, so that they do not slow each other.
struct alignas(64) Counts {
  std::array<std::atomic<uint64_t>, kOutcomes> of{};
};

inline std::array<Counts, 64> counts;

inline void Count(Outcome outcome) {
  static std::atomic<size_t> threads{0};
  thread_local Counts& own = counts[threads++ % counts.size()];
  own.of[outcome].fetch_add(1, std::memory_order_relaxed);
}

// One end of a range, with its own copy of the key.
class Bound {
 public:
  explicit Bound(std::optional<rocks::Slice> key) : is_set_(key.has_value()) {
    if (key) bytes_ = key->ToString();
    slice_ = bytes_;
  }
  Bound(const Bound&) = delete;
  Bound& operator=(const Bound&) = delete;

  const rocks::Slice* slice() const { return is_set_ ? &slice_ : nullptr; }
  const char* data() const { return is_set_ ? bytes_.data() : nullptr; }
  size_t size() const { return bytes_.size(); }

 private:
  bool is_set_;
  std::string bytes_;
  rocks::Slice slice_;
};

// What an iterator needs for as long as it lives.
struct Scan {
  Bound start, end;
  std::function<bool(const rocks::TableProperties&)> callers_filter;

  Outcome Ask(const rocks::TableProperties& table) const {
    const auto property = table.user_collected_properties.find(kRangeFilterProperty);
    if (property == table.user_collected_properties.end() || table.num_range_deletions > 0 ||
        table.comparator_name != "leveldb.BytewiseComparator") {
      return kNoFilter;
    }
    const fuzzyset_filter* filter = OpenFilters::Get(table, property->second);
    const auto has_none_up_to = [&](const char* limit, size_t len) {
      return fuzzyset_filter_contains_range(filter, start.data(), start.size(), limit, len) ==
             FUZZYSET_NO;
    };
    // A table that ends before the range is read. Going backwards, RocksDB stops in a level only
    // when it meets a key, so it would otherwise open every earlier table of the level.
    if (has_none_up_to(end.data(), end.size()) && !has_none_up_to(nullptr, 0)) return kSkipped;
    return filter == nullptr || fuzzyset_filter_is_damaged(filter) ? kDamaged : kPassed;
  }

  bool MustRead(const rocks::TableProperties& table) const {
    if (callers_filter && !callers_filter(table)) return false;
    const Outcome outcome = Ask(table);
    Count(outcome);
    return outcome != kSkipped;
  }
};

}  // namespace detail

inline std::shared_ptr<rocks::TablePropertiesCollectorFactory> NewRangeFilterCollectorFactory(
    double bits_per_key) {
  return std::make_shared<detail::CollectorFactory>(bits_per_key);
}

inline std::unique_ptr<rocks::Iterator> NewRangeIterator(rocks::DB* db, rocks::ReadOptions options,
                                                         rocks::ColumnFamilyHandle* column_family,
                                                         std::optional<rocks::Slice> start,
                                                         std::optional<rocks::Slice> end) {
  if (column_family == nullptr) column_family = db->DefaultColumnFamily();
  const auto is_before = [&](const rocks::Slice& a, const rocks::Slice& b) {
    return column_family->GetComparator()->CompareWithoutTimestamp(a, false, b, false) < 0;
  };
  const rocks::Slice* lower = options.iterate_lower_bound;
  const rocks::Slice* upper = options.iterate_upper_bound;
  if (lower != nullptr && (!start || is_before(*start, *lower))) start = *lower;
  if (upper != nullptr && (!end || is_before(*upper, *end))) end = *upper;

  // RocksDB asks table_filter when it comes to a table, and not at each seek. So the iterator must
  // never leave the range that the filters were asked about.
  std::unique_ptr<detail::Scan> scan(
      new detail::Scan{detail::Bound(start), detail::Bound(end), std::move(options.table_filter)});
  options.iterate_lower_bound = scan->start.slice();
  options.iterate_upper_bound = scan->end.slice();
  options.table_filter = [scan = scan.get()](const rocks::TableProperties& table) {
    return scan->MustRead(table);
  };
  std::unique_ptr<rocks::Iterator> iterator(db->NewIterator(options, column_family));
  if (iterator->status().IsInvalidArgument()) {
    // A column family with min_tombstones_for_range_conversion refuses any table_filter.
    options.table_filter = scan->callers_filter;
    iterator.reset(db->NewIterator(options, column_family));
  }
  iterator->RegisterCleanup([](void* own, void*) { delete static_cast<detail::Scan*>(own); },
                            scan.release(), nullptr);
  return iterator;
}

// Takes the pointer that newer releases of DB::Open give.
inline std::unique_ptr<rocks::Iterator> NewRangeIterator(const std::unique_ptr<rocks::DB>& db,
                                                         const rocks::ReadOptions& options,
                                                         rocks::ColumnFamilyHandle* column_family,
                                                         std::optional<rocks::Slice> start,
                                                         std::optional<rocks::Slice> end) {
  return NewRangeIterator(db.get(), options, column_family, start, end);
}

inline RangeFilterCounters GetRangeFilterCounters() {
  RangeFilterCounters sums;
  for (const detail::Counts& counts : detail::counts) {
    const uint64_t without = counts.of[detail::kNoFilter];
    const uint64_t damaged = counts.of[detail::kDamaged];
    sums.tables_skipped += counts.of[detail::kSkipped];
    sums.tables_read += counts.of[detail::kPassed] + without + damaged;
    sums.tables_without_filter += without;
    sums.tables_with_damaged_filter += damaged;
  }
  return sums;
}

}  // namespace fuzzyset

#endif  // FUZZYSET_ROCKSDB_H
