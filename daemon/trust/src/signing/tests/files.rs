//! Signatures of a file that holds `code`, made by minisign and ssh-keygen with throwaway keys.

use serde_json::json;
use sigstore_crypto::VerificationKey;
use sigstore_types::{DerPublicKey, SignatureBytes};

use super::registry::sign;
use crate::signing::*;
use crate::{Digest, Launch, Upgrade};

const MINISIGN_KEYS: [&str; 2] = [
    "RWQapu/OrPK7slJeaQK+q2p9QkO5eqe9euSPaP3h7Xt1JtGMcgxq55Xt",
    "RWSEGfOmhsgpf89dE+sGtBGIJq9Hv6e96ByFMcHyV/+Tzg6ZJxeymI/m",
];
const MINISIG: &str = "untrusted comment: c
RUQapu/OrPK7sn0i3tDEjlD79dHOV3Eu8EDKdd9v6KcC5L0q1NKhl4OqzbJ9P7jAPYUe5IGVGKje0EcJInin5enTWq3aluqaJQ4=
trusted comment: ends in a space\x20
Iv0leYD4sqqWv+4GVVQtp2rX9dRkfpG3aD3a5JND/QzGl/p5ucdWupvG4b/vOgVpPA6oxbL1SgBRBSnxLoPlBg==";
const SSH_KEYS: [&str; 2] = [
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIDV8W65+nro7K0ySHeKsY5uu9BnVUTD/Ir5VpiMonh+g",
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHj8z7VvPK4TVxYTikHgmSP+UDy0i6fX5n1gZR/22WnI",
];
const SSH_FOR_FILE: &str = "-----BEGIN SSH SIGNATURE-----
U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgNXxbrn6eujsrTJId4qxjm670Gd
VRMP8ivlWmIyieH6AAAAAEZmlsZQAAAAAAAAAGc2hhNTEyAAAAUwAAAAtzc2gtZWQyNTUx
OQAAAECBSyK4+jpFYkqTZg5onDjoA8ykJpELLnWBz/3lOtveQYycMuZdZ0ot/hS223RAhN
B/6LOhwXI1Nbse+JivjUgE
-----END SSH SIGNATURE-----";
const SSH_FOR_GIT: &str = "-----BEGIN SSH SIGNATURE-----
U1NIU0lHAAAAAQAAADMAAAALc3NoLWVkMjU1MTkAAAAgNXxbrn6eujsrTJId4qxjm670Gd
VRMP8ivlWmIyieH6AAAAADZ2l0AAAAAAAAAAZzaGE1MTIAAABTAAAAC3NzaC1lZDI1NTE5
AAAAQLhRyuw9Z9PZNNZp2GeILFGBuGD2leLNmW8TRKIJE2kh7yfGLnFVgpRuvv02i+wGAp
fb9zG2slZ3maEo7e394Ac=
-----END SSH SIGNATURE-----";

fn signature(key: &str, text: &str) -> Signature {
    Signature::new(SigningKey::Public(key.into()), text).unwrap()
}

fn verify(key: &str, text: &str, file: &str) -> Result<(), SignatureError> {
    signature(key, text).verify(file.as_bytes(), || panic!("a key needs no roots"))
}

#[test]
fn a_signature_holds_only_for_its_file_and_key() {
    let [[own, signed], [other, _]] = ["code"; 2].map(sign);
    let cosign_keys = [own, other].map(|key| {
        format!(
            "-----BEGIN PUBLIC KEY-----\n{}\n{}\n-----END PUBLIC KEY-----\n",
            &key[..64],
            &key[64..]
        )
    });
    let bundle = json!({
        "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
        "verificationMaterial": {"publicKey": {"hint": ""}},
        "messageSignature": {"signature": signed},
    });
    for ([own, other], text, signer) in [
        (MINISIGN_KEYS, MINISIG, "minisign key B2BBF2ACCEEFA61A"),
        (SSH_KEYS, SSH_FOR_FILE, "OpenSSH key SHA256:NEdjI5TkuizvRNDagqn8g3ChPSk9n+2pmIQap4IjfoI"),
        (cosign_keys.each_ref().map(String::as_str), &bundle.to_string(), "cosign key "),
    ] {
        verify(own, text, "code").unwrap();
        assert!(signature(own, text).signer().starts_with(signer), "{signer}");
        assert!(matches!(verify(own, text, "coda"), Err(SignatureError::Mismatch)), "{signer}");
        assert!(verify(other, text, "code").is_err(), "{signer}");
        assert_ne!(signature(own, text).signer(), signature(other, text).signer());
    }
    for ([_, other], text) in [(MINISIGN_KEYS, MINISIG), (SSH_KEYS, SSH_FOR_FILE)] {
        assert!(matches!(verify(other, text, "code"), Err(SignatureError::OtherKey)), "{other}");
    }
    assert!(matches!(
        verify(SSH_KEYS[0], SSH_FOR_GIT, "code"),
        Err(SignatureError::OtherSubject(_))
    ));
}

