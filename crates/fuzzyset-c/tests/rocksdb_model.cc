// Runs random writes, flushes, compactions, ingestions and reopenings, and holds every scan through
// the plug-in to a std::map and to a plain iterator. It writes its files to the working directory.

#include <fuzzyset/rocksdb.h>
#include <rocksdb/merge_operator.h>
#include <rocksdb/sst_file_writer.h>

#include <deque>
#include <map>
#include <random>

#include "database.h"

namespace {

using rocksdb::Slice;
using Key = std::optional<std::string>;

class Append final : public rocksdb::AssociativeMergeOperator {
 public:
  bool Merge(const Slice&, const Slice* old, const Slice& more, std::string* out,
             rocksdb::Logger*) const override {
    *out = (old == nullptr ? "" : old->ToString()) + more.ToString();
    return true;
  }
  const char* Name() const override { return "Append"; }
};

struct Order {
  const rocksdb::Comparator* comparator;
  bool operator()(const std::string& a, const std::string& b) const {
    return comparator->Compare(a, b) < 0;
  }
};

using Rows = std::map<std::string, std::string, Order>;

// Family 0 has text keys and large values in blob files, family 1 has binary keys, and family 2 is
// in reverse order.
constexpr size_t kFamilies = 3;

class Model {
 public:
  explicit Model(unsigned seed) : random_(seed), path_("model-" + std::to_string(seed)) {
    for (size_t family = 0; family < kFamilies; family++) {
      rows_.emplace_back(Order{OptionsOf(family, true).comparator});
    }
    Reopen(true);
  }

  ~Model() { ReleaseSnapshots(0); }

  void Step() {
    const size_t family = Below(kFamilies);
    const uint64_t choice = Below(1000);
    if (choice < 600) return Write(family);
    if (choice < 940) return Scan(family);
    if (choice < 970) return Flush(family);
    if (choice < 979) return Ingest(family);
    if (choice < 987) return Compact(family);
    if (choice < 993) return TakeSnapshot();
    if (choice < 997) return DeleteRange(family);
    Reopen(Below(4) > 0);
  }

  uint64_t rows_seen = 0;

 private:
  uint64_t Below(uint64_t end) { return random_() % end; }
  Database& db() { return *db_; }

  static rocksdb::Options OptionsOf(size_t family, bool has_filters) {
    rocksdb::Options options;
    options.merge_operator = std::make_shared<Append>();
    options.compression = rocksdb::kNoCompression;
    options.level0_file_num_compaction_trigger = 6;
    // Levels get many small files.
    options.target_file_size_base = 1 << 10;
    options.max_bytes_for_level_base = 24 << 10;
    options.enable_blob_files = family == 0;
    options.min_blob_size = 90;
    options.max_file_opening_threads = 1;
    if (family == 2) options.comparator = rocksdb::ReverseBytewiseComparator();
    if (has_filters) {
      options.table_properties_collector_factories.push_back(
          fuzzyset::NewRangeFilterCollectorFactory(family == 1 ? 9 : 24));
    }
    return options;
  }

  void Reopen(bool has_filters) {
    ReleaseSnapshots(0);
    db_.reset();
    std::vector<rocksdb::Options> options;
    for (size_t family = 0; family < kFamilies; family++) {
      options.push_back(OptionsOf(family, has_filters));
    }
    // With few open files, RocksDB frees tables' properties and reads them again all the time.
    options[0].max_open_files = Below(2) == 0 ? -1 : 20;
    db_.emplace(path_, options);
  }

  static constexpr uint64_t kNumbers = 1 << 20;

  static std::string KeyOf(size_t family, uint64_t number) {
    if (family != 1) return "user/" + std::to_string(10 * kNumbers + number);
    std::string key = {char(number >> 13), char(number >> 5), char(number << 3)};
    // This gives the empty key, and keys that are prefixes of others.
    while (!key.empty() && key.back() == 0) key.pop_back();
    return key;
  }

  // A few numbers recur often, so that keys get many versions in many tables.
  uint64_t Number() { return Below(2) == 0 ? Below(kNumbers) : Below(256) * 4096; }
  std::string Value() { return std::string(Below(120), char('a' + Below(26))); }

