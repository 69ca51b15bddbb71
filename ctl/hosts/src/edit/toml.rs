use toml_edit::visit_mut::{VisitMut, visit_table_mut};
use toml_edit::{Array, Decor, DocumentMut, InlineTable, Item, Table, TableLike, value};

use super::{Bridge, Edit, without_mark};
use crate::ENTRY;

pub(super) fn apply(text: &str, edits: &[Edit]) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    for edit in edits {
        match *edit {
            Edit::Remove(keys) => {
                let (name, parents) = keys.split_last()?;
                if let Some(Item::Table(removed)) = descend(&mut document, parents)?.remove(name) {
                    keep_comments(&mut document, &removed);
                }
            }
            Edit::Add(host, bridge) => {
                descend(&mut document, &[host.key.into()])?.insert(ENTRY, table(bridge).into());
            }
            Edit::Set(ref keys, ref text) => {
                let (name, parents) = keys.split_last()?;
                let old = descend(&mut document, parents)?.get_mut(name)?.as_value_mut()?;
                let decor = std::mem::replace(old, text.into()).decor().clone();
                *old.decor_mut() = decor;
            }
            Edit::Restore(keys, earlier) => {
                let (name, parents) = keys.split_last()?;
                let mut earlier: DocumentMut = without_mark(earlier).parse().ok()?;
                let mut old = descend(&mut earlier, parents)?.remove(name)?;
                if let Some(table) = old.as_table_mut() {
                    // The comments above it have stayed.
                    table.decor_mut().set_prefix("\n");
                }
                descend(&mut document, parents)?.insert(name, old);
            }
        }
    }
    // The library writes LF alone.
    let edited = document.to_string();
    let has_crlf = text.split('\n').next().is_some_and(|line| line.ends_with('\r'));
    Some(if has_crlf { edited.replace("\r\n", "\n").replace('\n', "\r\n") } else { edited })
}

/// Makes what is not there.
fn descend<'a>(document: &'a mut DocumentMut, keys: &[String]) -> Option<&'a mut dyn TableLike> {
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let item = keys.iter().try_fold(document.as_item_mut(), |item, key| {
        Some(item.as_table_like_mut()?.entry(key).or_insert(implicit.clone().into()))
    });
    item?.as_table_like_mut()
}

fn table(Bridge { program, arguments, env }: &Bridge) -> Table {
    let mut table = Table::new();
    table["command"] = value(program);
    table["args"] = value(Array::from_iter(arguments));
    if !env.is_empty() {
        table["env"] = value(InlineTable::from_iter(env));
    }
    table
}

/// The library counts the comments above a table as a part of it, though they may be about anything.
fn keep_comments(document: &mut DocumentMut, removed: &Table) {
    let comments = prefix(removed.decor());
    if !comments.contains('#') {
        return;
    }
    let mut next = None;
    each_header(document, |table| {
        if table.position() > removed.position() && next.is_none_or(|it| table.position() < it) {
            next = Some(table.position());
        }
    });
    each_header(document, |table| {
        if Some(table.position()) == next {
            let both = [comments, prefix(table.decor())].concat();
            table.decor_mut().set_prefix(both);
        }
    });
    if next.is_none() {
        document.set_trailing([comments, document.trailing().as_str().unwrap_or("")].concat());
    }
}

fn prefix(decor: &Decor) -> &str {
    decor.prefix().and_then(|text| text.as_str()).unwrap_or_default()
}

fn each_header(document: &mut DocumentMut, visit: impl FnMut(&mut Table)) {
    struct Headers<F>(F);
    impl<F: FnMut(&mut Table)> VisitMut for Headers<F> {
        fn visit_table_mut(&mut self, table: &mut Table) {
            if !table.is_implicit() && !table.is_dotted() {
                self.0(table);
            }
            visit_table_mut(self, table);
        }
    }
    Headers(visit).visit_document_mut(document);
}
