//! The header that is checked in matches the source.

#[test]
fn the_header_is_current() {
    let root = env!("CARGO_MANIFEST_DIR");
    let bindings = cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file(format!("{root}/cbindgen.toml")).unwrap())
        .with_src(format!("{root}/src/lib.rs"))
        .generate()
        .unwrap();
    let has_changed = bindings.write_to_file(format!("{root}/include/fuzzyset.h"));
    assert!(!has_changed, "include/fuzzyset.h was out of date, and has now been written again");
}
