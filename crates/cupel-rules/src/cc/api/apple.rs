//! `apple_common`: enough for files that mention it to load. Building for Apple's platforms is an error.

use cupel_base::{Result, bail};
use cupel_value::{Arguments, Native, ProviderId, Struct, Value};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct AppleCommon;

#[typetag::serde]
impl Native for AppleCommon {
    fn type_name(&self) -> &'static str {
        "apple_common"
    }

    fn field_names(&self) -> &'static [&'static str] {
        &["Objc", "XcodeProperties", "XcodeVersionConfig", "platform_type"]
    }

    fn field(&self, name: &str) -> Option<Value> {
        let platforms = ["catalyst", "ios", "macos", "tvos", "visionos", "watchos"];
        match name {
            "Objc" => Some(ProviderId::builtin("ObjcInfo").into()),
            "XcodeProperties" | "XcodeVersionConfig" => Some(ProviderId::builtin(name).into()),
            "platform_type" => Some(Struct::new(None, platforms.map(|name| (name, name.into()))).into()),
            _ => None,
        }
    }

    fn method_names(&self) -> &'static [&'static str] {
        &["apple_host_system_env", "apple_toolchain", "dotted_version", "new_objc_provider", "target_apple_env"]
    }

    fn call_method(&self, name: &str, _arguments: Arguments) -> Result<Value> {
        bail!("`apple_common.{name}` is not supported: Cupel has no rules for Apple's languages")
    }
}
