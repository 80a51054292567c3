//! The schema of one attribute, as `attr.*` and the built-in rules declare it.

use cupel_base::{Label, Shared, Str};
use cupel_value::{FunctionRef, ProviderId, Value};
use serde::{Deserialize, Serialize};

use super::{AspectRef, Transition};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attribute {
    pub name: Str,
    pub ty: AttrType,
    pub default: AttrDefault,
    pub mandatory: bool,
    /// Whether `select` may be used.
    pub configurable: bool,
    pub allow_empty: bool,
    pub allow_files: AllowFiles,
    pub single_file: bool,
    pub executable: bool,
    pub cfg: Cfg,
    /// A bool attribute of the same rule. Where that is false, `cfg` does not hold.
    pub cfg_switch: Option<Str>,
    /// A dependency must have all the providers of one of these lists. Empty accepts any.
    pub providers: Vec<Vec<ProviderId>>,
    /// Kinds of rule that are accepted whatever they provide. Empty says nothing.
    pub allow_rules: Vec<Str>,
    pub aspects: Vec<AspectRef>,
    /// The only values that are accepted. Empty accepts any.
    pub values: Vec<Value>,
    /// The dependencies' validation actions are not run for this rule.
    pub skip_validations: bool,
    /// A Starlark rule has it without declaring it.
    pub common: bool,
}

/// Each type names the one form of [`Value`] that loading converts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AttrType {
    Bool,
    Int,
    /// An int that is -1, 0 or 1, and may be written as a bool.
    Tristate,
    IntList,
    String,
    StringList,
    StringDict,
    StringListDict,
    /// A label, or `None`.
    Label,
    LabelList,
    LabelKeyedStringDict,
    StringKeyedLabelDict,
    LabelListDict,
    /// A label that is only a name, and no dependency.
    NodepLabel,
    NodepLabelList,
    /// The label of a file that the rule makes, or `None`.
    Output,
    OutputList,
}

/// Loading evaluates computed defaults, so a [`Rule`](super::Rule) never shows one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum AttrDefault {
    Value(Value),
    /// A function of the rule's other attributes.
    Computed(Function),
    LateBound(LateBound),
}

/// A Starlark function whose parameters are named after attributes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    pub function: FunctionRef,
    pub parameters: Vec<Str>,
}

/// `configuration_field`: a label that the configuration supplies.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LateBound {
    pub fragment: Str,
    pub name: Str,
}

/// Which files may be named directly.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AllowFiles {
    None,
    Any,
    /// Those whose names end in one of these.
    Suffixes(Vec<Str>),
}

/// The configuration that dependencies are built in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Cfg {
    Target,
    /// That of the tools of this execution group, or of the default one.
    Exec(Option<Str>),
    /// `config.none()`: the dependency reads no flag.
    None,
    Transition(Shared<Transition>),
}

impl AllowFiles {
    pub fn admits(&self, path: &str) -> bool {
        match self {
            AllowFiles::None => false,
            AllowFiles::Any => true,
            AllowFiles::Suffixes(suffixes) => suffixes.iter().any(|suffix| path.ends_with(suffix.as_str())),
        }
    }
}

impl AttrType {
    /// Whether the labels in a value of this type are dependencies.
    pub fn is_dependency(self) -> bool {
        use AttrType::*;
        matches!(self, Label | LabelList | LabelKeyedStringDict | StringKeyedLabelDict | LabelListDict)
    }

    pub fn is_output(self) -> bool {
        matches!(self, AttrType::Output | AttrType::OutputList)
    }

    pub fn is_list(self) -> bool {
        use AttrType::*;
        matches!(self, IntList | StringList | LabelList | NodepLabelList | OutputList)
    }

    pub fn is_dict(self) -> bool {
        use AttrType::*;
        matches!(self, StringDict | StringListDict | LabelKeyedStringDict | StringKeyedLabelDict | LabelListDict)
    }

    /// The default of an attribute that declares none.
    pub fn zero(self) -> Value {
        match self {
            AttrType::Bool => Value::Bool(false),
            AttrType::Int => Value::Int(0),
            AttrType::Tristate => Value::Int(-1),
            AttrType::String => Value::from(""),
            _ if self.is_list() => Value::list([Value::None; 0]),
            _ if self.is_dict() => Value::dict([(Value::None, Value::None); 0]),
            _ => Value::None,
        }
    }

