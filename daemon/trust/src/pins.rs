use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::{Definition, Digest, Key};

/// The definitions that hosts may be sent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pins {
    /// In the server's own order.
    pub approved: Vec<Definition>,
    /// Items whose live description is ignored.
    pub keep_text: BTreeSet<Key>,
    pub blocked: BTreeSet<Key>,
}

/// One way in which a server differs from its pins.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub key: Key,
    /// The pin that it was compared with. None for a new item.
    pub pinned: Option<Digest>,
    /// None for an item that has disappeared.
    pub live: Option<Definition>,
}

impl Finding {
    /// Whether it waits for approval. A disappearance does not.
    pub fn is_held(&self) -> bool {
        self.live.is_some()
    }
}

impl Pins {
    pub fn get(&self, key: &Key) -> Option<&Definition> {
        self.approved.iter().find(|pin| pin.key == *key)
    }

    pub fn compare(&self, live: &[Definition]) -> Vec<Finding> {
        let mut unseen = self.by_key();
        let mut findings = Vec::new();
        for item in live {
            let pin = unseen.remove(&item.key);
            if let Some(live) = self.change(pin, item) {
                let pinned = pin.map(|pin| pin.sha256);
                findings.push(Finding { key: item.key.clone(), pinned, live: Some(live) });
            }
        }
        let gone = self.approved.iter().filter(|pin| unseen.contains_key(&pin.key));
        findings.extend(gone.map(|pin| Finding {
            key: pin.key.clone(),
            pinned: Some(pin.sha256),
            live: None,
        }));
        findings.retain(|finding| !self.blocked.contains(&finding.key));
        findings
    }

    /// Makes each item that is spelt as its pin share the pin's memory.
    pub fn share_with(&self, live: &mut [Definition]) {
        let pins = self.by_key();
        for item in live {
            if let Some(pin) = pins.get(&item.key).filter(|pin| pin.text() == item.text()) {
                item.clone_from(pin);
            }
        }
    }

    /// The earlier findings that no approval or block has settled since.
    pub fn unsettled(&self, findings: &[Finding]) -> Vec<Finding> {
        let pins = self.by_key();
        let stands = |finding: &&Finding| {
            let pin = pins.get(&finding.key).copied();
            pin.map(|pin| pin.sha256) == finding.pinned
                && !self.blocked.contains(&finding.key)
                && finding.live.as_ref().is_none_or(|live| self.change(pin, live).is_some())
        };
        findings.iter().filter(stands).cloned().collect()
    }

    pub fn approve(&mut self, item: &Definition, keep_text: bool) {
        match self.approved.iter_mut().find(|pin| pin.key == item.key) {
            Some(pin) if keep_text => *pin = item.with_text_of(pin),
            Some(pin) => *pin = item.clone(),
            None => self.approved.push(item.clone()),
        }
        if keep_text {
            self.keep_text.insert(item.key.clone());
        }
    }

    /// What hosts would be sent if `live` were approved, where that is not the pin.
    fn change(&self, pin: Option<&Definition>, live: &Definition) -> Option<Definition> {
        let proposed = match pin {
            Some(pin) if pin != live && self.keep_text.contains(&pin.key) => live.with_text_of(pin),
            _ => live.clone(),
        };
        (pin != Some(&proposed)).then_some(proposed)
    }

    fn by_key(&self) -> HashMap<&Key, &Definition> {
        self.approved.iter().map(|pin| (&pin.key, pin)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kind;

    fn tool(description: &str, extra: &str) -> Definition {
        let text = format!(
            r#"{{"name":"t","description":"{description}","inputSchema":{{"type":"object"}}{extra}}}"#
        );
        Definition::new(Kind::Tool, &text).unwrap()
    }

    #[test]
    fn only_an_item_that_is_spelt_as_its_pin_shares_its_text() {
        let pins = Pins { approved: vec![tool("a", "")], ..Pins::default() };
        let mut live = [tool("a", ""), tool("a", " "), tool("b", "")];
        pins.share_with(&mut live);
        let is_shared = |item: Definition| std::ptr::eq(item.text(), pins.approved[0].text());
        assert_eq!(live.map(is_shared), [true, false, false]);
    }

    #[test]
    fn kept_text_ignores_the_description_and_nothing_else() {
        let mut pins = Pins { approved: vec![tool("Monday", "")], ..Pins::default() };
        assert_eq!(pins.compare(&[tool("Tuesday", "")]).len(), 1);
        pins.approve(&tool("Tuesday", ""), true);
        assert_eq!(pins.approved, [tool("Monday", "")]);
        assert_eq!(pins.compare(&[tool("Friday", "")]), []);
        let findings = pins.compare(&[tool("Friday", r#","x":1"#)]);
        assert_eq!(findings[0].live, Some(tool("Monday", r#","x":1"#)));
    }

    #[test]
    fn an_approval_settles_earlier_findings() {
        let mut pins = Pins { approved: vec![tool("one", "")], ..Pins::default() };
        let findings = pins.compare(&[tool("two", "")]);
        assert_eq!(pins.unsettled(&findings), findings);
        pins.approve(&tool("three", ""), false);
        assert_eq!(pins.unsettled(&findings), []);
    }

    #[test]
    fn an_edited_pin_does_not_load() {
        let stored = serde_json::to_string(&tool("one", "")).unwrap();
        assert!(serde_json::from_str::<Definition>(&stored).is_ok());
        assert!(serde_json::from_str::<Definition>(&stored.replace("one", "two")).is_err());
    }

    #[test]
    fn new_and_changed_items_are_held_and_a_missing_one_is_not() {
        let (old, new) = (tool("one", ""), tool("two", ""));
        let prompt = Definition::new(Kind::Prompt, old.text()).unwrap();
        let mut pins = Pins { approved: vec![old.clone()], ..Pins::default() };
        assert_eq!((pins.get(&old.key), pins.get(&prompt.key)), (Some(&old), None));
        for (live, expected) in [
            (vec![old.clone()], vec![]),
            (vec![new.clone()], vec![(Some(old.sha256), true)]),
            (vec![prompt.clone()], vec![(None, true), (Some(old.sha256), false)]),
        ] {
            let findings = pins.compare(&live);
            assert_eq!(
                Vec::from_iter(findings.iter().map(|each| (each.pinned, each.is_held()))),
                expected
            );
            assert_eq!(pins.unsettled(&findings), findings);
        }
        pins.approve(&prompt, false);
        pins.approve(&new, false);
        assert_eq!((pins.approved, pins.keep_text), (vec![new, prompt], BTreeSet::new()));
    }

    #[test]
    fn a_block_or_kept_text_settles_a_finding_and_leaves_the_pin() {
        let pins = Pins { approved: vec![tool("one", "")], ..Pins::default() };
        let (live, key) = ([tool("two", "")], BTreeSet::from([pins.approved[0].key.clone()]));
        let findings = pins.compare(&live);
        assert_eq!(findings.len(), 1);
        for pins in [Pins { blocked: key.clone(), ..pins.clone() }, Pins { keep_text: key, ..pins }]
        {
            assert_eq!((pins.compare(&live), pins.unsettled(&findings)), (vec![], vec![]));
        }
    }
}
