//! The commands in the README and the tutorial print what those pages show.
//!
//! In a `console` block, a line that starts with `$ ` is a command, and the lines under it are its stderr
//! followed by its stdout. A line of `...` stands for any number of lines, and must replace those with timings.

mod common;

use std::fs;
use std::path::Path;

use common::{exits, pineforge};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// The text of a file of the project, with Unix line ends.
fn read(path: &str) -> String {
    fs::read_to_string(Path::new(PROJECT).join(path)).unwrap().replace("\r\n", "\n")
}

/// Copies the files of a folder of the project into `target`.
fn copy_files(folder: &str, target: &Path) {
    fs::create_dir_all(target).unwrap();
    for entry in fs::read_dir(Path::new(PROJECT).join(folder)).unwrap() {
        let path = entry.unwrap().path();
        if path.is_file() {
            fs::copy(&path, target.join(path.file_name().unwrap())).unwrap();
        }
    }
}

/// The contents of the page's fenced blocks in one language.
fn code_blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// Whether `printed` has exactly the lines of `shown`, in which `...` stands for any number of lines.
fn lines_match(shown: &[&str], printed: &[&str]) -> bool {
    match shown.split_first() {
        None => printed.is_empty(),
        Some((&"...", rest)) => (0..=printed.len()).any(|skipped| lines_match(rest, &printed[skipped..])),
        Some((line, rest)) => printed.first() == Some(line) && lines_match(rest, &printed[1..]),
    }
}

/// Runs a command in `folder`, and returns its stderr followed by its stdout.
fn output_of(command: &str, folder: &Path) -> String {
    let arguments = command
        .strip_prefix("pineforge ")
        .or_else(|| command.strip_prefix("cargo run --release -- "))
        .unwrap_or_else(|| panic!("`{command}` does not run pineforge"));
    let words = shlex::split(arguments).expect("the quotes are balanced");
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let (stdout, stderr) = exits(0, pineforge(&words).current_dir(folder));
    stderr + &stdout
}

/// Runs every command that the page shows, compares its output, and returns the number of commands.
fn check_commands(page: &str, folder: &Path) -> usize {
    let mut count = 0;
    for block in code_blocks(&read(page), "console") {
        let block = format!("\n{}", block.replace("\\\n", ""));
        assert!(block.starts_with("\n$ "), "a console block in {page} starts with no command:{block}");
        for example in block.split("\n$ ").skip(1) {
            let lines: Vec<&str> = example.lines().collect();
            let (command, shown) = (lines[0], &lines[1..]);
            let output = output_of(command, folder);
            // These notices depend on the state of the build cache.
            let printed: Vec<&str> = output
                .lines()
                .filter(|line| !line.starts_with("Building the runtime."))
                .filter(|line| !line.starts_with("Waiting for another pineforge"))
                .map(str::trim_end)
                .collect();
            assert!(lines_match(shown, &printed), "{page} shows\n$ {example}\nbut it prints\n{output}");
            count += 1;
        }
    }
    count
}

#[test]
fn the_readme_shows_what_its_command_prints() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["corpus/examples", "corpus/bars"] {
        copy_files(name, &folder.path().join(name));
    }
    assert!(check_commands("README.md", folder.path()) >= 1);
}

#[test]
fn the_tutorial_shows_what_its_commands_print() {
    let folder = tempfile::tempdir().unwrap();
    copy_files("corpus/tutorial", folder.path());
    assert!(check_commands("docs/tutorial.md", folder.path()) >= 7);
}

#[test]
fn the_tutorial_shows_the_committed_files() {
    let page = read("docs/tutorial.md");
    assert_eq!(code_blocks(&page, "pine").concat(), read("corpus/tutorial/breakout.pine"));
    assert!(read("corpus/tutorial/ACME.csv").starts_with(code_blocks(&page, "csv")[0]));
}

#[test]
fn only_dots_stand_for_other_lines() {
    assert!(lines_match(&["a", "...", "b", "c"], &["a", "b", "x", "b", "c"]));
    assert!(lines_match(&["a", "...", "b", "..."], &["a", "b"]));
    assert!(!lines_match(&["a", "c"], &["a", "b", "c"]));
    assert!(!lines_match(&["a"], &["a", "b"]));
    assert!(!lines_match(&["...", "b", "...", "a"], &["a", "b"]));
}
