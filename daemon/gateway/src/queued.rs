//! Lines on their way out. The long part of a message is not copied: it stays where it was read.

use std::cell::RefCell;
use std::fmt::{self, Display, Write};
use std::sync::Arc;

use hyper::body::Bytes;

/// Below this, a copy costs less than a write of its own.
const WORTH_A_LOAN: usize = 256 << 10;
/// JSON text cannot hold it.
const PLACEHOLDER: u8 = 0;

thread_local! {
    /// Held here, since a message reaches its outbox as borrowed text, through all of the router.
    static ON_OFFER: RefCell<Option<Bytes>> = const { RefCell::new(None) };
}

/// While this lasts, what is queued may keep a buffer in place of a copy from it.
#[must_use]
pub struct Lending {
    outer: Option<Bytes>,
}

impl Lending {
    pub fn of(buffer: &Arc<impl AsRef<[u8]> + Send + Sync + 'static>) -> Self {
        let is_long = (**buffer).as_ref().len() >= WORTH_A_LOAN;
        let offer = is_long.then(|| Bytes::from_owner(Loan(buffer.clone())));
        Self { outer: ON_OFFER.replace(offer) }
    }
}

impl Drop for Lending {
    fn drop(&mut self) {
        ON_OFFER.set(self.outer.take());
    }
}

struct Loan<T>(Arc<T>);

impl<T: AsRef<[u8]>> AsRef<[u8]> for Loan<T> {
    fn as_ref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}

/// Only for a part that fills much of the buffer, since the backlog counts the part alone.
fn borrow(part: &[u8]) -> Option<Bytes> {
    let is_worth = |buffer: &&Bytes| {
        buffer.as_ptr_range().contains(&part.as_ptr()) && 3 * part.len() > buffer.len()
    };
    ON_OFFER.with_borrow(|offer| Some(offer.as_ref().filter(is_worth)?.slice_ref(part)))
}

#[derive(Default)]
pub struct Queued {
    /// With a placeholder for each loan.
    pub text: String,
    loans: Vec<Bytes>,
    bytes: usize,
}

impl From<String> for Queued {
    fn from(text: String) -> Self {
        Self { bytes: text.len(), text, loans: Vec::new() }
    }
}

impl Queued {
    /// Adds nothing and returns false if the line is longer than `max_bytes`.
    pub fn push(&mut self, max_bytes: usize, line: impl Display) -> bool {
        let (text, loans, bytes) = (self.text.len(), self.loans.len(), self.bytes);
        let _ = writeln!(self, "{line}");
        let fits = self.bytes - bytes <= max_bytes;
        if !fits {
            self.text.truncate(text);
            self.loans.truncate(loans);
            self.bytes = bytes;
        }
        fits
    }

    /// As they were queued, with the loans.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn has_loans(&self) -> bool {
        !self.loans.is_empty()
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.loans.clear();
        self.bytes = 0;
    }

    pub fn into_pieces(self) -> Vec<Bytes> {
        let (mut text, mut pieces) = (Bytes::from(self.text), Vec::new());
        for loan in self.loans {
            let at = memchr::memchr(PLACEHOLDER, &text).expect("each loan has its place");
            pieces.extend([text.slice(..at), loan]);
            text = text.slice(at + 1..);
        }
        pieces.push(text);
        pieces
    }

    pub fn into_string(self) -> String {
        if !self.has_loans() {
            return self.text;
        }
        String::from_utf8(self.into_pieces().concat()).expect("it was written as text")
    }
}

impl Write for Queued {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        self.bytes += part.len();
        if part.len() >= WORTH_A_LOAN
            && let Some(loan) = borrow(part.as_bytes())
        {
            self.loans.push(loan);
            self.text.push(PLACEHOLDER.into());
        } else {
            self.text.push_str(part);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bulk_of_the_offered_buffer_goes_uncopied() {
        let buffer = Arc::new(Vec::from_iter((b'a'..=b'z').cycle().take(8 * WORTH_A_LOAN)));
        let text = str::from_utf8(&buffer).unwrap();
        let elsewhere = text.to_owned();
        let (mut queued, mut expected) = (Queued::default(), String::new());
        let mut holders_after = |part: &str, max_bytes| {
            let lending = Lending::of(&buffer);
            drop(Lending::of(&Arc::new(elsewhere.clone())));
            if queued.push(max_bytes, format_args!("[{part}]")) {
                expected += &format!("[{part}]\n");
            }
            drop(lending);
            Arc::strong_count(&buffer) - 1
        };
        assert_eq!(holders_after(&elsewhere, usize::MAX), 0);
        assert_eq!(holders_after(&text[..WORTH_A_LOAN], usize::MAX), 0);
        assert_eq!(holders_after(&text[1..], usize::MAX), 1);
        assert_eq!(holders_after(text, text.len()), 1);
        assert_eq!(holders_after(&text[2..], usize::MAX), 2);
        assert_eq!(queued.bytes(), expected.len());
        assert!(queued.into_string() == expected);
        assert_eq!(Arc::strong_count(&buffer), 1);
    }
}
