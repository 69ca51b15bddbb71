//! What profiles say, and what comes of it.

use mcpctl_gateway::Item;
use mcpctl_hosts::HOSTS;
use mcpctl_protocol::names::{DEFAULT_MAX, SEPARATOR};
use mcpctl_store::{Folders, closest};
use mcpctl_trust::Kind;
use mcpctl_trust::profile::{DEFAULT, Pattern, Profile, ProfileName, Rule};
use serde_json::json;

use crate::failure::{Failure, Outcome};
use crate::flags::Format;
use crate::migration::host_profile::profile_name;
use crate::render::{self, access, count, say, visible};
use crate::toolset::{self, Toolset};
use crate::verbs::tools;

fn rule(profile: &Profile, item: &Item) -> Rule {
    profile.rule(item.server.name.as_str(), &item.spellings())
}

/// A profile, with `default` if that holds as well.
struct Held {
    own: Profile,
    default: Option<Profile>,
}

impl Held {
    fn read(folders: &Folders, name: &ProfileName) -> Outcome<Self> {
        let (own, default) = (toolset::profile(folders, name)?, DEFAULT.parse::<ProfileName>());
        let default = match own.with_default {
            true => folders.read_profile(&default.map_err(Failure::new)?)?,
            false => None,
        };
        Ok(Self { own, default })
    }

    fn rule(&self, item: &Item) -> Rule {
        self.default
            .iter()
            .map(|default| rule(default, item))
            .fold(rule(&self.own, item), Rule::max)
    }

    fn searches(&self) -> bool {
        self.own.search || self.default.iter().any(|default| default.search)
    }
}

fn offered<'a>(toolset: &'a Toolset, profile: &Held) -> Vec<&'a Item> {
    let is_enabled = |item: &Item| {
        toolset
            .registrations
            .iter()
            .any(|each| each.name == item.server.name && !each.spec.disabled)
    };
    toolset.tools().filter(|item| is_enabled(item) && profile.rule(item) != Rule::Deny).collect()
}

/// The folders and tokens that name it.
pub fn users(folders: &Folders, name: &ProfileName) -> Outcome<Vec<String>> {
    let projects = folders.read_projects()?.into_iter().filter(|(_, profile)| profile == name);
    let tokens = folders.read_tokens()?.tokens.into_iter();
    let tokens = tokens.filter(|token| token.profile.as_ref() == Some(name));
    Ok(projects
        .map(|(folder, _)| folder.display().to_string())
        .chain(tokens.map(|token| format!("token {}", token.name)))
        .collect())
}

pub fn list(folders: &Folders, format: Format) -> Outcome {
    let ((mut names, strays), toolset) =
        (folders.profile_names()?, Toolset::load(folders, DEFAULT_MAX)?);
    // Those that are named but missing are listed too, since their hosts get nothing.
    names.extend(folders.read_projects()?.into_values());
    names.extend(folders.read_tokens()?.tokens.into_iter().filter_map(|token| token.profile));
    names.sort();
    names.dedup();
    let mut rows = vec![render::heading(&["PROFILE", "TOOLS", "MODE", "USED BY"])];
    let (mut objects, mut notes) = (Vec::new(), Vec::new());
    for name in &names {
        let (profile, mut users) = (Held::read(folders, name), users(folders, name)?);
        let own_host = HOSTS.iter().find(|host| profile_name(host) == *name);
        users.extend(own_host.map(|host| host.title.into()));
        let tools = profile.as_ref().map_or(0, |profile| offered(&toolset, profile).len());
        let (search, problem) = match profile {
            Ok(profile) => (profile.searches(), None),
            Err(failure) => (false, Some(failure.what)),
        };
        objects.push(json!({"name": name, "tools": tools, "search": search, "used_by": users, "problem": problem}));
        if name.as_str() == DEFAULT {
            users.insert(0, "hosts that name none".into());
        }
        let mode = if problem.is_some() {
            "unusable"
        } else if search {
            "search"
        } else {
            "list"
        };
        rows.push(vec![
            name.to_string(),
            tools.to_string(),
            mode.into(),
            visible(users.join(", ")),
        ]);
        notes.extend(
            problem.map(|problem| format!("the hosts of `{name}` are offered nothing: {problem}")),
        );
    }
    if format.json {
        return render::json(&objects);
    }
    if names.is_empty() {
        say!("There is no profile. Make one with `mcpctl profile create NAME --allow SERVER`.");
    } else {
        render::table(&rows);
    }
    let stray = |path: &std::path::PathBuf| {
        format!("{} is ignored: a profile's name has only a-z, 0-9 and '-'", path.display())
    };
    notes.into_iter().chain(strays.iter().map(stray)).for_each(render::note);
    Ok(())
}

