//! Runs the Pine programs in `corpus/checks`, which call `runtime.error` when a value is wrong.

mod common;

use std::fs;
use std::path::Path;

use common::{SAMPLE_BARS, exits, pineforge};

#[test]
fn every_check_passes_with_and_without_outputs() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus/checks");
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let scripts: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|extension| extension == "pine")).collect();
    assert!(!scripts.is_empty());
    for script in scripts {
        let run = ["run", script.to_str().unwrap(), SAMPLE_BARS, "--libraries", "corpus/checks/libraries"];
        exits(0, &mut pineforge(&run));
        exits(0, pineforge(&run).args(["--json", "--all-outputs"]));
    }
}
