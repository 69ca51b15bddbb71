use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};

use super::{Bridge, Edit, without_mark};
use crate::document::json_options;
use crate::host::Kind;
use crate::{ENTRY, Host};

pub(super) fn apply(text: &str, edits: &[Edit]) -> Option<String> {
    let root = CstRootNode::parse(text, &json_options()).ok()?;
    let top = root.object_value_or_set();
    for edit in edits {
        match *edit {
            Edit::Remove(keys) => {
                let (name, parents) = keys.split_last()?;
                // An earlier member of the name would otherwise come to count.
                while let Some(member) = member(&descend(&top, parents), name) {
                    member.remove();
                }
            }
            Edit::Add(host, bridge) => {
                descend(&top, &[host.key.into()]).append(ENTRY, value(host, bridge));
            }
            Edit::Set(ref keys, ref text) => {
                let (name, parents) = keys.split_last()?;
                member(&descend(&top, parents), name)?.set_value(text.into());
            }
            Edit::Restore(keys, earlier) => {
                let (name, parents) = keys.split_last()?;
                let earlier = CstRootNode::parse(without_mark(earlier), &json_options()).ok()?;
                let old = member(&descend(&earlier.object_value()?, parents), name)?;
                let servers = descend(&top, parents);
                let index = old.property_index().min(servers.properties().len());
                // A number is written as it is given, so the entry keeps its layout and comments.
                servers.insert(index, name, CstInputValue::Number(old.value()?.to_string()));
            }
        }
    }
    Some(root.to_string())
}

/// Of two with one name, the one that counts.
fn member(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|it| it.decoded_name().as_deref() == Some(name))
}

/// Makes what is not there.
fn descend(top: &CstObject, keys: &[String]) -> CstObject {
    keys.iter().fold(top.clone(), |object, key| match member(&object, key) {
        Some(member) => member.object_value_or_set(),
        None => object.object_value_or_set(key),
    })
}

fn value(host: &Host, Bridge { program, arguments, env }: &Bridge) -> CstInputValue {
    let is_typed = matches!(host.kind, Kind::ClaudeCode | Kind::VsCode | Kind::Cursor);
    let env = Vec::from_iter(env.iter().map(|(key, value)| (key.clone(), value.into())));
    let members = [
        is_typed.then(|| ("type", "stdio".into())),
        Some(("command", program.into())),
        Some(("args", arguments.clone().into())),
        (!env.is_empty()).then_some(("env", CstInputValue::Object(env))),
    ];
    CstInputValue::Object(members.into_iter().flatten().map(|(key, it)| (key.into(), it)).collect())
}