pub fn show(folders: &Folders, name: &ProfileName, format: Format) -> Outcome {
    let (profile, toolset) = (Held::read(folders, name)?, Toolset::load(folders, DEFAULT_MAX)?);
    let (items, users) = (offered(&toolset, &profile), users(folders, name)?);
    if format.json {
        let tool = |item: &&Item| json!({"name": item.public_name, "ask": profile.rule(item) == Rule::Ask});
        let tools: Vec<_> = items.iter().map(tool).collect();
        return render::json(
            &json!({"name": name, "rules": profile.own, "used_by": users, "tools": tools}),
        );
    }
    access::field("file", folders.profile_file(name).display());
    users.iter().for_each(|user| access::field("used by", user));
    show_rules(&profile.own);
    say!();
    if items.is_empty() {
        say!("No tool is offered.");
    } else {
        tools::list(&items, |item| profile.rule(item));
        say!();
        tools::show_cost(&items, profile.searches());
    }
    note_idle_patterns(&toolset, &profile.own);
    Ok(())
}

pub fn summary(folders: &Folders, name: &ProfileName) -> Outcome {
    let (profile, toolset) = (Held::read(folders, name)?, Toolset::load(folders, DEFAULT_MAX)?);
    show_rules(&profile.own);
    let (offered, all) = (offered(&toolset, &profile).len(), toolset.tools().count());
    let how = if profile.searches() { ", through a search" } else { "" };
    access::field("offers", format_args!("{offered} of {}{how}", count(all, "tool")));
    note_idle_patterns(&toolset, &profile.own);
    Ok(())
}

fn show_rules(Profile { allow, deny, ask, deny_in, with_default, .. }: &Profile) {
    let listed =
        |patterns: &[Pattern]| Vec::from_iter(patterns.iter().map(Pattern::as_str)).join(", ");
    for (label, patterns) in [("allow", allow), ("deny", deny), ("ask", ask)] {
        if !patterns.is_empty() {
            access::field(label, listed(patterns));
        }
    }
    for (folder, patterns) in deny_in {
        access::field("deny", format_args!("{} in {}", listed(patterns), folder.display()));
    }
    if *with_default {
        access::field("also", "the profile default, if there is one");
    }
}

/// A misspelt `deny` or `ask` would protect nothing, and no error can tell, since servers come later.
fn note_idle_patterns(toolset: &Toolset, profile: &Profile) {
    let items =
        || [Kind::Tool, Kind::Prompt].into_iter().flat_map(|kind| &toolset.table.shelf(kind).items);
    let servers = || toolset.registrations.iter().map(|each| each.name.as_str());
    for pattern in [&profile.allow, &profile.deny, &profile.ask].into_iter().flatten() {
        let text = pattern.as_str();
        if text == "*"
            || servers().any(|server| pattern.covers_all_of(server))
            || items().any(|item| pattern.covers(item.server.name.as_str(), &item.spellings()))
        {
            continue;
        }
        let of_item =
            |item: &Item| format!("{}{SEPARATOR}{}", item.server.name, item.spellings()[1]);
        let meant =
            closest(text, servers()).filter(|_| !text.contains(SEPARATOR)).map(str::to_owned);
        let meant = meant.or_else(|| closest(text, items().map(of_item)));
        let hint = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
        render::note(format_args!("`{text}` matches nothing at present{hint}"));
    }
    let is_allowed = |item: &&Item| rule(profile, item) != Rule::Deny;
    for pattern in &profile.ask {
        let mut covered = items()
            .filter(|item| pattern.covers(item.server.name.as_str(), &item.spellings()))
            .peekable();
        if covered.peek().is_some() && !covered.any(|item| is_allowed(&item)) {
            render::note(format_args!(
                "`{}` is not allowed, so nothing is asked",
                pattern.as_str()
            ));
        }
    }
}
