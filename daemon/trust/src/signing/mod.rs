//! Who stands behind a file or a package, and the proof of it.

mod evidence;
mod file;
mod keyless;
mod origin;
mod provider;
mod registry;
mod roots;
mod signer;
#[cfg(test)]
mod tests;

pub use evidence::{Evidence, Proof};
pub use file::{Signature, SigningKey};
pub use provider::use_ring;
pub use registry::{RegistryKey, RegistrySignature};
pub use roots::Roots;
pub(crate) use signer::signer_changes;
pub use signer::{Level, Member, Provenance, SignerChange};

#[derive(Debug, thiserror::Error)]
pub enum SignatureError {
    #[error("the key is not {0}")]
    Key(&'static str),
    #[error("the signature is not a minisign or OpenSSH signature or a cosign bundle")]
    Format,
    #[error("the signature was made with another key")]
    OtherKey,
    #[error("the signature does not match the file")]
    Mismatch,
    #[error("the registry's signature does not match what it served")]
    RegistryMismatch,
    #[error("it is signed by the registry key {0}, which is not known")]
    UnknownKey(String),
    #[error("it was published after the key that signed it had expired")]
    Expired,
    #[error("its attestation is about {0}")]
    OtherSubject(String),
    #[error("Sigstore's check failed: {0}")]
    Sigstore(String),
}

impl SignatureError {
    fn sigstore(cause: impl ToString) -> Self {
        Self::Sigstore(cause.to_string())
    }
}
