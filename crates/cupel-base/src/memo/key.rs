//! Keys: the questions that the engine answers and remembers.

use std::any::Any;
use std::sync::{Arc, LazyLock};

use futures_util::future::BoxFuture;
use rustc_hash::FxHashMap;

use super::Context;
use crate::codec::{self, Encoded};
use crate::{Data, Fingerprint, Result, Store};

/// A question. Its answer must follow from the key and from what `compute` learns through the [`Context`].
///
/// Name each implementation once in [`memo_key!`](crate::memo_key).
pub trait Key: Data + Registered {
    type Output: Data;

    fn compute(&self, ctx: &Context) -> impl Future<Output = Result<Self::Output>> + Send;

    /// How a cycle names this node, such as "`//a:b`". `None` leaves it out.
    fn describe(&self) -> Option<String>;

    /// What dependents compare to see whether the answer changed. By default it is the fingerprint of the whole
    /// output or, for a volatile one, of all that it was computed from.
    fn fingerprint(_output: &Self::Output) -> Option<Fingerprint> {
        None
    }

    /// The identity of this key's node.
    fn id(&self) -> Fingerprint {
        Fingerprint::of(&(Self::KIND, self))
    }
}

/// Implemented by [`memo_key!`](crate::memo_key).
pub trait Registered {
    const KIND: u32;
}

/// Registers [`Key`] types, so that the engine can read their keys back from the store.
#[macro_export]
macro_rules! memo_key {
    ($($key:ty),+ $(,)?) => {$(
        impl $crate::memo::Registered for $key {
            const KIND: u32 = $crate::memo::Kind::number(concat!(module_path!(), "::", stringify!($key)));
        }
        $crate::inventory::submit! { $crate::memo::Kind::of::<$key>() }
    )+};
}

type Decode = fn(&[u8], &Arc<Store>) -> Option<Arc<dyn AnyKey>>;

#[doc(hidden)]
pub struct Kind {
    number: u32,
    decode: Decode,
}

inventory::collect!(Kind);

impl Kind {
    /// FNV-1a, which is short enough to run at compile time.
    pub const fn number(name: &str) -> u32 {
        let (mut hash, mut at) = (0x811c_9dc5_u32, 0);
        while at < name.len() {
            hash = (hash ^ name.as_bytes()[at] as u32).wrapping_mul(0x0100_0193);
            at += 1;
        }
        hash
    }

    pub const fn of<K: Key>() -> Kind {
        Kind { number: K::KIND, decode: |bytes, store| Some(Arc::new(codec::decode::<K>(bytes, store)?)) }
    }
}

pub(super) fn decode_key(kind: u32, bytes: &[u8], store: &Arc<Store>) -> Option<Arc<dyn AnyKey>> {
    static KINDS: LazyLock<FxHashMap<u32, Decode>> =
        LazyLock::new(|| inventory::iter::<Kind>().map(|kind| (kind.number, kind.decode)).collect());
    KINDS.get(&kind)?(bytes, store)
}

pub(super) struct Computed {
    pub value: Arc<dyn Any + Send + Sync>,
    pub encoded: Encoded,
    pub fingerprint: Option<Fingerprint>,
}

/// A [`Key`] of any type.
pub(super) trait AnyKey: Send + Sync {
    fn encode(&self) -> (u32, Encoded);
    fn describe(&self) -> Option<String>;
    fn compute<'a>(&'a self, ctx: &'a Context) -> BoxFuture<'a, Result<Computed>>;
}

impl<K: Key> AnyKey for K {
    fn encode(&self) -> (u32, Encoded) {
        (K::KIND, codec::encode(self))
    }

    fn describe(&self) -> Option<String> {
        Key::describe(self)
    }

    fn compute<'a>(&'a self, ctx: &'a Context) -> BoxFuture<'a, Result<Computed>> {
        Box::pin(async move {
            let value = Key::compute(self, ctx).await?;
            Ok(Computed { encoded: codec::encode(&value), fingerprint: K::fingerprint(&value), value: Arc::new(value) })
        })
    }
}
