// Times scans and flushes in RocksDB with the plug-in, beside plain RocksDB and its prefix Bloom
// filter. docs/benchmarks.md has the method. It writes its databases to the working directory.
//
//   rocksdb_scans [KEYS [VALUE_BYTES]]

#include <fuzzyset/rocksdb.h>
#include <rocksdb/cache.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/table.h>

#include <chrono>
#include <random>
#include <set>

#include "../tests/database.h"

namespace {

constexpr size_t kRuns = 7, kRounds = 9, kLongScanRows = 1000;

// Keys are numbers below `space`. A short scan covers `width` numbers, as does one prefix.
struct Keys {
  const char* name;
  uint64_t space, width;
  size_t prefix_len;
  std::string (*encode)(uint64_t);
};

std::string Binary(uint64_t number) {
  std::string key(8, '\0');
  for (int byte = 0; byte < 8; byte++) key[byte] = char(number >> (56 - 8 * byte));
  return key;
}

std::string Text(uint64_t number) {
  return "user/" + std::to_string(1000000000000 + number).substr(1);
}

enum Side : uint8_t { kPlain, kOurs, kPrefixBloom, kSides };

enum Manner : uint8_t { kForwards, kBackwards, kPrefix };

struct Cache {
  const char* name;
  size_t bytes;
  bool is_direct;
  size_t scans;
};

rocksdb::Options OptionsOf(Side side, const Keys& keys, const Cache& cache) {
  rocksdb::Options options;
  rocksdb::BlockBasedTableOptions table;
  options.disable_auto_compactions = true;
  options.write_buffer_size = size_t{4} << 30;
  options.use_direct_reads = cache.is_direct;
  table.block_cache = rocksdb::NewLRUCache(cache.bytes);
  if (side == kOurs) {
    options.table_properties_collector_factories.push_back(
        fuzzyset::NewRangeFilterCollectorFactory(16));
  }
  if (side == kPrefixBloom) {
    options.prefix_extractor.reset(rocksdb::NewFixedPrefixTransform(keys.prefix_len));
    table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(16));
    table.whole_key_filtering = false;
  }
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

template <class Work>
double Seconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double Median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

double MedianRatio(std::vector<double> over, const std::vector<double>& under) {
  std::transform(over.begin(), over.end(), under.begin(), over.begin(), std::divides<>());
  return Median(over);
}

class Benchmark {
 public:
  Benchmark(const Keys& keys, size_t count) : keys_(keys) {
    std::set<uint64_t> distinct;
    while (distinct.size() < count) distinct.insert(AnyNumber());
    numbers_.assign(distinct.begin(), distinct.end());
  }

  ~Benchmark() {
    dbs_ = {};
    for (const Side side : {kPlain, kOurs, kPrefixBloom}) CHECK_OK(rocksdb::DestroyDB(Path(side), {}));
  }

  // Writes each run to the three databases in turn. Half of each value is random.
  void Load(size_t value_len) {
    Open({"", 1 << 20, false, 0});
    std::array<std::vector<uint64_t>, kRuns> runs;
    for (const uint64_t number : numbers_) runs[random_() % kRuns].push_back(number);
    std::array<std::vector<double>, kSides> times;
    rocksdb::WriteOptions no_log;
    no_log.disableWAL = true;
    for (size_t round = 0; round < kRuns; round++) {
      std::vector<uint64_t>& run = runs[round];
      std::shuffle(run.begin(), run.end(), random_);
      rocksdb::WriteBatch batch;
      std::string value(value_len, 'v');
      for (const uint64_t number : run) {
        std::generate_n(value.begin(), value_len / 2, [&] { return char(random_()); });
        CHECK_OK(batch.Put(keys_.encode(number), value));
      }
      for (size_t turn = 0; turn < kSides; turn++) {
        const size_t side = (round + turn) % kSides;
        CHECK_OK((*dbs_[side])->Write(no_log, &batch));
        times[side].push_back(Seconds([&] { CHECK_OK((*dbs_[side])->Flush({})); }));
      }
    }
    rocksdb::TablePropertiesCollection tables;
    CHECK_OK((*dbs_[kOurs])->GetPropertiesOfAllTables(&tables));
    CHECK(tables.size() == kRuns);
    double bytes = 0;
    for (const auto& table : tables) {
      bytes += double(table.second->user_collected_properties.at(fuzzyset::kRangeFilterProperty).size());
    }
    printf("\n%s: a plain flush takes %.0f ns a key. Ours takes %.2f times as long, and one with the "
           "prefix Bloom filter %.2f.\nOur filters take %.2f MiB, or %.1f bits a key.\n\n",
           keys_.name, Median(times[kPlain]) * 1e9 * kRuns / double(numbers_.size()),
           MedianRatio(times[kOurs], times[kPlain]), MedianRatio(times[kPrefixBloom], times[kPlain]),
           bytes / (1 << 20), 8 * bytes / double(numbers_.size()));
    printf("| Cache | Scan | Plain, us | Ours, us | Our speed | Tables read | Prefix Bloom's speed |\n");
    printf("|---|---|---|---|---|---|---|\n");
  }

