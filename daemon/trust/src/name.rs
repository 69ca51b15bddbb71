use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MAX_LENGTH: usize = 32;

/// Safe in a file name, and never containing the `__` that ends it in a tool's name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct ServerName(String);

#[derive(Debug, thiserror::Error)]
#[error("a server's name is 1 to {MAX_LENGTH} of a-z, 0-9 and '-', and does not start with '-'")]
pub struct InvalidName;

impl ServerName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for ServerName {
    type Error = InvalidName;

    fn try_from(name: String) -> Result<Self, InvalidName> {
        let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        let valid = (1..=MAX_LENGTH).contains(&name.len())
            && name.bytes().all(allowed)
            && !name.starts_with('-');
        valid.then_some(Self(name)).ok_or(InvalidName)
    }
}

impl FromStr for ServerName {
    type Err = InvalidName;

    fn from_str(name: &str) -> Result<Self, InvalidName> {
        name.to_owned().try_into()
    }
}

impl fmt::Display for ServerName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_no_path_no_option_and_no_tool() {
        for name in ["a", "0-a", &"a".repeat(32)] {
            assert_eq!(name.parse::<ServerName>().unwrap().as_str(), name);
        }
        for name in ["", "..", "a/b", "-a", "a__b", "A", "é", &"a".repeat(33)] {
            assert!(name.parse::<ServerName>().is_err(), "{name}");
            assert!(serde_json::from_value::<ServerName>(name.into()).is_err(), "{name}");
        }
    }
}
