//! The folders that packages are installed into.

use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use mcpctl_trust::signing::Evidence;
use mcpctl_trust::{Code, Launch, Lock};
use walkdir::WalkDir;

use crate::file::children;
use crate::{Folders, Result, Writer, file, paths, random_id};

/// Younger manifests may belong to an `add` that is still waiting for an answer.
const MANIFEST_GRACE: Duration = Duration::from_secs(24 * 3600);

/// A new folder in the store. Dropped without [`Install::keep`], it is removed.
pub struct Install {
    path: PathBuf,
    kept: bool,
    /// Tells the collector that this folder is in use, though no lock names it yet.
    _lock: File,
}

impl Install {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn make_read_only(&self) -> io::Result<()> {
        for entry in WalkDir::new(&self.path) {
            let entry = entry?;
            if entry.file_type().is_file() {
                let mode = entry.metadata()?.mode() & 0o555;
                fs_err::set_permissions(entry.path(), PermissionsExt::from_mode(mode))?;
            }
        }
        Ok(())
    }

    pub fn write_evidence(&self, evidence: &Evidence) -> io::Result<()> {
        file::write_json(&self.path.join(Evidence::FILE), evidence, file::Durability::Cache)
    }

    pub fn keep(mut self) {
        self.kept = true;
    }
}

impl Drop for Install {
    fn drop(&mut self) {
        if !self.kept {
            let _ = file::remove_tree(&self.path);
        }
    }
}

impl Folders {
    pub fn installs(&self) -> PathBuf {
        paths::resolve(&self.data.join("code")).real
    }

    pub fn install_of<'a>(&self, launch: &'a Launch) -> Option<&'a Path> {
        let installs = self.installs();
        launch.code.iter().map(|code| code.path.as_path()).find(|path| path.starts_with(&installs))
    }

    /// For what registries said of files with a known digest. It is checked again at each use.
    pub fn download_cache(&self) -> PathBuf {
        self.state.join("downloads")
    }

    pub fn new_install(&self) -> Result<Install> {
        let _writer = self.writer()?;
        let path = self.installs().join(&random_id()[..12]);
        file::create_folder(&path)?;
        let lock = File::open(&path)?;
        lock.lock()?;
        Ok(Install { path, kept: false, _lock: lock })
    }
}

impl Writer<'_> {
    /// Removes the installs and manifests that no lock names.
    pub fn collect_unused(&self) -> Result<()> {
        let folders = self.folders;
        let mut in_use: Vec<Code> = Vec::new();
        for path in children(&folders.locks())?
            .iter()
            .filter(|path| path.extension().is_some_and(|end| end == "json"))
        {
            // A lock that cannot be read may name any of them.
            let Ok(lock) = file::read_json::<Lock>(path, Lock::VERSION) else { return Ok(()) };
            in_use.extend(
                lock.iter().flat_map(Lock::launches).flat_map(|launch| launch.code.clone()),
            );
        }
        for path in children(&folders.installs())? {
            if !in_use.iter().any(|code| code.path == path) && File::open(&path)?.try_lock().is_ok()
            {
                file::remove_tree(&path)?;
            }
        }
        let manifests: Vec<PathBuf> =
            in_use.iter().map(|code| folders.manifest_file(code)).collect();
        for path in
            children(&folders.manifests())?.into_iter().filter(|path| !manifests.contains(path))
        {
            let age = path
                .metadata()
                .and_then(|status| status.modified())
                .ok()
                .and_then(|time| time.elapsed().ok());
            if age > Some(MANIFEST_GRACE) {
                file::remove_tree(&path)?;
            }
        }
        Ok(())
    }
}
