use crate::message::is_id;
use crate::object::is_json;

const MAX_TOKEN: usize = 1100;

/// What can be told of a message that is too long or too broken to parse, in constant memory.
/// Its sender's peer is waiting on the id, which may come last.
#[derive(Debug, Clone, Default)]
pub struct Skim {
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The text of the top-level key or value being read.
    token: Vec<u8>,
    reading_id: bool,
    id: Option<String>,
    has_method: bool,
    has_outcome: bool,
}

impl Skim {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        let mut skim = Self::default();
        skim.feed(bytes.as_ref());
        skim
    }

    pub fn request_id(&self) -> Option<&str> {
        self.id.as_deref().filter(|_| !self.has_outcome)
    }

    pub fn response_id(&self) -> Option<&str> {
        self.id.as_deref().filter(|_| self.has_outcome && !self.has_method)
    }

    pub fn has_method(&self) -> bool {
        self.has_method
    }

    pub(crate) fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' | b'}' | b']' | b':' | b',' => {
                    self.punctuation(byte);
                    continue;
                }
                _ => {}
            }
            if self.depth == 1 && self.token.len() < MAX_TOKEN {
                self.token.push(byte);
            }
        }
    }

    fn punctuation(&mut self, byte: u8) {
        if self.depth == 1 {
            let token = str::from_utf8(self.token.trim_ascii()).unwrap_or_default();
            let key = if byte == b':' { token } else { "" };
            if self.reading_id && is_id(token) && is_json(token) {
                self.id = Some(token.to_owned());
            }
            self.reading_id = key == r#""id""#;
            self.has_method |= key == r#""method""#;
            self.has_outcome |= key == r#""result""# || key == r#""error""#;
            self.token.clear();
        }
        match byte {
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_top_level_id_counts() {
        let skim =
            Skim::of(r#"{"result":{"id":1,"t":"\"id\":2,}","n":NaN},"jsonrpc":"2.0","id": "a,b"}"#);
        assert_eq!((skim.response_id(), skim.request_id()), (Some(r#""a,b""#), None));
        assert_eq!(Skim::of(r#"{"id":3,"level":"info"}"#).response_id(), None);
    }
}
