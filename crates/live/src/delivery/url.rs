//! Takes a webhook's URL apart. Any part of it may be a secret, so no error quotes it.

use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA256, digest};
use ureq::http::Uri;

pub(super) const MAX_URL_BYTES: usize = 2048;
const PRIVATE_DOMAINS: [&str; 5] = [".local", ".localhost", ".internal", ".lan", ".home.arpa"];

#[derive(Clone)]
pub(super) struct WebhookUrl {
    pub is_https: bool,
    /// The `user:password` before the host, still percent-encoded.
    credentials: Option<String>,
    /// The host in lower case, with brackets around an IPv6 address.
    pub host: String,
    /// The port, unless it is the scheme's own.
    port: Option<u16>,
    pub path: String,
    /// The query's `name=value` parts, still percent-encoded.
    pub query: Vec<String>,
}

impl WebhookUrl {
    /// Parses a URL. The error completes a sentence that begins with "the URL".
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        if text.len() > MAX_URL_BYTES {
            return Err("is too long");
        }
        let uri: Uri = text.parse().map_err(|_| "is not valid")?;
        let (is_https, default_port) = match uri.scheme_str() {
            Some("https") => (true, 443),
            Some("http") => (false, 80),
            _ => return Err("must begin with https:// or http://"),
        };
        let host = uri.host().filter(|host| !host.is_empty()).ok_or("has no host")?;
        let authority = uri.authority().map_or("", |authority| authority.as_str());
        let (credentials, address) = match authority.rsplit_once('@') {
            Some((credentials, address)) => (Some(credentials.into()), address),
            None => (None, authority),
        };
        // ureq would quietly take the default port in place of one that it cannot read.
        let port = if address == host { default_port } else { uri.port_u16().ok_or("has a bad port")? };
        Ok(Self {
            is_https,
            credentials,
            host: host.to_ascii_lowercase(),
            port: (port != default_port).then_some(port),
            path: uri.path().into(),
            query: uri.query().into_iter().flat_map(|query| query.split('&')).map(String::from).collect(),
        })
    }

    pub fn without_credentials(&self) -> String {
        self.format("")
    }

    /// Returns the first eight bytes of the SHA-256 of the URL in its usual spelling. Journals store this, so
    /// neither the spelling nor the hash may change.
    pub fn fingerprint(&self) -> u64 {
        let credentials = self.credentials.as_ref().map(|credentials| format!("{credentials}@"));
        let hash = digest(&SHA256, self.format(&credentials.unwrap_or_default()).as_bytes());
        hash.as_ref().iter().take(8).fold(0, |key, &byte| key << 8 | u64::from(byte))
    }

    /// Returns the header for basic authentication. ureq would make one too, but without undoing `%40` and the like.
    pub fn authorization(&self) -> Option<String> {
        let credentials = self.credentials.as_ref()?;
        let colon = if credentials.contains(':') { "" } else { ":" };
        Some(format!("Basic {}", BASE64_STANDARD.encode(percent_decode(&format!("{credentials}{colon}")))))
    }

    pub fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.ip_address().is_some_and(|address| address.is_loopback())
    }

    /// Whether the host looks like one on a private network. A name without a dot does, such as a container's.
    pub fn is_private(&self) -> bool {
        match self.ip_address() {
            Some(IpAddr::V4(ip)) => ip.is_loopback() || ip.is_private() || ip.is_link_local(),
            Some(IpAddr::V6(ip)) => ip.is_loopback() || ip.is_unique_local() || ip.is_unicast_link_local(),
            None => {
                !self.host.contains('.') || PRIVATE_DOMAINS.iter().any(|domain| self.host.ends_with(domain))
            }
        }
    }

    fn ip_address(&self) -> Option<IpAddr> {
        self.host.trim_matches(['[', ']']).parse().ok().map(|address: IpAddr| address.to_canonical())
    }

    fn format(&self, before_host: &str) -> String {
        let scheme = if self.is_https { "https" } else { "http" };
        let port = self.port.map(|port| format!(":{port}")).unwrap_or_default();
        let mark = if self.query.is_empty() { "" } else { "?" };
        format!("{scheme}://{before_host}{}{port}{}{mark}{}", self.host, self.path, self.query.join("&"))
    }
}

pub(super) fn percent_decode(text: &str) -> Vec<u8> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let [first, after @ ..] = rest {
        if let [b'%', high, low, after @ ..] = rest
            && let (Some(high), Some(low)) = (digit(high), digit(low))
        {
            bytes.push((high * 16 + low) as u8);
            rest = after;
        } else {
            bytes.push(*first);
            rest = after;
        }
    }
    bytes
}
