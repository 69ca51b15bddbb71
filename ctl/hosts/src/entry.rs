//! One server in a host's file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use mcpctl_trust::secrets::{self, Values};

use crate::document::{Data, Document, Node};
use crate::edit::Edit;
use crate::variables::Filler;
use crate::{Bridge, ENTRY, Error, Filter, Host, Place, Result, Rule, User};

pub struct Entry {
    pub host: &'static Host,
    pub name: String,
    pub place: Place,
    /// The one project that has it.
    pub project: Option<PathBuf>,
    pub disabled: bool,
    /// The projects that have turned it off, or have another entry of its name.
    pub off_in: Vec<PathBuf>,
    /// It came with a project, and the user has not told the host to run it.
    pub unapproved: bool,
    /// Someone else may have written it, and no host records the user's approval.
    pub is_foreign: bool,
    pub filter: Filter,
    pub rules: Vec<Rule>,
    pub server: Result<Server>,
    /// The keys that lead to it in its file, its name last.
    pub(crate) keys: Vec<String>,
    pub(crate) node: Node,
}

#[derive(Debug, PartialEq)]
pub struct Server {
    pub transport: Transport,
    /// The values that its texts refer to.
    pub secrets: Values,
    /// Where its relative paths start, if not in whichever project is open.
    pub folder: Option<PathBuf>,
    /// The user's variables and files that it gets a copy of.
    pub taken: BTreeSet<String>,
    pub notes: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub enum Transport {
    Local { command: Vec<String>, env: Values },
    Remote { url: String, headers: Vec<(String, String)> },
}

const URL_KEYS: [&str; 3] = ["httpUrl", "serverUrl", "url"];
/// Ways of logging in that only the host knows.
const LOGIN_KEYS: [&str; 4] = ["headersHelper", "oauth", "auth", "authProviderType"];
const HOSTS_OWN_KEYS: [&str; 3] = ["cwd", "timeout", "tool_timeout_sec"];

impl Entry {
    pub(crate) fn read(
        (host, user): (&'static Host, &User),
        document: &Document,
        keys: Vec<String>,
        project: Option<&Path>,
    ) -> Self {
        let node = document.root.at(&keys);
        let own = node.get("env").members().iter().map(|(key, _)| key.clone()).collect();
        let (secrets, taken) = Default::default();
        let filler = Filler { host, user, project, own, secrets, taken };
        let reader = Reader { document, node, filler };
        let filter = reader.filter();
        Self {
            host,
            name: keys.last().cloned().unwrap_or_default(),
            place: document.place(node),
            project: project.map(Path::to_owned),
            disabled: node.get("disabled").is(true) || node.get("enabled").is(false),
            off_in: Vec::new(),
            unapproved: false,
            is_foreign: false,
            filter: filter.as_ref().cloned().unwrap_or_default(),
            rules: Rule::inside(document, node),
            server: filter.and_then(|_| reader.server()),
            keys,
            node: node.clone(),
        }
    }

    /// Whether both were read from one place.
    pub fn is(&self, other: &Self) -> bool {
        (self.host.id, &self.place, &self.keys) == (other.host.id, &other.place, &other.keys)
    }

    /// Whether its host runs it, in its project if it has one.
    pub fn is_on(&self) -> bool {
        !self.disabled && !self.project.as_ref().is_some_and(|it| self.off_in.contains(it))
    }

    pub fn is_filtered(&self) -> bool {
        self.filter != Filter::default()
    }

    pub fn command(&self) -> Option<&[String]> {
        match &self.server {
            Ok(Server { transport: Transport::Local { command, .. }, .. }) => Some(command),
            _ => None,
        }
    }

    /// In its command or arguments as they are written, before variables are filled in.
    pub fn line_mentions(&self, word: &str) -> bool {
        fn holds(node: &Node, word: &str) -> bool {
            let mut inner =
                node.items().iter().chain(node.members().iter().map(|(_, member)| member));
            node.text().is_some_and(|text| text.contains(word))
                || inner.any(|each| holds(each, word))
        }
        holds(self.node.get("command"), word) || holds(self.node.get("args"), word)
    }

    /// The value of an option on its command line.
    pub fn option(&self, name: &str) -> Option<&str> {
        let mut words = self.command()?.iter().flat_map(|word| word.splitn(2, '='));
        words.find(|word| *word == name).and(words.next())
    }

    /// Whether `bridge`, given this entry's line, could take its place with nothing lost.
    pub fn is_plain(&self, bridge: &Bridge) -> bool {
        let is_usual =
            |(key, _): &(String, Node)| matches!(&**key, "type" | "command" | "args" | "env");
        let transport = self.server.as_ref().map(|server| &server.transport);
        self.name == ENTRY
            && self.node.members().iter().all(is_usual)
            && matches!(transport, Ok(Transport::Local { env, .. }) if *env == bridge.env)
    }

    /// The edit that has it run `program`, with the same arguments.
    pub(crate) fn with_program<'a>(&self, program: &str) -> Edit<'a> {
        let (mut keys, mut holder) = ([&self.keys[..], &["command".into()]].concat(), &self.node);
        if holder.get("command").is_map() {
            holder = holder.get("command");
            keys.push("path".into());
        }
        let (words, listed) = (self.command().unwrap_or_default(), holder.get("args").items());
        let text = match words.get(1..words.len().saturating_sub(listed.len())) {
            None | Some([]) => None,
            // It was written as a line.
            Some(rest) => {
                shlex::try_join([program].into_iter().chain(rest.iter().map(String::as_str))).ok()
            }
        };
        Edit::Set(keys, text.unwrap_or(program.into()))
    }

    /// Whether it leads to mcpctl: by the bridge under any name, or else by HTTP.
    pub fn is_bridge(&self) -> bool {
        match self.command() {
            Some([program, verb, ..]) => {
                verb == "connect" && (self.name == ENTRY || Path::new(program).ends_with(ENTRY))
            }
            _ => self.name == ENTRY && URL_KEYS.iter().any(|key| self.node.get(key).is_present()),
        }
    }
}

struct Reader<'a> {
    document: &'a Document,
    node: &'a Node,
    filler: Filler<'a>,
}

impl<'a> Reader<'a> {
    fn server(mut self) -> Result<Server> {
        let node = self.node;
        let url = URL_KEYS.into_iter().find(|key| node.get(key).is_present());
        let transport = match url {
            _ if node.get("command").is_present() => self.local()?,
            Some(key) => self.remote(key)?,
            None if node.get("settings").is_present() => {
                return Err(self.wrong(node, "an extension of the host starts it"));
            }
            None => return Err(self.wrong(node, "it has neither a `command` nor a `url`")),
        };
        let folder = match node.get("cwd") {
            cwd if cwd.is_present() => Some(self.text(cwd, "cwd")?),
            _ => None,
        };
        let folder = folder.filter(|folder| !matches!(&**folder, mcpctl_trust::PROJECT | "."));
        let folder = folder.map(|folder| self.filler.path(&folder));
        let Filler { secrets, taken, project, .. } = self.filler;
        let unused = HOSTS_OWN_KEYS.iter().filter(|key| node.get(key).is_present());
        let notes = (taken.iter().map(|source| format!("it gets a copy of {source}")))
            .chain(unused.map(|key| format!("its `{key}` is not carried over")))
            .collect();
        Ok(Server {
            transport,
            secrets,
            folder: folder.or(project.map(Path::to_owned)),
            taken,
            notes,
        })
    }

