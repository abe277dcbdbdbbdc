use crate::sandbox::Sandbox;

const COMMANDS: &str =
    "index find build check inspect verify downsize merge count dedup completions man";

#[test]
fn every_command_has_an_example_a_completion_and_a_section_of_the_manual() {
    let sandbox = Sandbox::new();
    let manual = sandbox.run("man").quiet();
    assert!(manual.contains(".TH fuzzyset 1"));
    let scripts = ["bash", "zsh", "fish", "elvish", "powershell"]
        .map(|shell| sandbox.run(&format!("completions {shell}")).quiet());
    for command in COMMANDS.split(' ') {
        let help = sandbox.run(&format!("{command} --help")).quiet();
        let (_, examples) = help.split_once("Example").unwrap_or_else(|| panic!("{help}"));
        assert!(examples.contains(&format!("fuzzyset {command}")), "{help}");
        assert!(manual.contains(&format!(".SH \"FUZZYSET {}\"", command.to_uppercase())));
        assert!(scripts.iter().all(|script| script.contains(command)));
    }
    assert!(scripts.iter().all(|script| script.contains("key-schema")));
    assert!(manual.contains(r"\-\-key\-schema"));
}
