//! What the targets share.

use serde_json::value::RawValue;

/// Cuts a stream into chunks of 1 to 32 bytes, at places that change with its content.
pub fn chunks(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut state = bytes.iter().fold(0, |sum: u8, byte| sum.wrapping_add(*byte));
    std::iter::from_fn(move || {
        state = state.wrapping_mul(29).wrapping_add(*bytes.first()?);
        bytes.split_off(..bytes.len().min(1 + usize::from(state >> 3)))
    })
}

/// The first `N` parts of a text, apart by NULs. Those that it lacks are empty.
pub fn fields<const N: usize>(text: &str) -> [&str; N] {
    let mut parts = text.split('\0');
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}

pub fn is_json(text: &str) -> bool {
    serde_json::from_str::<&RawValue>(text).is_ok()
}

/// The folder that `run` makes for a target's files, and removes.
pub fn scratch_folder() -> std::path::PathBuf {
    std::env::var_os("MCPCTL_HOME").expect("MCPCTL_HOME should name an empty folder").into()
}
