// The plug-in with damaged filters, other orders and callers' own options. It writes its files to
// the working directory.

#include <fuzzyset/rocksdb.h>
#include <rocksdb/convenience.h>
#include <rocksdb/utilities/options_util.h>

#include <thread>

#include "database.h"

#if ROCKSDB_MAJOR >= 11
#include <rocksdb/io_dispatcher.h>
#endif

namespace {

using fuzzyset::NewRangeIterator;
using rocksdb::ReadOptions;
using Damage = std::function<void(std::string&)>;

constexpr int kKeys = 6000;

std::string Key(int number) { return "key" + std::to_string(1000000 + number); }

rocksdb::Options WithFilters(double bits_per_key = 16) {
  rocksdb::Options options;
  options.disable_auto_compactions = true;
  options.table_properties_collector_factories.push_back(
      fuzzyset::NewRangeFilterCollectorFactory(bits_per_key));
  return options;
}

// Flushes a table with the keys `first`, `first + 100`, and so on.
void AddTable(const Database& db, int first) {
  for (int n = 0; n < kKeys; n++) CHECK_OK(db->Put({}, Key(100 * n + first), "value"));
  CHECK_OK(db->Flush({}));
}

int CountRows(std::unique_ptr<rocksdb::Iterator> iterator) {
  int rows = 0;
  for (iterator->SeekToFirst(); iterator->Valid(); iterator->Next()) rows++;
  CHECK_OK(iterator->status());
  return rows;
}

int CountRows(const Database& db, int start, int end, const ReadOptions& options = {}) {
  return CountRows(NewRangeIterator(db.db, options, nullptr, Key(start), Key(end)));
}

// What the counters have gained since the last call: skipped, read, without a filter, and damaged.
using Counts = std::array<uint64_t, 4>;
Counts NewCounts() {
  static fuzzyset::RangeFilterCounters last;
  const auto now = fuzzyset::GetRangeFilterCounters(), old = std::exchange(last, now);
  return {now.tables_skipped - old.tables_skipped, now.tables_read - old.tables_read,
          now.tables_without_filter - old.tables_without_filter,
          now.tables_with_damaged_filter - old.tables_with_damaged_filter};
}

void ADatabaseStartsAndStopsUsingFiltersAtAnyOpening() {
  test_case = __func__;
  AddTable(Database(test_case, {rocksdb::Options()}), 0);
  AddTable(Database(test_case, {WithFilters()}), 50);

  // A tool that does not have the plug-in loads the options that name it.
  rocksdb::DBOptions shared;
  std::vector<rocksdb::ColumnFamilyDescriptor> families;
  CHECK_OK(rocksdb::LoadLatestOptions(rocksdb::ConfigOptions(), test_case, &shared, &families));
  const Database db(test_case, {rocksdb::Options(shared, families[0].options)});
  CHECK(CountRows(std::unique_ptr<rocksdb::Iterator>(db->NewIterator({}))) == 2 * kKeys);
  NewCounts();
  CHECK(CountRows(db, 1000, 1010) == 1 && (NewCounts() == Counts{1, 1, 1, 0}));
  CHECK(CountRows(db, 1040, 1060) == 1 && (NewCounts() == Counts{0, 2, 1, 0}));
}

void TombstonesAreNeverSkipped() {
  test_case = __func__;
  const Database db(test_case, {WithFilters()});
  AddTable(db, 0);
  CHECK_OK(db->Delete({}, Key(1000)));
  CHECK_OK(db->SingleDelete({}, Key(2000)));
  AddTable(db, 50);
  CHECK_OK(db->DeleteRange({}, db.families[0], Key(2980), Key(3020)));
  AddTable(db, 70);
  for (const int deleted : {1000, 2000, 3000}) CHECK(CountRows(db, deleted - 5, deleted + 5) == 0);
  NewCounts();
  CHECK(CountRows(db, 4000, 4005) == 1 && (NewCounts() == Counts{1, 2, 1, 0}));
}

// Damages each filter before RocksDB checksums it, so that only the filter's own checks can notice.
class Damaging final : public rocksdb::TablePropertiesCollectorFactory {
 public:
  explicit Damaging(Damage damage) : damage_(std::move(damage)) {}
  const char* Name() const override { return "Damaging"; }
  rocksdb::TablePropertiesCollector* CreateTablePropertiesCollector(Context context) override {
    return new Collector(inner_->CreateTablePropertiesCollector(context), damage_);
  }

