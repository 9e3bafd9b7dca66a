//! The argument that asks for the result as a web page.

use std::path::PathBuf;

use pineforge_base::call::Call;
use pineforge_base::error::{Result, invalid};
use pineforge_base::json::Object;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::mcp::report_files::OwnFile;
use crate::report::html::{self, HtmlPage};

#[derive(Deserialize, JsonSchema)]
pub struct PageArgs {
    /// Also write a web page for the user to this .html file.
    html_report_path: Option<String>,
}

pub struct PageFile<'a> {
    call: &'a Call,
    path: Option<PathBuf>,
}

impl PageArgs {
    /// Checks the destination before any work is done.
    pub fn prepare<'a>(&self, call: &'a Call) -> Result<PageFile<'a>> {
        let resolve = |name: &str| {
            html::check_name(name)
                .map_err(|why| invalid("html_report_path", format!("`html_report_path`: {why}")))?;
            let path = call.output(name)?;
            OwnFile::WebPage.check_replaceable(&path).map(|()| path)
        };
        Ok(PageFile { call, path: self.html_report_path.as_deref().map(resolve).transpose()? })
    }
}

impl PageFile<'_> {
    pub fn is_wanted(&self) -> bool {
        self.path.is_some()
    }

    /// Writes the page, if one was asked for, and returns the fields to add to the reply. A failure is reported
    /// in those fields, so that the finished result is not lost.
    pub fn save(&self, page: impl FnOnce() -> HtmlPage) -> Object {
        let Some(path) = &self.path else { return Object::new() };
        let saved = OwnFile::WebPage.check_replaceable(path).and_then(|()| page().save(path));
        let saved = saved.map(|()| self.call.workspace().name(path));
        let mut fields = Object::from_iter([("html_report_path".into(), json!(saved.as_ref().ok()))]);
        fields.extend(saved.err().map(|error| ("html_report_error".into(), json!(error.message))));
        fields
    }
}
