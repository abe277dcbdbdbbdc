//! The command line against files, and answers, that Lucene itself produced.

use serde_json::Value;

use crate::common::{Sandbox, flip_bit, list, text};

fn fixtures() -> (Sandbox, Value) {
    let sandbox = Sandbox::inside();
    for name in ["manifest.json", "keys", "indexes"] {
        sandbox.copy_fixture(&format!("lucene/{name}"), name);
    }
    let manifest = serde_json::from_slice(&sandbox.read("manifest.json")).unwrap();
    (sandbox, manifest)
}

/// The answers to the probe keys, as the manifest writes them.
fn answers(sandbox: &Sandbox, args: &str) -> String {
    let run = sandbox.run(&format!("check {args} keys/probe.txt"));
    assert_eq!(run.code, Some(0), "{args}: {}", run.err);
    run.out.lines().map(|line| if line.starts_with("NO\t") { '0' } else { '1' }).collect()
}

#[test]
fn build_check_and_downsize_equal_lucene() {
    let (sandbox, manifest) = fixtures();
    let members = String::from_utf8(sandbox.read("keys/members.txt")).unwrap();
    let (mut built, mut downsized) = (0, 0);
    for set in list(&manifest["sets"]) {
        let (name, lucene) = (text(&set["name"]), format!("--lucene {}", text(&set["lucene"])));
        sandbox.copy_fixture(&format!("lucene/{}", text(&set["file"])), "theirs");
        assert_eq!(answers(&sandbox, &format!("theirs {lucene}")), text(&set["probe_answers"]));
        if set["constructor"] != "optimal" || name.contains("n112022460") {
            continue;
        }
        let count = set["key_count"].as_u64().unwrap() as usize;
        sandbox.write("some", members.split_inclusive('\n').take(count).collect::<String>());
        let build =
            format!("build some {lucene} --capacity {} --fpp {}", set["n"], set["float_arg"]);
        if set["hash_count"].as_i64().unwrap() < 1 {
            sandbox.run(&format!("{build} -o ours")).fails("native format");
            continue;
        }
        let writes = |args: String, expected: &str| {
            assert_eq!(sandbox.run(&format!("{args} -o ours")).code, Some(0), "{args}");
            assert!(sandbox.read("ours") == sandbox.read(expected), "{name}: {args}");
        };
        writes(build.clone(), "theirs");
        built += 1;
        for step in
            set["downsized"].as_array().into_iter().flatten().filter(|step| step["target"] != 0.0)
        {
            let file = step["file"].as_str().unwrap_or(text(&set["file"]));
            sandbox.copy_fixture(&format!("lucene/{file}"), "smaller");
            writes(format!("{build} --saturation {}", step["target"]), "smaller");
            writes(format!("downsize theirs {lucene} --saturation {}", step["target"]), "smaller");
            downsized += 1;
        }
    }
    assert!(built >= 27 && downsized >= 27, "{built} {downsized}");
}

#[test]
fn a_lucene_set_downsizes_to_a_rate() {
    let sandbox = Sandbox::inside();
    sandbox.build("big", 0..1_000, "--lucene 10.5 --capacity 100000");
    sandbox.run("downsize big --lucene 10.5 --fpp 0.01 -o small").succeeds();
    assert!(sandbox.read("small").len() < 4_200);
    assert!(sandbox.inspect("small --lucene 10.5")["expected_fpp"].as_f64().unwrap() <= 0.01);
    assert_eq!(sandbox.maybes("small --lucene 10.5", 0..1_000), 1_000);
    sandbox.run("downsize small --lucene 10.5 --fpp 0.01 -o small").warns("the same size");
}

#[test]
fn index_files_and_directories_answer_as_lucene_does() {
    let (sandbox, manifest) = fixtures();
    let mut compared = 0;
    for index in list(&manifest["indexes"]) {
        let directory = format!("indexes/{}", text(&index["name"]));
        let whole = sandbox.run(&format!("check {directory} keys/probe.txt --field-number 0"));
        for segment in list(&index["segments"]) {
            let file = text(segment.get("blm").or(segment.get("cfs")).unwrap());
            let name = text(&segment["si"]).rsplit(['/', '.']).nth(1).unwrap();
            for field in list(&segment["fields"]) {
                let expected =
                    field["probe_answers"].as_str().map_or("1".repeat(2_000), From::from);
                let args = format!("{file} --field-number {}", field["field_number"]);
                assert_eq!(answers(&sandbox, &args), expected, "{args}");
                compared += 1;
                if field["field_number"] == 0 {
                    let listed = |line: &str| {
                        line.split('\t').nth(2).is_some_and(|all| all.split(',').any(|s| s == name))
                    };
                    let digit = |line| if listed(line) { '1' } else { '0' };
                    assert_eq!(whole.out.lines().map(digit).collect::<String>(), expected);
                }
            }
        }
        sandbox.run(&format!("verify {directory}")).exits(0);
    }
    assert!(compared >= 26, "{compared}");
}

#[test]
fn a_damaged_segment_is_always_a_candidate_and_is_reported() {
    let (sandbox, _) = fixtures();
    let blm = "indexes/10.4.0/_2_BloomFilter_0.blm";
    let ask = || sandbox.run_on("check indexes/10.4.0 --field-number 0", "absent");
    assert_eq!(ask().succeeds(), "MAYBE\tabsent\t_3,_4\n");
    flip_bit(&sandbox.path(blm), 8 * 500);
    assert_eq!(ask().fails(blm), "MAYBE\tabsent\t_2,_3,_4\n");
    sandbox.run("inspect indexes/10.4.0").fails(blm);
    for args in ["verify indexes/10.4.0".into(), format!("verify {blm}"), format!("check {blm}")] {
        assert_eq!(sandbox.run_on(&args, "absent").fails(blm), "");
    }
}

