use std::io;

use mcpctl_trust::Destination;
use mcpctl_trust::signing::SignatureError;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] mcpctl_store::Error),
    #[error(transparent)]
    Sandbox(#[from] mcpctl_sandbox::Error),
    /// The command line, or what it leads to, is refused. The text says why.
    #[error("{0}")]
    Usage(String),
    #[error("cannot find the program `{0}`")]
    NotFound(String),
    #[error("`{tool}` failed")]
    Tool { tool: String, output: String },
    #[error("bad signature for {subject}: {cause}")]
    Signature { subject: String, cause: SignatureError },
    /// It must not pass for "unsigned".
    #[error("cannot get {what}: {cause}")]
    Network { what: String, cause: String },
    #[error("the build of {subject} failed in the sandbox: {cause}")]
    Build { subject: String, cause: String, output: String, refused: Vec<Destination> },
    #[error("{0} cannot be installed without building it")]
    Unbuilt(String),
    #[error("the policy requires a signature, and it has none")]
    Unsigned,
}

impl Error {
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Error::Usage(message.into())
    }
}
