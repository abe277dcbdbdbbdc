//! Input at and past the stated limits, under a cap on memory.

use crate::common::{Run, Sandbox, gzip, zstd};

const MAX_RECORD_LEN: usize = 32 << 20;

/// Runs the binary with its address space capped, on Linux. Other systems have no such cap.
/// glibc gets one arena, since it reserves 64 MiB of the cap for each further one, by chance.
pub fn run_capped(dir: &Sandbox, mebibytes: usize, line: &str) -> Run {
    let cap = format!("export MALLOC_ARENA_MAX=1; ulimit -v {};", mebibytes << 10);
    dir.shell(&format!(r#"{} exec "$0" {line}"#, if cfg!(target_os = "linux") { &cap } else { "" }))
}

#[test]
fn longest_record_is_read_and_a_longer_one_refused() {
    let dir = Sandbox::new();
    let padding = "x".repeat(MAX_RECORD_LEN - 17);
    let cases = [
        ("f", "", format!("k\r\n{padding}{:17}", ""), "", "k"),
        ("f.csv", "id,n\n", format!("k,{padding}{:15}", ""), "--field id", "k"),
        ("f.jsonl", "\n", format!(r#"{{"id":"k","n":"{padding}"}}"#), "--field id", "k"),
    ];
    for (name, header, record, flags, key) in cases {
        let line = format!("find data -l --update {key} {flags}");
        dir.write(name, format!("{header}{record}\r\n"));
        run_capped(&dir, 512, &line).prints(&format!("{name}\n"));
        dir.write(name, format!("{header}{record} \r\n"));
        run_capped(&dir, 512, &format!("index data {flags}"))
            .exits(2)
            .says(&format!("{name}: line 2: the record is longer than the limit of 32 MiB"));
        std::fs::remove_file(dir.path(name)).unwrap();
    }
}

#[test]
fn decompression_bombs_are_refused() {
    // Each unpacks to 8 GiB.
    let bomb = |compress: fn(&[u8]) -> Vec<u8>, start: &[u8], fill: &[u8]| {
        [compress(start), compress(&fill.repeat((8 << 20) / fill.len())).repeat(1024)].concat()
    };
    for (name, bytes, flags) in [
        ("f.zst", bomb(zstd, b"", b"x"), ""),
        ("f.gz", bomb(gzip, b"", b"x"), ""),
        ("f.csv.zst", bomb(zstd, b"", b","), "--field id"),
        ("f.csv.zst", bomb(zstd, b"id\n\"", b"a line of an unclosed cell\n"), "--field id"),
        ("f.jsonl.zst", bomb(zstd, b"", b"["), "--field id"),
    ] {
        let dir = Sandbox::with_file(name, bytes);
        run_capped(&dir, 512, &format!("find data k {flags}")).exits(2).says("limit of 32 MiB");
    }
}

#[test]
fn json_deeper_than_the_limit_is_left_out() {
    let nested =
        |depth: usize| format!(r#"{{"id":{}7{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
    let brackets_in_text = format!(r#"{{"id":7,"n":"\"{}"}}"#, "[".repeat(200));
    let lines = [nested(128), brackets_in_text, nested(129), nested(1_000_000)];
    let dir = Sandbox::with(&[("f.jsonl", &lines.join("\n"))]);
    let run = run_capped(&dir, 512, "find data 7 --field id --update").exits(2);
    assert_eq!(run.out, format!("f.jsonl:{}\nf.jsonl:{}\n", lines[0], lines[1]));
    run.says("line 3").says("its nesting is deeper than the limit of 128 [and 1 more like it]");
}

#[test]
fn stray_quotes_on_every_row_take_linear_time() {
    // Each row leaves a quote open, whether or not it starts inside one.
    let dir = Sandbox::with(&[("f.csv", &format!("id,n\n{}k,1\n", "a\",\",\n".repeat(200_000)))]);
    dir.run("find data k --field id").prints("f.csv:k,1\n");
}

#[test]
fn header_may_follow_a_thousand_rows() {
    let table = |titles: usize| format!("{}id\nk\n", "title\n\n".repeat(titles));
    let dir = Sandbox::with(&[("a.csv", &table(1000)), ("b.csv", &table(1001))]);
    dir.run("find data k --field id").prints("a.csv:k\n").says("b.csv: no field is named");
}

#[test]
fn many_files_need_few_descriptors() {
    let dir = Sandbox::numbered(1500, 2);
    dir.write(format!("{}deep", "d/".repeat(40)), "1499-1\n");
    let run = dir.shell(r#"ulimit -n 12; "$0" index data && "$0" find data 1499-1 -l --stats"#);
    let run = run.prints(&format!("1499\n{}deep\n", "d/".repeat(40)));
    assert_eq!((run.stat("segments"), run.stat("unindexed")), (1501, 0));
}

#[test]
fn large_segment_and_large_output_fit_in_little_memory() {
    // Held in memory, the hashes would take 128 MiB and the output 160 MiB.
    let text: String = (0..1 << 20).map(|line| format!("{line}\n")).collect();
    let dir = Sandbox::with_file("keys.zst", zstd(text.as_bytes()).repeat(16));
    run_capped(&dir, 160, "index data").exits(0);
    dir.run("find data 1048575 -l").prints("keys.zst\n").quiet();

    let key = "k".repeat(1017);
    dir.write("m.zst", zstd(format!("{key}\n").repeat(1024).as_bytes()).repeat(160));
    let run = run_capped(&dir, 160, &format!("find data {key} | wc -c"));
    assert_eq!(run.out.trim(), (160 << 20).to_string());
}

#[test]
fn keys_that_almost_match_everywhere_take_linear_time() {
    let zeros = "0".repeat(10_000);
    let dir = Sandbox::with(&[("f", &format!("{}\n{zeros}2\n", "0".repeat(20_000_000)))]);
    for keys in [format!("{zeros}1 {zeros}2"), format!("1{zeros} {zeros} {zeros}2")] {
        dir.run(&format!("find data -c {keys}")).prints("f:1\n");
        dir.run(&format!("find data -wc {keys}")).prints("f:1\n");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_memory_is_an_error() {
    let dir = Sandbox::with(&[("f", "7\n")]);
    let keys: String = (0..1 << 20).map(|key| format!("{key}\n")).collect();
    dir.write("../keys.zst", zstd(keys.as_bytes()).repeat(20));
    run_capped(&dir, 160, "find data --keys keys.zst").exits(2).says("memory allocation");
}

#[test]
fn long_arrays_take_memory_one_at_a_time() {
    // The keys of one record take about 100 MiB, and the cap leaves no room for a second record.
    let record = format!("{{\"id\":[{}7]}}\n", "7,".repeat((4 << 20) - 8));
    let dir = Sandbox::with_file("f.jsonl.zst", zstd(record.as_bytes()).repeat(2));
    let run = run_capped(&dir, 320, "dedup seen data/f.jsonl.zst --field id --stats >/dev/null");
    run.exits(0).says("read=2 new=1");
}

#[test]
fn deep_array_is_walked_once() {
    let record =
        format!("{{\"id\":{}{}8{}}}", "[".repeat(127), "7,".repeat(1_500_000), "]".repeat(127));
    Sandbox::with(&[("f.jsonl", &record)]).run("find data 8 --field id -c").prints("f.jsonl:1\n");
}
