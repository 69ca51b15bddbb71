use mcpctl_trust::{Key, Kind, ServerName};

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

    /// One that is not `known` is the error.
    pub fn keys(&self, server: &ServerName, known: impl Fn(&Key) -> bool) -> Result<Vec<Key>, Key> {
        self.spellings(server)
            .map(|keys| keys.iter().find(|key| known(key)).cloned().ok_or_else(|| keys[0].clone()))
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
