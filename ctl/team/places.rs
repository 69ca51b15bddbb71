//! Paths in a team file: relative to its own folder, or else to the home.

use std::path::Path;

use mcpctl_trust::Spec;
use serde_json::Value;

use crate::context::Context;
use crate::failure::Outcome;
use crate::render::replace_folder;

/// Each placeholder with its folder, the innermost first.
pub struct Places([(&'static str, String); 2]);

impl Places {
    pub fn new(context: &Context, file: &Path) -> Outcome<Self> {
        let (home, file) = (&context.folders.home, std::path::absolute(file)?);
        let folder = fs_err::canonicalize(file.parent().unwrap_or(&file))?;
        Ok(Self::at(&folder, home))
    }

    pub(super) fn at(folder: &Path, home: &Path) -> Self {
        let places = [("${here}", folder), ("${user_home}", home)];
        Self(places.map(|(mark, path)| (mark, path.to_string_lossy().into_owned())))
    }

    pub fn is_named_in(&self, text: &str) -> bool {
        self.general(text) != text
    }

    pub fn generalize(&self, spec: &Spec) -> Outcome<Spec> {
        rewrite(spec, &|text| self.general(text))
    }

    pub fn localize(&self, spec: &Spec) -> Outcome<Spec> {
        rewrite(spec, &|text| self.local(text))
    }

    /// In one pass, so that a folder's name is never taken for a placeholder.
    fn local(&self, text: &str) -> String {
        let [(here, folder), (user_home, home)] = &self.0;
        Vec::from_iter(text.split(here).map(|part| part.replace(user_home, home))).join(folder)
    }

    fn general(&self, text: &str) -> String {
        // A file in the home or above it has no folder of its own.
        let home = Path::new(&self.0[1].1);
        let places = self.0.iter().enumerate().filter(|(index, (_, folder))| {
            folder != "/" && (*index == 1 || !home.starts_with(folder))
        });
        places.fold(text.into(), |text, (_, (mark, folder))| replace_folder(&text, folder, mark))
    }
}

fn rewrite(spec: &Spec, change: &dyn Fn(&str) -> String) -> Outcome<Spec> {
    fn walk(value: &mut Value, change: &dyn Fn(&str) -> String) {
        match value {
            Value::String(text) => *text = change(text),
            Value::Array(items) => items.iter_mut().for_each(|item| walk(item, change)),
            Value::Object(members) => members.values_mut().for_each(|member| walk(member, change)),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(spec)?;
    walk(&mut value, change);
    Ok(serde_json::from_value(value)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_folders_are_replaced() {
        let places = Places::at("/home/a/repo".as_ref(), "/home/a".as_ref());
        assert_eq!(
            places.general("--in=/home/a/repo/x:/home/a/repo2,/home/ab file:///home/a /mnt/home/a"),
            "--in=${here}/x:${user_home}/repo2,/home/ab file://${user_home} /mnt/home/a"
        );
    }

    #[test]
    fn a_folders_name_is_no_placeholder() {
        let places = Places::at("/srv/${user_home}".as_ref(), "/home/${here}".as_ref());
        assert_eq!(places.local("${here}:${user_home}"), "/srv/${user_home}:/home/${here}");
    }
}
