//! Compiles the shim against the RocksDB headers in the source of `librocksdb-sys`.

use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/shim.cc");
    println!("cargo::rerun-if-changed=Cargo.lock");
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
        .std("c++17")
        .flag(if x86 { "-march=native" } else { "-mcpu=native" })
        .define("NDEBUG", None)
        .define("ROCKSDB_PLATFORM_POSIX", None)
        .define(if macos { "OS_MACOSX" } else { "OS_LINUX" }, None)
        .includes([rocksdb.join("include"), rocksdb])
        .warnings(false)
        .file("src/shim.cc")
        .try_compile("shim")?;
    Ok(())
}
