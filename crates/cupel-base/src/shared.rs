//! Immutable values that are stored once, by content, and decoded only when someone looks inside.

use std::any::Any;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Fingerprint, Store, codec};

/// What can be stored and passed between threads.
pub trait Data: Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Data for T {}

/// An `Arc<T>` that is encoded, compared and hashed as its fingerprint.
///
/// Put one wherever a value refers to another target's data: encoding then costs the same at any depth.
pub struct Shared<T>(Arc<Cell<T>>);

pub(crate) struct Cell<T> {
    fingerprint: Fingerprint,
    volatile: bool,
    stored: AtomicBool,
    value: OnceLock<T>,
    /// Where `value` comes from, if it was not given.
    source: Option<Arc<Store>>,
}

/// A [`Shared`] of any type, as the store sees it.
pub(crate) trait Object: Any + Send + Sync {
    fn fingerprint(&self) -> Fingerprint;
    /// The store has it, and all that it names.
    fn mark_stored(&self);
    /// Appends its encoding, and the shared values in it that the store may lack.
    fn encode(&self, bytes: &mut Vec<u8>, named: &mut Vec<Arc<dyn Object>>);
}

impl<T: Data> Object for Cell<T> {
    fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    fn mark_stored(&self) {
        self.stored.store(true, Ordering::Release);
    }

    fn encode(&self, bytes: &mut Vec<u8>, named: &mut Vec<Arc<dyn Object>>) {
        codec::append(self.get(), bytes, named);
    }
}

impl<T: Data> Cell<T> {
    fn get(&self) -> &T {
        self.value.get_or_init(|| {
            let store = self.source.as_ref().expect("a value is either given or stored");
            let bytes = store.get_object(self.fingerprint);
            bytes.and_then(|bytes| codec::decode(&bytes, store)).unwrap_or_else(|| store.damaged())
        })
    }
}

impl<T: Data> Shared<T> {
    pub fn new(value: T) -> Shared<T> {
        let (fingerprint, volatile) = codec::fingerprint(&value);
        Shared(Arc::new(Cell { fingerprint, volatile, stored: false.into(), value: value.into(), source: None }))
    }

    pub(crate) fn stored(fingerprint: Fingerprint, store: &Arc<Store>) -> Shared<T> {
        Shared(store.decoded(fingerprint, || Cell {
            fingerprint,
            volatile: false,
            stored: true.into(),
            value: OnceLock::new(),
            source: Some(store.clone()),
        }))
    }

    pub(crate) fn erase(&self) -> Arc<dyn Object> {
        self.0.clone()
    }

    pub(crate) fn downcast(object: Arc<dyn Object>) -> Option<Shared<T>> {
        (object as Arc<dyn Any + Send + Sync>).downcast().ok().map(Shared)
    }
}

impl<T> Shared<T> {
    pub fn fingerprint(&self) -> Fingerprint {
        self.0.fingerprint
    }

    /// The value, if this is the last reference and it is in memory.
    pub(crate) fn into_inner(self) -> Option<T> {
        Arc::into_inner(self.0)?.value.into_inner()
    }
}

impl<T: Data> std::ops::Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.get()
    }
}

impl<T: Data> From<T> for Shared<T> {
    fn from(value: T) -> Shared<T> {
        Shared::new(value)
    }
}

impl<T: Data + Default> Default for Shared<T> {
    fn default() -> Shared<T> {
        Shared::new(T::default())
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Shared<T> {
        Shared(self.0.clone())
    }
}

impl<T> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint() == other.fingerprint()
    }
}

impl<T> Eq for Shared<T> {}

impl<T> std::hash::Hash for Shared<T> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.fingerprint().hash(state)
    }
}

/// Only the fingerprint: the contents can be a whole graph.
impl<T> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Shared({:?})", self.fingerprint())
    }
}

impl<T: Data> Serialize for Shared<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.volatile {
            codec::mark_volatile();
        } else if !self.0.stored.load(Ordering::Acquire) {
            codec::mention(|| self.erase());
        }
        self.0.fingerprint.serialize(serializer)
    }
}

impl<'de, T: Data> Deserialize<'de> for Shared<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fingerprint = Fingerprint::deserialize(deserializer)?;
        let store = codec::source().ok_or_else(|| serde::de::Error::custom("a shared value needs its store"))?;
        Ok(Shared::stored(fingerprint, &store))
    }
}
