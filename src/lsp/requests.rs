//! Answers the requests about an open document.

use std::collections::BTreeMap;
use std::rc::Rc;

use lsp_server::ErrorCode;
use pineforge_transpiler::ide::{
    self, Analysis, ByteSpan, FileSpan, NameUse, OutlineItem, Signature, SymbolKind,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::diagnostics;
use super::lines::{LineIndex, utf16_length};
use super::protocol::{Reply, TextDocument, TextRange, failure, parse};
use super::workspace::Workspace;

pub fn capabilities() -> Value {
    const INCREMENTAL: u8 = 2;
    json!({
        "textDocumentSync": {"openClose": true, "change": INCREMENTAL, "save": true},
        "completionProvider": {"triggerCharacters": ["."]},
        "hoverProvider": true,
        "signatureHelpProvider": {"triggerCharacters": ["(", ","]},
        "definitionProvider": true,
        "referencesProvider": true,
        "renameProvider": {"prepareProvider": true},
        "documentSymbolProvider": true,
        "codeActionProvider": {"codeActionKinds": ["quickfix"]},
        "documentFormattingProvider": true,
    })
}

pub fn answer(workspace: &mut Workspace, method: &str, params: Value) -> Reply {
    let handler: fn(&mut DocumentRequest) -> Reply = match method {
        "textDocument/completion" => completion,
        "textDocument/hover" => hover,
        "textDocument/signatureHelp" => signature_help,
        "textDocument/definition" => definition,
        "textDocument/references" => references,
        "textDocument/prepareRename" => prepare_rename,
        "textDocument/rename" => rename,
        "textDocument/documentSymbol" => outline,
        "textDocument/codeAction" => code_actions,
        "textDocument/formatting" => formatting,
        _ => return Err(failure(ErrorCode::MethodNotFound, format!("there is no method {method}"))),
    };
    let TextDocument { uri, .. } = parse(params["textDocument"].clone())?;
    let analysis = workspace.analysis(&uri)?;
    handler(&mut DocumentRequest {
        workspace,
        uri,
        analysis: &analysis,
        lines: LineIndex::new(analysis.text()),
        params,
    })
}

struct DocumentRequest<'a> {
    workspace: &'a mut Workspace,
    uri: String,
    analysis: &'a Analysis,
    lines: LineIndex<'a>,
    params: Value,
}

impl DocumentRequest<'_> {
    fn param<T: DeserializeOwned>(&self, name: &str) -> Reply<T> {
        parse(self.params[name].clone())
    }

    fn offset(&self) -> Reply<u32> {
        Ok(self.lines.offset(self.param("position")?))
    }

    fn name_to_rename(&self) -> Reply<NameUse> {
        let message = "only a name that the script or a library defines can be renamed";
        self.analysis.name_at(self.offset()?).ok_or_else(|| failure(ErrorCode::RequestFailed, message))
    }

    /// Turns spans in the files of these scripts into ranges, by URI.
    fn ranges(&self, scripts: &[&Analysis], places: &[FileSpan]) -> BTreeMap<String, Vec<TextRange>> {
        let mut ranges = BTreeMap::<_, Vec<_>>::new();
        for group in places.chunk_by(|a, b| a.file == b.file) {
            let file =
                scripts.iter().flat_map(|script| script.files()).find(|file| file.name == group[0].file);
            let Some(file) = file else { continue };
            let lines = LineIndex::new(&file.text);
            ranges
                .entry(self.workspace.uri_of(&file.name))
                .or_default()
                .extend(group.iter().map(|place| lines.range(place.span)));
        }
        ranges
    }

    fn locations(&self, scripts: &[&Analysis], places: &[FileSpan]) -> Value {
        let by_uri = self.ranges(scripts, places).into_iter();
        by_uri
            .flat_map(|(uri, ranges)| {
                ranges.into_iter().map(move |range| json!({"uri": uri, "range": range}))
            })
            .collect()
    }
}

fn completion(request: &mut DocumentRequest) -> Reply {
    let Some(completions) = request.analysis.completions(request.offset()?) else { return Ok(Value::Null) };
    let range = request.lines.range(completions.span);
    let item = |(rank, item): (usize, ide::Completion)| {
        json!({
            "label": item.text.trim_end(),
            "kind": kind_numbers(item.kind).0,
            "detail": item.detail,
            "documentation": markdown(&item.description),
            "sortText": format!("{rank:06}"),
            "textEdit": {"range": range, "newText": item.text},
        })
    };
    Ok(completions.items.into_iter().enumerate().map(item).collect())
}

fn hover(request: &mut DocumentRequest) -> Reply {
    let Some(hover) = request.analysis.hover(request.offset()?) else { return Ok(Value::Null) };
    let text = format!("```pine\n{}\n```\n\n{}", hover.code, hover.description);
    Ok(json!({"contents": markdown(text.trim_end()), "range": request.lines.range(hover.span)}))
}

