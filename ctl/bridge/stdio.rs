//! The host's two descriptors, which may be pipes or sockets, and need not block.

use std::fs::File;
use std::io::{self, IoSlice, Read, Write};
use std::os::fd::AsFd;
use std::time::Instant;

use mcpctl_gateway::{Rush, Width};
use mcpctl_protocol::{Framer, SETTLE};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

pub struct Output {
    file: File,
    width: Width,
}

impl Output {
    pub fn new(file: File) -> Self {
        Self { file, width: Width::default() }
    }

    /// Ends the program if the host has gone.
    pub fn write<const N: usize>(&mut self, parts: [&str; N]) {
        self.width.fit(&self.file, parts.iter().map(|part| part.len()).sum());
        let mut slices = parts.map(|part| IoSlice::new(part.as_bytes()));
        let mut rest = &mut slices[..];
        while rest.iter().any(|slice| !slice.is_empty()) {
            match when_ready(&mut self.file, PollFlags::POLLOUT, |file| file.write_vectored(rest)) {
                Ok(count) => IoSlice::advance_slices(&mut rest, count),
                Err(_) => std::process::exit(0),
            }
        }
    }

    pub fn can_narrow(&self) -> bool {
        self.width.can_narrow()
    }

    pub fn narrow(&mut self) {
        self.width.narrow(&self.file);
    }
}

/// Reads once. If grown buffers go unused for a while before that, they are given back, with `shrink`.
/// False at the end.
pub fn fill(
    framer: &mut Framer,
    rush: &mut Rush,
    source: &mut (impl Read + AsFd),
    can_narrow: bool,
    shrink: impl FnOnce(),
) -> bool {
    let is_ready =
        |patience| poll(&mut [PollFd::new(source.as_fd(), PollFlags::POLLIN)], patience) != Ok(0);
    while rush.linger() && !is_ready(PollTimeout::ZERO) {}
    let patience = PollTimeout::try_from(SETTLE).unwrap_or(PollTimeout::NONE);
    if (framer.can_shrink() || can_narrow) && !is_ready(patience) {
        framer.shrink();
        shrink();
        mcpctl_sandbox::release_memory();
    }
    let count =
        when_ready(source, PollFlags::POLLIN, |source| source.read(framer.space())).unwrap_or(0);
    rush.note(Instant::now());
    framer.filled(count);
    count > 0
}

fn when_ready<F: AsFd, T>(
    file: &mut F,
    event: PollFlags,
    mut operation: impl FnMut(&mut F) -> io::Result<T>,
) -> io::Result<T> {
    loop {
        match operation(file) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                let _ = poll(&mut [PollFd::new(file.as_fd(), event)], PollTimeout::NONE);
            }
            other => return other,
        }
    }
}
