//! The arguments that say which script to use.

use pineforge_backtest::{CheckedScript, library_folder};
use pineforge_base::call::Call;
use pineforge_base::error::{Result, invalid};
use pineforge_base::files::read_text;
use pineforge_transpiler::SourceFile;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
pub struct ScriptArgs {
    /// Pine Script. Give this or `source_path`.
    source: Option<String>,
    source_path: Option<String>,
    /// The folder where `import a/b/3` finds a/b/3.pine.
    libraries: Option<String>,
}

impl ScriptArgs {
    pub fn load(&self, call: &Call) -> Result<CheckedScript> {
        load_script(
            call,
            "source",
            self.source.as_deref(),
            self.source_path.as_deref(),
            self.libraries.as_deref(),
        )
    }
}

/// Loads and checks a script given as `text` or by `path`. Errors call these `argument` and `argument_path`.
pub fn load_script(
    call: &Call,
    argument: &str,
    text: Option<&str>,
    path: Option<&str>,
    libraries: Option<&str>,
) -> Result<CheckedScript> {
    let source = match (text, path) {
        (Some(text), None) => SourceFile { name: "script.pine".into(), text: text.into() },
        (None, Some(path)) => {
            let path = call.input(path)?;
            SourceFile { name: call.workspace().name(&path), text: read_text(&path)? }
        }
        _ => {
            return Err(invalid(
                argument,
                format!("give the script as one of `{argument}` and `{argument}_path`"),
            ));
        }
    };
    let libraries = libraries.map(|folder| library_folder(call, folder)).transpose()?;
    CheckedScript::check(source, libraries.as_deref())
}
