//! Renames a symbol, or refuses if that could change what a script does.

use pineforge_syntax::cursor::is_name;

use super::index::SymbolKind;
use super::navigation::{FileSpan, NameUse, find_references};
use super::{Analysis, analyse, in_script, words};
use crate::SourceFile;
use crate::modules::import_path;
use crate::sources::Location;

/// Returns the places in these scripts at which to write `new_name`, or the reason that it cannot be done.
///
/// Each script is analysed again with the new name, and every name in it must keep its meaning.
pub fn rename(scripts: &[&Analysis], name: &NameUse, new_name: &str) -> Result<Vec<FileSpan>, String> {
    if !is_name(new_name) || new_name == "_" {
        return Err(format!("`{new_name}` is not a name that Pine allows"));
    }
    let places = find_references(scripts, name);
    for script in scripts {
        script.check_uses_are_known(name)?;
        let renamed = script.with_name_at(&places, new_name)?;
        let [before, after] =
            [*script, &renamed].map(|script| script.index.references.iter().map(|name| &name.targets));
        if !before.eq(after) || renamed.error_count() > script.error_count() {
            let file = script.loaded.sources.name(0);
            return Err(format!("renaming to `{new_name}` would clash with another name, or break {file}"));
        }
    }
    Ok(places)
}

impl Analysis {
    /// Fails if the script has a word that may or may not be a use of this name.
    fn check_uses_are_known(&self, name: &NameUse) -> Result<(), String> {
        let sources = &self.loaded.sources;
        let refuse = |at: Location, why: &str| {
            Err(format!(
                "cannot rename `{}`: {}:{} {why}",
                name.name,
                sources.name(at.file),
                sources.line(at)
            ))
        };
        let holds_name =
            |at: &&Location| at.file == 0 && words(sources.text_at(**at)).any(|word| word == name.name);
        if let Some(&line) = self.loaded.damaged.iter().find(holds_name) {
            return refuse(line, "has an error");
        }
        let alike = self.index.symbols.iter().filter(|symbol| symbol.name == name.name);
        for symbol in alike.filter(|symbol| name.definitions.contains(&self.file_span(symbol.at))) {
            // An alias is the last word of its import.
            if symbol.kind == SymbolKind::Namespace && symbol.at.span.end != symbol.extent.end {
                return refuse(symbol.at, "gives the library no alias with `as`");
            }
            let is_member = matches!(symbol.kind, SymbolKind::Field | SymbolKind::Method)
                || symbol.parent.is_some_and(|parent| self.index.symbols[parent].kind == SymbolKind::Method);
            let mut unknown =
                self.index.references.iter().filter(|reference| is_member && reference.targets.is_empty());
            if let Some(reference) = unknown.find(|reference| self.text_at(reference.span) == name.name) {
                return refuse(in_script(reference.span), "uses that name on a value whose type is unknown");
            }
        }
        Ok(())
    }

    /// Analyses the script again, with `new_name` written at these places, which are in order.
    fn with_name_at(&self, places: &[FileSpan], new_name: &str) -> Result<Self, String> {
        let edit = |file: &SourceFile| {
            let (mut text, mut copied) = (String::new(), 0);
            for place in places.iter().filter(|place| place.file == file.name) {
                text.extend([file.text.get(copied..place.span.start as usize).unwrap_or_default(), new_name]);
                copied = place.span.end as usize;
            }
            SourceFile { name: file.name.clone(), text: text + file.text.get(copied..).unwrap_or_default() }
        };
        let files: Vec<_> = self.files().map(edit).collect();
        let library = |author: &str, name: &str, version| {
            let file = self.loaded.module_by_path.get(&import_path(author, name, version));
            file.map(|&file| files[file].clone()).ok_or_else(String::new)
        };
        analyse(files[0].clone(), &library).map_err(|error| error.to_string())
    }
}