/// An altered keyless bundle is also refused by its log entry, which would hide a fault in this check.
#[test]
fn a_signature_of_a_digest_holds_only_for_its_digest_and_key() {
    use_ring();
    let [[own, signed], [other, _]] = ["code"; 2].map(sign);
    let holds = |key: &str, file: &str| {
        let key = VerificationKey::from_spki(&DerPublicKey::from_base64(key).unwrap()).unwrap();
        let signature = SignatureBytes::from_base64(&signed).unwrap();
        key.verify_prehashed(Digest::of(file).as_ref(), &signature).is_ok()
    };
    assert!(holds(&own, "code"));
    assert!(!holds(&own, "coda") && !holds(&other, "code"));
}

#[test]
fn a_key_must_be_of_its_signatures_kind() {
    let keyless = SigningKey::Keyless { identity: "a".into(), issuer: "b".into() };
    let [ssh, minisign] = [SSH_KEYS[0], MINISIGN_KEYS[0]].map(|key| SigningKey::Public(key.into()));
    for (key, text) in [(keyless, MINISIG), (ssh, MINISIG), (minisign, SSH_FOR_FILE)] {
        assert!(matches!(Signature::new(key, text), Err(SignatureError::Key(_))));
    }
}

#[test]
fn another_key_is_a_change_of_signer_and_another_comment_is_not() {
    let launch = |key: &str, text: &str| Launch {
        signature: Some(signature(key, text)),
        ..Launch::default()
    };
    let (minisign, ssh) = (launch(MINISIGN_KEYS[0], MINISIG), launch(SSH_KEYS[0], SSH_FOR_FILE));
    let unsigned = Launch::default();
    assert_eq!([ssh.level(), unsigned.level()], [Level::Signed, Level::Unsigned]);
    let commented = format!("\u{feff}untrusted comment: a\r\n{} \r\n\r\n", MINISIGN_KEYS[0]);
    for (old, new, token) in [
        (&minisign, &launch(&commented, MINISIG), None),
        (&ssh, &launch(&format!("{} me", SSH_KEYS[0]), SSH_FOR_FILE), None),
        (&ssh, &launch(SSH_KEYS[0], &SSH_FOR_FILE.replace('\n', " \n")), None),
        (&unsigned, &minisign, None),
        (&minisign, &unsigned, Some("none")),
    ] {
        assert_eq!(Upgrade::between(old, new).map(|upgrade| upgrade.token(new)).as_deref(), token);
    }
}

#[test]
fn a_token_accepts_one_key_and_no_other_of_its_id() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let mut bytes = BASE64_STANDARD.decode(MINISIGN_KEYS[1]).unwrap();
    bytes[20] ^= 1;
    let keys = [MINISIGN_KEYS[0], MINISIGN_KEYS[1], &BASE64_STANDARD.encode(bytes)];
    for tree in [vec![], vec![Member::default()]] {
        let [old, new, posing] = keys.map(|key| Launch {
            signature: Some(signature(key, MINISIG)),
            tree: tree.clone(),
            ..Launch::default()
        });
        assert_eq!(new.signer(), posing.signer());
        let token = |new| Upgrade::between(&old, new).unwrap().token(new);
        assert_ne!(token(&new), token(&posing));
    }
}
