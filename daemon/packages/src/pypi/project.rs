//! `uv run`: local code that is pinned where it lies, with its dependencies installed in the store.

use std::path::{Path, PathBuf};

use mcpctl_store::Folders;

use super::environment::Wanted;
use super::manifest::{ForUv, Lockfile, Manifest, name_in};
use super::uv::Uv;
use super::{fill, identity, program_in, read_toml, wheel};
use crate::job::Job;
use crate::line::{Request, Target};
use crate::names::{name_and_place, normalized};
use crate::program::Finder;
use crate::{Error, Found, Result, local, text};

/// The nearest folder with a pyproject.toml, as uv looks for it, short of the home and of credentials.
pub(crate) fn around(folders: &Folders, folder: &Path) -> Option<PathBuf> {
    let mut around = local::upwards(folders, folder).into_iter();
    around.find(|folder| folder.join("pyproject.toml").is_file()).map(Path::to_owned)
}

pub(crate) fn install(
    job: &Job,
    request: &Request,
    arguments: &[String],
    folder: &Path,
) -> Result<Found> {
    let program = request.program.as_deref().unwrap_or_default();
    let directory = request.directory.as_ref().map(fs_err::canonicalize).transpose()?;
    let is_script = match request.target {
        Target::ByName => [".py", ".pyw", ".pyc"].iter().any(|end| program.ends_with(end)),
        target => target == Target::Script,
    };
    let script = is_script
        .then(|| fs_err::canonicalize(directory.clone().unwrap_or_default().join(program)))
        .transpose()?;
    let inline = script.as_deref().map(Manifest::of_script).transpose()?.flatten();
    let start =
        request.project.as_ref().map(fs_err::canonicalize).transpose()?.or(directory.clone());
    let root = start
        .filter(|_| inline.is_none() && !request.no_project)
        .and_then(|start| around(job.folders, &start));

    let uv = Uv::new(job, request);
    let mut wanted = match (&root, script.as_ref().zip(inline)) {
        (Some(root), _) => wanted_by_project(&uv, root)?,
        (_, Some((script, inline))) => {
            wanted_by(&uv, &inline, &inline.tool.uv, &script.with_added_extension("lock"))?
        }
        _ => Wanted::default(),
    };
    for spec in &request.packages {
        wanted.requirements.push(uv.installable(spec)?.0);
    }

    job.caller.progress("Installing its dependencies");
    let environment = folder.join("env");
    let signed = fill(&uv, &environment, wanted, "")?;
    let is_module = request.target == Target::Module;
    let entry = program_in(&environment, if is_script || is_module { "python" } else { program });
    let entry = entry.ok_or_else(|| {
        Error::usage(format!(
            "neither the project nor its dependencies have a program named `{program}`"
        ))
    })?;
    let mut found = Finder::new(job.folders).start(&entry)?;
    found.command.extend(script.as_deref().map(text).transpose()?);
    if is_module {
        found.command.extend(["-m".into(), program.into()]);
    }

    // As in `mcp run server.py:app`.
    let named = arguments.iter().filter_map(|argument| {
        Some(PathBuf::from(format!("{}.py", argument.split_once(".py")?.0)))
    });
    let scripts = Vec::from_iter(
        script.into_iter().chain(named.filter(|path| path.is_absolute() && path.is_file())),
    );
    found.code.extend(
        scripts
            .iter()
            .map(|script| local::package_around(job.folders, script).unwrap_or(script.clone())),
    );
    found.code.extend(root.iter().cloned().chain(local::named_code(job.folders, job.spec)?));
    found.identity = match (scripts.first().or(root.as_ref()), request.packages.first()) {
        (Some(own), _) => text(own)?,
        (None, Some(spec)) => identity(spec),
        (None, None) => return Err(Error::usage("`uv run` names no project, script or package")),
    };
    found.entry = scripts.first().cloned().unwrap_or(found.entry);
    found.cwd = directory
        .or(root.clone())
        .filter(|cwd| found.code.iter().any(|code| cwd.starts_with(code)));
    Ok(Found { signed: Some(signed), ..found })
}

