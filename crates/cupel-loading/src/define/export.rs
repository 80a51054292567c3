//! Rules, aspects, subrules and macros as Starlark values. Each takes its name from the global that it is bound to.

use std::fmt;
use std::sync::OnceLock;

use allocative::Allocative;
use cupel_base::{Result, Shared, Str, bail, error};
use cupel_starlark::{Raise, context, to_value};
use cupel_value::Value;
use starlark::eval::{Arguments, Evaluator};
use starlark::starlark_simple_value;
use starlark::values::{
    Heap, NoSerialize, ProvidesStaticType, StarlarkValue, Value as HeapValue, ValueLike, starlark_value,
};

use super::{Descriptor, MacroClass};
use crate::build::PackageBuilder;
use crate::{AspectClass, Loader, RuleClass, Subrule, protobuf};

/// A definition that has no name yet.
pub(crate) enum Draft {
    Rule(Box<RuleClass>),
    Aspect(Box<AspectClass>),
    Subrule(Box<Subrule>),
    Macro(Box<MacroClass>),
}

trait Definition: Sized {
    fn export(self, name: &str) -> Result<Self>;

    fn call<'v>(
        named: &Shared<Self>,
        args: &Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<HeapValue<'v>>;
}

macro_rules! definitions {
    ($($value:ident: $variant:ident($class:ty) $type_name:literal,)*) => {
        $(
            #[derive(Debug, ProvidesStaticType, NoSerialize, Allocative)]
            #[allocative(skip)]
            pub(crate) struct $value {
                draft: Option<Box<$class>>,
                named: OnceLock<Shared<$class>>,
            }

            starlark_simple_value!($value);

            impl $value {
                fn get(&self) -> Result<&Shared<$class>> {
                    self.named.get().ok_or_else(|| {
                        error!("this {} has no name, since it was never exported", $type_name.to_lowercase())
                            .help("assign it to a global of the `.bzl` file that defines it")
                    })
                }
            }

            impl fmt::Display for $value {
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    let name = self.named.get().map(|named| format!(" {}", named.name)).unwrap_or_default();
                    write!(f, "<{}{name}>", $type_name.to_lowercase())
                }
            }

            #[starlark_value(type = $type_name)]
            impl<'v> StarlarkValue<'v> for $value {
                fn name_for_call_stack(&self, _me: HeapValue<'v>) -> String {
                    self.named.get().map_or($type_name, |named| &named.name).to_owned()
                }

                fn export_as(&self, name: &str, _eval: &mut Evaluator<'v, '_, '_>) -> starlark::Result<()> {
                    if let (Some(draft), None) = (&self.draft, self.named.get()) {
                        let named = <$class>::clone(draft).export(name).raise()?;
                        self.named.get_or_init(|| Shared::new(named));
                    }
                    Ok(())
                }

                fn write_hash(&self, hasher: &mut starlark::collections::StarlarkHasher) -> starlark::Result<()> {
                    std::hash::Hash::hash(self.get().raise()?, hasher);
                    Ok(())
                }

                fn invoke(
                    &self,
                    _me: HeapValue<'v>,
                    args: &Arguments<'v, '_>,
                    eval: &mut Evaluator<'v, '_, '_>,
                ) -> starlark::Result<HeapValue<'v>> {
                    <$class>::call(self.get().raise()?, args, eval)
                }
            }
        )*

        impl Draft {
            pub fn allocate(self, heap: Heap<'_>) -> HeapValue<'_> {
                match self {
                    $(Draft::$variant(draft) => heap.alloc($value { draft: Some(draft), named: OnceLock::new() }),)*
                }
            }
        }

        impl Descriptor {
            /// `None` if the value is no definition.
            pub fn of_export(value: HeapValue) -> Option<Result<Descriptor>> {
                $(if let Some(definition) = value.downcast_ref::<$value>() {
                    return Some(definition.get().cloned().map(Descriptor::$variant));
                })*
                None
            }
        }
    };
}

definitions! {
    RuleValue: Rule(RuleClass) "rule",
    AspectValue: Aspect(AspectClass) "Aspect",
    SubruleValue: Subrule(Subrule) "Subrule",
    MacroValue: Macro(MacroClass) "macro",
}

impl RuleValue {
    pub fn named(class: Shared<RuleClass>) -> RuleValue {
        RuleValue { draft: None, named: class.into() }
    }
}

/// As under Bazel, an argument that is `None` counts as left out; it stays in the list so that its name is checked.
fn keywords<'v>(
    callee: &str,
    args: &Arguments<'v, '_>,
    eval: &mut Evaluator<'v, '_, '_>,
) -> starlark::Result<Vec<(Str, Value)>> {
    if args.positions(eval.heap())?.next().is_some() {
        return Err(error!("`{callee}` takes only keyword arguments").help("write `name = ...`")).raise();
    }
    let named = args.names_map()?.into_iter();
    named.map(|(name, value)| Ok((name.as_str().into(), to_value(value, eval).raise()?))).collect()
}

impl Definition for RuleClass {
    fn export(self, name: &str) -> Result<RuleClass> {
        match (self.test, name.ends_with("_test")) {
            (true, false) => bail!("the name of the test rule `{name}` must end in `_test`"),
            (false, true) => Err(error!("only a test rule's name may end in `_test`, as `{name}` does")
                .help("pass `test = True`, or rename it")),
            _ => Ok(RuleClass { name: name.into(), ..self }),
        }
    }

    fn call<'v>(
        class: &Shared<RuleClass>,
        args: &Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<HeapValue<'v>> {
        let builder = PackageBuilder::of(&class.name, eval).raise()?;
        if let Some(result) = protobuf::forward(class, &builder.origin.mapping, &builder.is_forwarding, args, eval)? {
            return Ok(result);
        }
        builder.call_rule(class, keywords(&class.name, args, eval)?, eval).raise()?;
        Ok(HeapValue::new_none())
    }
}

impl Definition for MacroClass {
    fn export(self, name: &str) -> Result<MacroClass> {
        Ok(MacroClass { name: name.into(), ..self })
    }

    fn call<'v>(
        class: &Shared<MacroClass>,
        args: &Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<HeapValue<'v>> {
        let builder = PackageBuilder::of(&class.name, eval).raise()?;
        builder.call_macro(class, keywords(&class.name, args, eval)?, eval).raise()?;
        Ok(HeapValue::new_none())
    }
}

impl Definition for AspectClass {
    fn export(self, name: &str) -> Result<AspectClass> {
        Ok(AspectClass { name: name.into(), ..self })
    }

    fn call<'v>(
        aspect: &Shared<AspectClass>,
        _args: &Arguments<'v, '_>,
        _eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<HeapValue<'v>> {
        let error = error!("the aspect `{}` cannot be called", aspect.name);
        Err(error.help("list it in an attribute's `aspects`, or in `--aspects`")).raise()
    }
}

impl Definition for Subrule {
    fn export(mut self, name: &str) -> Result<Subrule> {
        // No identifier looks like this, so it cannot clash with the attributes of a rule that uses the subrule.
        for attribute in self.attributes.values_mut() {
            attribute.name = format!("_{}%{name}%{}", self.file, attribute.name).into();
        }
        Ok(Subrule { name: name.into(), ..self })
    }

    fn call<'v>(
        subrule: &Shared<Subrule>,
        args: &Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<HeapValue<'v>> {
        (context(eval).service::<Loader>().call_subrule)(subrule, args, eval)
    }
}
