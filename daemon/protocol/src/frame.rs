use std::mem;
use std::sync::Arc;

use crate::{RpcError, Skim};

pub const MAX_MESSAGE: usize = 64 << 20;

const FIRST_SIZE: usize = 16 << 10;
/// Room is zeroed, and so takes memory, only just before it is filled.
const LARGEST_STEP: usize = 512 << 10;
/// A buffer that has grown is given back once it has not been needed for this long.
pub const SETTLE: std::time::Duration = std::time::Duration::from_millis(500);

/// Whether to give a buffer back without waiting: short messages that never pause must not keep it.
pub fn is_oversized(size: usize, last_used: usize) -> bool {
    size > (16 << 20).max(4 * last_used)
}

pub enum Frame<'a> {
    Line(&'a str),
    NotText(&'a [u8]),
    TooLong(Skim),
}

impl<'a> Frame<'a> {
    /// Its text, or else what can be told of it and the error that its sender is owed.
    pub fn text(self) -> Result<&'a str, Box<(Skim, RpcError)>> {
        match self {
            Frame::Line(line) => Ok(line),
            Frame::NotText(bytes) => Err((Skim::of(bytes), RpcError::not_text()).into()),
            Frame::TooLong(skim) => Err((skim, RpcError::too_long()).into()),
        }
    }
}

/// Cuts a byte stream into lines. Read into `space`, call `filled`, then take every frame.
#[derive(Default)]
pub struct Framer {
    buffer: Arc<Vec<u8>>,
    start: usize,
    searched: usize,
    end: usize,
    /// Set while the rest of an overlong line is being dropped.
    overlong: Option<Skim>,
    /// Room above the limit, for the envelope that mcpctl itself adds.
    slack: usize,
}

impl Framer {
    /// For what the daemon sends, which may be a longest message in a longer envelope.
    pub fn from_daemon() -> Self {
        Self { slack: MAX_MESSAGE, ..Self::default() }
    }

    pub fn space(&mut self) -> &mut [u8] {
        if self.is_lent() {
            self.buffer = self.buffer[self.start..self.end].to_vec().into();
        } else if self.start > 0 {
            if self.start == self.end && is_oversized(self.buffer.len(), self.end) {
                self.shrink();
            }
            Arc::make_mut(&mut self.buffer).copy_within(self.start..self.end, 0);
        }
        (self.searched, self.end) = (self.searched - self.start, self.end - self.start);
        self.start = 0;
        let buffer = Arc::make_mut(&mut self.buffer);
        if buffer.len() - self.end < FIRST_SIZE / 2 {
            let step = buffer.len().clamp(FIRST_SIZE, LARGEST_STEP);
            buffer.resize(buffer.len() + step, 0);
        }
        &mut buffer[self.end..]
    }

    /// What the frames lie in. It stays as it is for whoever holds it.
    pub fn buffer(&self) -> &Arc<Vec<u8>> {
        &self.buffer
    }

    pub fn is_lent(&self) -> bool {
        Arc::strong_count(&self.buffer) > 1
    }

    /// How much has come that is in no frame yet.
    pub fn unfinished(&self) -> usize {
        self.end - self.start
    }

    pub fn can_shrink(&self) -> bool {
        self.start == self.end && self.buffer.len() > FIRST_SIZE
    }

    pub fn shrink(&mut self) {
        if self.can_shrink() {
            (self.buffer, self.start, self.searched, self.end) = Default::default();
        }
    }

    pub fn filled(&mut self, count: usize) {
        let mut fresh = &mut Arc::make_mut(&mut self.buffer)[self.end..][..count];
        // To JSON it is a space, but readers in text mode would split the line there.
        while let Some(at) = memchr::memchr(b'\r', fresh) {
            fresh = &mut fresh[at..];
            fresh[0] = b' ';
        }
        self.end += count;
    }

    /// At the end of the stream, a last line needs no line break.
    pub fn finish(&mut self) {
        self.space()[0] = b'\n';
        self.filled(1);
    }

    pub fn next_frame(&mut self) -> Option<Frame<'_>> {
        let line = loop {
            let found = memchr::memchr(b'\n', &self.buffer[self.searched..self.end]);
            self.searched = found.map_or(self.end, |offset| self.searched + offset);
            if self.overlong.is_some() || self.searched - self.start > MAX_MESSAGE + self.slack {
                let dropped = mem::replace(&mut self.start, self.searched)..self.searched;
                self.overlong.get_or_insert_default().feed(&self.buffer[dropped]);
            }
            found?;
            let line = self.start..self.searched;
            self.searched += 1;
            self.start = self.searched;
            if let Some(skim) = self.overlong.take() {
                return Some(Frame::TooLong(skim));
            }
            if !self.buffer[line.clone()].trim_ascii().is_empty() {
                break line;
            }
        };
        let line = &self.buffer[line];
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        Some(simdutf8::basic::from_utf8(line).map_or(Frame::NotText(line), Frame::Line))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use proptest::prelude::*;

    use super::*;

    fn frames(mut input: &[u8], chunk: usize) -> Vec<String> {
        let (mut framer, mut seen) = (Framer::default(), Vec::new());
        while !input.is_empty() {
            let count = (&mut input).take(chunk as u64).read(framer.space()).unwrap();
            framer.filled(count);
            while let Some(frame) = framer.next_frame() {
                seen.push(match frame {
                    Frame::Line(line) => line.to_owned(),
                    Frame::NotText(_) => "not text".to_owned(),
                    Frame::TooLong(skim) => format!("too long: {}", skim.response_id().unwrap()),
                });
            }
        }
        seen
    }

    #[test]
    fn the_stream_goes_on_after_a_bad_line() {
        let long = format!("{{\"result\":\"{}\",\"id\":7}}\n", "x".repeat(MAX_MESSAGE));
        let input = [b"\xff\n\r\n", long.as_bytes(), b"a\rb\r\n"].concat();
        assert_eq!(frames(&input, 1 << 20), ["not text", "too long: 7", "a b "]);
    }

    #[test]
    fn a_huge_buffer_lasts_until_a_short_line_comes() {
        let mut framer = Framer::default();
        let mut room_after = |length: usize| {
            let line = "x".repeat(length) + "\n";
            let mut input = line.as_bytes();
            while framer.next_frame().is_none() {
                let count = input.read(framer.space()).unwrap();
                framer.filled(count);
            }
            framer.space().len()
        };
        assert!(room_after(20 << 20) > 20 << 20);
        assert!(room_after(10 << 20) > 20 << 20);
        assert_eq!(room_after(100), FIRST_SIZE);
    }

    #[test]
    fn a_lent_buffer_keeps_its_bytes() {
        let mut framer = Framer::default();
        let mut feed = |text: &str| {
            let count = text.as_bytes().read(framer.space()).unwrap();
            framer.filled(count);
            let line = framer.next_frame().unwrap().text().ok().unwrap().to_owned();
            (line, framer.buffer().clone())
        };
        let (first, lent) = feed("one\ntw");
        assert_eq!([first, feed("o\r\n").0], ["one", "two "]);
        assert!(lent.starts_with(b"one\ntw\0"));
    }

    proptest! {
        #[test]
        fn chunking_does_not_matter(lines in prop::collection::vec("[a-zé]{1,9000}", 0..5), chunk in 1..20000usize) {
            let input: String = lines.iter().map(|line| format!("{line}\n")).collect();
            prop_assert_eq!(frames(input.as_bytes(), chunk), lines);
        }
    }
}
