//! `provider`, the callable values that it makes, and the constructors of the built-in providers.

use std::fmt;
use std::sync::{Arc, OnceLock};

use allocative::Allocative;
use cupel_base::{Result, error};
use cupel_value::{BuiltinProvider, Builtins, FunctionRef, ProviderId, Value};
use parking_lot::RwLock;
use starlark::coerce::Coerce;
use starlark::collections::StarlarkHasher;
use starlark::environment::GlobalsBuilder;
use starlark::eval::{Arguments, Evaluator};
use starlark::values::dict::DictRef;
use starlark::values::none::NoneOr;
use starlark::values::{
    Freeze, FreezeResult, Freezer, Heap, NoSerialize, ProvidesStaticType, StarlarkValue, Trace, Value as HeapValue,
    ValueLifetimeless, ValueLike, starlark_value,
};
use starlark::{starlark_complex_value, starlark_module};

use super::instance::{Instance, named_only};
use super::{add_value, as_value, to_heap, type_name};
use crate::error::{Raise, fail};
use crate::evaluation::current_file;

/// What a provider shares with its instances.
#[derive(Debug)]
pub(crate) struct Schema {
    /// Set when the provider is first assigned to a global.
    pub id: OnceLock<ProviderId>,
    /// `None` allows any.
    fields: Option<Vec<String>>,
}

impl Schema {
    pub fn of(id: ProviderId) -> Arc<Schema> {
        Arc::new(Schema { id: id.into(), fields: None })
    }

    fn name(&self) -> &str {
        self.id.get().map_or("provider", |id| &id.name)
    }
}

fn instantiate<'v>(
    schema: &Arc<Schema>,
    fields: Vec<(HeapValue<'v>, HeapValue<'v>)>,
    heap: Heap<'v>,
) -> starlark::Result<HeapValue<'v>> {
    for (name, _) in &fields {
        let name = name.unpack_str_err()?;
        if let Some(allowed) = schema.fields.as_ref().filter(|allowed| !allowed.iter().any(|field| field == name)) {
            let error = error!("`{}` has no field `{name}`", schema.name()).suggest(name, allowed);
            return Err(error.note(format!("its fields are {allowed:?}"))).raise();
        }
    }
    Ok(heap.alloc(Instance::new(Some(schema.clone()), fields)))
}

#[derive(Debug, Trace, ProvidesStaticType, NoSerialize, Allocative)]
#[repr(C)]
pub(crate) struct ProviderGen<V: ValueLifetimeless> {
    #[trace(static)]
    #[allocative(skip)]
    schema: Arc<Schema>,
    /// A function, or `None`.
    init: V,
}

// SAFETY: the layout is fixed, and the only part that depends on `V` can itself be coerced.
unsafe impl<From, To> Coerce<ProviderGen<To>> for ProviderGen<From>
where
    From: ValueLifetimeless + Coerce<To>,
    To: ValueLifetimeless,
{
}

starlark_complex_value!(pub(crate) Provider);

impl Freeze for Provider<'_> {
    type Frozen = FrozenProvider;

    fn freeze(self, freezer: &Freezer) -> FreezeResult<FrozenProvider> {
        Ok(ProviderGen { schema: self.schema, init: self.init.freeze(freezer)? })
    }
}

impl<V: ValueLifetimeless> fmt::Display for ProviderGen<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<provider>")
    }
}

#[starlark_value(type = "Provider")]
impl<'v, V: ValueLike<'v>> StarlarkValue<'v> for ProviderGen<V>
where
    Self: ProvidesStaticType<'v>,
{
    fn export_as(&self, name: &str, eval: &mut Evaluator<'v, '_, '_>) -> starlark::Result<()> {
        if let Some(file) = current_file(eval) {
            self.schema.id.get_or_init(|| ProviderId { name: name.into(), origin: Some(file) });
        }
        Ok(())
    }

    fn name_for_call_stack(&self, _: HeapValue<'v>) -> String {
        self.schema.name().to_owned()
    }

    /// Its identity may still change, so all providers hash alike.
    fn write_hash(&self, _: &mut StarlarkHasher) -> starlark::Result<()> {
        Ok(())
    }

    fn equals(&self, other: HeapValue<'v>) -> starlark::Result<bool> {
        Ok(self.schema.id.get().is_some_and(|id| provider_id(other).is_ok_and(|other| *id == other)))
    }

    fn invoke(
        &self,
        _: HeapValue<'v>,
        arguments: &Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<HeapValue<'v>> {
        if self.init.to_value().is_none() {
            return instantiate(&self.schema, named_only(arguments, eval.heap())?, eval.heap());
        }
        let returned = self.init.invoke(arguments, eval)?;
        match DictRef::from_value(returned) {
            Some(fields) => instantiate(&self.schema, fields.iter().collect(), eval.heap()),
            None => fail(format!(
                "the `init` of `{}` must return a dict, not a value of type `{}`",
                self.schema.name(),
                type_name(returned)
            )),
        }
    }
}

