//! `CcInfo` and its parts. Each holds a target's own data, and its dependencies' only through depsets.

use cupel_base::{Depset, Label, Order, Result, Shared, Str, bail, depset::unique};
use cupel_plan::Artifact;
use cupel_value::Value;
use serde::{Deserialize, Serialize};

use super::sets;
use crate::cuda::DeviceCode;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CcInfo {
    pub compilation: CompilationContext,
    pub linking: LinkingContext,
    pub debug: DebugContext,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CompilationContext {
    pub headers: Depset<Artifact>,
    pub defines: Depset<Str>,
    /// Not passed on.
    pub local_defines: Depset<Str>,
    pub includes: Depset<Str>,
    pub quote_includes: Depset<Str>,
    pub system_includes: Depset<Str>,
    pub external_includes: Depset<Str>,
    pub framework_includes: Depset<Str>,
    pub direct_public_headers: Vec<Artifact>,
    pub direct_private_headers: Vec<Artifact>,
    pub direct_textual_headers: Vec<Artifact>,
    /// The modules that a direct dependent may use.
    pub module_maps: Vec<ModuleMap>,
    pub header_tokens: Depset<Artifact>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModuleMap {
    pub name: Str,
    pub file: Artifact,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LinkingContext {
    /// Of [`LinkerInput`]s, as values, so that Starlark sees the same nodes.
    pub inputs: Depset<Value>,
}

/// What one target adds to a link.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LinkerInput {
    pub owner: Label,
    pub libraries: Vec<Library>,
    pub flags: Vec<Str>,
    pub additional_inputs: Vec<Artifact>,
    pub linkstamps: Vec<Linkstamp>,
    /// Whether several shared libraries of one program may each hold a copy.
    pub linkable_more_than_once: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Linkstamp {
    pub source: Artifact,
    pub headers: Depset<Artifact>,
}

/// The forms of one library. A link takes one of them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Library {
    pub static_library: Option<Artifact>,
    pub pic_static_library: Option<Artifact>,
    /// What the two archives hold, where that is known.
    pub objects: Vec<Artifact>,
    pub pic_objects: Vec<Artifact>,
    /// These two are symlinks in `_solib`, to the next two.
    pub dynamic_library: Option<Artifact>,
    pub interface_library: Option<Artifact>,
    pub resolved_dynamic_library: Option<Artifact>,
    pub resolved_interface_library: Option<Artifact>,
    pub alwayslink: bool,
    pub device_code: Option<Shared<DeviceCode>>,
}

/// The `.dwo` files of `--fission`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DebugContext {
    pub dwo_files: Depset<Artifact>,
    pub pic_dwo_files: Depset<Artifact>,
}

impl CcInfo {
    /// The headers of `exported` count as the result's own.
    pub fn merge(exported: &[&CcInfo], others: &[&CcInfo]) -> CcInfo {
        let all = || exported.iter().chain(others);
        let compilation: Vec<_> = all().map(|info| &info.compilation).collect();
        let (exported, others) = compilation.split_at(exported.len());
        CcInfo {
            compilation: CompilationContext::merge(exported, others),
            linking: LinkingContext::new([], all().map(|info| &info.linking)),
            debug: DebugContext::new(&[], &[], all().map(|info| &info.debug)),
        }
    }
}

impl CompilationContext {
    pub fn merge(exported: &[&CompilationContext], others: &[&CompilationContext]) -> CompilationContext {
        let all = || exported.iter().chain(others);
        let strings = |of: fn(&CompilationContext) -> &Depset<Str>| sets::merge(&[], all().map(|it| of(it)), &[]);
        let direct = |of: fn(&CompilationContext) -> &[Artifact]| {
            unique(exported.iter().flat_map(|it| of(it)).cloned().collect())
        };
        CompilationContext {
            headers: Depset::union(all().map(|it| it.headers.clone())),
            defines: strings(|it| &it.defines),
            local_defines: Depset::empty(),
            includes: strings(|it| &it.includes),
            quote_includes: strings(|it| &it.quote_includes),
            system_includes: strings(|it| &it.system_includes),
            external_includes: strings(|it| &it.external_includes),
            framework_includes: strings(|it| &it.framework_includes),
            direct_public_headers: direct(|it| &it.direct_public_headers),
            direct_private_headers: direct(|it| &it.direct_private_headers),
            direct_textual_headers: direct(|it| &it.direct_textual_headers),
            module_maps: unique(exported.iter().flat_map(|it| it.module_maps.iter().cloned()).collect()),
            header_tokens: Depset::union(all().map(|it| it.header_tokens.clone())),
        }
    }
}

impl LinkingContext {
    pub fn new<'a>(
        own: impl IntoIterator<Item = LinkerInput>,
        deps: impl IntoIterator<Item = &'a LinkingContext>,
    ) -> Self {
        let deps = deps.into_iter().map(|dep| dep.inputs.clone());
        LinkingContext { inputs: Depset::with_order(Order::Topological, own.into_iter().map(Value::native), deps) }
    }

    /// From a depset that Starlark made.
    pub fn from_depset(inputs: Depset<Value>) -> Result<LinkingContext> {
        match inputs.any() {
            Some(other) if other.downcast::<LinkerInput>().is_none() => {
                bail!("expected a depset of `LinkerInput`, but got one of `{}`", other.type_name())
            }
            _ => Ok(LinkingContext { inputs }),
        }
    }

    /// In link order: each library before those that it needs. Costs as much as the whole graph.
    pub fn flatten(&self) -> Vec<&LinkerInput> {
        self.inputs.flatten().into_iter().filter_map(Value::downcast).collect()
    }
}

impl LinkerInput {
    pub fn new(owner: Label, libraries: Vec<Library>) -> LinkerInput {
        LinkerInput {
            owner,
            libraries,
            flags: Vec::new(),
            additional_inputs: Vec::new(),
            linkstamps: Vec::new(),
            linkable_more_than_once: false,
        }
    }
}

impl Library {
    pub fn is_empty(&self) -> bool {
        self.archive(false).is_none() && self.dynamic_library.is_none() && self.interface_library.is_none()
    }

    /// The archive that suits best, and its objects.
    pub fn archive(&self, prefer_pic: bool) -> Option<(&Artifact, &[Artifact])> {
        let plain = self.static_library.as_ref().map(|archive| (archive, &self.objects[..]));
        let pic = self.pic_static_library.as_ref().map(|archive| (archive, &self.pic_objects[..]));
        if prefer_pic { pic.or(plain) } else { plain.or(pic) }
    }

    /// What a program that links this library loads when it runs.
    pub fn loaded(&self, prefer_static: bool) -> Option<&Artifact> {
        self.dynamic_library.as_ref().filter(|_| !prefer_static || self.archive(false).is_none())
    }
}

impl DebugContext {
    pub fn new<'a>(plain: &[Artifact], pic: &[Artifact], deps: impl Iterator<Item = &'a DebugContext> + Clone) -> Self {
        DebugContext {
            dwo_files: Depset::new(plain.iter().cloned(), deps.clone().map(|dep| dep.dwo_files.clone())),
            pic_dwo_files: Depset::new(pic.iter().cloned(), deps.map(|dep| dep.pic_dwo_files.clone())),
        }
    }
}
