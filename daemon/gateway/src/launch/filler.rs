//! The placeholders in a server's arguments and variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use mcpctl_trust::secrets::{self, Values};
use mcpctl_trust::{Launch, PROJECT, Policy};

pub struct Filler<'a> {
    pub home: &'a Path,
    pub project: Option<&'a Path>,
    pub values: &'a Values,
}

impl Filler<'_> {
    /// Secrets go in last, so that nothing in their values is read as a placeholder.
    pub fn fill(&self, written: &str) -> String {
        let at_home = written.replace("${home}", &text(self.home));
        let placed =
            self.project.iter().fold(at_home, |all, project| all.replace(PROJECT, &text(project)));
        secrets::fill(&placed, self.values)
    }

    pub fn environment(
        &self,
        launch: &Launch,
        policy: &Policy,
        certificates: &BTreeMap<String, PathBuf>,
    ) -> BTreeMap<String, String> {
        let mut variables = launch.env.clone();
        variables.insert("HOME".into(), text(self.home));
        variables.extend(certificates.iter().map(|(key, path)| (key.clone(), text(path))));
        variables.extend(policy.env.iter().map(|(key, value)| (key.clone(), self.fill(value))));
        variables.extend(
            self.values.clone().into_iter().filter(|(key, _)| policy.secrets.contains(key)),
        );
        variables
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
