//! The four lists that servers offer, and the three notifications that cover them.

use mcpctl_trust::{Features, Kind};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum List {
    Tools,
    Prompts,
    Templates,
    Resources,
}

impl List {
    pub const ALL: [List; 4] = [List::Tools, List::Prompts, List::Templates, List::Resources];

    pub fn method(self) -> &'static str {
        match self {
            List::Tools => "tools/list",
            List::Prompts => "prompts/list",
            List::Templates => "resources/templates/list",
            List::Resources => "resources/list",
        }
    }

    /// The member of the result that holds the items.
    pub fn field(self) -> &'static str {
        match self {
            List::Tools => "tools",
            List::Prompts => "prompts",
            List::Templates => "resourceTemplates",
            List::Resources => "resources",
        }
    }

    /// None for resources, which are not pinned.
    pub fn kind(self) -> Option<Kind> {
        match self {
            List::Tools => Some(Kind::Tool),
            List::Prompts => Some(Kind::Prompt),
            List::Templates => Some(Kind::Template),
            List::Resources => None,
        }
    }

    pub fn group(self) -> Group {
        match self {
            List::Tools => Group::Tools,
            List::Prompts => Group::Prompts,
            List::Templates | List::Resources => Group::Resources,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Group {
    Tools,
    Prompts,
    Resources,
}

impl Group {
    pub const ALL: [Group; 3] = [Group::Tools, Group::Prompts, Group::Resources];

    pub fn notification(self) -> &'static str {
        match self {
            Group::Tools => "notifications/tools/list_changed",
            Group::Prompts => "notifications/prompts/list_changed",
            Group::Resources => "notifications/resources/list_changed",
        }
    }

    pub fn changed_by(method: &str) -> Option<Group> {
        Self::ALL.into_iter().find(|group| group.notification() == method)
    }

    /// Its member in the filter of `subscriptions/listen`.
    pub fn filter(self) -> &'static str {
        match self {
            Group::Tools => "toolsListChanged",
            Group::Prompts => "promptsListChanged",
            Group::Resources => "resourcesListChanged",
        }
    }

    pub fn is_in(self, features: Features) -> bool {
        match self {
            Group::Tools => features.tools,
            Group::Prompts => features.prompts,
            Group::Resources => features.resources,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Groups([bool; 3]);

impl Groups {
    pub const ALL: Groups = Groups([true; 3]);

    pub fn insert(&mut self, group: Group) {
        self.0[group as usize] = true;
    }

    pub fn contains(self, group: Group) -> bool {
        self.0[group as usize]
    }

    pub fn with(self, other: Groups) -> Self {
        Self(std::array::from_fn(|index| self.0[index] || other.0[index]))
    }

    pub fn includes(self, other: Groups) -> bool {
        self.with(other) == self
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }
}

impl From<Group> for Groups {
    fn from(group: Group) -> Self {
        Self(Group::ALL.map(|each| each == group))
    }
}
