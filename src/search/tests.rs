//! Tests with parts of a few bytes. However a file is cut, it must give the same records as one
//! reading from its start.

use std::fs;
use std::path::Path;

use fastrand::Rng;

use super::{Directory, Query, UpdateOptions};
use crate::records::{Chunk, Inputs, Rules};

type Found = Vec<(u64, Vec<u8>)>;

fn search(directory: &Directory, keys: &[&str]) -> (Found, Vec<String>, usize) {
    let mut search = directory.find(Query::new(keys.iter().copied()).thorough(true)).unwrap();
    let mut found = Vec::new();
    for batch in &mut search {
        found.extend(batch.matches().map(|found| (found.line(), found.record().to_vec())));
    }
    let outcome = search.finish();
    let problems = outcome.diagnostics.problems.iter();
    let mut problems: Vec<_> = problems.map(|is| format!("{is} {}", is.records())).collect();
    problems.extend(outcome.diagnostics.errors.iter().map(ToString::to_string));
    problems.sort();
    (found, problems, outcome.unindexed)
}

/// The text of the records with one of `keys`, by a reader that knows nothing of parts or sieves.
fn read_through(path: &Path, rules: &Rules, keys: &[&str]) -> Vec<Vec<u8>> {
    let (mut inputs, mut chunk, mut found) =
        (Inputs::new(rules).unwrap(), Chunk::default(), vec![]);
    inputs.add_file(path).unwrap();
    while inputs.read_chunk(&mut chunk).unwrap() {
        let is_wanted = |key: &[u8]| keys.iter().any(|wanted| wanted.as_bytes() == key);
        let matches = chunk.records().filter(|record| record.keys().any(is_wanted));
        found.extend(matches.map(|record| record.text().to_vec()));
    }
    found
}

fn text(random: &mut Rng, pieces: &[&str], count: usize) -> String {
    (0..count).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

#[test]
fn parts_split_no_record_and_repeat_none() {
    let lines =
        ["7\n", "8\n", "7\r\n", "\n", "77", "\u{feff}", "\0\0", "a long line of no interest"];
    let rows = [
        "7,a\n",
        "8,b\r\n",
        "7,\"two\n7,lines\"\n",
        "8,\"\n7,x\n7,y\n\"\"\"\n",
        "7,c\r",
        "8,7,x\n",
        "\n",
        "7,\"",
        "\"",
    ];
    let objects =
        ["{\"id\":7}\n", "{\"id\":8,\"n\":7}\r\n", "{\"id\":\"\\u0037\"}\n", "{\"id\":7\n", "\n"];
    let cases: [(_, _, &[&str], _); 4] = [
        ("f", "", &lines, Rules::default()),
        ("f.csv", "Title\nid,n\n1,\n", &rows, Rules::field("id")),
        (
            "f.csv",
            "id,n\n1,\n",
            &["8,7\n", "7,8\n", "1,1\n", "1,1\n", "1,1\n", "1,1\n", "2,2\n", "n,id\n"],
            Rules::field("id"),
        ),
        ("f.jsonl", "{\"id\":1}\n", &objects, Rules::field("id")),
    ];
    let folder = tempfile::tempdir().unwrap();
    let (mut random, mut known_parts) = (Rng::with_seed(1), 0);
    for round in 0..100 {
        let (name, top, pieces, rules) = &cases[round % 4];
        let path = folder.path().join(name);
        let whole =
            Directory::new(&path).rules(rules.clone()).index_dir(folder.path().join("none"));
        let cut = Directory { part_len: random.u64(20..60), index_dir: None, ..whole.clone() };
        let mut contents = top.to_string();
        for _ in ["as written", "after an append"] {
            contents += &text(&mut random, pieces, 40);
            fs::write(&path, &contents).unwrap();
            let (expected, problems, _) = search(&whole, &["7"]);
            let records: Vec<_> = expected.iter().map(|(_, record)| record.clone()).collect();
            assert_eq!(records, read_through(&path, rules, &["7"]), "{contents:?}");
            assert_eq!(
                search(&cut, &["7"]),
                (expected.clone(), problems.clone(), 1),
                "{contents:?}"
            );
            known_parts += cut.update(&UpdateOptions::new()).unwrap().known_parts;
            assert_eq!(search(&cut, &["7"]), (expected, problems, 0), "{contents:?}");
        }
    }
    assert!(known_parts > 200, "{known_parts}");
}

#[test]
fn sieve_passes_over_no_match() {
    let plain_rows = ["8,paid,x\n", "\"9\",\"a, \"\"b\"\"\",7\r\n"];
    let odd_rows = [
        "7,a,b\n",
        " 7 ,,\n",
        "\"7\",\"\n7,x,\",\n",
        "\"a\"\"b\",,\n",
        "\"7\" x,,\n",
        "\u{feff}7,,\n",
        "k,,\n",
        "7\r7,,\n",
        "é,,\n",
    ];
    let plain_objects = ["{\"id\":8,\"n\":\"\\u00e9\\\"\"}\n", "{\"n\":7}\r\n"];
    let odd_objects = [
        "{\"id\":7}\n",
        "{\"\\u0069d\":\"\\u0037\"}\n",
        "{\"id\":\"a\\\"b\"}\n",
        "{\"id\":\"\\u00e9\"}\n",
        "{\"id\":\"x\\/y\"}\n",
        "{\"id\":\"\\u006b\"}\n",
        "[{\"id\":7}]\n",
        " {\"id\":[7]}\n",
    ];
    let folder = tempfile::tempdir().unwrap();
    let mut random = Rng::with_seed(2);
    for (name, top, plain, odd) in [
        ("f.csv", "id,n,m\n", &plain_rows, &odd_rows[..]),
        ("f.jsonl", "", &plain_objects, &odd_objects[..]),
    ] {
        let (path, rules, mut contents) =
            (folder.path().join(name), Rules::field("id"), top.to_owned());
        for piece in odd.iter().chain(odd) {
            // So far apart that each is alone in its chunk.
            let count = random.usize(12_000..14_000);
            contents += &(text(&mut random, plain, count) + piece);
        }
        fs::write(&path, contents).unwrap();
        let directory = Directory::new(&path).rules(rules.clone());
        for keys in [&["7"][..], &["a\"b"], &["é"], &["k"], &["x/y", "\"7\" x", "7"]] {
            let batches: Vec<_> =
                directory.find(Query::new(keys.iter().copied())).unwrap().collect();
            let found = batches.iter().flat_map(|batch| batch.matches());
            let found: Found = found.map(|found| (found.line(), found.record().to_vec())).collect();
            assert!(!found.is_empty() && found == search(&directory, keys).0, "{name} {keys:?}");
            assert!(found.into_iter().map(|(_, text)| text).eq(read_through(&path, &rules, keys)));
        }
    }
}
