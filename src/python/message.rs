//! A JSON header and any number of binary parts.
//!
//! The whole message, and each piece within it, comes after its length in eight little-endian bytes.

use std::io::{self, Read, Write};

use bytes::{Buf, Bytes};
use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_runtime::engine::source;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::protocol_error;

const LENGTH_BYTES: usize = size_of::<u64>();

pub struct WireMessage {
    header: Bytes,
    pub parts: Vec<Bytes>,
}

/// The build of pineforge that packed a message. Only the same build can unpack it.
#[derive(PartialEq, Serialize, Deserialize)]
struct BuildId {
    version: String,
    runtime: String,
}

impl WireMessage {
    pub fn new(header: &Value) -> Self {
        Self { header: header.to_string().into(), parts: Vec::new() }
    }

    pub fn with(mut self, part: impl Into<Bytes>) -> Self {
        self.parts.push(part.into());
        self
    }

    pub fn header<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.header).map_err(protocol_error)
    }

    pub fn read(pipe: &mut dyn Read) -> io::Result<Self> {
        let mut length = [0; LENGTH_BYTES];
        pipe.read_exact(&mut length)?;
        let (length, mut body) = (u64::from_le_bytes(length), Vec::new());
        body.try_reserve_exact(length as usize)?;
        pipe.take(length).read_to_end(&mut body)?;
        Self::split(body.into()).ok_or(io::ErrorKind::InvalidData.into())
    }

    pub fn write(&self, pipe: &mut dyn Write) -> io::Result<()> {
        let length: usize = self.pieces().map(|piece| LENGTH_BYTES + piece.len()).sum();
        pipe.write_all(&(length as u64).to_le_bytes())?;
        for piece in self.pieces() {
            pipe.write_all(&(piece.len() as u64).to_le_bytes())?;
            pipe.write_all(piece)?;
        }
        pipe.flush()
    }

    /// The message as bytes that can be kept, or sent to another machine.
    pub fn pack(self) -> Bytes {
        let build = Self::new(&serde_json::json!(BuildId::current())).header;
        let mut packed = Vec::new();
        for piece in [&build].into_iter().chain(self.pieces()) {
            packed.extend((piece.len() as u64).to_le_bytes());
            packed.extend_from_slice(piece);
        }
        packed.into()
    }

    pub fn unpack(packed: &Bytes) -> Result<Self> {
        let mut outer = Self::split(packed.clone()).filter(|outer| !outer.parts.is_empty());
        let outer = outer.as_mut().ok_or_else(|| protocol_error("it is cut short"))?;
        let build: BuildId = outer.header()?;
        if build != BuildId::current() {
            return Err(version_mismatch(&build.version));
        }
        Ok(Self { header: outer.parts.remove(0), parts: std::mem::take(&mut outer.parts) })
    }

    fn pieces(&self) -> impl Iterator<Item = &Bytes> {
        [&self.header].into_iter().chain(&self.parts)
    }

    fn split(mut body: Bytes) -> Option<Self> {
        let mut pieces = Vec::new();
        while !body.is_empty() {
            let length = body.try_get_u64_le().ok().filter(|&length| length <= body.len() as u64)?;
            pieces.push(body.split_to(length as usize));
        }
        let header = (!pieces.is_empty()).then(|| pieces.remove(0))?;
        Some(Self { header, parts: pieces })
    }
}

impl BuildId {
    fn current() -> Self {
        Self { version: env!("CARGO_PKG_VERSION").into(), runtime: source::HASH.into() }
    }
}

pub fn version_mismatch(version: &str) -> Error {
    let ours = env!("CARGO_PKG_VERSION");
    let theirs = if version == ours { "another build of " } else { "" };
    let message =
        format!("this is pineforge {ours}, and cannot use what {theirs}pineforge {version} prepared");
    Error::new(ErrorKind::Build, "version_mismatch", message)
        .hint("install the same wheel everywhere, and make the Strategy anew with it")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_message_survives_the_pipe_and_packing() {
        let mut pipe = Vec::new();
        WireMessage::new(&json!([1, "a"])).with("").with("part").write(&mut pipe).unwrap();
        let packed = WireMessage::read(&mut &pipe[..]).unwrap().pack();
        let message = WireMessage::unpack(&packed).unwrap();
        assert_eq!(message.header::<Value>().unwrap(), json!([1, "a"]));
        assert_eq!(message.parts, ["", "part"]);
        assert!(WireMessage::read(&mut &pipe[..pipe.len() - 1]).is_err());
        assert!(WireMessage::unpack(&packed.slice(..packed.len() - 1)).is_err());
    }

    #[test]
    fn another_version_is_refused_by_name() {
        let mut pipe = Vec::new();
        WireMessage::new(&json!({"version": "99.0.0", "runtime": ""})).with("{}").write(&mut pipe).unwrap();
        let error = WireMessage::unpack(&Bytes::from(pipe).slice(LENGTH_BYTES..)).err().unwrap();
        assert!(error.message.contains("pineforge 99.0.0"), "{error}");
    }
}