  void Scan(const Cache& cache) {
    Open(cache);
    if (cache.bytes > (1 << 20)) {
      for (const Side side : {kPlain, kOurs, kPrefixBloom}) {
        std::unique_ptr<rocksdb::Iterator> all((*dbs_[side])->NewIterator({}));
        for (all->SeekToFirst(); all->Valid();) all->Next();
      }
    }
    Race(cache, "Empty", 0, kForwards);
    Race(cache, "One key", 1, kForwards);
    Race(cache, "One key, backwards", 1, kBackwards);
    Race(cache, "Empty prefix", 0, kPrefix);
    Race(cache, "Prefix of one key", 1, kPrefix);
    Race(cache, "1,000 keys", kLongScanRows, kForwards);
  }

 private:
  using Range = std::pair<std::string, std::string>;

  std::string Path(Side side) const { return "scans-" + std::to_string(side); }

  // The ends of the space stay free, so that every bound is in it.
  uint64_t AnyNumber() { return 2 * keys_.width + random_() % (keys_.space - 4 * keys_.width); }

  void Open(const Cache& cache) {
    for (const Side side : {kPlain, kOurs, kPrefixBloom}) {
      dbs_[side].reset();
      dbs_[side] = std::make_unique<Database>(Path(side), std::vector{OptionsOf(side, keys_, cache)});
    }
  }

  // A range that holds exactly `rows` keys.
  Range Pick(size_t rows, bool is_prefix) {
    for (;;) {
      const size_t first = random_() % (numbers_.size() - rows);
      uint64_t start = rows == 0 ? AnyNumber() : numbers_[first];
      start -= is_prefix ? start % keys_.width : random_() % keys_.width;
      const uint64_t end = rows > 1 ? numbers_[first + rows] : start + keys_.width;
      const auto place = [&](uint64_t n) { return std::lower_bound(numbers_.begin(), numbers_.end(), n); };
      if (size_t(place(end) - place(start)) == rows) return {keys_.encode(start), keys_.encode(end)};
    }
  }

  size_t Rows(Side side, const Range& range, Manner manner) {
    const Database& db = *dbs_[side];
    const rocksdb::Slice start = range.first, end = range.second;
    rocksdb::ReadOptions options;
    std::unique_ptr<rocksdb::Iterator> iterator;
    if (side == kOurs) {
      iterator = fuzzyset::NewRangeIterator(db.db, options, db.families[0], start, end);
    } else {
      options.iterate_lower_bound = &start;
      options.iterate_upper_bound = &end;
      options.prefix_same_as_start = side == kPrefixBloom;
      iterator.reset(db->NewIterator(options, db.families[0]));
    }
    size_t rows = 0;
    if (manner == kBackwards) {
      for (iterator->SeekToLast(); iterator->Valid(); iterator->Prev()) rows++;
    } else {
      for (iterator->Seek(start); iterator->Valid(); iterator->Next()) rows++;
    }
    CHECK_OK(iterator->status());
    return rows;
  }

  // Each round has new ranges, which all sides scan in turn. The first round is not timed.
  void Race(const Cache& cache, const char* name, size_t rows, Manner manner) {
    const bool is_prefix = manner == kPrefix;
    const size_t sides = is_prefix ? 3 : 2, count = rows > 1 ? cache.scans / 20 : cache.scans;
    const uint64_t read_before = fuzzyset::GetRangeFilterCounters().tables_read;
    std::array<std::vector<double>, kSides> times;
    for (size_t round = 0; round <= kRounds; round++) {
      std::vector<Range> ranges(count);
      std::generate(ranges.begin(), ranges.end(), [&] { return Pick(rows, is_prefix); });
      for (size_t turn = 0; turn < sides; turn++) {
        const Side side = Side((round + turn) % sides);
        const double seconds = Seconds([&] {
          for (const Range& range : ranges) CHECK(Rows(side, range, manner) == rows);
        });
        if (round > 0) times[side].push_back(seconds * 1e6 / double(count));
      }
    }
    const uint64_t read = fuzzyset::GetRangeFilterCounters().tables_read - read_before;
    printf("| %s | %s | %.1f | %.1f | %.2f | %.3f |", cache.name, name, Median(times[kPlain]),
           Median(times[kOurs]), MedianRatio(times[kPlain], times[kOurs]),
           double(read) / double(count * (kRounds + 1)));
    if (is_prefix) printf(" %.2f", MedianRatio(times[kPlain], times[kPrefixBloom]));
    printf(" |\n");
    fflush(stdout);
  }

  const Keys keys_;
  std::mt19937_64 random_{1};
  std::vector<uint64_t> numbers_;
  std::array<std::unique_ptr<Database>, kSides> dbs_;
};

}  // namespace

int main(int argc, char** argv) {
  const size_t count = argc > 1 ? std::stoul(argv[1]) : 3000000;
  const size_t value_len = argc > 2 ? std::stoul(argv[2]) : 100;
  CHECK(count > 2 * kLongScanRows);
  printf("RocksDB %s: %zu keys in %zu runs, with values of %zu bytes\n",
         rocksdb::GetRocksVersionAsString().c_str(), count, kRuns, value_len);
  for (const Keys& keys : {Keys{"8-byte integers", UINT64_MAX, 1 << 24, 5, Binary},
                           Keys{"user/000123456789", 1000000000000, 100, 15, Text}}) {
    Benchmark benchmark(keys, count);
    benchmark.Load(value_len);
    benchmark.Scan({"Warm", size_t{2} << 30, false, 5000});
    benchmark.Scan({"1 MB", 1 << 20, false, 2000});
    benchmark.Scan({"Direct reads", 1 << 20, true, 200});
  }
  return 0;
}
