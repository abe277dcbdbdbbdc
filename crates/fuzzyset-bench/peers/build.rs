//! Compiles our C++ against the RocksDB headers in the source of `librocksdb-sys`.

use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};

fn main() -> Result<(), Box<dyn Error>> {
    let sources = ["src/floor.cc", "src/rocksdb.cc"];
    for path in sources.into_iter().chain(["Cargo.lock"]) {
        println!("cargo::rerun-if-changed={path}");
    }
    let output = Command::new(std::env::var("CARGO")?)
        .args(["metadata", "--format-version=1", "--locked"])
        .stderr(Stdio::inherit())
        .output()?;
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let manifest = (metadata["packages"].as_array().into_iter().flatten())
        .find(|package| package["name"] == "librocksdb-sys")
        .and_then(|package| package["manifest_path"].as_str())
        .ok_or("cargo metadata does not list librocksdb-sys")?;
    let rocksdb = Path::new(manifest).with_file_name("rocksdb");
    let macos = std::env::var("CARGO_CFG_TARGET_OS")? == "macos";
    let x86 = std::env::var("CARGO_CFG_TARGET_ARCH")? == "x86_64";
    cc::Build::new()
        .cpp(true)
        .std("c++20")
        .flag(if x86 { "-march=native" } else { "-mcpu=native" })
        .define("NDEBUG", None)
        .define("ROCKSDB_PLATFORM_POSIX", None)
        .define(if macos { "OS_MACOSX" } else { "OS_LINUX" }, None)
        .define("HAVE_UINT128_EXTENSION", None)
        .file(rocksdb.join("util/ribbon_config.cc"))
        .includes([rocksdb.join("include"), rocksdb])
        .warnings(false)
        .files(sources)
        .try_compile("loops")?;
    Ok(())
}
