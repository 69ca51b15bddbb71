//! From what was found to a launch: its code pinned, and its signature checked.

use std::path::Path;

use mcpctl_sandbox::{SYSTEM_PATH, is_system};
use mcpctl_store::Folders;
use mcpctl_trust::signing::{Level, Signature, SignatureError, SigningKey};
use mcpctl_trust::{Launch, SignatureFiles, Spec};

use crate::{Error, Found, Result, arguments, text};

/// What the server inherits of the user's environment. It is recorded now, since the daemon has none.
const INHERITED: &[&str] = &["LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ"];

pub(crate) fn pin(folders: &Folders, spec: &Spec, mut found: Found) -> Result<Launch> {
    found.code.sort();
    found.code.dedup_by(|inner, outer| inner.starts_with(outer));
    found.code.retain(|path| !is_system(path));
    let mut code = Vec::new();
    for path in &found.code {
        code.push(folders.pin_code(path, arguments::data_inside(path, spec, &found.entry)?)?);
    }
    found.runtimes.sort();
    found.runtimes.dedup();
    found.links.retain(crate::is_users);

    let inherited =
        INHERITED.iter().filter_map(|name| Some(((*name).to_owned(), std::env::var(name).ok()?)));
    let mut path: Vec<String> =
        found.path.iter().map(|folder| text(folder)).collect::<Result<_>>()?;
    path.retain(|folder| !SYSTEM_PATH.split(':').any(|system| system == folder));
    path.push(SYSTEM_PATH.into());
    let user = ["USER", "LOGNAME"]
        .iter()
        .find_map(|name| std::env::var(name).ok())
        .unwrap_or("user".into());
    // Python would run whatever the server had left in its private home's site-packages.
    let own = [("PATH", path.join(":")), ("USER", user), ("PYTHONNOUSERSITE", "1".into())]
        .map(|(name, value)| (name.to_owned(), value));
    let launch = Launch {
        signature: None,
        tree: found.signed.map(|(_, members)| members).unwrap_or_default(),
        identity: found.identity,
        package: found.package,
        entry: found.entry,
        command: found.command,
        env: inherited.chain(own).collect(),
        cwd: found.cwd,
        code,
        runtimes: found.runtimes,
        links: found.links,
    };
    sign(folders, spec, launch)
}

pub(crate) fn sign(folders: &Folders, spec: &Spec, mut launch: Launch) -> Result<Launch> {
    let check =
        |files| read_signature(folders, files, &launch.entry, &fs_err::read(&launch.entry)?);
    launch.signature = spec.signature.as_ref().map(check).transpose()?;
    if spec.policy.require_signature && launch.level() == Level::Unsigned {
        return Err(Error::Unsigned);
    }
    Ok(launch)
}

/// Only if it holds for `content`, which is that of `subject`.
pub fn read_signature(
    folders: &Folders,
    files: &SignatureFiles,
    subject: &Path,
    content: &[u8],
) -> Result<Signature> {
    let read = |path| fs_err::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let key = match files.clone() {
        SignatureFiles { key: Some(key), identity: None, issuer: None, .. } => {
            SigningKey::Public(read(key)?)
        }
        SignatureFiles { key: None, identity: Some(identity), issuer: Some(issuer), .. } => {
            SigningKey::Keyless { identity, issuer }
        }
        _ => {
            return Err(Error::usage(
                "a signature needs either a `key`, or an `identity` and an `issuer`",
            ));
        }
    };
    let (roots, bad) = (folders.roots()?, |cause| Error::Signature {
        subject: subject.display().to_string(),
        cause,
    });
    let signature = Signature::new(key, &read(files.file.clone())?).map_err(bad)?;
    signature.verify::<SignatureError>(content, || Ok(roots)).map_err(bad)?;
    Ok(signature)
}
