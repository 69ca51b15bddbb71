//! The flags that name a signature, for `add` and `import`.

use std::path::PathBuf;

use mcpctl_store::paths;
use mcpctl_trust::SignatureFiles;

use crate::context::Context;
use crate::failure::Outcome;

#[derive(clap::Args)]
#[command(next_help_heading = "Signature")]
pub struct SignatureFlags {
    /// A minisign or OpenSSH signature, or a cosign bundle
    #[arg(long, value_name = "FILE", requires = "signer")]
    signature: Option<PathBuf>,
    /// The public key that it must be from
    #[arg(long, value_name = "PUBKEY_FILE", requires = "signature", group = "signer")]
    key: Option<PathBuf>,
    /// For a keyless cosign bundle: the address or workflow that it must be from
    #[arg(long, requires_all = ["signature", "issuer"], group = "signer")]
    identity: Option<String>,
    /// Who vouches for that identity
    #[arg(long, value_name = "URL", requires = "identity")]
    issuer: Option<String>,
}

impl SignatureFlags {
    pub fn files(&self, context: &Context) -> Outcome<Option<SignatureFiles>> {
        let absolute = |path: &Option<PathBuf>| {
            path.as_ref().map(|path| paths::absolute(path, &context.folders.home)).transpose()
        };
        let (key, identity, issuer) =
            (absolute(&self.key)?, self.identity.clone(), self.issuer.clone());
        Ok(absolute(&self.signature)?.map(|file| SignatureFiles { file, key, identity, issuer }))
    }
}
