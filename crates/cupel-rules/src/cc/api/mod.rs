//! What Starlark sees of C and C++: `cc_common`, the providers and their parts.

mod actions;
mod apple;
mod cc_common;
mod constructors;
mod values;

use cupel_base::Result;
use cupel_value::{Arguments, BuiltinProvider, Builtins, FromValue, Struct, Value};

pub use self::apple::fragment as apple_fragment;
use super::info::CcInfo;

pub fn globals() -> Builtins {
    let provider =
        |name, global, construct: Option<fn(Arguments) -> Result<Value>>| BuiltinProvider { name, global, construct };
    Builtins {
        globals: vec![
            ("cc_common", Value::native(cc_common::CcCommon)),
            ("apple_common", Value::native(apple::AppleCommon)),
        ],
        providers: vec![
            provider("CcInfo", true, Some(cc_info)),
            provider("CcToolchainConfigInfo", true, None),
            provider("CcToolchainInfo", false, None),
            provider(
                "XcodeVersionConfig",
                false,
                Some(|mut given| Ok(Struct::builtin("XcodeVersionConfig", given.rest()))),
            ),
            provider(
                "CcSharedLibraryInfo",
                true,
                Some(|arguments| {
                    plain(
                        "CcSharedLibraryInfo",
                        &["dynamic_deps", "exports", "link_once_static_libs", "linker_input"],
                        arguments,
                    )
                }),
            ),
            provider(
                "CcSharedLibraryHintInfo",
                true,
                Some(|arguments| plain("CcSharedLibraryHintInfo", &["attributes", "owners"], arguments)),
            ),
            provider(
                "DebugPackageInfo",
                true,
                Some(|arguments| {
                    plain(
                        "DebugPackageInfo",
                        &["target_label", "stripped_file", "unstripped_file", "dwp_file"],
                        arguments,
                    )
                }),
            ),
        ],
    }
}

fn cc_info(mut arguments: Arguments) -> Result<Value> {
    let info = CcInfo {
        compilation: arguments.or_default("compilation_context")?,
        linking: arguments.or_default("linking_context")?,
        debug: arguments.or_default("debug_context")?,
    };
    arguments.finish()?;
    Ok(Value::native(info))
}

/// An instance of a provider that is nothing but these fields.
fn plain(provider: &str, fields: &[&'static str], mut arguments: Arguments) -> Result<Value> {
    let values = fields.iter().map(|&field| Ok((field, arguments.or_default(field)?))).collect::<Result<Vec<_>>>()?;
    arguments.finish()?;
    Ok(Struct::builtin(provider, values))
}

/// A list or a depset: `cc_common` takes both in many places.
struct Sequence<T>(Vec<T>);

impl<T: FromValue> FromValue for Sequence<T> {
    fn from_value(value: &Value) -> Result<Sequence<T>> {
        match value {
            Value::Depset(depset) => depset.to_vec().iter().map(Value::to).collect::<Result<_>>().map(Sequence),
            _ => value.to().map(Sequence),
        }
    }
}

fn sequence<T: FromValue>(arguments: &mut Arguments, name: &'static str) -> Result<Vec<T>> {
    Ok(arguments.optional(name)?.map_or_else(Vec::new, |Sequence(items)| items))
}
