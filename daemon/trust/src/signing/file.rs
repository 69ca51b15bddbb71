//! A signature of one file, by minisign, OpenSSH or cosign.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use sigstore_crypto::VerificationKey;
use sigstore_types::{Bundle, DerPublicKey, SignatureContent};
use sigstore_verify::VerificationPolicy;
use ssh_key::{HashAlg, SshSig};

use super::{Roots, SignatureError, use_ring};
use crate::Digest;

/// What `ssh-keygen -Y sign -n` is given for files. One made for git or a login does not count.
const SSH_NAMESPACE: &str = "file";

/// Kept whole with its key, so that it can be checked again offline.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    pub key: SigningKey,
    #[serde(alias = "minisig")]
    text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum SigningKey {
    Public(String),
    /// Whom a keyless cosign bundle must be from.
    Keyless {
        identity: String,
        issuer: String,
    },
}

enum Decoded {
    Minisign(minisign_verify::PublicKey, minisign_verify::Signature),
    Ssh(ssh_key::PublicKey, SshSig),
    Cosign(DerPublicKey, Bundle),
    Keyless(VerificationPolicy, Bundle),
}

impl Signature {
    /// Takes the texts of the files. The key's comments are dropped, since they are not the signer.
    pub fn new(mut key: SigningKey, text: &str) -> Result<Self, SignatureError> {
        if let SigningKey::Public(text) = &mut key {
            let tidy = tidied(text);
            *text = match ssh_key::PublicKey::from_openssh(&tidy) {
                Ok(key) => ssh_key::PublicKey::from(key.key_data().clone()).to_string(),
                Err(_) if tidy.starts_with("-----") => tidy,
                Err(_) => tidy.lines().last().unwrap_or_default().trim().to_owned(),
            };
        }
        let signature = Self { key, text: tidied(text) };
        signature.decode().map(|_| signature)
    }

    /// `roots` is called only for a keyless cosign bundle.
    pub fn verify<E: From<SignatureError>>(
        &self,
        content: &[u8],
        roots: impl FnOnce() -> Result<Roots, E>,
    ) -> Result<(), E> {
        let outcome = match self.decode()? {
            Decoded::Minisign(key, signature) => {
                key.verify(content, &signature, true).map_err(|error| match error {
                    minisign_verify::Error::UnexpectedKeyId => SignatureError::OtherKey,
                    _ => SignatureError::Mismatch,
                })
            }
            Decoded::Ssh(key, signature) => {
                key.verify(SSH_NAMESPACE, content, &signature).map_err(|error| match error {
                    ssh_key::Error::PublicKey => SignatureError::OtherKey,
                    ssh_key::Error::Namespace => SignatureError::OtherSubject(format!(
                        "the namespace `{}`, and not `{SSH_NAMESPACE}`",
                        signature.namespace()
                    )),
                    _ => SignatureError::Mismatch,
                })
            }
            // The user trusts the key itself, so no log need have seen it.
            Decoded::Cosign(key, bundle) => {
                use_ring();
                let key = VerificationKey::from_spki(&key)
                    .map_err(|_| SignatureError::Key("of a known kind"))?;
                let SignatureContent::MessageSignature(signed) = bundle.content else {
                    return Err(SignatureError::Format.into());
                };
                key.verify(content, &signed.signature).map_err(|_| SignatureError::Mismatch)
            }
            Decoded::Keyless(policy, bundle) => roots()?
                .verifier()?
                .verify(content, &bundle, &policy)
                .map(drop)
                .map_err(SignatureError::sigstore),
        };
        Ok(outcome?)
    }

    /// As the signer's own tool prints it. Anyone can make a minisign key with a given id, so it only labels.
    pub(crate) fn key_id(&self) -> String {
        match (&self.key, self.decode()) {
            (SigningKey::Keyless { identity, .. }, _) => identity.clone(),
            (_, Ok(Decoded::Ssh(key, _))) => key.fingerprint(HashAlg::Sha256).to_string(),
            (_, Ok(Decoded::Cosign(key, _))) => Digest::of(key.as_bytes()).short(),
            (SigningKey::Public(key), _) => {
                let bytes = BASE64_STANDARD.decode(key).unwrap_or_default();
                hex::encode_upper(Vec::from_iter(bytes.into_iter().skip(2).take(8).rev()))
            }
        }
    }

    pub fn signer(&self) -> String {
        let id = self.key_id();
        match (&self.key, self.decode()) {
            (SigningKey::Keyless { issuer, .. }, _) => {
                format!("Sigstore identity {id} of {issuer}")
            }
            (_, Ok(Decoded::Ssh(..))) => format!("OpenSSH key {id}"),
            (_, Ok(Decoded::Cosign(..))) => format!("cosign key {id}"),
            _ => format!("minisign key {id}"),
        }
    }

    fn decode(&self) -> Result<Decoded, SignatureError> {
        use SignatureError::{Format, Key};
        let bundle = || Bundle::from_json(&self.text).map_err(|_| Format);
        Ok(match (&self.key, self.text.starts_with('{')) {
            (SigningKey::Keyless { identity, issuer }, true) => {
                Decoded::Keyless(VerificationPolicy::new(identity, issuer), bundle()?)
            }
            (SigningKey::Keyless { .. }, false) => {
                return Err(Key("an identity, except for a cosign bundle"));
            }
            (SigningKey::Public(key), true) => Decoded::Cosign(
                DerPublicKey::from_pem(key).map_err(|_| Key("a cosign public key"))?,
                bundle()?,
            ),
            (SigningKey::Public(key), false) if self.text.starts_with("-----") => Decoded::Ssh(
                ssh_key::PublicKey::from_openssh(key).map_err(|_| Key("an OpenSSH public key"))?,
                SshSig::from_pem(&self.text).map_err(|_| Format)?,
            ),
            (SigningKey::Public(key), false) => Decoded::Minisign(
                minisign_verify::PublicKey::from_base64(key)
                    .map_err(|_| Key("a minisign public key"))?,
                minisign_verify::Signature::decode(&self.text).map_err(|_| Format)?,
            ),
        })
    }
}

fn tidied(text: &str) -> String {
    let lines = text.trim_start_matches('\u{feff}').trim_start().lines();
    // Minisign signs this comment, to its last space.
    let lines =
        lines.map(|line| if line.starts_with("trusted comment:") { line } else { line.trim_end() });
    Vec::from_iter(lines.filter(|line| !line.is_empty())).join("\n")
}
