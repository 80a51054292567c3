//! Expands flag groups with an action's variables. Large sets and directories are left for execution to expand.

use cupel_base::{Depset, Error, Result, Str, bail, error};
use cupel_plan::{Arg, Artifact, Format, Item, Items, List, Shape};

use super::FeatureConfiguration;
use super::model::{Condition, FlagGroup};
use super::template::Template;
use super::variables::{Variable, Variables};

impl FeatureConfiguration {
    /// The arguments of an action, without its tool.
    pub fn arguments(&self, action: &str, variables: &Variables) -> Result<Vec<Arg>> {
        let mut arguments = Vec::with_capacity(32);
        for group in self.recipe(action).map_or(&[][..], |recipe| &recipe.groups) {
            Bindings::Top(variables).group(group, &mut arguments).map_err(|error| in_action(error, action))?;
        }
        Ok(arguments)
    }

    pub fn environment(&self, action: &str, variables: &Variables) -> Result<Vec<(Str, Str)>> {
        let bindings = Bindings::Top(variables);
        let mut environment: Vec<(Str, Str)> = Vec::new();
        for entry in self.recipe(action).map_or(&[][..], |recipe| &recipe.environment) {
            if entry.if_available.as_ref().is_some_and(|name| bindings.get(name).is_none()) {
                continue;
            }
            let value = bindings.text(&entry.value).map_err(|error| in_action(error, action))?;
            if environment.iter().any(|(key, other)| *key == entry.key && *other != value) {
                return Err(in_action(error!("the environment variable `{}` gets two values", entry.key), action));
            }
            environment.push((entry.key.clone(), value));
        }
        Ok(environment)
    }
}

fn in_action(error: Error, action: &str) -> Error {
    error.context(format!("in the C++ toolchain's action `{action}`"))
}

