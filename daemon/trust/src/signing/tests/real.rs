//! Real signatures, where `MCPCTL_TEST_SIGNATURES` names their folder.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::Ecosystem;
use crate::signing::*;

fn vector(name: &str) -> Option<String> {
    let folder = std::env::var_os("MCPCTL_TEST_SIGNATURES");
    assert!(
        folder.is_some() || std::env::var_os("CI").is_none(),
        "CI must set MCPCTL_TEST_SIGNATURES"
    );
    Some(std::fs::read_to_string(std::path::Path::new(&folder?).join(name)).unwrap())
}

fn parsed(name: &str) -> Option<Value> {
    Some(serde_json::from_str(&vector(name)?).unwrap())
}

fn decoded(text: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap()
}

/// Flips a bit near the end of what the base64 at `pointer` holds.
fn flip(value: &mut Value, pointer: &str) {
    let place = value.pointer_mut(pointer).expect(pointer);
    let mut bytes = decoded(place);
    let index = bytes.len() - 4;
    bytes[index] ^= 1;
    *place = BASE64_STANDARD.encode(bytes).into();
}

fn subject_digest(statement: &Value, algorithm: &str) -> String {
    let statement: Value = serde_json::from_slice(&decoded(statement)).unwrap();
    statement["subject"][0]["digest"][algorithm].as_str().unwrap().into()
}

#[track_caller]
fn assert_each_refused(good: &Proof, pointers: &[String], others: &[Proof]) {
    let roots = Roots::shipped();
    for pointer in pointers {
        let mut altered = good.clone();
        flip(altered.attestations.as_mut().unwrap(), pointer);
        assert!(altered.judge(&roots).is_err(), "{pointer}");
    }
    for other in others {
        assert!(other.judge(&roots).is_err(), "{} {} {}", other.name, other.version, other.digest);
    }
}

#[test]
fn a_real_registry_signature_holds_only_for_its_package_and_time() {
    let Some(mut real) = parsed("npm-registry-signature.json") else { return };
    let proof = |real: &Value, published: &str| -> Proof {
        let signatures = json!([{"keyid": real["keyid"], "sig": real["sig"]}]);
        let fields = json!({"name": real["name"], "version": real["version"], "digest": real["integrity"], "signatures": signatures, "published": published});
        serde_json::from_value(fields).unwrap()
    };
    let (good, late) =
        (proof(&real, "2016-07-01T00:00:00.000Z"), proof(&real, "2025-01-30T00:00:00.000Z"));
    assert_eq!(good.judge(&Roots::shipped()).unwrap().signer(), "registry-signed by npm");
    flip(&mut real, "/sig");
    let mut unknown = good.clone();
    unknown.signatures[0].keyid.push('x');
    let others = [
        late,
        unknown,
        proof(&real, "2016-07-01T00:00:00.000Z"),
        Proof { name: "other".into(), ..good.clone() },
        Proof { version: "1.0.1".into(), ..good.clone() },
        Proof { digest: good.digest.replace("5ZY", "5ZZ"), ..good.clone() },
    ];
    assert_each_refused(&good, &[], &others);
}

