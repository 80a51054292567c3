//! Build variables: what one action tells the toolchain's flag groups.

use std::borrow::Cow;

use cupel_base::{Depset, Str};
use cupel_plan::Artifact;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Variable {
    Text(Str),
    Bool(bool),
    /// A directory stands for the files in it.
    File(Artifact),
    List(Vec<Str>),
    /// One list made of several sets. Each stays whole in the command line where the flag group allows.
    Sets(Vec<Depset<Str>>),
    Files(Vec<Artifact>),
    Structures(Vec<Variables>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Variables(Vec<(Cow<'static, str>, Variable)>);

impl Variables {
    pub fn set(&mut self, name: impl Into<Cow<'static, str>>, value: impl Into<Variable>) {
        let (name, value) = (name.into(), value.into());
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, old)) => *old = value,
            None => self.0.push((name, value)),
        }
    }

    /// Defines a variable whose presence is its whole meaning.
    pub fn mark(&mut self, name: &'static str, present: bool) {
        if present {
            self.set(name, Str::new());
        }
    }

    pub fn extend(&mut self, more: Variables) {
        more.0.into_iter().for_each(|(name, value)| self.set(name, value));
    }

    pub fn get(&self, name: &str) -> Option<&Variable> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, value)| value)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_ref())
    }
}

macro_rules! conversions {
    ($($variant:ident($type:ty)),*) => {$(
        impl From<$type> for Variable {
            fn from(value: $type) -> Variable {
                Variable::$variant(value.into())
            }
        }
    )*};
}

conversions!(Text(Str), Text(&Str), Text(&str), Text(String), Bool(bool), File(Artifact), List(Vec<Str>));

impl From<Depset<Str>> for Variable {
    fn from(set: Depset<Str>) -> Variable {
        Variable::Sets(vec![set])
    }
}