/// Makes instances without calling `init`.
#[derive(Debug, ProvidesStaticType, NoSerialize, Allocative)]
struct RawConstructor(#[allocative(skip)] Arc<Schema>);

impl fmt::Display for RawConstructor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<raw constructor for {}>", self.0.name())
    }
}

#[starlark_value(type = "RawConstructor")]
impl<'v> StarlarkValue<'v> for RawConstructor {
    fn invoke(
        &self,
        _: HeapValue<'v>,
        arguments: &Arguments<'v, '_>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> starlark::Result<HeapValue<'v>> {
        instantiate(&self.0, named_only(arguments, eval.heap())?, eval.heap())
    }
}

/// The identity of a provider, built in or not.
pub fn provider_id(value: HeapValue) -> Result<ProviderId> {
    match (Provider::from_value(value), as_value(value)) {
        (Some(provider), _) => provider.schema.id.get().cloned().ok_or_else(|| {
            error!("this provider has no name").help("assign it to a global of a `.bzl` file before using it")
        }),
        (_, Some(Value::Provider(id))) => Ok(id.clone()),
        _ => Err(error!("expected a provider, but got a value of type `{}`", type_name(value))),
    }
}

#[starlark_module]
pub(super) fn register(builder: &mut GlobalsBuilder) {
    fn provider<'v>(
        #[starlark(default = NoneOr::None)] doc: NoneOr<&str>,
        #[starlark(require = named, default = NoneOr::None)] fields: NoneOr<HeapValue<'v>>,
        #[starlark(require = named, default = NoneOr::None)] init: NoneOr<HeapValue<'v>>,
        heap: Heap<'v>,
    ) -> starlark::Result<HeapValue<'v>> {
        // Only documentation tools read it.
        let _ = doc;
        let names =
            |fields: HeapValue<'v>| fields.iterate(heap)?.map(|name| Ok(name.unpack_str_err()?.to_owned())).collect();
        let fields: starlark::Result<_> = fields.into_option().map(names).transpose();
        let schema = Arc::new(Schema { id: OnceLock::new(), fields: fields? });
        let init = init.into_option();
        let provider = heap.alloc(Provider { schema: schema.clone(), init: init.unwrap_or_default() });
        Ok(if init.is_some() { heap.alloc((provider, heap.alloc_simple(RawConstructor(schema)))) } else { provider })
    }
}

/// A built-in provider crosses the bridge as its name, and is found here when it is called.
static BUILTIN: RwLock<Vec<BuiltinProvider>> = RwLock::new(Vec::new());

/// Adds the globals and providers of later stages.
pub fn add_builtins(builder: &mut GlobalsBuilder, builtins: &Builtins) {
    BUILTIN.write().extend(&builtins.providers);
    for provider in builtins.providers.iter().filter(|provider| provider.global) {
        add_value(builder, provider.name, &ProviderId::builtin(provider.name).into());
    }
    for (name, value) in &builtins.globals {
        add_value(builder, name, value);
    }
}

pub(super) fn add_core_providers(builder: &mut GlobalsBuilder) {
    add_builtins(builder, &Builtins { globals: Vec::new(), providers: cupel_value::CORE_PROVIDERS.to_vec() });
}

/// Calls a provider that is known only by its identity.
pub(super) fn construct<'v>(
    id: &ProviderId,
    arguments: &Arguments<'v, '_>,
    eval: &mut Evaluator<'v, '_, '_>,
) -> starlark::Result<HeapValue<'v>> {
    if let Some((file, digest)) = id.origin {
        let definition = FunctionRef { file, digest, slot: id.name.clone() };
        return super::resolve(&definition, eval).raise()?.invoke(arguments, eval);
    }
    let construct = BUILTIN.read().iter().find(|known| known.name == id.name).and_then(|known| known.construct);
    let Some(construct) = construct else {
        return fail(format!("`{}` cannot be constructed: in Cupel only built-in rules make it", id.name));
    };
    let instance = super::arguments(&id.name, arguments, eval).and_then(construct);
    Ok(to_heap(&instance.raise()?, eval.heap()))
}
