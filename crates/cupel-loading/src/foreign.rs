//! Bazel's rules that Cupel cannot build. They load, so that the rest of their package works.

use crate::{Implementation, RuleClass};

/// What each group of rules is for, and their names.
const RULES: &[(&str, &str)] = &[
    (
        "Java",
        "java_binary java_import java_library java_lite_proto_library java_package_configuration java_plugin \
         java_plugins_flag_alias java_proto_library java_runtime java_test java_toolchain",
    ),
    (
        "Android",
        "aar_import android_binary android_device android_device_script_fixture android_host_service_fixture \
         android_instrumentation_test android_library android_local_test android_sdk android_tools_defaults_jar \
         config_feature_flag",
    ),
    (
        "Apple platforms",
        "apple_binary apple_cc_toolchain apple_static_library available_xcodes j2objc_library objc_import objc_library \
         xcode_config xcode_config_alias xcode_version",
    ),
    ("protocol buffers", "cc_proto_library proto_lang_toolchain proto_library"),
    ("Python", "py_binary py_library py_runtime py_test"),
    ("profile-guided optimisation", "fdo_prefetch_hints fdo_profile memprof_profile propeller_optimize"),
    ("Bazel's own C++ toolchains", "cc_host_toolchain_alias cc_libc_top_alias"),
    ("extra actions", "action_listener extra_action"),
    ("environments", "environment environment_group"),
    ("documentation", "starlark_doc_extract"),
];

/// `hasattr(native, ...)` denies these: rule sets that ask have a working rule of their own, or do without. By the
/// Apple rules and the alias, they would take Cupel for a release before 6.
pub(crate) const UNLISTED: &[&str] = &[
    "apple_binary",
    "apple_static_library",
    "cc_host_toolchain_alias",
    "cc_proto_library",
    "proto_lang_toolchain",
    "proto_library",
    "starlark_doc_extract",
];

/// Those that `is_lacking` accepts.
pub(crate) fn classes(is_lacking: impl Fn(&str) -> bool) -> impl Iterator<Item = RuleClass> {
    let all = RULES.iter().flat_map(|(purpose, names)| names.split(' ').map(move |name| (*purpose, name)));
    all.filter(move |(_, name)| is_lacking(name)).map(|(purpose, name)| {
        let class = RuleClass { implementation: Implementation::Foreign(purpose.into()), ..RuleClass::native(name) };
        if name.ends_with("_test") { class.test() } else { class }
    })
}
