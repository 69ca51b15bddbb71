//! Paths in a team file: relative to its own folder, or else to the home.

use std::path::Path;

use mcpctl_trust::Spec;
use serde_json::Value;

use crate::context::Context;
use crate::failure::Outcome;
use crate::render::replace_folder;

/// Each placeholder with its folder, the innermost first.
pub struct Places(Vec<(&'static str, String)>);

impl Places {
    pub fn new(context: &Context, file: &Path) -> Outcome<Self> {
        let (home, file) = (&context.folders.home, std::path::absolute(file)?);
        let folder = fs_err::canonicalize(file.parent().unwrap_or(&file))?;
        let places = [("${here}", &folder), ("${user_home}", home)];
        Ok(Self(places.map(|(mark, path)| (mark, path.to_string_lossy().into_owned())).into()))
    }

    pub fn is_named_in(&self, text: &str) -> bool {
        self.general(text) != text
    }

    pub fn generalize(&self, spec: &Spec) -> Outcome<Spec> {
        rewrite(spec, &|text| self.general(text))
    }

    pub fn localize(&self, spec: &Spec) -> Outcome<Spec> {
        rewrite(spec, &|text| {
            self.0.iter().fold(text.into(), |text, (mark, folder)| text.replace(mark, folder))
        })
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
        let places =
            Places(vec![("${here}", "/home/a/repo".into()), ("${user_home}", "/home/a".into())]);
        assert_eq!(
            places.general("--in=/home/a/repo/x:/home/a/repo2,/home/ab file:///home/a /mnt/home/a"),
            "--in=${here}/x:${user_home}/repo2,/home/ab file://${user_home} /mnt/home/a"
        );
    }
}
