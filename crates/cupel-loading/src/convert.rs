//! From what a file wrote to the one form that an attribute's type has, and back.

use cupel_base::{Error, Label, PackageId, RepoMapping, Result, bail, error};
use cupel_value::{SelectPart, Value};
use rustc_hash::FxHashSet;

use crate::{AttrDefault, AttrType, AttrValue, Attribute, Selector, Visibility};

/// Converts a value that may not be a `select`. Labels are relative to `package`.
pub fn convert(attribute: &Attribute, value: &Value, package: PackageId, mapping: &RepoMapping) -> Result<Value> {
    Converter { package, mapping }.checked(attribute, value)
}

#[derive(Clone, Copy)]
pub(crate) struct Converter<'a> {
    pub package: PackageId,
    pub mapping: &'a RepoMapping,
}

impl Converter<'_> {
    pub fn attribute(self, attribute: &Attribute, value: &Value) -> Result<AttrValue> {
        let Value::Select(parts) = value else { return self.checked(attribute, value).map(AttrValue::Plain) };
        if !attribute.configurable {
            return Err(error!("it is not configurable").help("give it a plain value instead of a `select`"));
        }
        let ty = attribute.ty;
        if let [only] = &parts[..] {
            let default =
                if let AttrDefault::Value(default) = &attribute.default { default.clone() } else { ty.zero() };
            return self.part(attribute, only, &default);
        }
        if !(ty.is_list() || ty.is_dict() || matches!(ty, AttrType::String | AttrType::Int)) {
            bail!("it is {}, so a `select` cannot be joined with anything", ty.describe());
        }
        parts.iter().map(|part| self.part(attribute, part, &ty.zero())).collect::<Result<_>>().map(AttrValue::Concat)
    }

    /// A branch that is `None` stands for `unset`.
    fn part(self, attribute: &Attribute, part: &SelectPart, unset: &Value) -> Result<AttrValue> {
        let (branches, no_match_error) = match part {
            SelectPart::Plain(value) => return self.checked(attribute, value).map(AttrValue::Plain),
            SelectPart::Branches { branches, no_match_error } => (branches, no_match_error.clone()),
        };
        let mut selector = Selector { branches: Vec::new(), default: None, no_match_error };
        for (key, value) in branches.iter() {
            let condition = self.label(key)?;
            let value = match value {
                Value::None => unset.clone(),
                Value::Select(_) => {
                    return Err(error!("one `select` may not stand inside another")
                        .help("join them with `+`, or use `selects.config_setting_group` from skylib"));
                }
                _ => self.checked(attribute, value).map_err(|error| error.context(format!("in the branch {key}")))?,
            };
            if condition.name() == "default" && condition.package().path() == "conditions" {
                selector.default = Some(Box::new(AttrValue::Plain(value)));
            } else {
                selector.branches.retain(|(earlier, _)| *earlier != condition);
                selector.branches.push((condition, AttrValue::Plain(value)));
            }
        }
        Ok(AttrValue::Select(selector))
    }

    fn checked(self, attribute: &Attribute, value: &Value) -> Result<Value> {
        let value = self.value(attribute.ty, value)?;
        if !attribute.values.is_empty() && !attribute.values.contains(&value) {
            let allowed: Vec<_> = attribute.values.iter().map(Value::to_string).collect();
            let error = error!("{value} is not allowed: it has to be one of {}", allowed.join(", "));
            return Err(error.suggest(&value.to_string(), &allowed));
        }
        match (attribute.ty, attribute.name.as_str(), value.as_list()) {
            (AttrType::LabelList, _, Some(labels)) => check_distinct(labels.iter())?,
            (AttrType::NodepLabelList, "visibility", Some(labels)) => {
                labels.iter().filter_map(Value::as_label).try_for_each(Visibility::check_entry)?;
            }
            (AttrType::StringList, "tags", Some(tags)) => {
                let mut tags = tags.to_vec();
                tags.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
                return Ok(Value::list(tags));
            }
            _ => {}
        }
        Ok(value)
    }

    pub fn value(self, ty: AttrType, value: &Value) -> Result<Value> {
        use AttrType::*;
        Ok(match (ty, value) {
            (Bool, Value::Bool(_)) | (String, Value::Str(_)) | (Tristate, Value::Int(-1..=1)) => value.clone(),
            (Bool, Value::Int(number @ (0 | 1))) => Value::Bool(*number == 1),
            (Tristate, Value::Bool(truth)) => Value::Int(i64::from(*truth)),
            (Int, Value::Int(number)) if i32::try_from(*number).is_ok() => value.clone(),
            (Int, Value::Int(number)) => bail!("{number} does not fit in 32 bits"),
            (Label | NodepLabel, Value::Str(_) | Value::Label(_)) => self.label(value)?.into(),
            (Output, Value::Str(_) | Value::Label(_)) => self.output(value)?.into(),
            (IntList, _) => self.list(ty, Int, value)?,
            (StringList, _) => self.list(ty, String, value)?,
            (LabelList | NodepLabelList, _) => self.list(ty, Label, value)?,
            (OutputList, _) => self.list(ty, Output, value)?,
            (StringDict, Value::Dict(entries)) => self.dict(String, String, entries)?,
            (StringListDict, Value::Dict(entries)) => self.dict(String, StringList, entries)?,
            (LabelKeyedStringDict, Value::Dict(entries)) => self.dict(Label, String, entries)?,
            (StringKeyedLabelDict, Value::Dict(entries)) => self.dict(String, Label, entries)?,
            (LabelListDict, Value::Dict(entries)) => self.dict(String, LabelList, entries)?,
            _ => return Err(mismatch(ty, value)),
        })
    }

    pub fn label(self, value: &Value) -> Result<Label> {
        match value {
            Value::Label(label) => Ok(*label),
            Value::Str(text) => Label::parse(text, self.package, self.mapping),
            _ => Err(mismatch(AttrType::Label, value)),
        }
    }

    pub fn labels(self, values: &[Value]) -> Result<Vec<Label>> {
        values.iter().map(|value| self.label(value)).collect()
    }

    fn output(self, value: &Value) -> Result<Label> {
        let label = self.label(value)?;
        if label.package() != self.package {
            bail!("the output `{label}` is not in the package `{}`", self.package);
        }
        if label.name() == "." || label.name().ends_with("/.") {
            bail!("`{}` cannot be the name of an output", label.name());
        }
        Ok(label)
    }

    fn list(self, ty: AttrType, item_type: AttrType, value: &Value) -> Result<Value> {
        let item = |(at, item): (usize, &Value)| {
            self.value(item_type, item).map_err(|error| error.context(format!("in element {at}")))
        };
        let items: Result<_> = match value {
            Value::List(items) | Value::Tuple(items) | Value::Set(items) => {
                items.iter().enumerate().map(item).collect()
            }
            Value::Dict(entries) => entries.iter().map(|(key, _)| key).enumerate().map(item).collect(),
            Value::Depset(depset) => depset.to_vec().iter().enumerate().map(item).collect(),
            _ => Err(mismatch(ty, value)),
        };
        items.map(Value::List)
    }

    fn dict(self, key_type: AttrType, value_type: AttrType, entries: &[(Value, Value)]) -> Result<Value> {
        let entry = |(key, value): &(Value, Value)| {
            let converted = self.value(key_type, key).map_err(|error| error.context("in a key"))?;
            Ok((converted, self.value(value_type, value).map_err(|error| error.context(format!("at the key {key}")))?))
        };
        let entries = entries.iter().map(entry).collect::<Result<cupel_value::Dict>>()?;
        check_distinct(entries.iter().map(|(key, _)| key))?;
        Ok(Value::Dict(entries))
    }
}

