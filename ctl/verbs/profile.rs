use std::path::PathBuf;

use mcpctl_trust::profile::{Pattern, Profile, ProfileName};

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::flags::Format;
use crate::render;
use crate::toolset;

mod report;

/// Choose the servers and tools that a host, a project or a token is offered
#[derive(clap::Args)]
#[command(after_help = "A pattern is SERVER or SERVER__TOOL, with * and ?. \
The profile named `default` holds for hosts that name none.

Examples:
  mcpctl profile create review --allow git --allow 'github__get_*'
  claude mcp add --scope user mcpctl -- mcpctl connect --profile review
  mcpctl profile create default --ask '*__delete*' --search
  mcpctl profile attach review ~/work/site")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the profiles, and where they are used
    List(Format),
    /// Show a profile's rules, and the tools that it offers
    Show {
        profile: ProfileName,
        #[command(flatten)]
        format: Format,
    },
    /// Make a profile. Without --allow, it allows every server
    Create {
        #[arg(value_name = "PROFILE")]
        new: ProfileName,
        #[command(flatten)]
        rules: Rules,
    },
    /// Add or drop rules. Hosts that are connected follow at once
    #[command(mut_group("Rules", |group| group.required(true).args(["drop", "no_search"])))]
    Set {
        profile: ProfileName,
        #[command(flatten)]
        rules: Rules,
        /// Take this pattern out of the rules
        #[arg(long, value_name = "PATTERN")]
        drop: Vec<Pattern>,
        /// Offer the full list again
        #[arg(long, conflicts_with = "search")]
        no_search: bool,
    },
    /// Delete a profile. Hosts, projects and tokens that still name it are offered nothing
    Remove { profile: ProfileName },
    /// Apply a profile to every host that starts in or below a folder
    Attach {
        profile: ProfileName,
        #[arg(value_name = "DIR", default_value = ".")]
        folder: PathBuf,
    },
    /// Take a folder's profile away
    Detach {
        #[arg(value_name = "DIR", default_value = ".")]
        folder: PathBuf,
    },
}

#[derive(clap::Args)]
struct Rules {
    /// Offer this
    #[arg(long, value_name = "PATTERN")]
    allow: Vec<Pattern>,
    /// Hide this, even if it is allowed
    #[arg(long, value_name = "PATTERN")]
    deny: Vec<Pattern>,
    /// Have the user confirm each call of this
    #[arg(long, value_name = "PATTERN")]
    ask: Vec<Pattern>,
    /// Offer a search tool and a call tool in place of the full list
    #[arg(long)]
    search: bool,
}

pub fn run(context: &Context, Args { action }: Args) -> Outcome {
    let folders = &context.folders;
    match action {
        Action::List(format) => return report::list(folders, format),
        Action::Show { profile, format } => return report::show(folders, &profile, format),
        Action::Create { new, mut rules } => {
            let writer = folders.writer()?;
            if folders.profile_file(&new).symlink_metadata().is_ok() {
                return Err(Failure::new(format!("there is a profile named `{new}` already"))
                    .hint(format!("change it with `mcpctl profile set {new}`")));
            }
            if rules.allow.is_empty() {
                rules.allow.extend("*".parse());
            }
            writer.save_profile(&new, &rules.added_to(Profile::default()))?;
            context.apply()?;
            render::done("Created", &new);
            report::summary(folders, &new)?;
        }
        Action::Set { profile: name, rules, drop, no_search } => {
            let writer = folders.writer()?;
            let mut profile = toolset::profile(folders, &name)?;
            drop.iter().try_for_each(|pattern| drop_pattern(&mut profile, &name, pattern))?;
            profile.search &= !no_search;
            writer.save_profile(&name, &rules.added_to(profile))?;
            context.apply()?;
            render::done("Changed", &name);
            report::summary(folders, &name)?;
        }
        Action::Remove { profile } => {
            if folders.profile_file(&profile).symlink_metadata().is_err() {
                return Err(toolset::unknown_profile(folders, profile.as_str()));
            }
            folders.writer()?.remove_profile(&profile)?;
            context.apply()?;
            render::done("Removed", &profile);
            for user in report::users(folders, &profile)? {
                render::note(format_args!("{user} still names it, and is offered nothing"));
            }
        }
        Action::Attach { profile, folder } => {
            toolset::profile(folders, &profile)?;
            let folder = real(context, folder)?;
            if !folder.is_dir() || folder.to_str().is_none() {
                return Err(Failure::new(format!(
                    "{} is not a folder with a name in UTF-8",
                    folder.display()
                )));
            }
            let before = folders.writer()?.set_project_profile(&folder, Some(&profile))?;
            context.apply()?;
            let replaced = before
                .filter(|before| *before != profile)
                .map(|before| format!(", in place of {before}"));
            let (folder, replaced) = (folder.display(), replaced.unwrap_or_default());
            render::done("Attached", format_args!("{profile} to {folder}{replaced}"));
        }
        Action::Detach { folder } => {
            let folder = real(context, folder)?;
            let before =
                folders.writer()?.set_project_profile(&folder, None)?.ok_or_else(|| {
                    Failure::new(format!("no profile is attached to {}", folder.display()))
                        .hint("`mcpctl profile list` shows the folders that have one")
                })?;
            context.apply()?;
            render::done("Detached", format_args!("{before} from {}", folder.display()));
        }
    }
    Ok(())
}

/// As a host that starts there reports it.
fn real(context: &Context, folder: PathBuf) -> Outcome<PathBuf> {
    use mcpctl_store::paths::{absolute, resolve};
    Ok(resolve(&absolute(&folder, &context.folders.home)?).real)
}

/// A pattern that is in several lists leaves the strictest first, so that one step lifts one rule.
fn drop_pattern(profile: &mut Profile, name: &ProfileName, pattern: &Pattern) -> Outcome {
    let lists = [&mut profile.deny, &mut profile.ask, &mut profile.allow];
    let list = lists.into_iter().find(|list| list.contains(pattern)).ok_or_else(|| {
        Failure::new(format!("`{name}` has no pattern `{}`", pattern.as_str()))
            .hint(format!("`mcpctl profile show {name}` shows its rules"))
    })?;
    list.retain(|each| each != pattern);
    Ok(())
}

impl Rules {
    fn added_to(self, mut profile: Profile) -> Profile {
        profile.allow.extend(self.allow);
        profile.deny.extend(self.deny);
        profile.ask.extend(self.ask);
        profile.search |= self.search;
        profile
    }
}
