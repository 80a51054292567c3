//! What a survey of the machine found: one row of `cupel doctor`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub name: String,
    pub state: Availability,
    /// The version and the place, or what is wrong.
    pub detail: String,
    /// How to get it, or to mend it.
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Availability {
    Found,
    Missing,
    /// It is there or was named, and cannot be used.
    Broken,
}

impl Finding {
    pub fn found(name: impl Into<String>, detail: impl Into<String>) -> Finding {
        Finding { name: name.into(), state: Availability::Found, detail: detail.into(), remedy: None }
    }

    pub fn missing(name: impl Into<String>, detail: impl Into<String>) -> Finding {
        Finding { state: Availability::Missing, ..Finding::found(name, detail) }
    }

    pub fn broken(name: impl Into<String>, detail: impl Into<String>) -> Finding {
        Finding { state: Availability::Broken, ..Finding::found(name, detail) }
    }

    pub fn remedy(self, text: impl Into<String>) -> Finding {
        Finding { remedy: Some(text.into()), ..self }
    }
}
