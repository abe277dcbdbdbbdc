//! Folders of Delta, Iceberg and Hudi tables, and lists of files. The Python package's tests have
//! tables that their own libraries wrote.

use crate::common::Sandbox;

const ROW: &str = "id\n7\n";
const STATE: &str = "metadata/00001-2b7d4f0e-5d1c-4f6a-9c3e-0a1b2c3d4e5f.metadata.json";

#[test]
fn tables_folder_is_refused_unless_all_files_are_asked_for() {
    for (format, marks, partition) in [
        ("a Delta", &["_delta_log/0.json", "deletion_vector_1.bin"][..], "day=1"),
        ("an Iceberg", &[STATE, "metadata/snap-1.avro"], "data/day=1"),
        ("a Delta", &["_delta_log/0.json"], "Xy"),
        ("an Iceberg", &[STATE], "data/1010/0110"),
        ("an Iceberg", &["metadata/v2.gz.metadata.json"], "data"),
        ("a Hudi", &[".hoodie/1.commit", "2026/.hoodie_partition_metadata"], "2026"),
    ] {
        let dir = Sandbox::with(&[("other.csv", ROW), (&format!("t/{partition}/a.csv"), ROW)]);
        marks.iter().for_each(|name| dir.write(format!("t/{name}"), "{\"id\":7}\n"));
        for line in ["find data/t 7", "index data/t", "find data/t 7 -g *.csv -g !metadata -g !_*"]
        {
            let run =
                dir.run(&format!("{line} --field id")).says("--files-from").says("--all-files");
            assert_eq!(run.fails(&format!("data/t: is {format} table")), "");
        }
        dir.run(&format!("find data/t/{partition} 7")).fails(&format!("{format} table"));
        let run = dir.run("find data 7 --field id -l");
        assert_eq!(run.fails(&format!("data/t: left out: it is {format} table")), "other.csv\n");
        dir.run("find data 7 --field id -l -g !t").prints("other.csv\n");
        dir.run(&format!("find data/t/{partition}/a.csv 7 --field id")).prints("a.csv:7\n");

        let all = format!("other.csv\nt/{partition}/a.csv\n");
        dir.run("find data 7 --field id -l --all-files --update --strict -g *")
            .prints(&all)
            .quiet();
        dir.run("index data --all").exits(0).says("2 up to date");
    }
}

#[test]
fn folder_that_only_resembles_a_table_is_searched() {
    let json = "{\"id\":7}\n";
    let dir =
        Sandbox::with(&[("metadata/2026-report.metadata.json", json), ("v1.metadata.json", json)]);
    assert_eq!(dir.run("find data 7 --field id").exits(0).out.lines().count(), 2);
}

#[test]
fn hudis_hidden_log_is_not_passed_over_in_silence() {
    let dir =
        Sandbox::with(&[(".hoodie/1.commit", ""), ("a.csv", ROW), (".f1_1.log.1_0-1-0", "7")]);
    assert_eq!(
        dir.run("find data 7 --field id --all-files").fails("Hudi's log files"),
        "a.csv:7\n"
    );
}

#[test]
fn list_names_files_in_any_usual_way() {
    let dir = Sandbox::with(&[("_delta_log/0.json", ""), ("dead.csv", ROW), ("../far.csv", ROW)]);
    ["a.csv", "b.csv", "c d.csv", "x=1/.e.csv"].iter().for_each(|name| dir.write(name, ROW));
    let root = dir.root().canonicalize().unwrap();
    let root = root.display();
    let list = format!(
        "\u{feff}a.csv\r\n\r\n./data/b.csv \rfile://{root}/data/c%20d.csv\r\n{root}/data/x=1/.e.csv\r\n \
         \r\ndata/../far.csv\r\n./a.csv"
    );
    let expected = format!("{root}/far.csv\na.csv\nb.csv\nc d.csv\nx=1/.e.csv\n");
    for flags in ["", "--update"] {
        dir.run_on(&format!("find data 7 --field id -l --files-from - {flags}"), &list)
            .prints(&expected);
    }
    dir.run_on("find data 7 --field id -l --files-from - -g b*", &list).prints("b.csv\n").quiet();
    dir.run_on("find data 7 --field id -l --files-from - -g !*.gz", &list).prints(&expected);
    dir.write("a.csv ", "8\n");
    dir.run_on("find data 8 --files-from -", "a.csv \n").prints("a.csv :8\n");
    dir.run_on("find data 7 --files-from -", "\n").fails("the list is empty");
    dir.write("data/a.csv", "9\n");
    dir.run_on("find data 7 --files-from -", "data/a.csv\n").fails("list it by its absolute path");
    let urls = "https://host/a.csv?X-Amz-Signature=SECRET\ns3://ID:SEC/RET@lake/a.csv\n";
    let run = dir.run_on("find data 7 --files-from -", urls).exits(2).says("s3://lake/a.csv: ");
    assert!(!run.err.contains("SEC") && !run.err.contains("RET"), "{}", run.err);
    let run = dir.run_on("find data 7 --files-from -", "a.csv\ngone.csv\nx=1\ns3://lake/a.csv\n");
    let run = run.says("gone.csv: there is no such file").says("x=1: is a directory");
    assert_eq!(run.fails("s3://lake/a.csv: is a URL"), "a.csv:7\n");
    dir.run("find data --keys - --files-from -").fails("cannot both read stdin");
}

#[test]
fn index_of_lists_keeps_each_file_while_it_exists() {
    let dir =
        Sandbox::with(&[("_delta_log/0.json", ""), ("a", "1\n"), ("b", "2\n"), ("dead", "3\n")]);
    dir.run_on("index data --files-from -", "a\n").exits(0).says("1 indexed");
    dir.run_on("index data --files-from -", "b\n")
        .exits(0)
        .says("1 indexed, 0 up to date, 0 dropped");
    dir.append("a", "4\n");
    dir.run("index data --all").exits(0).says("1 indexed, 1 up to date");
    std::fs::remove_file(dir.path("a")).unwrap();
    dir.run_on("index data --files-from -", "b\n").exits(0).says("1 dropped");
    assert_eq!(dir.filters(), 1);
}