#[test]
fn a_release_too_new_is_refused_until_another_is_named() {
    let (sandbox, _) = fixtures();
    let args = "indexes/10.5.0/_0_BloomFilter_0.blm --field-number 0";
    let expected = answers(&sandbox, args);
    let mut si = sandbox.read("indexes/10.5.0/_0.si");
    let version = si.windows(8).position(|bytes| bytes == [10, 0, 0, 0, 5, 0, 0, 0]).unwrap();
    si[version] = 11;
    let end = si.len() - 8;
    let crc = u64::from(crc32fast::hash(&si[..end]));
    si[end..].copy_from_slice(&crc.to_be_bytes());
    sandbox.write("indexes/10.5.0/_0.si", si);

    sandbox.run(&format!("check {args}")).fails("(--lucene 10.5)");
    for command in ["check --field-number 0", "inspect", "verify"] {
        sandbox.run(&format!("{command} indexes/10.5.0")).fails("(--lucene 10.5)");
    }
    assert_eq!(answers(&sandbox, &format!("{args} --lucene 10.5")), expected);
}

#[test]
fn no_stored_id_gets_no_where_numbers_differ_by_segment() {
    let (sandbox, _) = fixtures();
    let ids: String = (0..400).map(|number| format!("id-{number}\n")).collect();
    for index in ["indexes/9.9.1-joined", "indexes/9.9.1-joined-compound"] {
        let ruled_out =
            |flag, keys| sandbox.run_on(&format!("check {index} --only no {flag}"), keys);
        assert_eq!(ruled_out("--field-name id", &ids[..]).succeeds(), "");
        assert_eq!(ruled_out("--field-name id", "absent").succeeds(), "absent\n");
        assert_eq!(ruled_out("--field-number 0", &ids).warns("use --field-name"), "");
    }
}

#[test]
fn fields_by_name_and_filters_of_other_engines() {
    let (sandbox, _) = fixtures();
    sandbox.write("some", "id-7\nid-307\n");
    for (directory, theirs) in [("opensearch", "_0_F_0.fzd"), ("elasticsearch", "_0_E_0.bfm")] {
        sandbox.write(format!("{directory}/_0.si"), sandbox.read("indexes/10.4.0/_0.si"));
        sandbox.write(format!("{directory}/{theirs}"), "not read");
    }
    let transcript = sandbox.transcript(&[
        "check indexes/9.9.1-joined some --field-name id",
        "check indexes/9.9.1-joined some --field-number 0",
        "check indexes/9.9.1-joined some --field-name ID",
        "check indexes/9.9.1-joined some",
        "check indexes/9.9.1-joined/_1_BloomFilter_0.blm some --field-name id",
        "check indexes/9.9.1-joined-compound/_1.cfs some --field-name id",
        "check indexes/10.4.0 some --field-name id",
        "inspect indexes/9.9.1-joined --field-name plain",
        "check opensearch some",
        "check elasticsearch some --field-number 0",
        "inspect opensearch",
        "verify elasticsearch/_0_E_0.bfm",
    ]);
    insta::assert_snapshot!(transcript);
}

#[test]
fn figures_and_messages() {
    let (sandbox, _) = fixtures();
    sandbox.copy_fixture("lucene/sets/10.4.0-optimal-n1000-f0.01-keys1000.bin", "set.bin");
    sandbox.copy_fixture("lucene/sets/9.5.0-generation-a.bin", "old.bin");
    sandbox.write("cut.bin", &sandbox.read("set.bin")[..100]);
    sandbox.write("_7_lone.blm", sandbox.read("indexes/10.4.0/_0_BloomFilter_0.blm"));
    let transcript = sandbox.transcript(&[
        "inspect set.bin --lucene 10.4",
        "inspect indexes/10.5.0/_3_BloomFilter_0.blm",
        "inspect indexes/10.4.0-compound --field-number 0",
        "inspect indexes/10.4.0/_4_BloomFilter_0.blm --field-number 2 --json",
        "verify set.bin --lucene 10.4",
        "check set.bin",
        "check set.bin --lucene 11.0",
        "check old.bin --lucene 10.4",
        "check cut.bin --lucene 10.4",
        "check _7_lone.blm --field-number 0",
        "check indexes/10.4.0/_0_BloomFilter_0.blm",
        "check indexes/10.4.0/_0_BloomFilter_0.blm --field-number 2",
        "check indexes/10.4.0/_0_BloomFilter_0.blm --field-number 0 --lucene 10.5",
        "check indexes/10.4.0/_0.si",
        "check indexes/9.5.0/_0_BloomFilter_0.blm --field-number 0",
        "downsize indexes/10.4.0/_0_BloomFilter_0.blm --saturation 0.5 -o out",
        "count set.bin",
        "build -o out --lucene 10.4",
        "build -o out --lucene 10.4 --capacity 10 --sketch",
        "build -o out --lucene 10.4 --capacity 112022460 --fpp 0.01",
        "build keys/members.txt -o out --lucene 10.4 --capacity 5000 --fpp 0.01",
        "build -o _7_lone.blm --lucene 10.4 --capacity 10",
    ]);
    insta::assert_snapshot!(transcript);
}