  void Write(size_t family) {
    const std::string key = KeyOf(family, Number()), value = Value();
    auto* handle = db().families[family];
    Rows& rows = rows_[family];
    auto& once = written_once_[family];
    switch (Below(8)) {
      case 0:
      case 1:
        CHECK_OK(db()->Delete({}, handle, key));
        rows.erase(key);
        break;
      case 2:
        CHECK_OK(db()->Merge({}, handle, key, value));
        rows[key] += value;
        break;
      case 3:
        // A single delete needs a key that was put exactly once.
        once.push_back(key + "#once" + std::to_string(serial_++));
        CHECK_OK(db()->Put({}, handle, once.back(), value));
        rows[once.back()] = value;
        break;
      case 4:
        if (once.size() < 20) break;
        if (rows.erase(once.front()) > 0) CHECK_OK(db()->SingleDelete({}, handle, once.front()));
        last_deleted_[family] = once.front();
        once.pop_front();
        break;
      default:
        CHECK_OK(db()->Put({}, handle, key, value));
        rows[key] = value;
    }
  }

  // Two keys in the family's order, which are mostly close together.
  std::pair<std::string, std::string> Range(size_t family, unsigned most_bits) {
    const uint64_t number = Number(), width = Below(uint64_t{1} << Below(most_bits));
    std::string low = KeyOf(family, number - std::min(number, Below(width + 1)));
    std::string high = KeyOf(family, std::min(number + width + Below(2), kNumbers));
    if (family == 2) std::swap(low, high);
    return {low, high};
  }

  void DeleteRange(size_t family) {
    const auto [start, end] = Range(family, 17);
    CHECK_OK(db()->DeleteRange({}, db().families[family], start, end));
    rows_[family].erase(rows_[family].lower_bound(start), rows_[family].lower_bound(end));
  }

  void Flush(size_t family) { CHECK_OK(db()->Flush({}, db().families[family])); }

  void Compact(size_t family) {
    const auto [start, end] = Range(family, 21);
    const Slice first = start, last = end;
    CHECK_OK(db()->CompactRange({}, db().families[family], &first, &last));
  }

  void Ingest(size_t family) {
    Rows batch(rows_[family].key_comp());
    for (uint64_t n = Below(40); n < 40; n++) batch[KeyOf(family, Number())] = Value();
    rocksdb::SstFileWriter writer({}, OptionsOf(family, Below(4) > 0));
    CHECK_OK(writer.Open(path_ + ".sst"));
    for (const auto& [key, value] : batch) {
      if (Below(3) == 0) {
        CHECK_OK(writer.Delete(key));
        rows_[family].erase(key);
      } else {
        CHECK_OK(writer.Put(key, value));
        rows_[family][key] = value;
      }
    }
    CHECK_OK(writer.Finish());
    CHECK_OK(db()->IngestExternalFile(db().families[family], {path_ + ".sst"}, {}));
  }

  void TakeSnapshot() {
    ReleaseSnapshots(2);
    snapshots_.emplace_back(db()->GetSnapshot(), rows_);
  }

  void ReleaseSnapshots(size_t kept) {
    for (; snapshots_.size() > kept; snapshots_.pop_front()) {
      db()->ReleaseSnapshot(snapshots_.front().first);
    }
  }

  void Scan(size_t family) {
    rocksdb::ReadOptions options;
    const Rows* all = &rows_[family];
    if (!snapshots_.empty() && Below(3) == 0) {
      const auto& snapshot = snapshots_[Below(snapshots_.size())];
      options.snapshot = snapshot.first;
      all = &snapshot.second[family];
    }
    auto [start, end] = std::pair<Key, Key>(Range(family, 16));
    if (Below(20) == 0 && family != 2) start = last_deleted_[family], end = *start + '\0';
    if (Below(50) == 0) (Below(2) == 0 ? start : end).reset();
    if (Below(50) == 0) std::swap(start, end);

    auto* handle = db().families[family];
    const std::optional<Slice> lower = start, upper = end;
    const auto ours = fuzzyset::NewRangeIterator(db().db, options, handle, lower, upper);
    options.iterate_lower_bound = lower ? &*lower : nullptr;
    options.iterate_upper_bound = upper ? &*upper : nullptr;
    const std::unique_ptr<rocksdb::Iterator> plain(db()->NewIterator(options, handle));
    Walk(family, *ours, *plain, Within(*all, start, end));
    if (options.snapshot == nullptr && Below(40) == 0) {
      // A refreshed iterator meets new tables.
      const std::string key = start.value_or(KeyOf(family, 0));
      if (key.find("#once") != std::string::npos) return;
      CHECK_OK(db()->Put({}, handle, key, rows_[family][key] = Value()));
      Flush(family);
      CHECK_OK(ours->Refresh());
      CHECK_OK(plain->Refresh());
      Walk(family, *ours, *plain, Within(*all, start, end));
    }
  }

