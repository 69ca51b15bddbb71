//! Registry signatures, by keys that are made here.

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING as P256, EcdsaKeyPair, KeyPair};
use sigstore_trust_root::SIGSTORE_PRODUCTION_TRUSTED_ROOT as SIGSTORE;

use crate::signing::*;

/// A new key in DER and its signature, both in base64.
pub fn sign(message: &str) -> [String; 2] {
    let random = SystemRandom::new();
    let secret = EcdsaKeyPair::generate_pkcs8(&P256, &random).unwrap();
    let pair = EcdsaKeyPair::from_pkcs8(&P256, secret.as_ref(), &random).unwrap();
    let mut key = hex::decode("3059301306072a8648ce3d020106082a8648ce3d030107034200").unwrap();
    key.extend(pair.public_key().as_ref());
    let signature = pair.sign(&random, message.as_bytes()).unwrap();
    [&key, signature.as_ref()].map(|bytes| BASE64_STANDARD.encode(bytes))
}

fn signed(keyid: &str, expires: Option<&str>) -> (RegistryKey, RegistrySignature) {
    let [key, sig] = sign("a@1:d");
    (
        RegistryKey { keyid: keyid.into(), key, expires: expires.map(Into::into) },
        RegistrySignature { keyid: keyid.into(), sig },
    )
}

#[test]
fn one_signature_must_hold_and_none_may_fail() {
    let (npm, old, own) = (signed("npm", None), signed("old", Some("2025")), signed("own", None));
    let (posing, unknown) = (signed("npm", None), signed("unknown", None));
    let mut roots = Roots::shipped();
    roots.npm_keys = vec![npm.0.clone(), old.0.clone()];
    for (signers, published, expected) in [
        (vec![], "2026", "unsigned"),
        (vec![&npm], "2026", "by npm"),
        (vec![&own], "2026", "the registry's own key"),
        (vec![&old], "2024", "by npm"),
        (vec![&old], "", "by npm"),
        (vec![&old], "2025", "expired"),
        (vec![&unknown], "2026", "not known"),
        (vec![&old, &unknown, &own, &npm], "2026", "by npm"),
        (vec![&posing], "2026", "does not match"),
        (vec![&npm, &posing], "2026", "does not match"),
    ] {
        let proof = Proof {
            name: "a".into(),
            version: "1".into(),
            digest: "d".into(),
            published: (!published.is_empty()).then(|| published.into()),
            signatures: signers.iter().map(|(_, signature)| signature.clone()).collect(),
            keys: vec![own.0.clone(), posing.0.clone()],
            ..Proof::default()
        };
        let evidence = Evidence { version: 1, packages: vec![Proof::default(), proof] };
        let verdict = evidence
            .judge(&roots)
            .map_or_else(|(_, error)| error.to_string(), |all| all[1].signer());
        assert!(verdict.contains(expected), "{verdict}, and not {expected}");
    }
}

#[test]
fn renewed_roots_must_be_usable_and_keep_older_keys() {
    let shipped = Roots::shipped().npm_keys;
    let expiring = RegistryKey { expires: Some("2030".into()), ..shipped[1].clone() };
    let roots = Roots::shipped().renewed(SIGSTORE.into(), vec![expiring.clone()]).unwrap();
    assert_eq!(roots.npm_keys, [expiring, shipped[0].clone()]);
    assert!(roots.renewed("{}".into(), Vec::new()).is_err());
}
