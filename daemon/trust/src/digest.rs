use std::{fmt, io};

use ring::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

/// A SHA-256.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Digest(#[serde(with = "hex")] [u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        let mut hasher = Hasher::default();
        hasher.0.update(bytes.as_ref());
        hasher.finish()
    }

    /// The first twelve digits, for names and for people.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

pub struct Hasher(Context);

impl Default for Hasher {
    fn default() -> Self {
        Self(Context::new(&SHA256))
    }
}

impl Hasher {
    /// Adds a field after its length, so that no two sequences of fields hash alike.
    pub fn field(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.update(&(bytes.as_ref().len() as u64).to_be_bytes());
        self.0.update(bytes.as_ref());
        self
    }

    pub fn finish(self) -> Digest {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(self.0.finish().as_ref());
        Digest(bytes)
    }
}

impl io::Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_sha_256_however_the_bytes_come() {
        let mut hasher = Hasher::default();
        io::copy(&mut &b"abc"[..], &mut hasher).unwrap();
        let digest = hasher.finish();
        assert_eq!(digest, Digest::of("abc"));
        let text = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!(
            [digest.to_string(), hex::encode(digest), digest.short()],
            [text, text, &text[..12]]
        );
    }

    #[test]
    fn fields_do_not_run_together() {
        let of = |first, second| {
            let mut hasher = Hasher::default();
            hasher.field(first).field(second);
            hasher.finish()
        };
        assert_eq!(of("a", "bc"), of("a", "bc"));
        assert!(of("a", "bc") != of("ab", "c") && of("a", "bc") != of("a", "bd"));
    }
}
