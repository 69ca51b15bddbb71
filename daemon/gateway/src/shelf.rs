//! The pinned items of one kind, as hosts see them.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use mcpctl_protocol::{Era, Object, quote, tasks, translate};
use mcpctl_trust::Definition;
use rustc_hash::FxHashMap;

use crate::catalog::Server;
use crate::journal;
use crate::search::Index;

/// A pinned item under the name that hosts see.
pub struct Item {
    pub server: Arc<Server>,
    pub definition: Definition,
    pub public_name: String,
    /// The real name, as JSON.
    pub(crate) real_name: Box<str>,
    pub(crate) runs_as_task: bool,
    pub(crate) audit_subject: Rc<str>,
    pub(crate) position: usize,
}

impl Item {
    pub fn text(&self, host: Era) -> String {
        let Definition { key, .. } = &self.definition;
        let mut object = Object::parse(self.definition.text()).unwrap_or_default();
        if self.public_name != *key.name {
            object.set(key.kind.name_field(), quote(&self.public_name));
        }
        translate::tool(&mut object, host);
        object.to_string()
    }

    pub fn is_blocked(&self) -> bool {
        self.server.pins.blocked.contains(&self.definition.key)
    }
}

/// The texts of all items with commas between them, so that a list is one piece of it, or a few.
#[derive(PartialEq)]
pub(crate) struct Joined {
    pub text: Arc<String>,
    pub places: Vec<Range<usize>>,
}

/// In the order of their servers.
pub struct Shelf {
    pub items: Vec<Item>,
    by_name: FxHashMap<String, usize>,
    index: OnceCell<Index>,
    /// For each era.
    joined: [OnceCell<Rc<Joined>>; 2],
}

impl Shelf {
    pub(crate) fn new<'a>(
        named: impl Iterator<Item = ((&'a Arc<Server>, &'a Definition), String)>,
    ) -> Self {
        let items = named.enumerate().map(|(position, ((server, definition), public_name))| Item {
            server: server.clone(),
            definition: definition.clone(),
            public_name,
            real_name: quote(&definition.key.name).into(),
            audit_subject: journal::subject(server.name.as_str(), &definition.key.name),
            runs_as_task: Object::parse(definition.text()).is_ok_and(|it| tasks::is_required(&it)),
            position,
        });
        let items = Vec::from_iter(items);
        let by_name = items.iter().map(|item| (item.public_name.clone(), item.position)).collect();
        Self { items, by_name, index: OnceCell::new(), joined: Default::default() }
    }

    pub(crate) fn joined(&self, host: Era) -> &Joined {
        self.joined[usize::from(host == Era::Modern)].get_or_init(|| {
            let mut text = String::new();
            let places = Vec::from_iter(self.items.iter().map(|item| {
                let start = text.len();
                text.extend([&item.text(host), ","]);
                start..text.len() - 1
            }));
            text.shrink_to_fit();
            let joined = Rc::new(Joined { text: text.into(), places });
            // The eras differ in few tools.
            let same = self.joined.iter().filter_map(OnceCell::get).find(|other| **other == joined);
            same.cloned().unwrap_or(joined)
        })
    }

    /// The items that have anything of the query, best first.
    pub fn search(&self, query: &str) -> impl Iterator<Item = &Item> {
        let index = self.index.get_or_init(|| {
            Index::new(
                self.items.iter().map(|item| (item.server.name.as_str(), item.definition.text())),
            )
        });
        let named = self.get(query.trim());
        let ranked = index.rank(query).into_iter().map(|position| &self.items[position]);
        named
            .into_iter()
            .chain(ranked.filter(move |item| named.is_none_or(|named| !std::ptr::eq(named, *item))))
    }

    pub fn get(&self, public_name: &str) -> Option<&Item> {
        self.by_name.get(public_name).map(|index| &self.items[*index])
    }
}
