//! A row of the table of chart tools.

use std::sync::Arc;

use pineforge_base::call::Call;
use pineforge_base::error::Result;
use pineforge_chart::{SharedChart, reply};
use pineforge_mcp::{Tool, ToolReply};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::context::ChartToolContext;
use super::risk::Risk;

#[derive(Clone, Copy, PartialEq)]
pub enum ChartKind {
    Local,
    Desktop,
}

/// A chart, and what the user lets tools do to it.
#[derive(Clone)]
pub struct ChartAccess {
    pub chart: Arc<SharedChart>,
    pub kind: ChartKind,
    pub allowed: Vec<Risk>,
}

/// A tool that is not yet bound to a chart.
pub struct ChartTool {
    pub name: &'static str,
    pub risk: Risk,
    /// The one kind of chart that has this tool, unless both do.
    pub only_on: Option<ChartKind>,
    description: Option<&'static str>,
    local_arguments: &'static [&'static str],
    replaces_files: bool,
    build: Box<dyn FnOnce(ChartAccess) -> Tool>,
}

impl ChartTool {
    /// Defines a tool whose `handler` returns a JSON object. The doc comment of `A` is the tool's description, and
    /// the doc comments of its fields describe the arguments.
    pub fn new<A: DeserializeOwned + JsonSchema + 'static>(
        name: &'static str,
        title: &'static str,
        risk: Risk,
        handler: impl Fn(&mut ChartToolContext, A) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        let build = Box::new(move |access: ChartAccess| {
            Tool::new(name, title, risk.hints(), move |call: &Call, arguments: A| {
                access.run(call, name, Box::new(|cx| handler(cx, arguments)))
            })
        });
        Self {
            name,
            risk,
            only_on: None,
            description: None,
            local_arguments: &[],
            replaces_files: false,
            build,
        }
    }

    /// Defines a tool of Desktop that is one `function` of the page's script, which takes `A` and gives the reply.
    pub fn in_page<A: DeserializeOwned + Serialize + JsonSchema + 'static>(
        name: &'static str,
        title: &'static str,
        risk: Risk,
        function: &'static str,
    ) -> Self {
        Self::new(name, title, risk, move |cx, arguments: A| cx.in_page(function, json!([arguments])))
    }

    pub fn only_on(self, kind: ChartKind) -> Self {
        Self { only_on: Some(kind), ..self }
    }

    /// Sets the description, for a tool whose argument type is shared and so cannot describe it.
    pub fn described(self, description: &'static str) -> Self {
        Self { description: Some(description), ..self }
    }

    /// Names the arguments that Desktop does not have.
    pub fn with_local_arguments(self, local_arguments: &'static [&'static str]) -> Self {
        Self { local_arguments, ..self }
    }

    /// Marks a tool that may write a file in place of one of that name.
    pub fn replacing_files(self) -> Self {
        Self { replaces_files: true, ..self }
    }

    pub fn is_on(&self, kind: ChartKind) -> bool {
        self.only_on.is_none_or(|only| only == kind)
    }

    pub fn bind(self, access: &ChartAccess) -> Tool {
        let mut tool = (self.build)(access.clone());
        tool.hints.destructive |= self.replaces_files;
        if let (ChartKind::Desktop, Value::Object(arguments)) = (access.kind, &mut tool.schema["properties"])
        {
            arguments.retain(|name, _| !self.local_arguments.contains(&name.as_str()));
        }
        match self.description {
            Some(description) => tool.with_description(description),
            None => tool,
        }
    }
}

type BoundHandler<'a> = Box<dyn FnOnce(&mut ChartToolContext) -> Result<Value> + 'a>;

impl ChartAccess {
    fn run(&self, call: &Call, tool: &'static str, handler: BoundHandler) -> Result<ToolReply> {
        let mut guard = self.chart.lock(call)?;
        let mut cx =
            ChartToolContext { call, access: self, source: guard.source(), tool, images: Vec::new() };
        let mut json = handler(&mut cx)?;
        if let Some(tab) = cx.desktop().ok().and_then(|desktop| desktop.release_tab()) {
            json["desktop_chart"] = tab;
        }
        reply::round_floats(&mut json);
        Ok(ToolReply { images: cx.images, ..ToolReply::text(json.to_string()) })
    }
}
