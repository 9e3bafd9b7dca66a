//! Signs requests as the Standard Webhooks specification describes.

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use ring::hmac;

#[derive(Clone)]
pub(super) struct SigningKey(hmac::Key);

impl SigningKey {
    /// Reads `whsec_` and the Base64 of 24 to 64 bytes.
    pub fn parse(secret: &str) -> Option<Self> {
        let bytes =
            BASE64_STANDARD_NO_PAD.decode(secret.strip_prefix("whsec_")?.trim_end_matches('=')).ok()?;
        (24..=64).contains(&bytes.len()).then(|| Self(hmac::Key::new(hmac::HMAC_SHA256, &bytes)))
    }

    /// Returns the `webhook-signature` header for an attempt at `timestamp`, in Unix seconds.
    pub fn sign(&self, id: &str, timestamp: i64, body: &str) -> String {
        let tag = hmac::sign(&self.0, format!("{id}.{timestamp}.{body}").as_bytes());
        format!("v1,{}", BASE64_STANDARD.encode(tag))
    }
}