fn signature_help(request: &mut DocumentRequest) -> Reply {
    let Some(help) = request.analysis.signature_help(request.offset()?) else { return Ok(Value::Null) };
    // The protocol takes an absent parameter for the first, so "none" is a number past the last.
    let active =
        |(signature, active): &(Signature, Option<usize>)| active.unwrap_or(signature.parameters.len());
    let describe = |overload: &(Signature, Option<usize>)| {
        let Signature { label, description, parameters } = &overload.0;
        let parameters = parameters.iter().map(|parameter| {
            let ends = [parameter.range.start, parameter.range.end].map(|end| utf16_length(&label[..end]));
            json!({"label": ends, "documentation": markdown(&parameter.description)})
        });
        json!({
            "label": label,
            "documentation": markdown(description),
            "parameters": parameters.collect::<Value>(),
            "activeParameter": active(overload),
        })
    };
    Ok(json!({
        "signatures": help.overloads.iter().map(describe).collect::<Value>(),
        "activeSignature": help.active,
        "activeParameter": active(&help.overloads[help.active]),
    }))
}

fn definition(request: &mut DocumentRequest) -> Reply {
    Ok(request.locations(&[request.analysis], &request.analysis.definitions(request.offset()?)))
}

fn references(request: &mut DocumentRequest) -> Reply {
    let Some(name) = request.analysis.name_at(request.offset()?) else { return Ok(Value::Null) };
    let scripts = request.workspace.scripts_using(&request.uri, &name)?;
    let scripts: Vec<_> = scripts.iter().map(Rc::as_ref).collect();
    let mut places = ide::find_references(&scripts, &name);
    if request.params["context"]["includeDeclaration"] == false {
        places.retain(|place| !name.definitions.contains(place));
    }
    Ok(request.locations(&scripts, &places))
}

fn prepare_rename(request: &mut DocumentRequest) -> Reply {
    Ok(json!(request.lines.range(request.name_to_rename()?.span)))
}

fn rename(request: &mut DocumentRequest) -> Reply {
    let (name, new_name) = (request.name_to_rename()?, request.param::<String>("newName")?);
    let scripts = request.workspace.scripts_using(&request.uri, &name)?;
    let scripts: Vec<_> = scripts.iter().map(Rc::as_ref).collect();
    let places =
        ide::rename(&scripts, &name, &new_name).map_err(|why| failure(ErrorCode::RequestFailed, why))?;
    let edits = |ranges: Vec<TextRange>| {
        ranges.iter().map(|range| json!({"range": range, "newText": new_name})).collect::<Value>()
    };
    let changes = request.ranges(&scripts, &places).into_iter().map(|(uri, ranges)| (uri, edits(ranges)));
    Ok(json!({"changes": changes.collect::<Value>()}))
}

fn outline(request: &mut DocumentRequest) -> Reply {
    fn to_json(items: &[OutlineItem], lines: &LineIndex) -> Value {
        let symbol = |item: &OutlineItem| {
            json!({
                "name": item.name,
                "detail": item.detail,
                "kind": kind_numbers(item.kind).1,
                "range": lines.range(item.extent),
                "selectionRange": lines.range(item.name_span),
                "children": to_json(&item.children, lines),
            })
        };
        items.iter().map(symbol).collect()
    }
    Ok(to_json(&request.analysis.outline(), &request.lines))
}

fn code_actions(request: &mut DocumentRequest) -> Reply {
    let span = request.lines.span(request.param("range")?);
    Ok(diagnostics::quick_fixes(request.analysis, &request.lines, &request.uri, span))
}

/// A script that does not parse gets no edits and no error, since editors format on every save.
fn formatting(request: &mut DocumentRequest) -> Reply {
    let text = request.analysis.text();
    let formatted = request.analysis.files().next().and_then(|script| ide::format(script).ok());
    let range = request.lines.range(ByteSpan { start: 0, end: text.len() as u32 });
    Ok(formatted
        .iter()
        .filter(|formatted| *formatted != text)
        .map(|formatted| json!({"range": range, "newText": formatted}))
        .collect())
}

fn markdown(text: &str) -> Value {
    json!({"kind": "markdown", "value": text})
}

/// Returns the protocol's `CompletionItemKind` and `SymbolKind`.
fn kind_numbers(kind: SymbolKind) -> (u8, u8) {
    match kind {
        SymbolKind::Variable | SymbolKind::Parameter => (6, 13),
        SymbolKind::Function => (3, 12),
        SymbolKind::Method => (2, 6),
        SymbolKind::Type => (22, 23),
        SymbolKind::Field => (5, 8),
        SymbolKind::Enum => (13, 10),
        SymbolKind::EnumMember => (20, 22),
        SymbolKind::Namespace => (9, 2),
        SymbolKind::Constant => (21, 14),
        SymbolKind::Keyword => (14, 20),
    }
}
