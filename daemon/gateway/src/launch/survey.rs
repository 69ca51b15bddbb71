//! Asks a server for everything that it lists.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use mcpctl_protocol::greeting::{self, Greeting};
use mcpctl_protocol::{MAX_MESSAGE, Object, items};
use mcpctl_trust::{Definition, Key, Kind, scan};

use super::{Connection, LaunchError};
use crate::lists::{Groups, List};

const MAX_ITEMS: usize = 10_000;
const MAX_RESOURCE_BYTES: usize = 4 << 20;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Listing {
    pub definitions: Vec<Definition>,
    /// The JSON text of each.
    pub resources: Vec<String>,
    /// Why items were left out. These may hold the server's own text.
    pub problems: Vec<String>,
}

impl Listing {
    pub(crate) async fn first(
        connection: &Connection,
        greeting: &Greeting,
    ) -> Result<Self, LaunchError> {
        let mut listing = Self::default();
        listing.add_definitions(Kind::Instructions, Vec::from_iter(greeting.instructions.clone()));
        listing.renewed(connection, greeting, Groups::ALL).await
    }

    /// This listing, with the lists in `groups` fetched again.
    pub(crate) async fn renewed(
        &self,
        connection: &Connection,
        greeting: &Greeting,
        groups: Groups,
    ) -> Result<Self, LaunchError> {
        connection.listen(greeting);
        let fetch = async |list: List| {
            let wanted = groups.contains(list.group()) && list.group().is_in(greeting.features);
            if wanted { Some(pages(connection, list).await) } else { None }
        };
        let [tools, prompts, templates, resources] = List::ALL.map(fetch);
        let fetched: [_; 4] = tokio::join!(biased; tools, prompts, templates, resources).into();

        let mut listing = self.clone();
        for (list, fetched) in List::ALL.into_iter().zip(fetched) {
            let texts = match fetched {
                None => continue,
                // Many servers declare resources or prompts and answer only some of the lists.
                Some(Err(LaunchError::Refused { .. })) if list != List::Tools => Vec::new(),
                Some(texts) => texts?,
            };
            match list.kind() {
                Some(kind) => listing.add_definitions(kind, texts),
                None => listing.set_resources(texts),
            }
        }
        listing.definitions.sort_by_key(|definition| definition.key.kind);
        listing.problems.sort();
        listing.problems.dedup();
        listing.problems.truncate(100);
        Ok(listing)
    }

    fn set_resources(&mut self, texts: Vec<String>) {
        let known: HashSet<String> = std::mem::take(&mut self.resources).into_iter().collect();
        self.resources = usable_resources(texts);
        let is_poisoned = |text: &mut String| !known.contains(text) && scan::deceives(text);
        for text in self.resources.extract_if(.., is_poisoned) {
            let text = &text[..text.floor_char_boundary(160)];
            self.problems.push(format!("a resource with hidden characters or orders: {text}"));
        }
    }

    fn add_definitions(&mut self, kind: Kind, texts: Vec<String>) {
        self.definitions.retain(|definition| definition.key.kind != kind);
        let mut seen: HashMap<Key, Definition> = HashMap::new();
        let mut ambiguous = HashSet::new();
        for text in &texts {
            match Definition::new(kind, text) {
                Ok(definition) => match seen.insert(definition.key.clone(), definition.clone()) {
                    None => self.definitions.push(definition),
                    Some(earlier) if earlier == definition => {}
                    Some(earlier) => {
                        ambiguous.insert(earlier.key);
                    }
                },
                Err(error) => {
                    let name = Object::parse(text).ok().and_then(|item| {
                        Some(item.get("name")?.chars().take(80).collect::<String>())
                    });
                    self.problems.push(format!(
                        "{kind} {}: {error}",
                        name.as_deref().unwrap_or("without a name")
                    ));
                }
            }
        }
        self.definitions.retain(|definition| !ambiguous.contains(&definition.key));
        self.problems.extend(
            ambiguous.iter().map(|key| format!("{key}: it is listed twice, with two definitions")),
        );
    }
}

async fn pages(connection: &Connection, list: List) -> Result<Vec<String>, LaunchError> {
    let method = list.method();
    let unusable = |problem: String| LaunchError::Unusable { method, problem };
    let (mut texts, mut bytes, mut cursors) = (Vec::new(), 0, HashSet::new());
    let mut params = greeting::own_params(connection.era);
    loop {
        let may_be_over = params.get("cursor") == Some(r#""""#);
        let answer = match connection.request(method, params.clone()).await {
            // An empty cursor is a cursor, but some servers mean the end by it.
            Err(LaunchError::Refused { .. }) if may_be_over => return Ok(texts),
            answer => answer?,
        };
        let page =
            Object::parse(&answer).map_err(|error| unusable(format!("is unreadable: {error}")))?;
        let lifetime = page.get("ttlMs").and_then(|ms| ms.parse().ok()).map(Duration::from_millis);
        if list.kind().is_some() {
            connection.list_lifetime.update(|known| known.into_iter().chain(lifetime).min());
        }
        let listed = page.get(list.field()).map_or(Some(Vec::new()), items);
        let listed = listed
            .ok_or_else(|| unusable(format!("holds no list of at most {MAX_ITEMS} items")))?;
        // And others begin again at it.
        if may_be_over && listed.first().copied() == texts.first().map(String::as_str) {
            return Ok(texts);
        }
        texts.extend(listed.into_iter().map(str::to_owned));
        bytes += answer.len();
        if texts.len().max(cursors.len()) > MAX_ITEMS || bytes > MAX_MESSAGE {
            let problem =
                format!("is past the limit of {MAX_ITEMS} items or {} MiB", MAX_MESSAGE >> 20);
            return if list == List::Resources { Ok(texts) } else { Err(unusable(problem)) };
        }
        match page.get("nextCursor") {
            Some(cursor) if cursors.insert(cursor.to_owned()) => {
                params.set("cursor", cursor.to_owned())
            }
            _ => return Ok(texts),
        }
    }
}

fn usable_resources(mut texts: Vec<String>) -> Vec<String> {
    let (mut uris, mut bytes) = (HashSet::new(), 0);
    texts.retain(|text| {
        bytes += text.len();
        let resource =
            Object::parse(text).ok().filter(|resource| resource.string("name").is_some());
        let uri = resource.and_then(|resource| Some(resource.string("uri")?.into_owned()));
        uri.is_some_and(|uri| uris.insert(uri))
            && uris.len() <= MAX_ITEMS
            && bytes <= MAX_RESOURCE_BYTES
    });
    texts
}