/// A variable, or one item of it.
#[derive(Clone, Copy)]
enum View<'a> {
    Text(&'a Str),
    Bool(bool),
    File(&'a Artifact),
    List(&'a [Str]),
    Sets(&'a [Depset<Str>]),
    Files(&'a [Artifact]),
    Structure(&'a Variables),
    Structures(&'a [Variables]),
}

impl<'a> From<&'a Variable> for View<'a> {
    fn from(variable: &'a Variable) -> View<'a> {
        match variable {
            Variable::Text(text) => View::Text(text),
            Variable::Bool(truth) => View::Bool(*truth),
            Variable::File(file) => View::File(file),
            Variable::List(items) => View::List(items),
            Variable::Sets(sets) => View::Sets(sets),
            Variable::Files(files) => View::Files(files),
            Variable::Structures(items) => View::Structures(items),
        }
    }
}

impl<'a> View<'a> {
    fn is_true(self) -> bool {
        match self {
            View::Text(text) => !text.is_empty(),
            View::Bool(truth) => truth,
            View::File(_) | View::Structure(_) => true,
            View::List(items) => !items.is_empty(),
            View::Sets(sets) => sets.iter().any(|set| !set.is_empty()),
            View::Files(files) => !files.is_empty(),
            View::Structures(items) => !items.is_empty(),
        }
    }

    fn as_text(self) -> Option<&'a str> {
        match self {
            View::Text(text) => Some(text),
            View::Bool(truth) => Some(if truth { "1" } else { "0" }),
            View::File(file) => Some(file.path()),
            _ => None,
        }
    }
}

/// The variables in reach: inside `iterate_over`, the list's name means the current item.
enum Bindings<'a> {
    Top(&'a Variables),
    Item { name: &'a str, item: View<'a>, outer: &'a Bindings<'a> },
}

impl<'a> Bindings<'a> {
    fn get(&self, wanted: &str) -> Option<View<'a>> {
        match self {
            Bindings::Top(variables) => variables.get(wanted).map(View::from),
            Bindings::Item { name, item, outer } => match (wanted.strip_prefix(name), item) {
                (Some(""), _) => Some(*item),
                (Some(rest), View::Structure(fields)) if rest.starts_with('.') => {
                    fields.get(&rest[1..]).map(View::from)
                }
                _ => outer.get(wanted),
            },
        }
    }

    fn require(&self, name: &str) -> Result<View<'a>> {
        self.get(name).ok_or_else(|| {
            let mut top = self;
            while let Bindings::Item { outer, .. } = top {
                top = outer;
            }
            let error = error!("there is no build variable `{name}`")
                .help(format!("if it is optional, give its `flag_group` `expand_if_available = \"{name}\"`"));
            if let Bindings::Top(variables) = top { error.suggest(name, variables.names()) } else { error }
        })
    }

    fn holds(&self, condition: &Condition) -> bool {
        match condition {
            Condition::Available(name) => self.get(name).is_some(),
            Condition::NotAvailable(name) => self.get(name).is_none(),
            Condition::True(name) => self.get(name).is_some_and(View::is_true),
            Condition::False(name) => self.get(name).is_some_and(|value| !value.is_true()),
            Condition::Equal(name, wanted) => self.get(name).and_then(View::as_text) == Some(wanted),
        }
    }

    fn group(&self, group: &FlagGroup, out: &mut Vec<Arg>) -> Result<()> {
        if !group.conditions.iter().all(|condition| self.holds(condition)) {
            return Ok(());
        }
        let Some(name) = &group.iterate_over else { return self.body(group, out) };
        let list = self.require(name)?;
        if let View::Sets(sets) = list
            && let Some(lazy) = lazy_list(group, name)
        {
            out.extend(sets.iter().filter(|set| !set.is_empty()).map(|set| Arg::List(Box::new(lazy(set)))));
            return Ok(());
        }
        let mut each = |item| Bindings::Item { name, item, outer: self }.body(group, out);
        match list {
            View::List(items) => items.iter().try_for_each(|item| each(View::Text(item))),
            View::Sets(sets) => sets.iter().flat_map(Depset::flatten).try_for_each(|item| each(View::Text(item))),
            View::Files(files) => files.iter().try_for_each(|file| each(View::File(file))),
            View::Structures(items) => items.iter().try_for_each(|item| each(View::Structure(item))),
            _ => bail!("`iterate_over` needs a list, but the build variable `{name}` is a single value"),
        }
    }

    fn body(&self, group: &FlagGroup, out: &mut Vec<Arg>) -> Result<()> {
        for flag in &group.flags {
            out.push(match single_hole(flag).and_then(|(name, format)| Some((self.get(name)?, format))) {
                Some((View::File(directory), format)) if directory.is_directory() => {
                    let files = List::of(Items::Flat(vec![Item::File(directory.clone())]));
                    Arg::List(Box::new(List { format_each: Some(format), ..files }))
                }
                Some((View::Text(text), format)) if format == Format::default() => Arg::Word(text.clone()),
                Some((View::File(file), format)) if format == Format::default() => Arg::Word(file.path().clone()),
                _ => Arg::Word(self.text(flag)?),
            });
        }
        group.groups.iter().try_for_each(|inner| self.group(inner, out))
    }

    fn text(&self, template: &Template) -> Result<Str> {
        let (holes, after) = match template {
            Template::Literal(text) => return Ok(text.clone()),
            Template::Holes(holes, after) => (holes, after),
        };
        let mut text = String::new();
        for (before, name) in holes {
            let value = self.require(name)?.as_text().ok_or_else(|| {
                error!("the build variable `{name}` is not a single value")
                    .help(format!("give its `flag_group` `iterate_over = \"{name}\"`"))
            })?;
            text.extend([before, value]);
        }
        Ok((text + after).into())
    }
}

fn single_hole(flag: &Template) -> Option<(&Str, Format)> {
    match flag {
        Template::Holes(holes, after) if holes.len() == 1 => {
            Some((&holes[0].1, Format { before: holes[0].0.clone(), after: after.clone() }))
        }
        _ => None,
    }
}

/// What makes one argument that shares a set, if the group has the shape `-D%{item}` or `-iquote %{item}`.
fn lazy_list(group: &FlagGroup, name: &Str) -> Option<impl Fn(&Depset<Str>) -> List> {
    let (before_each, flag) = match &group.flags[..] {
        [flag] => (None, flag),
        [Template::Literal(before), flag] => (Some(before.clone()), flag),
        _ => return None,
    };
    let (_, format) = single_hole(flag).filter(|(hole, _)| *hole == name)?;
    Some(move |set: &Depset<Str>| List {
        format_each: (format != Format::default()).then(|| format.clone()),
        shape: Shape::Separate { before_each: before_each.clone(), terminate_with: None },
        ..List::of(Items::Strings(set.clone()))
    })
}
