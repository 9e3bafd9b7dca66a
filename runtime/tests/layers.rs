//! Each folder of `src` is a layer, which may use only itself and those below it.

use std::fs;
use std::path::Path;

/// The layers, lowest first.
const LAYERS: [&str; 4] = ["base", "trading", "script", "engine"];

#[test]
fn no_layer_uses_one_above_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (height, layer) in LAYERS.iter().enumerate() {
        check_folder(&source.join(layer), 1, &LAYERS[..=height]);
    }
}

#[test]
fn every_module_is_in_a_layer() {
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let is_index = name == "lib.rs" || name == "prelude.rs";
        assert!(is_index || name.starts_with('.') || LAYERS.contains(&&*name), "{name} is in no layer");
    }
}

/// `depth` counts the modules from the crate's root down to `folder`.
fn check_folder(folder: &Path, depth: usize, allowed: &[&str]) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            check_folder(&path, depth + 1, allowed);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let to_root = "super::".repeat(depth + usize::from(!path.ends_with("mod.rs")));
            let text = fs::read_to_string(&path).unwrap();
            for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
                // A path from the root must name a layer, so that the root's re-exports cannot bypass the
                // check.
                for rest in line.replace(&to_root, "crate::").split("crate::").skip(1) {
                    let first = rest.split("::").next().unwrap_or(rest);
                    assert!(allowed.contains(&first), "{} uses `crate::{rest}`", path.display());
                }
            }
        }
    }
}
