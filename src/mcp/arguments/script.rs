//! The arguments that say which script to use.

use pineforge_backtest::portfolio::PortfolioRequest;
use pineforge_backtest::{CheckedScript, library_folder};
use pineforge_base::call::Call;
use pineforge_base::error::{Result, invalid};
use pineforge_base::files::read_text;
use pineforge_data::market::MarketRequest;
use pineforge_transpiler::SourceFile;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::portfolio_file::{FileContext, is_portfolio_file, read_portfolio};

#[derive(Deserialize, JsonSchema)]
pub struct ScriptArgs {
    /// Pine Script. Give this or `source_path`.
    source: Option<String>,
    source_path: Option<String>,
    /// The folder where `import a/b/3` finds a/b/3.pine.
    libraries: Option<String>,
}

impl ScriptArgs {
    /// Reads `source_path` if it names a portfolio file. `market` has the options of every leg's bars.
    pub fn portfolio_file(&self, call: &Call, market: &MarketRequest) -> Result<Option<PortfolioRequest>> {
        let Some(path) = self.source_path.as_ref().filter(|path| is_portfolio_file(path.as_ref())) else {
            return Ok(None);
        };
        let libraries = self.libraries.as_ref().map(|folder| library_folder(call, folder)).transpose()?;
        let context = FileContext { market, libraries: libraries.as_deref(), call: Some(call), task: call };
        let request = read_portfolio(&call.input(path)?, &context)?;
        // A leg's folder may hold links that lead out of the workspace.
        for path in request.legs.iter().filter_map(|leg| leg.market.bars.path()) {
            call.workspace().resolve(path)?;
        }
        Ok(Some(request))
    }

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
