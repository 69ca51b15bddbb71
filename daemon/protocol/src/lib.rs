//! MCP of both eras, read and rewritten as raw JSON. No I/O.
//!
//! No payload becomes a tree. A message is split into members that borrow from its line, the few
//! that mcpctl owns are replaced, and the rest is copied out as it came.

pub mod caller;
pub mod compose;
pub mod confirmation;
mod error;
mod frame;
pub mod greeting;
mod message;
pub mod names;
mod object;
pub mod question;
mod revision;
pub mod roots;
mod skim;
pub mod tasks;
pub mod translate;
pub mod uri;
mod value;

pub use error::{RpcError, code};
pub use frame::{Frame, Framer, MAX_MESSAGE, SETTLE, is_oversized};
pub use message::{Composed, MAX_BATCH, Message, Outcome, batch, reply_id};
pub use object::{JsonError, Object, items, quote, unquote};
pub use revision::{Era, Revision};
pub use skim::Skim;

/// The member of a request's params that HTTP repeats in `Mcp-Name`.
pub fn named_by(method: &str) -> Option<&'static str> {
    match method {
        "tools/call" | "prompts/get" => Some("name"),
        "resources/read" => Some("uri"),
        "tasks/get" | "tasks/update" | "tasks/cancel" => Some("taskId"),
        _ => None,
    }
}

/// The reserved keys of `_meta`.
pub mod meta {
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
    pub const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";
    pub const PROGRESS_TOKEN: &str = "progressToken";
}
