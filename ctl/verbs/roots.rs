use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;

use crate::context::{Context, with_progress};
use crate::failure::{Failure, Outcome};
use crate::flags::Format;
use crate::render::{self, access::field, say};

/// Show or refresh the keys and authorities that signatures are checked against
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  mcpctl roots --refresh\n  mcpctl roots --refresh --mirror https://tuf.example.com --root root.json"
)]
pub struct Args {
    /// Fetch the present ones from Sigstore's signed repository
    #[arg(long)]
    refresh: bool,
    /// Fetch them from here
    #[arg(long, value_name = "URL", requires = "refresh")]
    mirror: Option<String>,
    /// The root.json of a Sigstore instance of your own, to trust in place of the public one
    #[arg(long, value_name = "FILE", requires = "mirror")]
    root: Option<PathBuf>,
    /// Go back to those that came with the program
    #[arg(long, conflicts_with = "refresh")]
    reset: bool,
    #[command(flatten)]
    format: Format,
}

pub fn run(context: &Context, Args { refresh, mirror, root, reset, format }: Args) -> Outcome {
    let folders = &context.folders;
    if reset {
        folders.writer()?.reset_roots()?;
    } else if refresh {
        with_progress(|progress| {
            progress("Fetching the trust roots");
            mcpctl_packages::refresh_roots(folders, mirror.as_deref(), root.as_deref())
        })?;
    }
    let source = folders.refreshed_roots()?.map_or("came with the program".into(), |refreshed| {
        let time =
            humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(refreshed.time));
        format!("from {} at {time}", refreshed.mirror)
    });
    let roots = folders.roots()?;
    let authorities = roots.authorities().map_err(Failure::new)?;
    if format.json {
        return render::json(
            &json!({"source": source, "sigstore": authorities, "npm_keys": roots.npm_keys}),
        );
    }
    say!("Trust roots: {}", render::visible(source));
    authorities.iter().for_each(|address| field("sigstore", address));
    for key in &roots.npm_keys {
        let until =
            key.expires.as_ref().and_then(|time| Some(format!(" until {}", time.get(..10)?)));
        field("npm key", format_args!("{}{}", key.keyid, until.unwrap_or_default()));
    }
    Ok(())
}