 private:
  struct Collector final : rocksdb::TablePropertiesCollector {
    Collector(TablePropertiesCollector* sound, Damage harm) : inner(sound), damage(std::move(harm)) {}
    rocksdb::Status AddUserKey(const rocksdb::Slice& key, const rocksdb::Slice& value,
                               rocksdb::EntryType type, uint64_t sequence, uint64_t size) override {
      return inner->AddUserKey(key, value, type, sequence, size);
    }
    rocksdb::Status Finish(rocksdb::UserCollectedProperties* properties) override {
      const rocksdb::Status status = inner->Finish(properties);
      // RocksDB 7 calls this a second time, for its log.
      for (auto& property : *properties) {
        if (property.first == fuzzyset::kRangeFilterProperty) damage(property.second);
      }
      return status;
    }
    rocksdb::UserCollectedProperties GetReadableProperties() const override { return {}; }
    const char* Name() const override { return "Damaging"; }

    std::unique_ptr<TablePropertiesCollector> inner;
    Damage damage;
  };

  std::shared_ptr<TablePropertiesCollectorFactory> inner_ = fuzzyset::NewRangeFilterCollectorFactory();
  Damage damage_;
};

void ZeroPartOfABlock(std::string& filter) { std::fill_n(filter.begin() + 1000, 500, 0); }

// A sound range filter of no keys, which the plug-in did not write.
void ReplaceWithForeign(std::string& filter) {
  fuzzyset_options* options = fuzzyset_options_new();
  fuzzyset_options_set_kind(options, FUZZYSET_RANGE);
  fuzzyset_builder* builder = nullptr;
  size_t len = 0;
  CHECK(fuzzyset_builder_new(options, &builder) == FUZZYSET_OK);
  CHECK(fuzzyset_builder_flush_to_buffer(builder, filter.data(), filter.size(), &len) == FUZZYSET_OK);
  filter.resize(len);
  fuzzyset_builder_free(builder);
  fuzzyset_options_free(options);
}

void ATableWithADamagedFilterIsRead() {
  test_case = __func__;
  const Damage damages[] = {ZeroPartOfABlock,
                            ReplaceWithForeign,
                            [](std::string& filter) { filter.clear(); },
                            [](std::string& filter) { filter.pop_back(); },
                            [](std::string& filter) { filter[100] ^= 1; },
                            [](std::string& filter) { filter[filter.size() - 100] ^= 1; }};
  for (const Damage& damage : damages) {
    rocksdb::Options options;
    options.table_properties_collector_factories.push_back(std::make_shared<Damaging>(damage));
    const Database db(test_case + std::to_string(&damage - damages), {options});
    AddTable(db, 0);
    NewCounts();
    for (int n = 0; n < kKeys; n += 7) CHECK(CountRows(db, 100 * n, 100 * n + 1) == 1);
    CHECK(NewCounts()[3] > 0);
  }
}

// These properties stand for tables that RocksDB would put at one address, one after the other.
void WhatWasLearntOfOneTableIsNotBelievedOfTheNext() {
  test_case = __func__;
  const Database db(test_case, {WithFilters()});
  AddTable(db, 0);
  rocksdb::TablePropertiesCollection tables;
  CHECK_OK(db->GetPropertiesOfAllTables(&tables));
  rocksdb::TableProperties table = *tables.begin()->second;
  std::string& filter = table.user_collected_properties.at(fuzzyset::kRangeFilterProperty);
  const std::string sound = filter;
  const auto ask = [&] {
    using fuzzyset::detail::Bound;
    return fuzzyset::detail::Scan{Bound(Key(1040)), Bound(Key(1060)), nullptr}.Ask(table);
  };
  const std::function<void()> changes[] = {
      [&] { table.orig_file_number++; }, [&] { table.db_session_id += "x"; },
      [&] { filter[100] ^= 1; }, [&] { filter.pop_back(); }};
  for (const auto& change : changes) {
    filter = sound;
    table.orig_file_number++;
    CHECK(ask() == fuzzyset::detail::kSkipped);
    ZeroPartOfABlock(filter);
    change();
    CHECK(ask() == fuzzyset::detail::kDamaged);
  }
  filter = sound;
  table.num_range_deletions = 1;
  CHECK(ask() == fuzzyset::detail::kNoFilter);
}

void ACallersFilterAndBoundsApplyToo() {
  test_case = __func__;
  const Database db(test_case, {WithFilters()});
  AddTable(db, 0);
  CHECK_OK(db->Put({}, Key(1001), "value"));
  AddTable(db, 50);
  ReadOptions options;
  CHECK(CountRows(db, 1000, 1300, options) == 7);
  options.table_filter = [](const auto& table) { return table.num_entries == kKeys; };
  CHECK(CountRows(db, 1000, 1300, options) == 3);

  const std::string low = Key(1100), high = Key(1500);
  const rocksdb::Slice lower = low, upper = high;
  options.iterate_lower_bound = &lower;
  options.iterate_upper_bound = &upper;
  CHECK(CountRows(db, 1000, 1300, options) == 2 && CountRows(db, 1200, 9000, options) == 3);
  CHECK(CountRows(NewRangeIterator(db.db, options, nullptr, std::nullopt, std::nullopt)) == 4);
  CHECK(CountRows(NewRangeIterator(db.db, {}, nullptr, "", "")) == 0);
}

void AReverseScanDoesNotWalkThroughALevel() {
  test_case = __func__;
  rocksdb::Options options = WithFilters();
  options.compression = rocksdb::kNoCompression;
  options.target_file_size_base = 1 << 10;
  const Database db(test_case, {options});
  AddTable(db, 0);
  AddTable(db, 50);
  CHECK_OK(db->CompactRange({}, nullptr, nullptr));
  std::vector<rocksdb::LiveFileMetaData> tables;
  db->GetLiveFilesMetaData(&tables);
  CHECK(tables.size() > 20);
  NewCounts();
  const auto iterator = NewRangeIterator(db.db, {}, nullptr, Key(555520), Key(555530));
  iterator->SeekToLast();
  CHECK(!iterator->Valid() && iterator->status().ok() && (NewCounts() == Counts{1, 1, 0, 0}));
}

void ATailingIteratorSeesNewTables() {
  test_case = __func__;
  const Database db(test_case, {WithFilters()});
  AddTable(db, 0);
  ReadOptions options;
  options.tailing = true;
  auto iterator = NewRangeIterator(db.db, options, nullptr, Key(1040), Key(1060));
  iterator->SeekToFirst();
  CHECK(!iterator->Valid());
  AddTable(db, 50);
  CHECK(CountRows(std::move(iterator)) == 1);
}

void ThreadsScanAtOnceWithAnyBitsPerKey() {
  test_case = __func__;
  for (const double bits : {-1.0, std::nan(""), 1e9}) {
    const Database db(test_case + std::to_string(bits), {WithFilters(bits)});
    AddTable(db, 0);
    NewCounts();
    std::vector<std::thread> threads;
    for (int thread = 0; thread < 4; thread++) {
      threads.emplace_back([&] {
        for (int n = 0; n < 500; n++) CHECK(CountRows(db, 50 * n, 50 * n + 10) == 1 - n % 2);
      });
    }
    for (auto& thread : threads) thread.join();
    const Counts counts = NewCounts();
    CHECK(counts[0] + counts[1] == 2000 && counts[2] == 0 && (bits != 1e9 || counts[0] == 1000));
  }
}

// A table of one key is in byte order under any comparator, so it does get a filter.
void AnotherOrderIsRead() {
  test_case = __func__;
  rocksdb::Options options = WithFilters();
  options.comparator = rocksdb::ReverseBytewiseComparator();
  const Database db(test_case, {options});
  CHECK_OK(db->Put({}, "b", "value"));
  CHECK_OK(db->Flush({}));
  CHECK(CountRows(NewRangeIterator(db.db, {}, nullptr, std::nullopt, "a")) == 1);
}

#if ROCKSDB_MAJOR >= 11
void KeysWithTimestampsAreRead() {
  test_case = __func__;
  rocksdb::Options options = WithFilters();
  options.comparator = rocksdb::BytewiseComparatorWithU64Ts();
  const Database db(test_case, {options});
  std::string bytes;
  const rocksdb::Slice time = rocksdb::EncodeU64Ts('z', &bytes);
  CHECK_OK(db->Put({}, db.families[0], "a", time, "value"));
  CHECK_OK(db->Flush({}));
  ReadOptions at_time;
  at_time.timestamp = &time;
  CHECK(CountRows(NewRangeIterator(db.db, at_time, nullptr, "a", "ab")) == 1);
  CHECK(NewRangeIterator(db.db, {}, nullptr, "a", "ab")->status().IsInvalidArgument());
}

void AFamilyThatRefusesTableFiltersIsScannedPlainly() {
  test_case = __func__;
  const Database db(test_case, {WithFilters()});
  AddTable(db, 0);
  CHECK_OK(db->SetOptions({{"min_tombstones_for_range_conversion", "4"}}));
  CHECK(CountRows(db, 1000, 1300) == 3);
  ReadOptions options;
  options.table_filter = [](const auto&) { return true; };
  CHECK(NewRangeIterator(db.db, options, nullptr, "a", "b")->status().IsInvalidArgument());
}

void APreparedScanStaysInTheRange() {
  test_case = __func__;
  const Database db(test_case, {WithFilters()});
  AddTable(db, 0);
  AddTable(db, 50);
  const std::string start = Key(900);
  for (const std::string& limit : {Key(1010), Key(2000)}) {
    rocksdb::MultiScanArgs scans(rocksdb::BytewiseComparator());
    scans.io_dispatcher.reset(rocksdb::NewIODispatcher());
    scans.insert(start, limit);
    const auto iterator = NewRangeIterator(db.db, {}, nullptr, Key(1000), Key(1010));
    iterator->Prepare(scans);
    int rows = 0;
    for (iterator->Seek(start); iterator->Valid(); iterator->Next()) rows++;
    CHECK(limit == Key(1010) ? rows == 1 : iterator->status().IsInvalidArgument());
  }
}
#endif

}  // namespace

int main() {
  ADatabaseStartsAndStopsUsingFiltersAtAnyOpening();
  TombstonesAreNeverSkipped();
  ATableWithADamagedFilterIsRead();
  WhatWasLearntOfOneTableIsNotBelievedOfTheNext();
  ACallersFilterAndBoundsApplyToo();
  AReverseScanDoesNotWalkThroughALevel();
  ATailingIteratorSeesNewTables();
  ThreadsScanAtOnceWithAnyBitsPerKey();
  AnotherOrderIsRead();
#if ROCKSDB_MAJOR >= 11
  KeysWithTimestampsAreRead();
  AFamilyThatRefusesTableFiltersIsScannedPlainly();
  APreparedScanStaysInTheRange();
#endif
  printf("RocksDB %s: every case passed.\n", rocksdb::GetRocksVersionAsString().c_str());
  return 0;
}
