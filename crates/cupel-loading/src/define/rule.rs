//! `rule()`.

use cupel_base::{Label, Result, Shared, Str, bail, error};
use cupel_starlark::call_location;
use cupel_value::{Arguments, FunctionRef, Value};
use indexmap::IndexMap;
use starlark::eval::Evaluator;

use super::aspect::add_subrules;
use super::config::{add_toolchain, exec_groups, labels, toolchains};
use super::{Descriptor, Draft, Given, attributes, defining, list_of, origin, provides};
use crate::build::PackageBuilder;
use crate::{
    AttrDefault, AttrType, Attribute, Attributes, BuildSetting, Cfg, Implementation, ImplicitOutputs, RuleClass,
    Transition,
};

/// Older releases of Bazel made rules with transitions declare one of these. They guard nothing.
const ALLOWLISTS: [&str; 2] = ["_allowlist_function_transition", "_whitelist_function_transition"];

pub(super) fn rule(mut arguments: Arguments, eval: &mut Evaluator) -> Result<Draft> {
    let (file, origin) = (defining("rule", eval)?.file, origin(eval)?);
    let implementation = arguments.required("implementation")?;
    let test: Option<bool> = arguments.optional("test")?;
    let own = attributes(&mut arguments)?;
    let outputs: Option<Value> = arguments.optional("outputs")?;
    let executable: Option<bool> = arguments.optional("executable")?;
    let analysis_test = arguments.or_default("analysis_test")?;
    let setting = arguments.optional::<Given<BuildSetting>>("build_setting")?;
    let mut class = match arguments.optional::<Given<Shared<RuleClass>>>("parent")? {
        Some(_) if test.is_some() || executable.is_some() || setting.is_some() || outputs.is_some() => {
            bail!("a rule with a `parent` takes `test`, `executable`, `build_setting` and `outputs` from it")
        }
        Some(Given(parent)) => extend(parent)?,
        None => base(file, test == Some(true) || analysis_test, executable == Some(true)),
    };
    class.file = Some(file);
    class.location = call_location(eval);
    class.implementation = Implementation::Starlark(implementation);
    class.analysis_test |= analysis_test;
    class.initializer = arguments.optional("initializer")?;
    class.testable = arguments.or_default("_skylark_testable")?;
    class.extendable = arguments.optional::<Value>("extendable")? != Some(Value::Bool(false));
    class.subrules = list_of(&mut arguments, "subrules")?;
    class.fragments.extend(arguments.or_default::<Vec<Str>>("fragments")?);
    class.provides.extend(provides(&mut arguments)?);
    class.exec_compatible_with.extend(labels(&mut arguments, "exec_compatible_with", &origin)?);
    toolchains(&mut arguments, &origin)?.into_iter().for_each(|wanted| add_toolchain(&mut class.toolchains, wanted));
    for (name, group) in exec_groups(&mut arguments)? {
        match class.exec_groups.iter().find(|(inherited, _)| *inherited == name) {
            Some((_, inherited)) if *inherited != group => bail!("the parent has another execution group `{name}`"),
            Some(_) => {}
            None => class.exec_groups.push((name, group)),
        }
    }
    match arguments.optional::<Given<Cfg>>("cfg")?.map(|given| given.0) {
        None | Some(Cfg::Target | Cfg::None) => {}
        Some(_) if setting.is_some() => bail!("a build setting cannot have a transition in `cfg`"),
        Some(Cfg::Transition(transition)) if matches!(*transition, Transition::Starlark { .. }) => {
            class.incoming_transitions.insert(0, transition);
        }
        Some(_) => bail!("a rule's `cfg` must come from `transition()`"),
    }
    if let Some(outputs) = outputs {
        class.implicit_outputs = implicit_outputs(&outputs).map_err(|error| error.context("in `outputs`"))?;
    }
    // There is one output folder for each configuration, and one kind of configuration for tools.
    arguments.optional::<bool>("output_to_genfiles")?;
    arguments.optional::<bool>("incompatible_use_toolchain_transition")?;
    arguments.optional::<Vec<Str>>("host_fragments")?;
    arguments.optional::<Str>("doc")?;
    arguments.finish()?;
    if let Some(Given(setting)) = setting {
        class = class.build_setting(setting);
    }
    add_attributes(&mut class, own)?;
    add_subrules(&class.subrules, &mut class.attributes, &mut class.toolchains);
    Ok(Draft::Rule(Box::new(class)))
}

