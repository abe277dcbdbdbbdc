//! A store that fails, and objects that change during a search.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use crate::common::Run;
use crate::lake::{KEY, Lake, SECRET, id, parquet};
use crate::mock::{Fault, Mock};

const FIND: &str = "find @/data 7 --field id --index-dir @/index";
const ALL: &str = "a.csv:7\nb.csv:7\nc.csv:7\n";

fn three_files() -> (Arc<Lake>, Mock) {
    let (lake, mock) = Lake::mocked();
    ["a.csv", "b.csv", "c.csv"].into_iter().for_each(|name| lake.write(name, "id\n7\n8\n"));
    (lake, mock)
}

#[test]
fn throttling_time_outs_and_cut_replies_are_tried_again() {
    let faults: [fn() -> Fault; 4] = [
        || Fault::Status(503, "SlowDown"),
        || Fault::Status(429, "TooManyRequests"),
        || Fault::Stall,
        || Fault::Cut,
    ];
    for fault in faults {
        let (lake, mock) = three_files();
        lake.run(&format!("{FIND} --update")).prints(ALL);
        let failed = Mutex::new(HashSet::new());
        mock.on_request(move |request| {
            failed.lock().unwrap().insert(request.key.clone()).then(fault)
        });
        mock.requests();
        let run =
            Run::of(lake.command(&format!("{FIND} --stats")).env("AWS_TIMEOUT", "1s")).prints(ALL);
        assert!(run.stat("unindexed") == 0 && run.stat("requests") >= 12, "{run:?}");
    }
}

