//! An npm registry's signature: it shows what the registry served, and not who wrote it.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use serde::{Deserialize, Serialize};

use super::{Proof, Roots, SignatureError};
use crate::Digest;

/// The signer's name for any key of the trust roots, so that npm's change of key is no change of signer.
pub(super) const NPM: &str = "npm";
/// A P-256 key in DER ends with its point.
const POINT_BYTES: usize = 65;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RegistryKey {
    pub keyid: String,
    pub key: String,
    pub expires: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RegistrySignature {
    pub keyid: String,
    pub sig: String,
}

/// Returns the signer. One signature that fails is enough to refuse, and one that holds to accept.
pub(super) fn verify(proof: &Proof, roots: &Roots) -> Result<Option<String>, SignatureError> {
    let message = format!("{}@{}:{}", proof.name, proof.version, proof.digest);
    let (mut signers, mut unusable) = (Vec::new(), None);
    for RegistrySignature { keyid, sig } in &proof.signatures {
        let named = |key: &&RegistryKey| key.keyid == *keyid;
        let trusted = roots.npm_keys.iter().find(named);
        let Some(key) = trusted.or(proof.keys.iter().find(named)) else {
            unusable = Some(SignatureError::UnknownKey(keyid.clone()));
            continue;
        };
        let [der, signature] =
            [&key.key, sig].map(|text| BASE64_STANDARD.decode(text).unwrap_or_default());
        UnparsedPublicKey::new(
            &ECDSA_P256_SHA256_ASN1,
            &der[der.len().saturating_sub(POINT_BYTES)..],
        )
        .verify(message.as_bytes(), &signature)
        .map_err(|_| SignatureError::RegistryMismatch)?;
        // Both are in UTC and of one form, so they sort as text. No time counts as an early one, as
        // it does to npm: old packages lack it, and it is not signed, so a forger would give one.
        if key.expires.is_some() && proof.published >= key.expires {
            unusable = Some(SignatureError::Expired);
        } else {
            signers.push(
                trusted.map_or_else(|| format!("key {}", Digest::of(&der).short()), |_| NPM.into()),
            );
        }
    }
    match (signers.into_iter().max(), unusable) {
        (None, Some(error)) => Err(error),
        (signer, _) => Ok(signer),
    }
}