/// A rule that `file` defines, before it has attributes of its own.
fn base(file: Label, test: bool, executable: bool) -> RuleClass {
    let mut class = RuleClass { file: Some(file), ..RuleClass::native("") };
    class.attributes.retain(|name, _| !matches!(name.as_str(), "licenses" | "distribs"));
    let mut class = match (test, executable) {
        (true, _) => class.test(),
        (_, true) => class.executable(),
        _ => class,
    };
    class = class.attr(Attribute::string("expect_failure"));
    class.attributes.values_mut().for_each(|attribute| attribute.common = true);
    class
}

fn extend(parent: Shared<RuleClass>) -> Result<RuleClass> {
    match parent.file {
        None => bail!("the built-in rule `{}` cannot be a `parent`", parent.name),
        Some(_) if !parent.extendable || parent.analysis_test || parent.build_setting.is_some() => {
            bail!("the rule `{}` is not extendable", parent.name)
        }
        Some(_) => Ok(RuleClass { parent: Some(parent.clone()), ..RuleClass::clone(&parent) }),
    }
}

fn implicit_outputs(outputs: &Value) -> Result<ImplicitOutputs> {
    match outputs.downcast() {
        Some(Descriptor::Callback(function)) => Ok(ImplicitOutputs::Computed(function.clone())),
        _ => Ok(ImplicitOutputs::Templates(outputs.to::<IndexMap<Str, Str>>()?.into_iter().collect())),
    }
}

fn add_attributes(class: &mut RuleClass, own: Attributes) -> Result<()> {
    for (name, attribute) in own.into_iter().filter(|(name, _)| !ALLOWLISTS.contains(&name.as_str())) {
        match &attribute.cfg {
            Cfg::Transition(to) if matches!(**to, Transition::AnalysisTest { .. }) && !class.analysis_test => {
                bail!("the attribute `{name}` has an `analysis_test_transition`, which needs `analysis_test = True`");
            }
            Cfg::Exec(Some(group)) if group != "test" && class.exec_groups.iter().all(|(known, _)| known != group) => {
                return Err(error!("the attribute `{name}` names the execution group `{group}`, which the rule lacks")
                    .suggest(group, class.exec_groups.iter().map(|(known, _)| known)));
            }
            _ => {}
        }
        let is_inherited = class.parent.as_ref().is_some_and(|parent| parent.attribute(&name).is_some());
        match class.attributes.get_mut(&name) {
            None => drop(class.attributes.insert(name, attribute)),
            Some(inherited) if is_inherited && !inherited.common => merge(inherited, attribute)?,
            Some(_) => {
                return Err(error!("there is already a built-in attribute `{name}`, which cannot be overridden")
                    .help("remove it from `attrs`: the rule has it anyway"));
            }
        }
    }
    Ok(())
}

/// A child may give a parent's public dependency attribute another default, and more aspects.
fn merge(inherited: &mut Attribute, own: Attribute) -> Result<()> {
    if own.is_private() || own.ty != inherited.ty || !matches!(own.ty, AttrType::Label | AttrType::LabelList) {
        return Err(error!("the parent's attribute `{}` cannot be overridden", own.name)
            .note("only public labels and lists of labels can, and they must keep their type"));
    }
    if !matches!(&own.default, AttrDefault::Value(value) if *value == own.ty.zero()) {
        inherited.default = own.default;
    }
    inherited.aspects.extend(own.aspects);
    Ok(())
}

/// `testing.analysis_test`: defines a rule and calls it at once.
pub(crate) fn analysis_test(mut arguments: Arguments, eval: &mut Evaluator) -> Result<Value> {
    let (builder, origin) = (PackageBuilder::of("analysis_test", eval)?, origin(eval)?);
    let name: Str = arguments.required("name")?;
    let implementation: FunctionRef = arguments.required("implementation")?;
    let own = attributes(&mut arguments)?;
    let mut class = RuleClass {
        name: name.clone(),
        location: call_location(eval),
        implementation: Implementation::Starlark(implementation),
        analysis_test: true,
        fragments: arguments.or_default("fragments")?,
        toolchains: toolchains(&mut arguments, &origin)?,
        ..base(origin.label, true, true)
    };
    let mut values: IndexMap<Str, Value> = arguments.or_default("attr_values")?;
    arguments.finish()?;
    add_attributes(&mut class, own)?;
    if values.insert("name".into(), name.into()).is_some() {
        bail!("`attr_values` may not hold `name`");
    }
    builder.call_rule(&Shared::new(class), values.into_iter().collect(), eval).map(|()| Value::None)
}
