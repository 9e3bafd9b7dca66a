//! Recognises Discord, Slack and Telegram from their URLs, and writes the bodies that they want.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::url::{WebhookUrl, percent_decode};

const DISCORD_HOSTS: [&str; 4] = ["discord.com", "discordapp.com", "canary.discord.com", "ptb.discord.com"];
const SLACK_HOSTS: [&str; 2] = ["hooks.slack.com", "hooks.slack-gov.com"];
const TELEGRAM_HOST: &str = "api.telegram.org";

#[derive(Clone)]
pub(super) enum ChatService {
    Discord,
    Slack,
    /// The parameters come from the URL's query, and include `chat_id`.
    Telegram {
        parameters: Map<String, Value>,
    },
}

impl ChatService {
    /// Recognises a service by its exact host, or by its path on a loopback host, where a relay may stand in
    /// for it. The error completes a sentence that begins with "the URL".
    pub fn recognize(url: &WebhookUrl) -> Result<Option<Self>, &'static str> {
        let path: Vec<&str> = url.path.trim_matches('/').split('/').collect();
        let is_discord_path = matches!(path[..], ["api", "webhooks", id, _] | ["api", _, "webhooks", id, _]
            if id.bytes().all(|byte| byte.is_ascii_digit()));
        let is_slack_path =
            matches!(path[..], ["services", team, bot, _] if team.starts_with('T') && bot.starts_with('B'));
        let is_telegram_path = matches!(path[..], [bot, method] if bot.starts_with("bot") && method.eq_ignore_ascii_case("sendMessage"));
        let (host, is_loopback) = (url.host.as_str(), url.is_loopback());
        if DISCORD_HOSTS.contains(&host) || (is_loopback && is_discord_path) {
            is_discord_path
                .then_some(Some(Self::Discord))
                .ok_or("is Discord's, but not /api/webhooks/ID/TOKEN")
        } else if SLACK_HOSTS.contains(&host) || (is_loopback && is_slack_path) {
            Ok(Some(Self::Slack))
        } else if host == TELEGRAM_HOST && !is_telegram_path {
            Err("is Telegram's, but not /botTOKEN/sendMessage?chat_id=CHAT")
        } else if host == TELEGRAM_HOST || (is_loopback && is_telegram_path) {
            Self::telegram(&url.query).map(Some)
        } else {
            Ok(None)
        }
    }

    fn telegram(query: &[String]) -> Result<Self, &'static str> {
        let pairs = query.iter().filter_map(|pair| pair.split_once('='));
        let parameters: Map<String, Value> = pairs
            .filter(|(name, value)| *name != "text" && !value.is_empty())
            .map(|(name, value)| (name.into(), String::from_utf8_lossy(&percent_decode(value)).into()))
            .collect();
        if !parameters.contains_key("chat_id") {
            return Err("names no Telegram chat: end it with ?chat_id=CHAT");
        }
        Ok(Self::Telegram { parameters })
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Discord => "Discord",
            Self::Slack => "Slack",
            Self::Telegram { .. } => "Telegram",
        }
    }

    pub fn adjust_query(&self, query: &mut Vec<String>) {
        match self {
            // Without `wait`, Discord reports success even for a message that it loses.
            Self::Discord => {
                query.retain(|pair| !pair.starts_with("wait="));
                query.push("wait=true".into());
            }
            Self::Slack => {}
            // The parameters go in the body instead.
            Self::Telegram { .. } => query.clear(),
        }
    }

    /// Returns the pause between two requests that keeps within the service's limit.
    pub fn request_spacing(&self) -> Duration {
        match self {
            Self::Discord => Duration::from_millis(500),
            Self::Slack => Duration::from_secs(1),
            Self::Telegram { parameters } => {
                // A group takes 20 messages a minute. Its id is negative, or is its name.
                let chat = parameters.get("chat_id").and_then(Value::as_str).unwrap_or_default();
                Duration::from_secs(if chat.starts_with(['-', '@']) { 3 } else { 1 })
            }
        }
    }

    /// Wraps a text in the service's JSON, unless it already is that. A script may have written all of it, so it
    /// can neither ping a channel nor choose another chat.
    pub fn body(&self, text: &str) -> String {
        let (text_field, max_length, other_fields): (_, _, &[&str]) = match self {
            Self::Discord => ("content", 2000, &["embeds", "components", "poll"]),
            Self::Slack => ("text", 40_000, &["blocks", "attachments"]),
            Self::Telegram { .. } => ("text", 4096, &[]),
        };
        let is_own_json = |body: &Value| {
            body[text_field].is_string()
                || other_fields.iter().any(|&field| body[field].is_array() || body[field].is_object())
        };
        let mut body = serde_json::from_str(text).ok().filter(is_own_json).unwrap_or_else(|| match self {
            Self::Slack => {
                json!({ text_field: text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;") })
            }
            Self::Discord | Self::Telegram { .. } => json!({ text_field: text }),
        });
        if let Some(Value::String(text)) = body.get_mut(text_field) {
            shorten(text, max_length);
        }
        match self {
            Self::Discord => body["allowed_mentions"] = json!({ "parse": [] }),
            Self::Slack => disarm_slack_pings(&mut body),
            Self::Telegram { parameters } => {
                for (name, value) in parameters {
                    body[name] = value.clone();
                }
            }
        }
        body.to_string()
    }
}

/// Cuts a text to `max_length` with an ellipsis. It counts UTF-16 units, the strictest count that a service may use.
fn shorten(text: &mut String, max_length: usize) {
    let mut length = text.encode_utf16().count();
    if length > max_length {
        while length >= max_length {
            length -= text.pop().map_or(length, char::len_utf16);
        }
        text.push('…');
    }
}

/// Slack has no switch for pings. It finds them in `<!channel>`, in a block's bare `@channel`, and in rich text.
fn disarm_slack_pings(value: &mut Value) {
    if value["type"] == "broadcast" || value["type"] == "usergroup" {
        *value = json!({ "type": "text", "text": "@group" });
    }
    match value {
        Value::String(text) => {
            *text = text.replace("<!", "&lt;!");
            for name in ["channel", "everyone", "group", "here"] {
                // A zero-width space breaks the name, and does not show.
                *text = text.replace(&format!("@{name}"), &format!("@\u{200b}{name}"));
            }
        }
        Value::Array(items) => items.iter_mut().for_each(disarm_slack_pings),
        Value::Object(fields) => fields.values_mut().for_each(disarm_slack_pings),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
