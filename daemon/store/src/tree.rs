//! The digest of a file or folder: every name, link target, execute bit and byte in it.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use mcpctl_trust::{Digest, Hasher};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::in_parallel;

const MAX_THREADS: usize = 8;
const MAX_FILES: usize = 500_000;
/// A file changed this recently could change again without getting a new ctime.
const CLOCK_GRAIN: Duration = Duration::from_secs(2);

/// Device, inode, size and ctime. Unlike the mtime, no program can set the ctime back.
type Stamp = (u64, u64, u64, i64, i64);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub version: u32,
    pub files: BTreeMap<String, (Digest, Option<Stamp>)>,
}

impl Manifest {
    pub const VERSION: u32 = 1;

    /// Takes the digests of files whose stamp is still that in `known`, and reads the others.
    pub fn scan(
        root: &Path,
        except: &[PathBuf],
        known: Option<&Manifest>,
    ) -> io::Result<(Digest, Self)> {
        let settled =
            (SystemTime::now() - CLOCK_GRAIN).duration_since(UNIX_EPOCH).unwrap_or_default();
        let mut found = Vec::new();
        let walk = WalkDir::new(root).follow_root_links(false).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| !except.iter().any(|path| path == entry.path())) {
            let entry = entry?;
            if found.len() == MAX_FILES {
                return Err(io::Error::other(format!(
                    "{} has more than {MAX_FILES} files",
                    root.display()
                )));
            }
            found.extend((!entry.file_type().is_dir()).then(|| entry.into_path()));
        }
        let examine = |path: &PathBuf| {
            let status = fs_err::symlink_metadata(path)?;
            let stamp =
                (status.dev(), status.ino(), status.size(), status.ctime(), status.ctime_nsec());
            let name = path.strip_prefix(root).unwrap_or(path).as_os_str().to_owned();
            let digest = match known.and_then(|known| known.files.get(&*name.to_string_lossy())) {
                Some((digest, seen)) if *seen == Some(stamp) => *digest,
                _ => digest_of(path, &status)?,
            };
            io::Result::Ok((
                name,
                digest,
                (status.ctime() < settled.as_secs() as i64).then_some(stamp),
            ))
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let (mut tree, mut files) = (Hasher::default(), BTreeMap::new());
        for examined in in_parallel(&found, cores.min(MAX_THREADS), examine) {
            let (name, digest, stamp) = examined?;
            tree.field(name.as_bytes()).field(digest);
            files.insert(name.to_string_lossy().into_owned(), (digest, stamp));
        }
        Ok((tree.finish(), Self { version: Self::VERSION, files }))
    }
}

fn digest_of(path: &Path, status: &Metadata) -> io::Result<Digest> {
    let mut hasher = Hasher::default();
    if status.is_symlink() {
        hasher.field("link").field(fs_err::read_link(path)?.as_os_str().as_bytes());
    } else if status.is_file() {
        hasher.field(if status.mode() & 0o100 == 0 { "file" } else { "program" });
        io::copy(
            &mut io::BufReader::with_capacity(64 << 10, fs_err::File::open(path)?),
            &mut hasher,
        )?;
    } else {
        hasher.field("special");
    }
    Ok(hasher.finish())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    /// Locks hold such digests, so a change to this one would stop every installed server.
    #[test]
    fn a_folder_has_the_digest_that_locks_were_written_with() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| folder.path().join(name);
        fs::create_dir_all(at("a/empty")).unwrap();
        for name in ["a/b", "a.b", "a-b", "Z", "é", "run", "left out"] {
            fs::write(at(name), name).unwrap();
        }
        fs::set_permissions(at("run"), PermissionsExt::from_mode(0o755)).unwrap();
        symlink("a/b", at("link")).unwrap();
        let (digest, _) = Manifest::scan(folder.path(), &[at("left out")], None).unwrap();
        assert_eq!(
            digest.to_string(),
            "bdeb24ab805ca0dbab3a82c9e4903e90cb5bdeb89c8f98f1778a9282e8bf7a8b"
        );
    }
}
