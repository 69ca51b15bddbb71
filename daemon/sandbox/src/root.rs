//! Builds the sandbox's file tree on an empty root.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::Path;
use std::{env, fs};

use nix::mount::{MntFlags, MsFlags, umount2};
use nix::unistd::{fchdir, pivot_root};
use rustix::fs::{FileType, fstat};

use crate::error::{Result, Step};
use crate::plan::{Entry, Kind};
use crate::{guard, mount, sys};

pub(crate) fn build(entries: &[Entry], scratch_size: Option<u64>) -> Result<()> {
    let private = MsFlags::MS_REC | MsFlags::MS_PRIVATE;
    nix::mount::mount(None::<&str>, "/", None::<&str>, private, None::<&str>)
        .step("make its mounts private")?;
    // The sources are out of reach after the switch, and a new /proc needs the old one in view.
    let sources = entries
        .iter()
        .map(|entry| {
            source(entry, scratch_size).step(format_args!("open {}", entry.path.display()))
        })
        .collect::<Result<Vec<_>>>()?;
    let mut tree = Tree::enter().step("switch to an empty root")?;
    for (entry, source) in entries.iter().zip(sources) {
        tree.place(entry, source).step(format_args!("mount {}", entry.path.display()))?;
    }
    tree.seal().step("make its root read-only")
}

fn source(entry: &Entry, scratch_size: Option<u64>) -> io::Result<Option<OwnedFd>> {
    let flags = match entry.kind {
        Kind::Read | Kind::Socket => mount::READ_ONLY,
        Kind::Write | Kind::Private => mount::WRITABLE,
        Kind::Device => mount::DEVICE,
        Kind::Scratch => return mount::tmpfs("1777", scratch_size).map(Some),
        Kind::Proc => return mount::proc().map(Some),
        _ => return Ok(None),
    };
    mount::copy(mount::open_source(&entry.path)?, flags).map(Some)
}

struct Tree {
    /// The file systems made here. Nothing is ever created on another.
    own_devices: Vec<u64>,
    /// These take mount points until the tree is complete.
    unsealed: Vec<OwnedFd>,
}

impl Tree {
    fn enter() -> io::Result<Self> {
        let root = mount::tmpfs("755", None)?;
        // Any folder will do as the place to switch from.
        mount::attach(&root, mount::open(Path::new("/dev"))?)?;
        fchdir(&root)?;
        pivot_root(".", ".")?;
        umount2(".", MntFlags::MNT_DETACH)?;
        env::set_current_dir("/")?;
        fs::File::options().write(true).create_new(true).mode(0o000).open(guard::BLANK_FILE)?;
        Ok(Self { own_devices: vec![fstat(&root)?.st_dev], unsealed: vec![root] })
    }

    fn place(&mut self, entry: &Entry, source: Option<OwnedFd>) -> io::Result<()> {
        let path = &entry.path;
        match (&entry.kind, source) {
            (Kind::Link(target), _) => self.create(path, |path| symlink(target, path)),
            (Kind::Text(text), _) => self.create(path, |path| fs::write(path, text)),
            (kind, Some(source)) => {
                match mount::file_type(&source)? {
                    FileType::Directory => self.create(path, |path| fs::create_dir(path))?,
                    _ => self.create(path, |path| fs::write(path, ""))?,
                }
                if *kind == Kind::Scratch {
                    self.own_devices.push(fstat(&source)?.st_dev);
                }
                mount::attach(source, mount::open(path)?)
            }
            (_, None) => {
                if let Some(cover) = guard::apply(entry)? {
                    self.own_devices.push(fstat(&cover)?.st_dev);
                    self.unsealed.push(cover);
                }
                Ok(())
            }
        }
    }

    /// Makes `path` and its parents, unless it exists or would land among the user's files.
    fn create(&self, path: &Path, make: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
        let mut found = path.ancestors().filter_map(|p| Some((p, p.symlink_metadata().ok()?)));
        let (nearest, metadata) = found.next().ok_or(ErrorKind::NotFound)?;
        if nearest == path || !self.own_devices.contains(&metadata.dev()) {
            return Ok(());
        }
        path.parent().filter(|parent| *parent != nearest).map_or(Ok(()), fs::create_dir_all)?;
        make(path)
    }

    fn seal(self) -> io::Result<()> {
        self.unsealed.iter().try_for_each(|each| sys::restrict_mount(each, mount::READ_ONLY, false))
    }
}
