//! The attributes that rules have without declaring them.

use super::{AttrType, Attribute};

pub(super) fn of_all_rules() -> impl Iterator<Item = Attribute> {
    let fixed = [
        Attribute::string("name").mandatory(),
        Attribute::new("visibility", AttrType::NodepLabelList),
        Attribute::strings("tags"),
        Attribute::bool("testonly"),
        Attribute::string("deprecation").default(cupel_value::Value::None),
        Attribute::string("generator_name"),
        Attribute::string("generator_function"),
        Attribute::string("generator_location"),
        Attribute::new("transitive_configs", AttrType::NodepLabelList),
        Attribute::new("compatible_with", AttrType::NodepLabelList),
        Attribute::new("restricted_to", AttrType::NodepLabelList),
        Attribute::new("package_metadata", AttrType::NodepLabelList),
        Attribute::labels("exec_compatible_with"),
    ];
    let configurable = [
        Attribute::strings("features"),
        Attribute::labels("aspect_hints"),
        Attribute::labels("toolchains"),
        Attribute::string_dict("exec_properties"),
        Attribute::labels("target_compatible_with"),
    ];
    fixed.into_iter().map(Attribute::nonconfigurable).chain(configurable)
}

pub(super) fn of_native_rules() -> [Attribute; 2] {
    [Attribute::strings("licenses").nonconfigurable(), Attribute::strings("distribs").nonconfigurable()]
}

pub(super) fn of_binaries(native: bool) -> impl Iterator<Item = Attribute> {
    let env = native.then(|| Attribute::string_dict("env"));
    [Attribute::strings("args"), Attribute::strings("output_licenses")].into_iter().chain(env)
}

pub(super) fn of_tests(native: bool) -> impl Iterator<Item = Attribute> {
    let env = native.then(|| [Attribute::string_dict("env"), Attribute::strings("env_inherit")]);
    let all = [
        Attribute::bool("testonly").default(true).nonconfigurable(),
        Attribute::strings("args"),
        Attribute::string("size").default("medium").values(&["small", "medium", "large", "enormous"]).nonconfigurable(),
        // Loading derives it from `size` when only that is given.
        Attribute::string("timeout")
            .default("moderate")
            .values(&["short", "moderate", "long", "eternal"])
            .nonconfigurable(),
        Attribute::bool("flaky").nonconfigurable(),
        Attribute::int("shard_count").default(-1_i64),
        Attribute::bool("local").nonconfigurable(),
    ];
    all.into_iter().chain(env.into_iter().flatten())
}