    /// The type in words, for messages.
    pub fn describe(self) -> &'static str {
        match self {
            AttrType::Bool => "a bool",
            AttrType::Int => "an int",
            AttrType::Tristate => "-1, 0 or 1",
            AttrType::IntList => "a list of ints",
            AttrType::String => "a string",
            AttrType::StringList => "a list of strings",
            AttrType::StringDict => "a dict of strings",
            AttrType::StringListDict => "a dict from strings to lists of strings",
            AttrType::Label | AttrType::NodepLabel => "a label",
            AttrType::LabelList | AttrType::NodepLabelList => "a list of labels",
            AttrType::LabelKeyedStringDict => "a dict from labels to strings",
            AttrType::StringKeyedLabelDict => "a dict from strings to labels",
            AttrType::LabelListDict => "a dict from strings to lists of labels",
            AttrType::Output => "a file name",
            AttrType::OutputList => "a list of file names",
        }
    }
}

macro_rules! constructors {
    ($($name:ident: $type:ident),*) => {$(
        pub fn $name(name: &str) -> Attribute {
            Attribute::new(name, AttrType::$type)
        }
    )*};
}

/// The builder for built-in rules: `Attribute::labels("srcs").allow_files().mandatory()`.
impl Attribute {
    pub fn new(name: &str, ty: AttrType) -> Attribute {
        Attribute {
            name: name.into(),
            ty,
            default: AttrDefault::Value(ty.zero()),
            mandatory: false,
            configurable: !ty.is_output(),
            allow_empty: true,
            allow_files: AllowFiles::None,
            single_file: false,
            executable: false,
            cfg: Cfg::Target,
            cfg_switch: None,
            providers: Vec::new(),
            allow_rules: Vec::new(),
            aspects: Vec::new(),
            values: Vec::new(),
            skip_validations: false,
            common: false,
        }
    }

    constructors!(
        bool: Bool, int: Int, string: String, strings: StringList, string_dict: StringDict, label: Label,
        labels: LabelList, outputs: OutputList
    );

    /// `value` must already have the form of the attribute's type.
    pub fn default(self, value: impl Into<Value>) -> Attribute {
        Attribute { default: AttrDefault::Value(value.into()), ..self }
    }

    /// For a label attribute; `label` is canonical.
    pub fn default_label(self, label: &'static str) -> Attribute {
        self.default(Value::Label(Label::known(label)))
    }

    pub fn late_bound(self, fragment: &str, name: &str) -> Attribute {
        Attribute {
            default: AttrDefault::LateBound(LateBound { fragment: fragment.into(), name: name.into() }),
            ..self
        }
    }

    pub fn mandatory(self) -> Attribute {
        Attribute { mandatory: true, ..self }
    }

    pub fn nonconfigurable(self) -> Attribute {
        Attribute { configurable: false, ..self }
    }

    pub fn non_empty(self) -> Attribute {
        Attribute { allow_empty: false, ..self }
    }

    pub fn allow_files(self) -> Attribute {
        Attribute { allow_files: AllowFiles::Any, ..self }
    }

    pub fn allow_suffixes(self, suffixes: &[&str]) -> Attribute {
        Attribute { allow_files: AllowFiles::Suffixes(suffixes.iter().map(|&suffix| suffix.into()).collect()), ..self }
    }

    /// Any file is allowed, unless suffixes were given.
    pub fn single_file(self) -> Attribute {
        let attribute = if self.allow_files == AllowFiles::None { self.allow_files() } else { self };
        Attribute { single_file: true, ..attribute }
    }

    pub fn executable(self) -> Attribute {
        Attribute { executable: true, ..self }
    }

    /// Built for the machine that runs the actions.
    pub fn exec(self) -> Attribute {
        Attribute { cfg: Cfg::Exec(None), ..self }
    }

    /// Adds one acceptable set of providers.
    pub fn providers(mut self, all_of: impl IntoIterator<Item = ProviderId>) -> Attribute {
        self.providers.push(all_of.into_iter().collect());
        self
    }

    pub fn values(self, values: &[&str]) -> Attribute {
        Attribute { values: values.iter().map(|&value| value.into()).collect(), ..self }
    }

    /// The attributes of its aspects, and of those that they require.
    pub fn aspect_attributes(&self) -> Vec<&Attribute> {
        let (mut attributes, mut pending): (Vec<_>, Vec<_>) = (Vec::new(), self.aspects.iter().collect());
        while let Some(aspect) = pending.pop() {
            attributes.extend(aspect.attributes.values());
            pending.extend(&aspect.requires);
        }
        attributes
    }

    /// Only the rule's own definition gives it a value.
    pub fn is_private(&self) -> bool {
        self.name.starts_with('_')
    }
}