#[test]
fn object_that_cannot_be_read_is_an_error_after_the_others_records() {
    type Case = (fn() -> Fault, &'static str);
    let cases: [Case; 4] = [
        (|| Fault::Status(403, "AccessDenied"), "the store answered 403 Forbidden (AccessDenied)"),
        (
            || Fault::Status(503, "SlowDown"),
            "the store answered 503 Service Unavailable (SlowDown)",
        ),
        (|| Fault::Stall, "the store did not answer in time"),
        (|| Fault::Cut, "the connection to the store failed"),
    ];
    // Each waits for all of its retries.
    std::thread::scope(|scope| {
        for (fault, message) in cases {
            scope.spawn(move || {
                let (lake, mock) = three_files();
                mock.on_request(move |request| request.is("GET", "b.csv").then(fault));
                let run = Run::of(lake.command(FIND).env("AWS_TIMEOUT", "700ms"));
                assert_eq!(
                    run.fails(&format!("s3://lake/data/b.csv: {message}")),
                    "a.csv:7\nc.csv:7\n"
                );
            });
        }
    });
}

#[test]
fn denied_object_is_not_indexed_and_a_denied_index_only_costs_a_scan() {
    let (lake, mock) = three_files();
    let deny = |method: &'static str, ending: &'static str| {
        mock.on_request(move |is| {
            is.is(method, ending).then_some(Fault::Status(403, "AccessDenied"))
        });
    };
    let index = "index @/data --field id --index-dir @/index";
    deny("PUT", "");
    lake.run(index).fails("403 Forbidden");
    deny("GET", "b.csv");
    lake.run(index).says("2 indexed").fails("b.csv: the store answered 403");
    for ending in [".fzp", ".fzk"] {
        deny("GET", ending);
        lake.run(FIND).prints(ALL).says("you may not read the index");
        lake.run("verify @/data --index-dir @/index").fails("403 Forbidden");
    }
    mock.on_request(|is| {
        is.query.get("prefix")?.starts_with("data/").then_some(Fault::Status(403, "AccessDenied"))
    });
    for line in [FIND, index, "inspect @/data --index-dir @/index"] {
        assert_eq!(lake.run(line).fails("s3://lake/data: the store answered 403"), "");
    }
    lake.run("find @/data/a.csv 7 --field id").prints("a.csv:7\n");
}

#[test]
fn listing_that_fails_halfway_is_an_error_and_drops_nothing() {
    let (lake, mock) = three_files();
    lake.run("index @/data --field id").exits(0);
    let before = lake.dir.index_files();
    mock.set_page_len(1);
    mock.on_request(|is| {
        is.query.get("continuation-token").map(|_| Fault::Status(400, "InvalidToken"))
    });
    lake.run("find @/data 7 --field id").fails("InvalidToken");
    lake.run("index @/data --field id").fails("InvalidToken");
    assert_eq!(lake.dir.index_files(), before);
}

#[test]
fn object_that_changes_after_the_listing_is_an_error() {
    for (deletes, ignores_condition) in [(true, false), (false, false), (false, true)] {
        // The change comes before the footer, the keys or the rest of the row is read.
        for requests_before in 0..3 {
            let (lake, mock) = Lake::mocked();
            ["a", "b"]
                .iter()
                .for_each(|name| lake.write(&format!("{name}.parquet"), parquet(0, 1, 20_000)));
            let (count, store) = (Mutex::new(0..), mock.clone());
            mock.on_request(move |request| {
                if request.is("GET", "a.parquet")
                    && count.lock().unwrap().next() == Some(requests_before)
                {
                    store.put("data/a.parquet", parquet(1, 1, 20_000));
                    deletes.then(|| store.delete("data/a.parquet"));
                }
                ignores_condition.then_some(Fault::IgnoreCondition)
            });
            let run = lake.run(&format!("find @/data {} --field id -c", id(9)));
            assert_eq!(
                run.fails("a.parquet: it was renamed, replaced or deleted"),
                "b.parquet:1\n"
            );
        }
    }
}

#[test]
fn store_that_is_down_is_not_asked_for_every_object() {
    let (lake, mock) = Lake::mocked();
    (0..500).for_each(|file| mock.put(&format!("data/{file}"), "key\n"));
    mock.on_request(|is| is.key.starts_with("data/").then_some(Fault::Status(400, "Broken")));
    assert_eq!(
        lake.run("find @/data key").exits(2).err.matches("error: s3://lake/data/").count(),
        500
    );
    assert!(mock.requests().len() < 200);
}

#[test]
fn credentials_are_in_no_message_and_no_index() {
    const TOKEN: &str = "test-session-token";
    let is_clean = |text: &[u8]| {
        [KEY, SECRET, TOKEN]
            .iter()
            .all(|secret| memchr::memmem::find(text, secret.as_bytes()).is_none())
    };
    let (lake, mock) = three_files();
    let run = |line: &str, environment: &[(&str, &str)]| {
        let run =
            Run::of(lake.command(line).env("AWS_SESSION_TOKEN", TOKEN).envs(environment.to_vec()));
        assert!(is_clean(run.err.as_bytes()) && is_clean(run.out.as_bytes()), "{run:?}");
        run
    };
    run(&format!("{FIND} --update"), &[]).prints(ALL);
    assert!(mock.objects("index/").iter().all(|(_, bytes)| is_clean(bytes)));
    run(FIND, &[("AWS_SKIP_SIGNATURE", SECRET)]).fails("[hidden]");
    mock.on_request(|_| Some(Fault::Status(403, "SignatureDoesNotMatch")));
    run(FIND, &[]).fails("SignatureDoesNotMatch");
    for url in
        [format!("s3://{KEY}:{SECRET}@lake/data"), format!("az://lake/data?sv=1&sig={SECRET}")]
    {
        let run = Run::of(lake.command("find").args([&url, "7"]));
        assert!(is_clean(run.err.as_bytes()), "{run:?}");
        run.fails("URL holds credentials");
    }
    let directory =
        fuzzyset::search::Directory::new("data").storage_options([("aws_token", TOKEN)]);
    assert!(is_clean(format!("{directory:?}").as_bytes()));
}

#[test]
fn missing_credentials_are_named() {
    let (lake, mock) = three_files();
    let mut command = lake.command(FIND);
    command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
    // The mock stands in for the machine's own source of credentials.
    mock.on_request(|_| Some(Fault::Status(404, "NotFound")));
    Run::of(command.env("AWS_METADATA_ENDPOINT", &mock.endpoint))
        .fails("the environment has no credentials");
}
