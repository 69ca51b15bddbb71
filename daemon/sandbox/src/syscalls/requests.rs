//! The `ioctl` requests that a sandbox is refused. Landlock judges only those to devices.

use libc::c_int;

const FIOSETOWN: u32 = 0x8901;
const SIOCSPGRP: u32 = 0x8902;
const FS_IOC_FSSETXATTR: u32 = 0x401c_5820;
const FS_IOC_ENABLE_VERITY: u32 = 0x4080_6685;
const EXT4_IOC_SETVERSION: u32 = 0x4008_6604;
const FS_IOC_SET_ENCRYPTION_POLICY: u32 = 0x800c_6613;
const FS_IOC_ADD_ENCRYPTION_KEY: u32 = 0xc050_6617;
const FS_IOC_REMOVE_ENCRYPTION_KEY: u32 = 0xc040_6618;
const FIDEDUPERANGE: u32 = 0xc018_9436;

/// These type into a terminal, or lock and unlock the user's encrypted folders.
pub(crate) const REFUSED: [c_int; 4] = [
    libc::TIOCSTI as _,
    libc::TIOCLINUX as _,
    FS_IOC_ADD_ENCRYPTION_KEY as _,
    FS_IOC_REMOVE_ENCRYPTION_KEY as _,
];

/// These give a descriptor's signals to another process, or change a file that was opened to read.
pub(crate) const REFUSED_WITHOUT_NAMESPACES: [c_int; 8] = [
    FIOSETOWN as _,
    SIOCSPGRP as _,
    libc::FS_IOC_SETFLAGS as _,
    libc::FS_IOC_SETVERSION as _,
    EXT4_IOC_SETVERSION as _,
    FS_IOC_FSSETXATTR as _,
    FS_IOC_ENABLE_VERITY as _,
    FS_IOC_SET_ENCRYPTION_POLICY as _,
];

/// The byte of a request that names its family.
pub(crate) const FAMILY: u64 = 0xff00;
/// Those of btrfs and bcachefs. A snapshot holds the hidden files without what covers them.
pub(crate) const REFUSED_FAMILIES: [c_int; 2] = [0x9400, 0xbc00];
/// `cp` uses these, which need descriptors that Landlock has judged.
pub(crate) const CLONES: [c_int; 3] =
    [libc::FICLONE as _, libc::FICLONERANGE as _, FIDEDUPERANGE as _];
