// Writes three overlapping tables to a RocksDB database, and scans a range that only one has.

#include <fuzzyset/rocksdb.h>

#include <iostream>

static void Require(const rocksdb::Status& status) {
  if (!status.ok()) {
    std::cerr << status.ToString() << "\n";
    std::exit(1);
  }
}

int main() {
  rocksdb::Options options;
  options.create_if_missing = options.error_if_exists = true;
  options.table_properties_collector_factories.push_back(fuzzyset::NewRangeFilterCollectorFactory(16));
  std::unique_ptr<rocksdb::DB> db;
  Require(rocksdb::DB::Open(options, "orders.db", &db));
  for (const std::string customer : {"bob", "cy", "dee"}) {
    for (const std::string& name : {std::string("ann"), customer, std::string("zoe")}) {
      Require(db->Put(rocksdb::WriteOptions(), name + "/order-1", "placed"));
    }
    Require(db->Flush(rocksdb::FlushOptions()));
  }

  std::unique_ptr<rocksdb::Iterator> it =
      fuzzyset::NewRangeIterator(db, rocksdb::ReadOptions(), db->DefaultColumnFamily(), "cy/", "cy0");
  for (it->SeekToFirst(); it->Valid(); it->Next()) std::cout << it->key().ToString() << "\n";
  Require(it->status());

  const fuzzyset::RangeFilterCounters counters = fuzzyset::GetRangeFilterCounters();
  std::cout << "skipped " << counters.tables_skipped << ", read " << counters.tables_read << "\n";
}
