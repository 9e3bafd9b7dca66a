//! Commands that a user can paste into a shell.

use pineforge_backtest::Overrides;

use crate::portfolio_file::is_portfolio_file;

/// The words of a `pineforge run` or `portfolio` command. `common` holds the script's path, and then any options.
pub fn run(common: &[String], bars: &str, timeframe: Option<&str>, overrides: &Overrides) -> Vec<String> {
    let (script, options) = common.split_at(common.len().min(1));
    let as_path =
        |path: &str| if path.starts_with('-') && path != "-" { format!("./{path}") } else { path.into() };
    let is_portfolio = script.iter().any(|path| is_portfolio_file(path.as_ref()));
    let mut words = vec!["pineforge".to_owned(), if is_portfolio { "portfolio" } else { "run" }.to_owned()];
    words.extend(script.iter().map(String::as_str).chain((!is_portfolio).then_some(bars)).map(as_path));
    words.extend(timeframe.into_iter().flat_map(|timeframe| ["--timeframe".into(), timeframe.into()]));
    [words, options.to_vec(), overrides.to_options()].concat()
}

/// Like [`run`], for `pineforge explain`. The caller adds what to explain.
pub fn explain(common: &[String], bars: &str, timeframe: Option<&str>, overrides: &Overrides) -> Vec<String> {
    let mut words = run(common, bars, timeframe, overrides);
    words[1] = "explain".into();
    words
}

/// Quotes the words and joins them into one line for a POSIX shell or, on Windows, for PowerShell.
pub fn line(words: &[String]) -> String {
    let quote = |word: &String| {
        let is_safe = |next: char| next.is_ascii_alphanumeric() || "-_./:=".contains(next);
        // PowerShell escapes a quote by doubling it, and treats typographic quotes as plain ones.
        let doubled = |next| std::iter::repeat_n(next, if "'‘’‚‛".contains(next) { 2 } else { 1 });
        match word {
            _ if word.starts_with(|first| first != '=') && word.chars().all(is_safe) => word.clone(),
            _ if cfg!(windows) => format!("'{}'", word.chars().flat_map(doubled).collect::<String>()),
            // `try_quote` fails only on NUL, which no command line can carry, so NULs are dropped.
            _ => shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into_owned(),
        }
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}
