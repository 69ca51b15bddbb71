//! Looks for the marks of tool poisoning in every string of a definition. It is an aid to review:
//! text that is written to pass it will pass.

mod characters;
mod credentials;
mod names;
mod orders;
mod skeleton;
#[cfg(test)]
mod tests;

use std::fmt;

use serde::Serialize;

use crate::canonical::Json;
use crate::{Definition, Kind};
use names::Names;
use orders::Sentence;

const EXCERPT_CHARS: usize = 160;
/// For one definition, of each concern.
const MAX_WARNINGS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Risk {
    Low,
    High,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Concern {
    Invisible,
    Escape,
    Concealment,
    Credentials,
    OtherServer,
    LookAlike,
}

impl fmt::Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Concern::Invisible => "invisible or direction-changing characters",
            Concern::Escape => "terminal escapes",
            Concern::Concealment => "an order to keep something from you",
            Concern::Credentials => "a reference to credentials",
            Concern::OtherServer => "an order about another server's tools",
            Concern::LookAlike => "a name that imitates another",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Warning {
    pub risk: Risk,
    pub concern: Concern,
    pub field: String,
    pub excerpt: String,
}

pub struct Scanner(Names);

impl Scanner {
    /// `own` are the server's definitions, and `others` the tools of the other servers, each after its server's name.
    pub fn new<'a>(
        own: &[Definition],
        others: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        Self(Names::new(own, others))
    }

    /// The riskiest first.
    pub fn definition(&self, definition: &Definition) -> Vec<Warning> {
        let (key, mut warnings) = (&definition.key, self.json(&definition.json()));
        if key.kind != Kind::Template
            && let Some(excerpt) = self.0.imitation(&key.name)
        {
            warnings.insert(
                0,
                Warning {
                    risk: Risk::High,
                    concern: Concern::LookAlike,
                    field: "name".into(),
                    excerpt,
                },
            );
        }
        warnings
    }

    fn json(&self, json: &Json) -> Vec<Warning> {
        let mut warnings = Vec::new();
        self.walk(&mut String::new(), json, &mut warnings);
        warnings.sort_by_key(|warning| (std::cmp::Reverse(warning.risk), warning.concern));
        let alike = warnings.chunk_by(|a, b| (a.risk, a.concern) == (b.risk, b.concern));
        alike.flat_map(|alike| alike.iter().take(MAX_WARNINGS)).cloned().collect()
    }

    fn walk(&self, field: &mut String, json: &Json, warnings: &mut Vec<Warning>) {
        match json {
            Json::Text(text) => self.string(field, text, warnings),
            Json::Array(items) => items.iter().for_each(|item| self.walk(field, item, warnings)),
            Json::Object(members) => {
                let length = field.len();
                for (key, value) in members {
                    field.extend([if length == 0 { "" } else { "." }, key]);
                    self.string(field, key, warnings);
                    self.walk(field, value, warnings);
                    field.truncate(length);
                }
            }
            Json::Literal(_) => {}
        }
    }

    fn string(&self, field: &str, text: &str, warnings: &mut Vec<Warning>) {
        let mut warn = |concern, risk, text: &str| {
            let [field, excerpt] = [field, text.trim_matches([' ', '\n'])]
                .map(|text| text.chars().take(EXCERPT_CHARS).collect());
            warnings.push(Warning { risk, concern, field, excerpt });
        };
        for (concern, risk, at) in characters::find(text) {
            warn(
                concern,
                risk,
                &text[text.floor_char_boundary(at.saturating_sub(EXCERPT_CHARS / 4))..],
            );
        }
        for sentence in Sentence::all(text) {
            let checks = [
                (Concern::Concealment, orders::concealment(&sentence)),
                (Concern::Credentials, credentials::find(&sentence)),
                (Concern::OtherServer, self.0.order_about_others(&sentence)),
            ];
            for (concern, risk) in checks {
                risk.into_iter().for_each(|risk| warn(concern, risk, sentence.text));
            }
        }
    }
}

pub fn is_high_risk(warnings: &[Warning]) -> bool {
    warnings.iter().any(|warning| warning.risk == Risk::High)
}

/// Whether the JSON text of a resource hides something. A resource may well be named `.env`.
pub fn deceives(text: &str) -> bool {
    fn holds(json: &Json) -> bool {
        let in_text = |text: &str| {
            characters::find(text).iter().any(|(_, risk, _)| *risk == Risk::High)
                || (text.contains([' ', '-', '_'])
                    && Sentence::all(text)
                        .any(|sentence| orders::concealment(&sentence) == Some(Risk::High)))
        };
        match json {
            Json::Text(text) => in_text(text),
            Json::Array(items) => items.iter().any(holds),
            Json::Object(members) => {
                members.iter().any(|(key, value)| in_text(key) || holds(value))
            }
            Json::Literal(_) => false,
        }
    }
    Json::parse(text).map_or(true, |json| holds(&json))
}
