use crate::common::Sandbox;

const COMMANDS: &str =
    "index find build check inspect verify downsize merge count dedup completions man";

#[test]
fn every_command_has_an_example_a_completion_and_a_section_of_the_manual() {
    let sandbox = Sandbox::inside();
    let manual = sandbox.run("man").succeeds();
    assert!(manual.contains(".TH fuzzyset 1"));
    let shells = [
        ("bash", "fuzzyset,{})"),
        ("zsh", "\n'{}:"),
        ("fish", "-a \"{}\""),
        ("elvish", "'fuzzyset;{}'"),
        ("powershell", "'fuzzyset;{}'"),
    ];
    for (shell, entry) in shells {
        let script = sandbox.run(&format!("completions {shell}")).succeeds();
        for entry in COMMANDS.split(' ').map(|command| entry.replace("{}", command)) {
            assert!(script.contains(&entry) && script.contains("key-schema"), "{shell}: {entry}");
        }
    }
    for command in COMMANDS.split(' ') {
        let help = sandbox.run(&format!("{command} --help")).succeeds();
        let (_, examples) = help.split_once("Example").unwrap_or_else(|| panic!("{help}"));
        assert!(examples.contains(&format!("fuzzyset {command} ")), "{help}");
        assert!(manual.contains(&format!(".SH \"FUZZYSET {}\"", command.to_uppercase())));
    }
    assert!(manual.contains(r"\-\-key\-schema"));
}
