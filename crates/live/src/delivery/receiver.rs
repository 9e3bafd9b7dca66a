//! Turns the webhook options into checked receivers.

use std::fmt;
use std::time::Duration;

use pineforge_base::error::{Result, invalid};
use serde::de::IgnoredAny;

use super::Message;
use super::chat::ChatService;
use super::environment::resolve;
use super::post::RequestBody;
use super::signing::SigningKey;
use super::url::WebhookUrl;

const MAX_TIMEOUT: Duration = Duration::from_secs(3600);

/// The options as the user gave them. Each URL, and the secret, may be `env:NAME`.
#[derive(Clone)]
pub struct WebhookOptions {
    pub urls: Vec<String>,
    /// The receivers that are declared to drop a message whose id they have seen.
    pub repeat_safe_urls: Vec<String>,
    /// The Standard Webhooks secret, `whsec_...`.
    pub secret: Option<String>,
    /// The limit on one attempt, from looking up the host to the answer.
    pub timeout: Duration,
}

impl Default for WebhookOptions {
    fn default() -> Self {
        Self {
            urls: Vec::new(),
            repeat_safe_urls: Vec::new(),
            secret: None,
            timeout: Duration::from_secs(10),
        }
    }
}

impl fmt::Debug for WebhookOptions {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("WebhookOptions").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}

/// One webhook, with all that is needed to post to it.
#[derive(Clone)]
pub struct Receiver {
    key: u64,
    name: String,
    drops_repeats: bool,
    chat: Option<ChatService>,
    pub(super) url: WebhookUrl,
    pub(super) signing_key: Option<SigningKey>,
    pub(super) timeout: Duration,
}

impl Receiver {
    /// Checks the options, and returns the receivers of `urls` followed by those of `repeat_safe_urls`.
    pub fn all(options: &WebhookOptions) -> Result<Vec<Self>> {
        let timeout = options.timeout;
        if timeout.is_zero() || timeout > MAX_TIMEOUT {
            return Err(invalid(
                "webhook-timeout",
                "`--webhook-timeout` must be above 0, and at most an hour",
            ));
        }
        let signing_key = options.secret.as_deref().map(signing_key).transpose()?;
        let plain = options.urls.iter().map(|url| ("webhook", url, false));
        let repeat_safe = options.repeat_safe_urls.iter().map(|url| ("webhook-drops-repeats", url, true));
        let mut receivers: Vec<Self> = Vec::new();
        for (option, given, drops_repeats) in plain.chain(repeat_safe) {
            let mut name = format!("webhook {}", receivers.len() + 1);
            let url_error = |problem: &str| invalid(option, format!("the URL of {name} {problem}"));
            let mut url = WebhookUrl::parse(&resolve(option, given)?).map_err(url_error)?;
            let key = url.fingerprint();
            if let Some(twin) = receivers.iter().find(|receiver| receiver.key == key) {
                return Err(url_error(&format!(
                    "is that of {}, which would get every signal twice",
                    twin.name
                ))
                .hint("give each URL once, to either `--webhook` or `--webhook-drops-repeats`"));
            }
            let chat = ChatService::recognize(&url).map_err(url_error)?;
            if let Some(chat) = &chat {
                name = format!("{name} ({})", chat.name());
                chat.adjust_query(&mut url.query);
            }
            receivers.push(Self {
                key,
                name,
                drops_repeats,
                chat,
                url,
                signing_key: signing_key.clone(),
                timeout,
            });
        }
        Ok(receivers)
    }

    /// Identifies the URL without revealing it. It stays the same between releases.
    pub fn key(&self) -> u64 {
        self.key
    }

    /// Returns a name such as `webhook 2 (Discord)`, which holds no part of the URL.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_chat(&self) -> bool {
        self.chat.is_some()
    }

    pub fn drops_repeats(&self) -> bool {
        self.drops_repeats
    }

    /// Warns of plain HTTP to a host that looks public. That is allowed, since a private name can look the same.
    pub fn warning(&self) -> Option<String> {
        (!self.url.is_https && !self.url.is_private()).then(|| {
            format!("{} uses plain http, so others on the way can read its URL and signals", self.name)
        })
    }

    pub(super) fn request_spacing(&self) -> Duration {
        self.chat.as_ref().map_or(Duration::ZERO, ChatService::request_spacing)
    }

    pub(super) fn body(&self, message: &Message) -> RequestBody {
        let text = match &self.chat {
            Some(chat) => {
                // The services refuse a blank message.
                let text = message.text.as_ref().filter(|text| !text.trim().is_empty());
                chat.body(text.unwrap_or(&message.summary))
            }
            None => message.text.as_ref().unwrap_or(&message.object).clone(),
        };
        let is_json = serde_json::from_str::<IgnoredAny>(&text).is_ok();
        RequestBody {
            text,
            content_type: if is_json { "application/json" } else { "text/plain; charset=utf-8" },
        }
    }
}

impl fmt::Debug for Receiver {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Receiver").field("name", &self.name).finish_non_exhaustive()
    }
}

fn signing_key(given: &str) -> Result<SigningKey> {
    SigningKey::parse(&resolve("webhook-secret", given)?).ok_or_else(|| {
        invalid("webhook-secret", "`--webhook-secret` must be `whsec_` and the Base64 of 24 to 64 bytes")
            .hint("make one with `echo whsec_$(openssl rand -base64 32)`")
    })
}