    fn local(&mut self) -> Result<Transport> {
        // Zed used to nest these.
        let (node, key) = match self.node.get("command") {
            nested if nested.is_map() => (nested, "path"),
            _ => (self.node, "command"),
        };
        let program = self.text(node.get(key), key)?;
        let is_line = program.contains(' ') && !self.filler.path(&program).exists();
        let words = shlex::split(&program).filter(|_| is_line);
        let mut command = words.unwrap_or_else(|| vec![program]);
        for argument in self.list(node, "args")? {
            command.push(self.text(argument, "args")?);
        }
        if command.first().is_none_or(String::is_empty) {
            return Err(self.wrong(node.get(key), "its `command` is empty"));
        }

        let mut env = Values::new();
        if let file @ Node { data: Data::Text(_), .. } = node.get("envFile") {
            let path = self.text(file, "envFile")?;
            env = self.filler.env_file(&path).map_err(|cause| self.wrong(file, cause))?;
        }
        for passed in self.list(node, "env_vars")? {
            let name = passed.text().or(passed.get("name").text()).unwrap_or_default();
            env.extend(self.filler.variable(name).ok().map(|value| (name.into(), value)));
        }
        self.filler.own = BTreeSet::new();
        env.extend(self.pairs(node, "env")?);
        Ok(Transport::Local { command, env })
    }