fn check_distinct<'a>(values: impl ExactSizeIterator<Item = &'a Value>) -> Result<()> {
    if values.len() < 2 {
        return Ok(());
    }
    let mut seen = FxHashSet::with_capacity_and_hasher(values.len(), Default::default());
    match values.filter_map(Value::as_label).find(|label| !seen.insert(*label)) {
        Some(label) => Err(error!("the label `{label}` is duplicated").help("list it once")),
        None => Ok(()),
    }
}

fn mismatch(ty: AttrType, value: &Value) -> Error {
    let error = value.expected(ty.describe());
    match (ty, value) {
        (_, Value::Str(_) | Value::Label(_)) if ty.is_list() => error.help(format!("write `[{value}]`")),
        (AttrType::String, Value::Label(_) | Value::Int(_)) => error.help("convert it with `str`"),
        (_, Value::Select(_)) => error.help("a `select` must be the whole value, or be joined to the rest with `+`"),
        (_, Value::List(_)) if !ty.is_dict() => {
            error.help("lists do not nest: join them with `+`, or drop the brackets")
        }
        _ => error,
    }
}

/// An attribute's value as Starlark code sees it, with `show` applied to each condition and plain value.
pub(crate) fn unconvert(value: &AttrValue, show: &dyn Fn(&Value) -> Value) -> Value {
    let part = |value: &AttrValue| match value {
        AttrValue::Select(selector) => {
            let branches = selector.branches.iter().map(|(condition, value)| (Value::Label(*condition), value));
            let default = selector.default.as_deref().map(|value| (Label::known("//conditions:default").into(), value));
            let branches = branches.chain(default).map(|(key, value)| (show(&key), unconvert(value, show))).collect();
            SelectPart::Branches { branches, no_match_error: selector.no_match_error.clone() }
        }
        _ => SelectPart::Plain(unconvert(value, show)),
    };
    match value {
        AttrValue::Plain(value) => show(value),
        AttrValue::Select(_) => Value::Select([part(value)].into()),
        AttrValue::Concat(parts) => Value::Select(parts.iter().map(part).collect()),
    }
}