/// A member of a workspace has the lock, the indexes and the sources of the workspace's top.
fn wanted_by_project(uv: &Uv, root: &Path) -> Result<Wanted> {
    let read = |folder: &Path| read_toml::<Manifest>(&folder.join("pyproject.toml"));
    let above = root.parent().and_then(|parent| around(uv.job.folders, parent));
    let above = above.map(|top| read(&top).map(|manifest| (top, manifest))).transpose()?;
    let workspace = above.filter(|(top, manifest)| {
        root.strip_prefix(top).is_ok_and(|relative| manifest.tool.uv.has_member(relative))
    });
    let manifest = read(root)?;
    let (top, shared) = workspace.as_ref().map_or((root, &manifest), |(top, shared)| (top, shared));
    if top.join("uv.toml").is_file() {
        refuse_other_places(&read_toml(&top.join("uv.toml"))?, uv.request, |_| true)?;
    }
    let pinned = [root, top]
        .iter()
        .find_map(|folder| fs_err::read_to_string(folder.join(".python-version")).ok());
    if let Some(wish) = pinned
        .iter()
        .flat_map(|text| text.lines())
        .map(str::trim)
        .find(|line| !line.is_empty() && !line.starts_with('#'))
    {
        uv.prefer_python(wish);
    }
    let mut wanted = wanted_by(uv, &manifest, &shared.tool.uv, &top.join("uv.lock"))?;
    if manifest.is_package() {
        wanted.requirements.push(wheel::requirement_for(&uv.build_folder(root)?, "")?);
    }
    Ok(wanted)
}

fn wanted_by(uv: &Uv, manifest: &Manifest, shared: &ForUv, lock: &Path) -> Result<Wanted> {
    let requirements = manifest.requirements(&uv.request.parts)?;
    refuse_other_places(&manifest.tool.uv, uv.request, |_| true)?;
    refuse_other_places(shared, uv.request, |name| {
        requirements.iter().any(|each| name_in(each) == name)
    })?;
    if let Some(wish) = &manifest.project.requires_python {
        uv.prefer_python(wish);
    }
    let lock: Lockfile = if lock.is_file() { read_toml(lock)? } else { Lockfile::default() };
    let constraints = [lock.constraints(), shared.constraint_dependencies.clone()].concat();
    Ok(Wanted {
        requirements,
        constraints,
        overrides: shared.override_dependencies.clone(),
        depth: 0,
    })
}

fn refuse_other_places(
    settings: &ForUv,
    request: &Request,
    is_needed: impl Fn(&str) -> bool,
) -> Result<()> {
    if settings.names_index() && !has_index(request) {
        return Err(Error::usage(
            "the project names an index of its own; if you trust it, add `--index URL` after `uv run`",
        ));
    }
    refuse_other_sources(&settings.sources, request, is_needed)
}

/// Left out, they would let the usual index supply a stranger's package of the same name.
pub(super) fn refuse_other_sources(
    sources: &toml::Table,
    request: &Request,
    is_needed: impl Fn(&str) -> bool,
) -> Result<()> {
    let is_replaced = |name: &str| {
        let mut named = request.packages.iter().filter_map(|spec| name_and_place(spec).0);
        named.any(|own| name_in(own) == name)
    };
    let others =
        sources.iter().filter(|(_, source)| !(has_index(request) && source.get("index").is_some()));
    let mut names = others.map(|(name, _)| normalized(name));
    match names.find(|name| is_needed(name) && !is_replaced(name)) {
        Some(name) => Err(Error::usage(format!(
            "the project takes {name} from a source of its own; name that in the line, as in `--with '{name} @ PATH_OR_URL'`"
        ))),
        None => Ok(()),
    }
}

fn has_index(request: &Request) -> bool {
    let mut options = request.options.iter().filter_map(|option| option.split_once('='));
    options
        .any(|(name, _)| ["index", "index-url", "find-links"].iter().any(|end| name.ends_with(end)))
}
