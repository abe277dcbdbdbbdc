# Builds the examples against an installed fuzzyset, and against RocksDB 10 or later if that is found:
#
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(fuzzyset_examples C CXX)

find_package(fuzzyset 0.1 REQUIRED)

add_executable(segments segments.c)
target_link_libraries(segments PRIVATE fuzzyset::fuzzyset)

add_executable(segments_static segments.c)
target_link_libraries(segments_static PRIVATE fuzzyset::static)

find_package(RocksDB QUIET)
if(RocksDB_FOUND AND RocksDB_VERSION VERSION_GREATER_EQUAL 10)
  add_executable(rocksdb_scan rocksdb_scan.cc)
  target_compile_features(rocksdb_scan PRIVATE cxx_std_20)
  target_link_libraries(rocksdb_scan PRIVATE fuzzyset::fuzzyset RocksDB::rocksdb-shared)
endif()
