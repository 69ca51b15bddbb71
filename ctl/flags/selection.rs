//! The flags that name tools and other items, for `approve` and `block`.

use mcpctl_trust::{Key, Kind, Pins, ServerName};

use crate::failure::{Failure, Outcome};
use crate::review::Held;
use crate::suggest;

/// Some of a server's pinned items.
#[derive(clap::Args)]
#[group(id = "items", multiple = true)]
pub struct Selection {
    /// A tool, by its own name
    #[arg(long, value_name = "NAME")]
    tool: Vec<String>,
    /// A prompt
    #[arg(long, value_name = "NAME")]
    prompt: Vec<String>,
    /// A resource template
    #[arg(long, value_name = "URI")]
    template: Vec<String>,
    /// The server's instructions
    #[arg(long)]
    instructions: bool,
}

impl Selection {
    pub fn names(&self, server: &ServerName, key: &Key) -> bool {
        self.spellings(server).flatten().any(|named| named == *key)
    }

    pub fn is_empty(&self) -> bool {
        self.tool.is_empty()
            && self.prompt.is_empty()
            && self.template.is_empty()
            && !self.instructions
    }

    /// Each must be pinned, blocked or held.
    pub fn find(&self, server: &ServerName, pins: &Pins, held: &[Held]) -> Outcome<Vec<Key>> {
        let pinned = pins.approved.iter().map(|pin| &pin.key).chain(&pins.blocked);
        let is_known = |key: &&Key| {
            pinned.clone().chain(held.iter().map(|held| &held.key)).any(|known| known == *key)
        };
        let unknown = |key: &Key| {
            let names = pinned.clone().filter(|it| it.kind == key.kind).map(|it| &*it.name);
            let otherwise = format!("`mcpctl show {server}` lists what it has");
            let hint = suggest::among(&key.name, names, &otherwise);
            Failure::new(format!("`{server}` has no {key}")).hint(hint)
        };
        self.spellings(server)
            .map(|keys| keys.iter().find(is_known).cloned().ok_or_else(|| unknown(&keys[0])))
            .collect()
    }

    /// A name may also be written as hosts see it.
    fn spellings(&self, server: &ServerName) -> impl Iterator<Item = Vec<Key>> {
        let named = [
            (Kind::Tool, &self.tool),
            (Kind::Prompt, &self.prompt),
            (Kind::Template, &self.template),
        ];
        let named = named
            .into_iter()
            .flat_map(|(kind, names)| names.iter().map(move |name| (kind, name.as_str())));
        let prefix = format!("{server}{}", mcpctl_protocol::names::SEPARATOR);
        named.chain(self.instructions.then_some((Kind::Instructions, ""))).map(
            move |(kind, name)| {
                [Some(name), name.strip_prefix(&prefix)]
                    .into_iter()
                    .flatten()
                    .map(|name| Key { kind, name: name.into() })
                    .collect()
            },
        )
    }
}
