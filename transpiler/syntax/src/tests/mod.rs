//! Tests of the parser. Each snapshot shows some Pine above its tokens, its tree or its errors.

mod errors;
mod format;
mod limits;
mod mutation;
mod print;
mod recovery;
mod tokens;
mod trees;

/// Formats each source above the output of `show`, with invisible characters made visible.
fn cases(sources: &[&str], show: fn(&str) -> String) -> String {
    let case = |source: &&str| {
        let visible =
            source.replace('\t', "→").replace('\r', "␍").replace('\u{a0}', "␣").replace('\u{feff}', "␂");
        format!("----- pine\n{visible}\n----- result\n{}\n\n", show(source).trim_end())
    };
    sources.iter().map(case).collect()
}
