//! Tools that say which parts of Pine work, from the transpiler's own table of built-ins.

mod topics;

use std::collections::BTreeSet;

use pineforge_base::call::Call;
use pineforge_base::error::Result;
use pineforge_mcp::{Hints, NoArguments, Tool, ToolReply};
use pineforge_transpiler::coverage::{self, CoverageEntry};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use topics::{SupportStatus, TOPICS, Topic, status_of, topic_of};

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new("list_coverage_topics", "List Pine coverage by topic", Hints::LOOKUP, list)
            .with_description("Lists the areas of Pine, and how fully each is supported."),
        Tool::new("get_coverage_topic", "Show one topic's coverage", Hints::LOOKUP, get),
        Tool::new("check_pine_feature", "Look up a Pine feature", Hints::LOOKUP, check),
    ]
}

fn topic_summary(topic: &Topic, entries: &[CoverageEntry]) -> Value {
    let is_fully_supported =
        members(topic, entries).all(|entry| status_of(entry) == SupportStatus::Supported);
    let status = if is_fully_supported { SupportStatus::Supported } else { SupportStatus::Partial };
    json!({"id": topic.id, "title": topic.title, "status": status, "summary": topic.summary})
}

fn members<'a>(topic: &'a Topic, entries: &'a [CoverageEntry]) -> impl Iterator<Item = &'a CoverageEntry> {
    entries.iter().filter(|entry| topic_of(entry) == topic.id)
}

fn list(_: &Call, _: NoArguments) -> Result<ToolReply> {
    let entries = coverage::entries();
    ToolReply::json(&json!({
        "coverage_version": env!("CARGO_PKG_VERSION"),
        "legend": {
            "supported": "It is implemented.",
            "partial": "A built-in needs data in `feeds` or `syminfo`. A topic has members that are not simply supported.",
            "via_transpiler": "It is a part of the language, and is translated with the script.",
            "unsupported": "A run that needs it stops with an error.",
        },
        "topics": TOPICS.iter().map(|topic| topic_summary(topic, &entries)).collect::<Value>(),
    }))
}

/// Lists one topic's features, by how fully they are supported.
#[derive(Deserialize, JsonSchema)]
struct TopicArgs {
    /// An id from list_coverage_topics, such as ta.
    topic: String,
}

fn get(_: &Call, args: TopicArgs) -> Result<ToolReply> {
    let Some(topic) = TOPICS.iter().find(|topic| topic.id.eq_ignore_ascii_case(args.topic.trim())) else {
        let ids = TOPICS.map(|topic| topic.id);
        return ToolReply::json(
            &json!({"error": "there is no such topic", "query": args.topic, "valid_ids": ids}),
        );
    };
    let entries = coverage::entries();
    let with_status = |status| members(topic, &entries).filter(move |entry| status_of(entry) == status);
    let names = |status| with_status(status).map(|entry| entry.name).collect::<BTreeSet<_>>();
    let limits = with_status(SupportStatus::Partial).chain(with_status(SupportStatus::Unsupported));
    let limits = limits.map(|entry| format!("\n{}: {}", entry.name, entry.description));

    let mut reply = topic_summary(topic, &entries);
    reply["detail"] = json!(topic.summary.to_owned() + &limits.collect::<String>());
    reply["supported"] = json!(names(SupportStatus::Supported));
    reply["partial"] = json!(names(SupportStatus::Partial));
    reply["via_transpiler"] = topic.language.iter().map(|words| words[0]).collect();
    reply["unsupported"] = json!(names(SupportStatus::Unsupported));
    ToolReply::json(&reply)
}

/// Says whether a Pine name or keyword is supported, and gives its signatures.
#[derive(Deserialize, JsonSchema)]
struct FeatureArgs {
    /// Such as ta.supertrend, strategy.risk or varip.
    feature: String,
}

fn check(_: &Call, args: FeatureArgs) -> Result<ToolReply> {
    let query = args.feature.trim();
    let name = query.split(['(', '<']).next().unwrap_or_default().trim_end_matches(['.', '*', ' ']);
    let entries = coverage::find(name);
    let mut reply = json!({"query": args.feature});
    let answer = (describe_language_feature(query)
        .or_else(|| describe_built_in(name, &entries))
        .or_else(|| describe_namespace(name, &entries)))
    .unwrap_or_else(|| {
        let nearest = coverage::suggestion(name).map(|near| format!(" Did you mean `{near}`?"));
        let note = format!("No built-in has this name.{}", nearest.unwrap_or_default());
        json!({"status": "not_found", "note": note})
    });
    answer.as_object().into_iter().flatten().for_each(|(key, value)| reply[key] = value.clone());
    ToolReply::json(&reply)
}

fn describe_language_feature(query: &str) -> Option<Value> {
    let matches_query = |word: &&str| word.eq_ignore_ascii_case(query);
    let topic =
        TOPICS.iter().find(|topic| topic.language.iter().any(|words| words.iter().any(matches_query)))?;
    Some(json!({"status": SupportStatus::ViaTranspiler, "topic": topic.id, "note": topic.summary}))
}

fn describe_built_in(name: &str, entries: &[CoverageEntry]) -> Option<Value> {
    let named: Vec<_> =
        entries.iter().filter(|entry| entry.name == name || entry.v4_name == Some(name)).collect();
    let first = named.first()?;
    let signatures: Vec<_> = named.iter().flat_map(|entry| &entry.overloads).collect();
    Some(
        json!({"status": status_of(first), "topic": topic_of(first), "note": first.description, "overloads": signatures}),
    )
}

fn describe_namespace(name: &str, entries: &[CoverageEntry]) -> Option<Value> {
    let first = entries.first()?;
    let is_uniform = entries.iter().all(|entry| status_of(entry) == status_of(first));
    let status = if is_uniform { status_of(first) } else { SupportStatus::Partial };
    let note = format!("`{name}` holds {} built-ins, which get_coverage_topic lists.", entries.len());
    Some(json!({"status": status, "topic": topic_of(first), "note": note}))
}
