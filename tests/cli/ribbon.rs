use fuzzyset::{Builder, Layout, Options};

use crate::common::{Sandbox, key_lines};

#[test]
fn a_ribbon_from_all_threads_is_the_librarys_and_is_read_like_any_filter() {
    let sandbox = Sandbox::inside();
    let options = Options::new().layout(Layout::Ribbon).fpp(0.01).sketch(true);
    let (mut builder, mut expected) = (Builder::new(&options).unwrap(), Vec::new());
    builder.add_keys(key_lines(0..400_000).lines());
    builder.flush(&mut expected).unwrap();
    sandbox.build("ribbon", 0..400_000, "--layout ribbon --fpp 0.01 --sketch");
    assert!(sandbox.read("ribbon") == expected);

    assert_eq!(sandbox.maybes("ribbon", 0..400_000), 400_000);
    assert!((850..1150).contains(&sandbox.maybes("ribbon", 400_000..500_000)));
    assert_eq!(sandbox.run("verify ribbon").succeeds(), "ribbon: ok\n");
    let count: u32 = sandbox.run("count ribbon").succeeds().trim().parse().unwrap();
    assert!(count.abs_diff(400_000) < 10_000, "{count}");
}

#[test]
fn what_a_ribbon_cannot_do_is_refused_by_name_and_writes_nothing() {
    let sandbox = Sandbox::inside();
    sandbox.build("r", 0..100, "--layout ribbon");
    sandbox.build("line", 0..1000, "");
    let fixed = "error: r: a `ribbon` filter is solved once";
    for (args, message) in [
        ("build --layout ribbon --capacity 10", "--layout ribbon takes no --capacity"),
        ("build --layout ribbon --saturation 0.5", "--layout ribbon takes no --saturation"),
        (
            "build --layout ribbon --fpp 1e-10",
            "--fpp: the `ribbon` layout has a false-positive rate",
        ),
        ("downsize r --fpp 0.1", fixed),
        ("merge r r", fixed),
        ("merge line r", fixed),
    ] {
        sandbox.run_on(&format!("{args} -o out"), "a\n").fails(message);
    }
    assert_eq!(sandbox.list(""), ["line", "r"]);
}
