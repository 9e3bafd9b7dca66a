//! Tests of `pineforge fmt`.

mod common;

use std::fs;
use std::path::Path;

use common::folder::Folder;
use common::{exits, pineforge};
use pineforge_backtest::CheckedScript;
use pineforge_transpiler::{SourceFile, ide};

#[test]
fn check_lists_files_and_changes_none() {
    let folder = Folder::new();
    let (tidy, untidy) = (folder.write("tidy.pine", "a = 1\n"), folder.write("untidy.pine", "a=1"));
    let (listed, _) = exits(1, &mut pineforge(&["fmt", "--check", &tidy, &untidy]));
    assert_eq!((listed, folder.read("untidy.pine")), (format!("{untidy} is not formatted\n"), "a=1".into()));
    assert_eq!(exits(0, &mut pineforge(&["fmt", &tidy, &untidy])).0, format!("formatted {untidy}\n"));
    exits(0, &mut pineforge(&["fmt", "--check", &tidy, &untidy]));
}

#[test]
fn a_file_that_fails_is_untouched_and_stops_no_other() {
    let folder = Folder::new();
    let (broken, good) = (folder.write("broken.pine", "a=(1"), folder.write("good.pine", "a=1"));
    let (_, errors) = exits(5, &mut pineforge(&["fmt", &broken, &folder.path("absent.pine"), &good]));
    assert!(errors.contains("this `(` is never closed") && errors.contains("cannot read"), "{errors}");
    assert_eq!([folder.read("broken.pine"), folder.read("good.pine")], ["a=(1", "a = 1\n"]);
}

#[test]
fn the_encoding_and_line_ends_are_kept() {
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    let folder = Folder::new();
    let path = folder.path("script.pine");
    for encode in encodings {
        fs::write(&path, encode("\u{feff}a='é🙂'\r\nb=2")).unwrap();
        exits(0, &mut pineforge(&["fmt", &path]));
        assert_eq!(fs::read(&path).unwrap(), encode("\u{feff}a = 'é🙂'\r\nb = 2\r\n"));
    }
    fs::write(&path, b"a='\xe9'").unwrap();
    exits(2, &mut pineforge(&["fmt", &path]));
    assert_eq!(fs::read(&path).unwrap(), b"a='\xe9'");
}

#[test]
fn standard_input_goes_to_standard_output() {
    let folder = Folder::new();
    let input = fs::File::open(folder.write("script.pine", "a=1")).unwrap();
    assert_eq!(exits(0, pineforge(&["fmt", "-"]).stdin(input)).0, "a = 1\n");
}

#[cfg(unix)]
#[test]
fn links_and_permissions_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::new();
    let (path, link) = (folder.write("script.pine", "a=1"), folder.path("link.pine"));
    symlink(&path, &link).unwrap();
    for (mode, exit_code, text) in [(0o400, 2, "a=1"), (0o600, 0, "a = 1\n")] {
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        exits(exit_code, &mut pineforge(&["fmt", &link]));
        assert_eq!(folder.read("script.pine"), text);
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, mode);
    }
}

#[test]
fn the_corpus_keeps_its_rust_and_its_comments() {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus");
    let libraries = corpus.join("checks/libraries");
    let rust = |script: &SourceFile| {
        CheckedScript::check(script.clone(), Some(&libraries)).unwrap().rust().unwrap().to_owned()
    };
    let comments = |script: &SourceFile| -> Vec<String> {
        script.text.lines().filter_map(|line| Some(line.split_once("//")?.1.trim_end().into())).collect()
    };
    let folders =
        ["checks", "examples", "golden", "tutorial"].map(|name| corpus.join(name).read_dir().unwrap());
    let paths = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "pine")) {
        // Most of the corpus is tidy already, so it is made untidy first.
        let text = fs::read_to_string(&path).unwrap().replace("\n    ", "\n\t").replace(" = ", "  =");
        let before = SourceFile { name: path.display().to_string(), text };
        let after = SourceFile { text: ide::format(&before).unwrap(), ..before.clone() };
        assert_ne!(before.text, after.text);
        assert!(rust(&before) == rust(&after) && comments(&before) == comments(&after), "{}", before.name);
        assert_eq!(ide::format(&after).unwrap(), after.text);
    }
}
