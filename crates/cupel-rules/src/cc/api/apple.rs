//! `apple_common`: enough for files that mention it to load. Building for Apple's platforms is an error.

use cupel_base::{Result, Str, bail, error};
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
        &[
            "AppleDebugOutputs",
            "AppleDylibBinary",
            "AppleDynamicFramework",
            "AppleExecutableBinary",
            "AppleLoadableBundleBinary",
            "AppleStaticLibrary",
            "Objc",
            "XcodeProperties",
            "XcodeVersionConfig",
            "multi_arch_split",
            "objc_proto_aspect",
            "platform",
            "platform_type",
        ]
    }

    fn field(&self, name: &str) -> Option<Value> {
        let platforms = ["catalyst", "ios", "macos", "tvos", "visionos", "watchos"];
        match name {
            "Objc" => Some(ProviderId::builtin("ObjcInfo").into()),
            "multi_arch_split" | "objc_proto_aspect" => {
                Some(cupel_loading::foreign_edge(format!("apple_common.{name}").into()))
            }
            "platform" => Some(Struct::new(None, PLATFORMS.map(|(name, _)| (name, platform(name)))).into()),
            "platform_type" => Some(Struct::new(None, platforms.map(|name| (name, name.into()))).into()),
            _ => self.field_names().contains(&name).then(|| ProviderId::builtin(name).into()),
        }
    }

    fn method_names(&self) -> &'static [&'static str] {
        &["apple_host_system_env", "apple_toolchain", "dotted_version", "new_objc_provider", "target_apple_env"]
    }

    fn call_method(&self, name: &str, mut arguments: Arguments) -> Result<Value> {
        if name == "apple_toolchain" {
            return arguments.finish().map(|()| Value::native(AppleToolchain));
        } else if name == "new_objc_provider" {
            // Rule sets make one to see which fields this release has. Nothing here reads it.
            return Ok(Struct::builtin("ObjcInfo", arguments.rest()));
        } else if name != "dotted_version" {
            bail!("`apple_common.{name}` is not supported: Cupel has no rules for Apple's languages");
        }
        let version = DottedVersion(arguments.required("version")?);
        version.components()?;
        arguments.finish().map(|()| Value::native(version))
    }
}

/// Each with its `name_in_plist`.
const PLATFORMS: [(&str, &str); 10] = [
    ("catalyst", "MacOSX"),
    ("ios_device", "iPhoneOS"),
    ("ios_simulator", "iPhoneSimulator"),
    ("macos", "MacOSX"),
    ("tvos_device", "AppleTVOS"),
    ("tvos_simulator", "AppleTVSimulator"),
    ("visionos_device", "XROS"),
    ("visionos_simulator", "XRSimulator"),
    ("watchos_device", "WatchOS"),
    ("watchos_simulator", "WatchSimulator"),
];

fn platform(name: &str) -> Value {
    let in_plist = PLATFORMS.iter().find(|platform| platform.0 == name).map(|platform| platform.1);
    let fields: [(&str, Value); 4] = [
        ("is_device", (!name.ends_with("_simulator")).into()),
        ("name", name.into()),
        ("name_in_plist", in_plist.into()),
        ("platform_type", name.split('_').next().into()),
    ];
    Struct::new(None, fields).into()
}

/// `ctx.fragments.apple`, which portable toolchains read on every system.
pub fn fragment(platform_type: &str) -> Value {
    let name = PLATFORMS.iter().map(|platform| platform.0).find(|name| name.starts_with(platform_type));
    Struct::new(None, [("single_arch_platform", platform(name.unwrap_or("macos")))]).into()
}

/// Gives the placeholders that Xcode's wrappers fill in.
#[derive(Serialize, Deserialize)]
struct AppleToolchain;

#[typetag::serde]
impl Native for AppleToolchain {
    fn type_name(&self) -> &'static str {
        "apple_toolchain"
    }

    fn method_names(&self) -> &'static [&'static str] {
        &["developer_dir", "sdk_dir"]
    }

    fn call_method(&self, name: &str, arguments: Arguments) -> Result<Value> {
        let placeholder = if name == "sdk_dir" { "__BAZEL_XCODE_SDKROOT__" } else { "__BAZEL_XCODE_DEVELOPER_DIR__" };
        arguments.finish().map(|()| placeholder.into())
    }
}

/// A version such as `12.2` or `7.3beta2`. Rule sets keep these in constants.
#[derive(Serialize, Deserialize)]
struct DottedVersion(Str);

/// A number, whether it is a release rather than a preview, and the preview's name and number.
type Component<'a> = (u64, bool, &'a str, u64);

impl DottedVersion {
    /// Without the words at the end, which do not count in the order.
    fn components(&self) -> Result<Vec<Component<'_>>> {
        fn component(text: &str) -> Option<Component<'_>> {
            let (first, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
            let (name, second) = rest.split_at(rest.trim_end_matches(|c: char| c.is_ascii_digit()).len());
            let second = if second.is_empty() { 0 } else { second.parse().ok()? };
            let is_word = name.chars().all(|c| c.is_ascii_alphanumeric());
            is_word.then_some((first.parse().ok()?, name.is_empty(), name, second))
        }
        let numbered = self.0.split('.').take_while(|part| !part.starts_with(|c: char| c.is_ascii_alphabetic()));
        let components = numbered.map(component).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty());
        components.ok_or_else(|| error!("`{}` is not a dotted version, such as `12.2` or `7.3beta2`", self.0))
    }
}

#[typetag::serde]
impl Native for DottedVersion {
    fn type_name(&self) -> &'static str {
        "DottedVersion"
    }

    fn describe(&self) -> Option<String> {
        Some(self.0.to_string())
    }

    fn method_names(&self) -> &'static [&'static str] {
        &["compare_to"]
    }

    fn call_method(&self, _: &str, mut arguments: Arguments) -> Result<Value> {
        let other: Value = arguments.required("other")?;
        let other: &DottedVersion = other.downcast().ok_or_else(|| other.expected("a dotted version"))?;
        let (mut own, mut others) = (self.components()?, other.components()?);
        let length = own.len().max(others.len());
        for components in [&mut own, &mut others] {
            components.resize(length, (0, true, "", 0));
        }
        arguments.finish().map(|()| (own.cmp(&others) as i64).into())
    }
}