#[test]
fn real_npm_provenance_holds_only_for_its_bytes() {
    let Some(early) = parsed("npm-sigstore-0.4.0.attestations.json") else { return };
    let later =
        json!({"attestations": [{"bundle": parsed("sigstore.js@2.0.0-provenance.sigstore.json")}]});
    for (version, attestations, workflow) in
        [("0.4.0", early, "publish.yml"), ("2.0.0", later, "release.yml")]
    {
        let payload = &attestations["attestations"][0]["bundle"]["dsseEnvelope"]["payload"];
        let sri = |bytes: &[u8]| format!("sha512-{}", BASE64_STANDARD.encode(bytes));
        let digest = sri(&hex::decode(subject_digest(payload, "sha512")).unwrap());
        let good = Proof {
            name: "sigstore".into(),
            version: version.into(),
            digest,
            attestations: Some(attestations),
            ..Proof::default()
        };
        assert_eq!(
            good.judge(&Roots::shipped()).unwrap().signer(),
            format!(
                "provenance from https://github.com/sigstore/sigstore-js (.github/workflows/{workflow})"
            )
        );
        let pointers = [
            "dsseEnvelope/payload",
            "dsseEnvelope/signatures/0/sig",
            "verificationMaterial/x509CertificateChain/certificates/0/rawBytes",
            "verificationMaterial/tlogEntries/0/canonicalizedBody",
            "verificationMaterial/tlogEntries/0/inclusionPromise/signedEntryTimestamp",
        ];
        let others = [
            Proof { digest: sri(&[7; 64]), ..good.clone() },
            Proof { digest: "sha1-AAAA".into(), ..good.clone() },
            Proof { name: "other".into(), ..good.clone() },
            Proof { version: "9.0.0".into(), ..good.clone() },
            Proof { attestations: Some(json!({})), ..good.clone() },
        ];
        assert_each_refused(
            &good,
            &pointers.map(|rest| format!("/attestations/0/bundle/{rest}")),
            &others,
        );
    }
}

#[test]
fn real_pypi_provenance_holds_only_for_its_bytes() {
    let Some(provenance) = parsed("pypi_attestations-0.0.19.tar.gz.provenance") else { return };
    let first = "/attestation_bundles/0/attestations/0";
    let digest =
        subject_digest(&provenance.pointer(first).unwrap()["envelope"]["statement"], "sha256");
    let file = Some("pypi_attestations-0.0.19.tar.gz".into());
    let good = Proof {
        ecosystem: Ecosystem::Pypi,
        file,
        digest,
        attestations: Some(provenance),
        ..Proof::default()
    };
    assert_eq!(
        good.judge(&Roots::shipped()).unwrap().signer(),
        "provenance from https://github.com/trailofbits/pypi-attestations (.github/workflows/release.yml)"
    );
    let pointers = [
        "envelope/statement",
        "envelope/signature",
        "verification_material/certificate",
        "verification_material/transparency_entries/0/inclusionProof/hashes/0",
    ];
    let others = [
        Proof { digest: "7".repeat(64), ..good.clone() },
        Proof { file: Some("other-1.tar.gz".into()), ..good.clone() },
    ];
    assert_each_refused(&good, &pointers.map(|rest| format!("{first}/{rest}")), &others);
}

#[test]
fn a_real_cosign_bundle_holds_only_for_its_file_and_signer() {
    let Some(bundle) = parsed("cosign-v3-blob.sigstore.json") else { return };
    let file = vector("cosign-v3-blob.txt").unwrap();
    let certificate = decoded(&bundle["verificationMaterial"]["certificate"]["rawBytes"]);
    let signer = sigstore_crypto::parse_certificate_info(&certificate.into()).unwrap();
    let (identity, issuer) = (signer.identity.unwrap().to_string(), signer.issuer.unwrap());
    let holds = |bundle: &Value, file: &str, identity: &str, issuer: &str| {
        let key = SigningKey::Keyless { identity: identity.into(), issuer: issuer.into() };
        let signature = Signature::new(key, &bundle.to_string()).unwrap();
        assert_eq!(signature.signer(), format!("Sigstore identity {identity} of {issuer}"));
        signature.verify::<SignatureError>(file.as_bytes(), || Ok(Roots::shipped())).is_ok()
    };
    assert!(holds(&bundle, &file, &identity, &issuer));
    assert!(!holds(&bundle, &file.to_uppercase(), &identity, &issuer));
    assert!(!holds(&bundle, &file, "someone@example.com", &issuer));
    assert!(!holds(&bundle, &file, &identity, "https://example.com"));
    for pointer in ["/messageSignature/signature", "/verificationMaterial/certificate/rawBytes"] {
        let mut altered = bundle.clone();
        flip(&mut altered, pointer);
        assert!(!holds(&altered, &file, &identity, &issuer), "{pointer}");
    }
}
