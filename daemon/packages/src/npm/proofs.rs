//! What the registries have signed of an install.

use std::path::Path;

use mcpctl_trust::signing::{Proof, RegistryKey, RegistrySignature, SignatureError};
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::Npm;
use super::tree::Tree;
use crate::{Error, Result};

#[derive(Deserialize)]
struct Answer {
    tarball: Option<String>,
    integrity: Option<String>,
    signatures: Vec<RegistrySignature>,
    published: Option<String>,
    keys: Vec<RegistryKey>,
    attestations: Option<Value>,
}

impl Tree {
    /// That at `first` comes first.
    pub fn proofs(&self, npm: &Npm, folder: &Path, first: &str) -> Result<Vec<Proof>> {
        let mut proofs = self.unsigned_proofs(first);
        let mut fetched =
            Vec::from_iter(proofs.iter_mut().filter(|(_, from)| !from.starts_with("file:")));
        if !fetched.is_empty() {
            let wanted = fetched
                .iter()
                .map(|(proof, _)| json!({"name": proof.name, "version": proof.version}));
            let answers: Vec<Answer> =
                serde_json::from_slice(&npm.ask_registries(folder, &wanted.collect())?)
                    .map_err(|error| crate::http::failure("the registry's signatures", &error))?;
            fetched
                .iter_mut()
                .zip(answers)
                .try_for_each(|((proof, from), answer)| answer.add_to(proof, from))?;
        }
        Ok(proofs.into_iter().map(|(proof, _)| proof).collect())
    }
}

impl Answer {
    /// npm has checked the archive against the digest in `proof`, and the signatures must cover that one.
    fn add_to(self, proof: &mut Proof, from: &str) -> Result<()> {
        let served =
            self.integrity.filter(|served| proof.digest.split(' ').any(|own| own == served));
        let is_registrys = from.is_empty() || self.tarball.as_deref() == Some(from);
        let is_signed = !self.signatures.is_empty() || self.attestations.is_some();
        match served {
            Some(served) => proof.digest = served,
            None if is_registrys && is_signed && proof.digest.contains("sha512-") => {
                let subject = format!("{} {}", proof.name, proof.version);
                return Err(Error::Signature { subject, cause: SignatureError::RegistryMismatch });
            }
            // It came from elsewhere, or without a digest that a signature could cover.
            None => return Ok(()),
        }
        let is_used = |key: &RegistryKey| {
            self.signatures.iter().any(|signature| signature.keyid == key.keyid)
        };
        proof.keys = self.keys.into_iter().filter(is_used).collect();
        (proof.signatures, proof.published, proof.attestations) =
            (self.signatures, self.published, self.attestations);
        Ok(())
    }
}
