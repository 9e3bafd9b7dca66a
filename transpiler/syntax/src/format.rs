//! The formatter. It rewrites only the white space between tokens, and never joins or splits a line.

use crate::layout::{INDENT_WIDTH, width};
use crate::spacing::Spacing;
use crate::token::{self, TokenKind};
use crate::{SyntaxError, parse, tokenize};

const MAX_BLANK_LINES: usize = 2;
/// The extra indent of a wrapped line that was not to the right of its statement.
const WRAP_INDENT: usize = 2;
const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Debug, PartialEq, Eq)]
pub enum FormatError {
    Syntax(Vec<SyntaxError>),
    /// The formatted text would not be the same script, or would be too large to parse.
    WouldChangeScript,
}

/// Formats a script, and checks that the result has the same tree and the same comments.
///
/// ```
/// assert_eq!(pineforge_syntax::format("if(a>-1)\n\tf( a,b )").unwrap(), "if (a > -1)\n    f(a, b)\n");
/// ```
pub fn format(source: &str) -> Result<String, FormatError> {
    parse(source).map_err(FormatError::Syntax)?;
    let mut lines = split_lines(source);
    indent_comments(&mut lines);
    let formatted = join_lines(source, &lines);
    if is_same_script(source, &formatted) { Ok(formatted) } else { Err(FormatError::WouldChangeScript) }
}

/// The parser sees only the tokens, which include the blocks, so equal tokens give an equal tree.
pub(crate) fn is_same_script(before: &str, after: &str) -> bool {
    fn meaning(source: &str) -> (Option<u32>, Vec<(TokenKind, &str)>, Vec<&str>) {
        let (version, tokens) = tokenize(source);
        (
            version.map(|(number, _)| number),
            tokens.iter().map(|token| (token.kind, token.text(source))).collect(),
            token::comments(source).map(str::trim_ascii_end).collect(),
        )
    }
    meaning(before) == meaning(after) && parse(after).is_ok()
}

#[derive(Default)]
struct Line<'a> {
    /// The indent in the source.
    old_indent: usize,
    indent: usize,
    is_wrapped: bool,
    code: String,
    comment: &'a str,
    /// The line's own line break, which is empty at the end of the file.
    end: &'a str,
}

/// Splits the source into lines, with their code spaced and indented.
fn split_lines(source: &str) -> Vec<Line<'_>> {
    let (_, tokens) = tokenize(source);
    let (mut lines, mut line) = (Vec::new(), Line::default());
    let mut spacing = Spacing::new(source, &tokens);
    let (mut depth, mut brackets, mut starts_statement) = (0, 0, true);
    let (mut written, mut statement_indent) = (0, 0);
    for (at, token) in tokens.iter().enumerate() {
        depth += token.kind.block_change();
        starts_statement |= token.kind.is_layout();
        if token.is_empty() {
            continue;
        }
        read_gap(&source[written..token.span.start as usize], &mut line, &mut lines);
        let wants_space = spacing.advance(at);
        let block_indent = depth as usize * INDENT_WIDTH;
        if std::mem::take(&mut starts_statement) {
            (statement_indent, line.indent) = (line.old_indent, block_indent);
        } else if line.code.is_empty() {
            line.indent = wrapped_indent(line.old_indent, statement_indent, block_indent, brackets > 0);
            line.is_wrapped = true;
        } else if wants_space {
            line.code.push(' ');
        }
        line.code.push_str(token.text(source));
        brackets += token.kind.bracket_change();
        written = token.span.end as usize;
    }
    read_gap(&source[written..], &mut line, &mut lines);
    lines.push(line);
    lines
}

/// Reads the white space and comments between two tokens. Each line break moves `line` into `lines`.
fn read_gap<'a>(mut gap: &'a str, line: &mut Line<'a>, lines: &mut Vec<Line<'a>>) {
    loop {
        let (text, rest) = gap.split_at(gap.find(['\r', '\n']).unwrap_or(gap.len()));
        let (space, comment) = text.split_at(text.find("//").unwrap_or(text.len()));
        if line.code.is_empty() {
            line.old_indent = width(space);
        }
        line.comment = comment.trim_ascii_end();
        if rest.is_empty() {
            return;
        }
        (line.end, gap) = rest.split_at(if rest.starts_with("\r\n") { 2 } else { 1 });
        lines.push(std::mem::take(line));
    }
}

/// Returns the indent of a wrapped line, which keeps its distance from the start of its statement.
///
/// Outside brackets, a multiple of four would start a new statement. Inside them it is legal, but was not
/// always, so a line that avoided one still does.
fn wrapped_indent(old: usize, old_statement: usize, statement: usize, in_brackets: bool) -> usize {
    let avoids_multiple = !in_brackets || !old.is_multiple_of(INDENT_WIDTH);
    match old.saturating_sub(old_statement) {
        0 if avoids_multiple => statement + WRAP_INDENT,
        offset => statement + offset + usize::from(avoids_multiple && offset.is_multiple_of(INDENT_WIDTH)),
    }
}

/// Indents each comment that has a line to itself like the code below it, or like a block that ends above it.
/// A comment at the margin stays there, since that is how editors comment code out.
fn indent_comments(lines: &mut [Line]) {
    let mut above = 0;
    for group in lines.split_inclusive_mut(|line| !line.code.is_empty()) {
        let code = group.last().filter(|line| !line.code.is_empty());
        let (below, is_wrapped) = code.map_or((0, false), |line| (line.indent, line.is_wrapped));
        let deepest = if is_wrapped { below } else { above.max(below) };
        for line in group.iter_mut().filter(|line| line.code.is_empty() && line.old_indent > 0) {
            line.indent = (line.old_indent / INDENT_WIDTH * INDENT_WIDTH).clamp(below, deepest);
        }
        if !is_wrapped {
            above = below;
        }
    }
}

fn join_lines(source: &str, lines: &[Line]) -> String {
    let is_blank = |line: &Line| line.code.is_empty() && line.comment.is_empty();
    let usual_end = lines.first().map(|line| line.end).filter(|end| !end.is_empty()).unwrap_or("\n");
    let mut text = String::from(if source.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" });
    let first = lines.iter().position(|line| !is_blank(line)).unwrap_or(lines.len());
    for group in lines[first..].split_inclusive(|line| !is_blank(line)) {
        let Some((line, blanks)) = group.split_last().filter(|(line, _)| !is_blank(line)) else { break };
        text.extend(blanks.iter().take(MAX_BLANK_LINES).map(|blank| blank.end));
        let gap = if line.code.is_empty() || line.comment.is_empty() { "" } else { " " };
        let end = if line.end.is_empty() { usual_end } else { line.end };
        text.extend([&" ".repeat(line.indent), &line.code, gap, line.comment, end]);
    }
    text
}
