// Opens RocksDB databases in the way that each tested release allows.
#pragma once

#include <rocksdb/db.h>
#include <rocksdb/version.h>

#include <memory>
#include <string>
#include <vector>

#include "check.h"

#define CHECK_OK(call)                                                   \
  do {                                                                   \
    const rocksdb::Status outcome = (call);                              \
    if (!outcome.ok()) fprintf(stderr, "%s\n", outcome.ToString().c_str()); \
    CHECK(outcome.ok());                                                 \
  } while (0)

// A database with one column family for each set of options. The first is the default family.
class Database {
 public:
  Database(const std::string& path, const std::vector<rocksdb::Options>& options) {
    std::vector<rocksdb::ColumnFamilyDescriptor> descriptors;
    for (size_t n = 0; n < options.size(); n++) {
      descriptors.emplace_back(n == 0 ? "default" : std::to_string(n), options[n]);
    }
    rocksdb::DBOptions shared = options[0];
    shared.create_if_missing = shared.create_missing_column_families = true;
#if ROCKSDB_MAJOR >= 10
    CHECK_OK(rocksdb::DB::Open(shared, path, descriptors, &families, &db));
#else
    rocksdb::DB* opened = nullptr;
    CHECK_OK(rocksdb::DB::Open(shared, path, descriptors, &families, &opened));
    db.reset(opened);
#endif
  }

  ~Database() {
    for (auto* family : families) CHECK_OK(db->DestroyColumnFamilyHandle(family));
  }

  rocksdb::DB* operator->() const { return db.get(); }

  std::unique_ptr<rocksdb::DB> db;
  std::vector<rocksdb::ColumnFamilyHandle*> families;
};
