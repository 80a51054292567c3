//! What `package()` and `repo()` say about all the targets under them.

use cupel_base::{Result, Str};
use cupel_value::{Arguments, Value};
use serde::{Deserialize, Serialize};

use crate::convert::{Converter, convert};
use crate::{AttrType, Attribute};

/// Each parameter, the attribute that it is the default of, and its type.
const PARAMETERS: [(&str, &str, AttrType); 7] = [
    ("default_visibility", "visibility", AttrType::NodepLabelList),
    ("default_testonly", "testonly", AttrType::Bool),
    ("default_deprecation", "deprecation", AttrType::String),
    ("default_package_metadata", "package_metadata", AttrType::NodepLabelList),
    ("default_applicable_licenses", "package_metadata", AttrType::NodepLabelList),
    ("default_compatible_with", "compatible_with", AttrType::NodepLabelList),
    ("default_restricted_to", "restricted_to", AttrType::NodepLabelList),
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct PackageDefaults {
    pub features: Vec<Str>,
    pub values: Vec<(Str, Value)>,
}

impl PackageDefaults {
    pub(super) fn apply(&mut self, mut arguments: Arguments, converter: Converter) -> Result<()> {
        if !arguments.rest_positional().is_empty() {
            cupel_base::bail!("this function takes only keyword arguments");
        }
        for (parameter, name, ty) in PARAMETERS {
            if let Some(value) = arguments.optional::<Value>(parameter)? {
                let value = convert(&Attribute::new(name, ty), &value, converter.package, converter.mapping);
                self.values.retain(|(earlier, _)| earlier != name);
                self.values.push((name.into(), value.map_err(|error| error.context(format!("in `{parameter}`")))?));
            }
        }
        for feature in arguments.or_default::<Vec<Str>>("features")? {
            // The package's word on a feature replaces the repository's.
            let inherited = |earlier: &Str| earlier.trim_start_matches('-') == feature.trim_start_matches('-');
            self.features.retain(|earlier| !inherited(earlier));
            self.features.push(feature);
        }
        // Bazel itself no longer acts on these.
        arguments.optional::<Vec<Str>>("licenses")?;
        arguments.optional::<Vec<Str>>("distribs")?;
        arguments.optional::<Str>("default_hdrs_check")?;
        arguments.finish()
    }
}