  static Rows Within(const Rows& all, const Key& start, const Key& end) {
    Rows rows(all.key_comp());
    for (auto row = start ? all.lower_bound(*start) : all.begin();
         row != all.end() && (!end || all.key_comp()(row->first, *end)); ++row) {
      rows.insert(*row);
    }
    return rows;
  }

  // Seeks both iterators again and again, also outside their range, and steps in both directions.
  void Walk(size_t family, rocksdb::Iterator& ours, rocksdb::Iterator& plain, const Rows& rows) {
    const auto before = [&](Rows::const_iterator row) {
      return row == rows.begin() ? rows.end() : std::prev(row);
    };
    auto row = rows.end();
    const auto moved = [&](auto move, Rows::const_iterator expected) {
      row = expected;
      for (rocksdb::Iterator* iterator : {&plain, &ours}) {
        move(*iterator);
        CHECK_OK(iterator->status());
        CHECK(iterator->Valid() == (row != rows.end()));
        if (row != rows.end()) CHECK(iterator->key() == row->first && iterator->value() == row->second);
      }
      rows_seen += row != rows.end();
    };
    for (int seek = 0; seek < 6; seek++) {
      std::string key = KeyOf(family, Number());
      if (!rows.empty() && Below(2) == 0) key = std::next(rows.begin(), Below(rows.size()))->first;
      const uint64_t kind = seek < 2 ? seek : Below(4);
      if (kind == 0) moved([](auto& it) { it.SeekToFirst(); }, rows.begin());
      if (kind == 1) moved([](auto& it) { it.SeekToLast(); }, before(rows.end()));
      if (kind == 2) moved([&](auto& it) { it.Seek(key); }, rows.lower_bound(key));
      if (kind == 3) moved([&](auto& it) { it.SeekForPrev(key); }, before(rows.upper_bound(key)));
      // The first two walks go through the whole range.
      for (int step = 0; row != rows.end() && (seek < 2 || step < 8); step++) {
        if (seek < 2 ? seek == 0 : Below(2) == 0) {
          moved([](auto& it) { it.Next(); }, std::next(row));
        } else {
          moved([](auto& it) { it.Prev(); }, before(row));
        }
      }
    }
  }

  std::mt19937_64 random_;
  std::string path_;
  std::optional<Database> db_;
  std::vector<Rows> rows_;
  std::deque<std::pair<const rocksdb::Snapshot*, std::vector<Rows>>> snapshots_;
  std::array<std::deque<std::string>, kFamilies> written_once_;
  std::array<std::string, kFamilies> last_deleted_;
  uint64_t serial_ = 0;
};

}  // namespace

// The optional argument is the number of seeds.
int main(int argc, char** argv) {
  const unsigned seeds = argc > 1 ? std::stoul(argv[1]) : 2;
  for (unsigned seed = 1; seed <= seeds; seed++) {
    const std::string name = "seed " + std::to_string(seed);
    test_case = name.c_str();
    const auto before = fuzzyset::GetRangeFilterCounters();
    Model model(seed);
    for (int step = 0; step < 8000; step++) model.Step();
    const auto after = fuzzyset::GetRangeFilterCounters();
    const auto skipped = after.tables_skipped - before.tables_skipped;
    printf("RocksDB %s, %s: %llu rows seen, %llu tables skipped\n",
           rocksdb::GetRocksVersionAsString().c_str(), test_case, (unsigned long long)model.rows_seen,
           (unsigned long long)skipped);
    CHECK(model.rows_seen > 10000 && skipped > 1000 && after.tables_with_damaged_filter == 0);
    test_case = "";
  }
  return 0;
}