    fn remote(&mut self, key: &str) -> Result<Transport> {
        let node = self.node;
        if let Some(key) = LOGIN_KEYS.iter().find(|key| !self.is_blank(node.get(key))) {
            let cause = format!("its `{key}` is the host's own; add it with `mcpctl add --url`");
            return Err(self.wrong(node.get(key), cause));
        }
        let mut headers = self.pairs(node, "headers")?;
        headers.extend(self.pairs(node, "http_headers")?);
        // As in Codex, a header whose variable is not set is left out.
        for (header, name) in self.pairs(node, "env_http_headers")? {
            headers.extend(self.filler.variable(&name).ok().map(|value| (header, value)));
        }
        let bearer = node.get("bearer_token_env_var");
        if let Some(name) = bearer.text() {
            let mut token = self.filler.variable(name).map_err(|why| self.wrong(bearer, why))?;
            if secrets::references(&token).next().is_none() {
                token = self.filler.keep(name.into(), token);
            }
            headers.push(("Authorization".into(), format!("Bearer {token}")));
        }
        Ok(Transport::Remote { url: self.text(node.get(key), key)?, headers })
    }

    fn is_blank(&self, node: &Node) -> bool {
        node.text().is_none() && node.members().iter().all(|(key, _)| key == "enabled")
    }

    fn filter(&self) -> Result<Filter> {
        let names = |key| -> Result<Vec<String>> {
            let name = |item: &Node| {
                let text = item.text().ok_or_else(|| self.wrong(item, "a tool's name is text"))?;
                // Gemini CLI lets arguments follow.
                Ok(text.split('(').next().unwrap_or(text).to_owned())
            };
            self.list(self.node, key)?.iter().map(name).collect()
        };
        let mut filter = Filter::default();
        for key in ["includeTools", "enabled_tools"] {
            filter.only.extend(self.node.get(key).is_present().then_some(names(key)?));
        }
        for key in ["excludeTools", "disabled_tools", "disabledTools"] {
            filter.except.extend(names(key)?);
        }
        Ok(filter)
    }

    fn list(&self, parent: &'a Node, key: &str) -> Result<&'a [Node]> {
        match parent.get(key) {
            list @ Node { data: Data::List(_) | Data::Null, .. } => Ok(list.items()),
            other => Err(self.wrong(other, format!("`{key}` must be a list"))),
        }
    }

    fn pairs(&mut self, parent: &Node, key: &str) -> Result<Vec<(String, String)>> {
        let map = parent.get(key);
        if map.is_present() && !map.is_map() {
            return Err(self.wrong(map, format!("`{key}` must hold names with their values")));
        }
        let set = map.members().iter().filter(|(_, value)| value.is_present());
        set.map(|(name, value)| Ok((name.clone(), self.text(value, key)?))).collect()
    }

    fn text(&mut self, node: &Node, key: &str) -> Result<String> {
        match &node.data {
            Data::Text(text) => self.filler.fill(text).map_err(|cause| self.wrong(node, cause)),
            Data::Flag(flag) => Ok(flag.to_string()),
            _ => Err(self.wrong(node, format!("`{key}` must hold text"))),
        }
    }

    fn wrong(&self, node: &Node, cause: impl ToString) -> Error {
        self.document.wrong(node, cause)
    }
}
