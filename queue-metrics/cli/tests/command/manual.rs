//! The manual page and the completions.

use crate::replay::run;

/// Those that `--help` lists.
fn options() -> Vec<String> {
    let help = ["demo", "replay", "serve"].map(|command| run(&format!("{command} -h"), &[]).1).concat();
    let firsts = help.lines().filter_map(|line| line.trim_start().strip_prefix("--")?.split(' ').next());
    let options: Vec<String> = firsts.map(str::to_owned).collect();
    assert!(options.iter().any(|option| option == "no-state"));
    options
}

#[test]
fn the_manual_page_and_each_shells_completions_have_every_option() {
    let options = options();
    for arguments in ["manual", "completions bash", "completions zsh", "completions fish"] {
        let (status, text, messages) = run(arguments, &[]);
        assert_eq!((status, &*messages), (0, ""));
        let text = text.replace("\\-", "-");
        assert_eq!(options.iter().find(|option| !text.contains(*option)), None, "{arguments}");
    }
}

#[cfg(unix)]
#[test]
#[ignore = "needs bash and groff"]
fn bash_completes_an_option_and_groff_finds_no_fault_in_the_page() {
    let bash = |script: &str| {
        let output =
            std::process::Command::new("bash").args(["-c", script, crate::COMMAND]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        String::from_utf8(output.stdout).unwrap()
    };
    let completed = bash(
        r#"source <("$0" completions bash); COMP_WORDS=(queue-metrics serve --no-s); COMP_CWORD=2
        $(complete -p queue-metrics | sed 's/.*-F \([^ ]*\).*/\1/') queue-metrics --no-s serve; echo "${COMPREPLY[@]}""#,
    );
    assert_eq!(completed, "--no-state\n");
    let page = bash(r#""$0" manual | groff -man -Tascii -P-cbou -wall -rLL=200n"#);
    assert!(["\nSERVE\n", "\nNOTES\n", "--state <DIR>"].iter().all(|part| page.contains(part)), "{page}");
}
