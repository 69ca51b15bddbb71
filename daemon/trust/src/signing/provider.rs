//! Sigstore's cryptography, done by ring, so that the program holds one library of it and not two.

use p256::ecdsa::signature::hazmat::PrehashVerifier;
use ring::digest;
use ring::signature::{self as schemes, UnparsedPublicKey, VerificationAlgorithm};
use sigstore_crypto::{CryptoProvider, Error, HashContext, Result, SigningScheme};
use sigstore_types::HashAlgorithm;

#[derive(Debug)]
struct Ring;

struct Hash(digest::Context);

/// Comes before any use of Sigstore's crates.
pub fn use_ring() {
    let _ = sigstore_crypto::install_default_provider(&Ring);
}

impl HashContext for Hash {
    fn update(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    fn finalize(self: Box<Self>) -> Vec<u8> {
        self.0.finish().as_ref().into()
    }
}

impl CryptoProvider for Ring {
    fn hash(&self, algorithm: HashAlgorithm) -> Result<Box<dyn HashContext>> {
        Ok(Box::new(Hash(digest::Context::new(match algorithm {
            HashAlgorithm::Sha2256 => &digest::SHA256,
            HashAlgorithm::Sha2384 => &digest::SHA384,
            HashAlgorithm::Sha2512 => &digest::SHA512,
            other => return Err(Error::UnsupportedAlgorithm(format!("{other:?}"))),
        }))))
    }

    fn verify_raw(
        &self,
        scheme: SigningScheme,
        key: &[u8],
        data: &[u8],
        signature: &[u8],
    ) -> Result<()> {
        let algorithm: &dyn VerificationAlgorithm = match scheme {
            SigningScheme::EcdsaP256Sha256 => &schemes::ECDSA_P256_SHA256_ASN1,
            SigningScheme::EcdsaP256Sha384 => &schemes::ECDSA_P256_SHA384_ASN1,
            SigningScheme::EcdsaP384Sha256 => &schemes::ECDSA_P384_SHA256_ASN1,
            SigningScheme::EcdsaP384Sha384 => &schemes::ECDSA_P384_SHA384_ASN1,
            SigningScheme::Ed25519 => &schemes::ED25519,
            SigningScheme::RsaPssSha256 => &schemes::RSA_PSS_2048_8192_SHA256,
            SigningScheme::RsaPssSha384 => &schemes::RSA_PSS_2048_8192_SHA384,
            SigningScheme::RsaPssSha512 => &schemes::RSA_PSS_2048_8192_SHA512,
            SigningScheme::RsaPkcs1Sha256 => &schemes::RSA_PKCS1_2048_8192_SHA256,
            SigningScheme::RsaPkcs1Sha384 => &schemes::RSA_PKCS1_2048_8192_SHA384,
            SigningScheme::RsaPkcs1Sha512 => &schemes::RSA_PKCS1_2048_8192_SHA512,
            other => return Err(Error::UnsupportedAlgorithm(other.name().into())),
        };
        UnparsedPublicKey::new(algorithm, key)
            .verify(data, signature)
            .map_err(|_| Error::SignatureInvalid { scheme })
    }

    /// ring takes no bare digest.
    fn verify_prehashed(
        &self,
        scheme: SigningScheme,
        key: &[u8],
        digest: &[u8],
        signature: &[u8],
    ) -> Result<()> {
        if scheme != SigningScheme::EcdsaP256Sha256 {
            return Err(Error::UnsupportedAlgorithm(scheme.name().into()));
        }
        let key = p256::ecdsa::VerifyingKey::from_sec1_bytes(key)
            .map_err(|_| Error::SignatureInvalid { scheme })?;
        let signature = p256::ecdsa::Signature::from_der(signature)
            .map_err(|_| Error::SignatureInvalid { scheme })?;
        key.verify_prehash(digest, &signature).map_err(|_| Error::SignatureInvalid { scheme })
    }
}

#[cfg(test)]
mod tests {
    use ring::rand::SystemRandom;
    use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING as P256, EcdsaKeyPair, KeyPair};

    use super::*;

    #[test]
    fn a_signature_of_a_digest_holds_only_under_its_own_scheme() {
        let random = SystemRandom::new();
        let secret = EcdsaKeyPair::generate_pkcs8(&P256, &random).unwrap();
        let pair = EcdsaKeyPair::from_pkcs8(&P256, secret.as_ref(), &random).unwrap();
        let (key, signature) = (pair.public_key(), pair.sign(&random, b"a").unwrap());
        let digest = digest::digest(&digest::SHA256, b"a");
        let holds = |scheme| {
            Ring.verify_prehashed(scheme, key.as_ref(), digest.as_ref(), signature.as_ref()).is_ok()
        };
        let schemes = [SigningScheme::EcdsaP256Sha256, SigningScheme::EcdsaP256Sha384];
        assert_eq!(schemes.map(holds), [true, false]);
    }
}
