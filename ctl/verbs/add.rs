mod slips;

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use console::style;
use mcpctl_store::paths;
use mcpctl_trust::secrets::Values;
use mcpctl_trust::{Build, Destination, Policy, ServerName, Share, Spec, bundled};

use crate::adding::draft::{self, Draft};
use crate::context::{Context, with_progress};
use crate::failure::Outcome;
use crate::flags::{Grants, SignatureFlags};
use crate::migration;
use crate::render::{self, access, say};
pub use slips::explain_slip;

/// Install a server, agree its access, and pin its code and tools
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Its tools become NAME__tool
    name: ServerName,
    /// Taken here so that the complaint can say what is missing.
    #[arg(hide = true)]
    stray: Vec<String>,
    /// The line that starts it: npx, uvx, or a local program or script
    #[arg(last = true, required_unless_present_any = ["url", "stray"], conflicts_with = "url")]
    command: Vec<String>,
    /// The folder of a local server's code, if it has no package file
    #[arg(long, value_name = "DIR")]
    code: Option<PathBuf>,
    /// One process for each host, or one for all
    #[arg(long, value_parser = PossibleValuesParser::new(["host", "all"]).map(|word| if word == "all" { Share::All } else { Share::Host }))]
    share: Option<Share>,
    /// Offer its tools under their own names
    #[arg(long)]
    no_prefix: bool,
    /// For a server that you are writing: accept changes to its code and tools. It stays confined
    #[arg(long)]
    unpinned: bool,
    /// Refuse it, now and at each update, unless it is signed
    #[arg(long)]
    require_signature: bool,
    /// Run its packages' install scripts, in a sandbox without your files or credentials
    #[arg(long)]
    build: bool,
    /// Let those scripts and source builds connect to this host
    #[arg(long, value_name = "HOST[:PORT]")]
    build_net: Vec<Destination>,
    #[command(flatten)]
    grants: Grants,
    /// Use this bundled policy, and not the one for the package's name
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(bundled::NAMES.iter().copied().chain(["none"])))]
    policy: Option<String>,
    #[command(flatten)]
    signature: SignatureFlags,
    #[command(flatten)]
    remote: crate::remote::Flags,
}

const EXAMPLES: &str = "Examples:
  mcpctl add files -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  mcpctl add git --read ~/project -- uvx mcp-server-git -r ~/project
  mcpctl add here -- npx -y @modelcontextprotocol/server-filesystem '${project}'
  mcpctl add api --net api.example.com --secret API_TOKEN -- npx -y some-server
  mcpctl add hosted --url https://mcp.example.com/mcp
  mcpctl add mine --write ~/data -- python3 ./server.py";

pub fn run(context: &Context, arguments: Args) -> Outcome {
    let (folders, name) = (&context.folders, &arguments.name);
    slips::refuse(name, &arguments.stray, &arguments.command)?;
    draft::refuse_taken(context, name)?;
    let absolute = |path: &PathBuf| paths::absolute(path, &folders.home);
    let mut secrets = Values::new();
    let spec = Spec {
        remote: arguments.remote.to_remote(&mut secrets)?,
        command: arguments.command,
        code: arguments.code.as_ref().map(absolute).transpose()?,
        no_prefix: arguments.no_prefix,
        unpinned: arguments.unpinned,
        signature: arguments.signature.files(context)?,
        build: (arguments.build || !arguments.build_net.is_empty())
            .then(|| Build { net: arguments.build_net.into_iter().collect() }),
        policy: Policy {
            share: arguments.share,
            require_signature: arguments.require_signature,
            ..arguments.grants.to_grant(folders)?
        },
        ..Spec::default()
    };
    let mut draft = Draft::new(context, name.clone(), spec, secrets, arguments.policy.as_deref())?;
    draft.notes.extend(slips::notes(&draft));
    let mut candidate = with_progress(|progress| draft.install(context, progress))?;
    candidate.complete_secrets(context)?;
    candidate.show(context)?;
    let tried = candidate.try_out(context)?;
    access::items(&tried.probed.listing.definitions);
    tried.register(context)?;
    say!("{} {name}. Hosts reach it through `mcpctl connect`.", style("Added").green().bold());
    note_unpointed_hosts(context);
    Ok(())
}

/// The next step, while no host on this machine has mcpctl.
fn note_unpointed_hosts(context: &Context) {
    let surveys = migration::survey(&migration::user(context), &[]);
    if !surveys.is_empty() && surveys.iter().all(|survey| survey.bridges.is_empty()) {
        let hosts = Vec::from_iter(surveys.iter().map(|survey| survey.host.id)).join(" ");
        render::note(format_args!("no host has mcpctl yet; run `mcpctl install {hosts}`"));
    }
}
