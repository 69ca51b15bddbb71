use mcpctl_protocol::MAX_MESSAGE;
use mcpctl_store::logins::Challenge;
use mcpctl_trust::ServerName;

/// It displays only mcpctl's own words, so hosts may see it.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{fault}")]
pub struct Error {
    pub fault: Fault,
    /// For the user alone, since a server may have chosen it.
    pub detail: String,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("it cannot be reached")]
    Unreachable,
    #[error("the connection broke before it answered")]
    Cut,
    #[error("it answered with HTTP status {0}")]
    Status(u16),
    #[error("its reply held no answer in MCP")]
    NoAnswer,
    #[error("it sent a message longer than the limit of {} MiB", MAX_MESSAGE >> 20)]
    TooLong,
    #[error("it sent mcpctl on to another origin")]
    Redirect,
    #[error("it named an address that mcpctl does not connect to")]
    Address,
    #[error("it has ended the session")]
    SessionEnded,
    #[error("it ended the session before it answered")]
    SessionCut,
    #[error("it has too many calls waiting")]
    Busy,
    #[error("it needs a login")]
    Login(Box<Challenge>),
    #[error("it needs a login with wider access")]
    Scope(Box<Challenge>),
    #[error("it refused the credentials in its Authorization header")]
    Credentials,
    #[error("{0}")]
    Other(String),
}

impl Fault {
    pub(crate) fn because(self, detail: impl ToString) -> Error {
        Error { fault: self, detail: detail.to_string() }
    }
}

impl Error {
    pub(crate) fn other(what: impl ToString) -> Self {
        Fault::Other(what.to_string()).into()
    }

    pub(crate) fn because(self, detail: impl ToString) -> Self {
        self.fault.because(detail)
    }

    /// What a login must satisfy, if one would help.
    pub fn challenge(&self) -> Option<&Challenge> {
        match &self.fault {
            Fault::Login(challenge) | Fault::Scope(challenge) => Some(challenge),
            _ => None,
        }
    }

    /// Whether the server may have acted on the request all the same.
    pub fn may_have_run(&self) -> bool {
        matches!(
            self.fault,
            Fault::Cut
                | Fault::SessionCut
                | Fault::NoAnswer
                | Fault::TooLong
                | Fault::Status(500..)
        )
    }

    /// Whether only a new connection can go on.
    pub(crate) fn is_fatal(&self) -> bool {
        matches!(self.fault, Fault::Unreachable | Fault::SessionEnded | Fault::SessionCut)
    }

    /// Whether the same request may succeed later.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(
            self.fault,
            Fault::Unreachable | Fault::Cut | Fault::Status(409 | 429 | 500 | 502..)
        )
    }

    /// A sentence for hosts.
    pub fn advice(&self, name: &ServerName) -> String {
        match self.fault {
            Fault::Login(_) | Fault::Scope(_) => {
                format!("Ask the user to run `mcpctl login {name}`.")
            }
            Fault::Credentials => {
                format!(
                    "Ask the user to renew them with `mcpctl secret set {name} KEY`; `mcpctl secret list {name}` has the keys."
                )
            }
            Fault::SessionEnded | Fault::SessionCut => "The next call starts a new one.".into(),
            _ => format!("See `mcpctl logs {name}`."),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.because("")
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let fault = if error.is_connect() { Fault::Unreachable } else { Fault::Cut };
        // The URL may hold a secret.
        fault.because(crate::client::innermost_cause(&error.without_url()))
    }
}

impl From<mcpctl_store::Error> for Error {
    fn from(error: mcpctl_store::Error) -> Self {
        Self::other(error)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::other(error)
    }
}
