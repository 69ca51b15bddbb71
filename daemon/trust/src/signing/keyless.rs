//! Provenance: a Sigstore attestation that a workflow of a repository made these very bytes.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sigstore_types::{ArtifactDigest, Bundle, HashAlgorithm, SignatureContent, Statement};
use sigstore_verify::VerificationPolicy;

use super::{Proof, Provenance, Roots, SignatureError, origin};
use crate::Ecosystem;

pub(super) fn verify(proof: &Proof, roots: &Roots) -> Result<Option<Provenance>, SignatureError> {
    let Some(attestations) = &proof.attestations else { return Ok(None) };
    let (bundles, subject, digest) = match proof.ecosystem {
        Ecosystem::Npm => {
            let sha512 = proof.digest.split(' ').find_map(|each| each.strip_prefix("sha512-"));
            let bytes = BASE64_STANDARD.decode(sha512.unwrap_or_default()).unwrap_or_default();
            let subject = format!("pkg:npm/{}@{}", proof.name, proof.version);
            (of_npm(attestations), subject, ArtifactDigest::new(HashAlgorithm::Sha2512, bytes))
        }
        Ecosystem::Pypi => {
            let bytes = hex::decode(&proof.digest).unwrap_or_default();
            let digest = ArtifactDigest::new(HashAlgorithm::Sha2256, bytes);
            (of_pypi(attestations), proof.file.clone().unwrap_or_default(), digest)
        }
    };
    let mut first = None;
    for bundle in bundles.ok_or(SignatureError::sigstore("the attestations are malformed"))? {
        let digest = digest.as_ref().map_err(SignatureError::sigstore)?;
        first.get_or_insert(verify_bundle(&bundle, digest, &subject, roots)?);
    }
    Ok(first)
}

/// The registry's own statement that it published the package adds nothing to its signature.
fn of_npm(attestations: &Value) -> Option<Vec<Value>> {
    let bundles = attestations["attestations"].as_array()?.iter().map(|each| &each["bundle"]);
    Some(
        bundles
            .filter(|bundle| bundle["verificationMaterial"]["publicKey"].is_null())
            .cloned()
            .collect(),
    )
}

/// PEP 740 holds the parts of a bundle under other names.
fn of_pypi(provenance: &Value) -> Option<Vec<Value>> {
    let mut bundles = Vec::new();
    for group in provenance["attestation_bundles"].as_array()? {
        for attestation in group["attestations"].as_array()? {
            let (material, envelope) =
                (&attestation["verification_material"], &attestation["envelope"]);
            bundles.push(json!({
                "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
                "verificationMaterial": {
                    "certificate": {"rawBytes": material["certificate"]},
                    "tlogEntries": material["transparency_entries"],
                },
                "dsseEnvelope": {
                    "payload": envelope["statement"],
                    "payloadType": "application/vnd.in-toto+json",
                    "signatures": [{"sig": envelope["signature"]}],
                },
            }));
        }
    }
    Some(bundles)
}

fn verify_bundle(
    bundle: &Value,
    digest: &ArtifactDigest,
    subject: &str,
    roots: &Roots,
) -> Result<Provenance, SignatureError> {
    let verifier = roots.verifier()?;
    let bundle = Bundle::from_json(&bundle.to_string()).map_err(SignatureError::sigstore)?;
    // Anyone may attest. Who did is recorded, and compared at each update.
    let verified = verifier.verify(digest.clone(), &bundle, &VerificationPolicy::any_identity());
    let verified = verified.map_err(SignatureError::sigstore)?;
    let (SignatureContent::DsseEnvelope(envelope), Some(certificate)) =
        (&bundle.content, verified.certificate())
    else {
        return Err(SignatureError::sigstore("it is no attestation"));
    };
    let statement: Statement =
        serde_json::from_slice(envelope.payload.as_bytes()).map_err(SignatureError::sigstore)?;
    let plain = |name: &str| name.replace("%40", "@").replace(['-', '.'], "_").to_lowercase();
    if let Some(other) = statement.subject.iter().find(|each| plain(&each.name) != plain(subject)) {
        return Err(SignatureError::OtherSubject(other.name.clone()));
    }

    let (claims, identity) =
        (&certificate.ci_claims, verified.identity().map_or("", |name| name.as_str()));
    let (repository, workflow) = origin::of(
        identity,
        claims.source_repository_uri.as_deref(),
        claims.build_config_uri.as_deref(),
    );
    Ok(Provenance {
        issuer: verified.issuer().unwrap_or_default().into(),
        repository: repository.into(),
        repository_id: claims.source_repository_identifier.clone(),
        workflow: workflow.into(),
    })
}
