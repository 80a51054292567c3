//! The encoding of stored values: serde and postcard, plus what [`Shared`](crate::Shared) values need on the side.

use std::cell::RefCell;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::shared::Object;
use crate::{Fingerprint, Store};

#[derive(Default)]
pub(crate) struct Encoded {
    pub bytes: Vec<u8>,
    /// The shared values that `bytes` names and that the store may lack.
    pub objects: Vec<Arc<dyn Object>>,
    pub volatile: bool,
}

#[derive(Default)]
struct Side {
    /// `None` when only a fingerprint is wanted.
    objects: Option<Vec<Arc<dyn Object>>>,
    volatile: bool,
}

thread_local! {
    static SIDE: RefCell<Side> = RefCell::default();
    static SCRATCH: RefCell<Vec<u8>> = RefCell::default();
    static SOURCE: RefCell<Option<Arc<Store>>> = RefCell::default();
}

/// Called from `Serialize` by a value that cannot be read back. Whatever holds it is not stored.
pub fn mark_volatile() {
    SIDE.with_borrow_mut(|side| side.volatile = true);
}

pub(crate) fn mention(object: impl FnOnce() -> Arc<dyn Object>) {
    SIDE.with_borrow_mut(|side| {
        if let Some(objects) = &mut side.objects {
            objects.push(object());
        }
    });
}

pub(crate) fn source() -> Option<Arc<Store>> {
    SOURCE.with_borrow(Clone::clone)
}

/// Appends to a vector that the caller keeps.
struct Append<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Append<'_> {
    type Output = ();

    #[inline]
    fn try_extend(&mut self, data: &[u8]) -> postcard::Result<()> {
        self.0.extend_from_slice(data);
        Ok(())
    }

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

fn write<T: Serialize + ?Sized>(value: &T, bytes: &mut Vec<u8>, objects: Option<Vec<Arc<dyn Object>>>) -> Side {
    let outer = SIDE.replace(Side { objects, volatile: false });
    let failed = postcard::serialize_with_flavor(value, Append(bytes)).is_err();
    let mut side = SIDE.replace(outer);
    if failed {
        // A path that is not UTF-8, for one. Half an encoding must not pass for another value's.
        side.volatile = true;
        bytes.extend(unique().0);
    }
    side
}

/// Adds to `objects` the shared values that the store may lack. Says whether the value is volatile.
pub(crate) fn append<T: Serialize + ?Sized>(
    value: &T,
    bytes: &mut Vec<u8>,
    objects: &mut Vec<Arc<dyn Object>>,
) -> bool {
    let side = write(value, bytes, Some(std::mem::take(objects)));
    *objects = side.objects.unwrap_or_default();
    side.volatile
}

pub(crate) fn encode<T: Serialize + ?Sized>(value: &T) -> Encoded {
    let (mut bytes, mut objects) = (Vec::with_capacity(2048), Vec::new());
    let volatile = append(value, &mut bytes, &mut objects);
    Encoded { bytes, objects, volatile }
}

/// A value's fingerprint, and whether it is volatile.
pub fn fingerprint<T: Serialize + ?Sized>(value: &T) -> (Fingerprint, bool) {
    let mut bytes = SCRATCH.take();
    bytes.clear();
    let volatile = write(value, &mut bytes, None).volatile;
    let fingerprint = Fingerprint::of_bytes(&bytes);
    SCRATCH.set(bytes);
    (fingerprint, volatile)
}

pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8], store: &Arc<Store>) -> Option<T> {
    let outer = SOURCE.replace(Some(store.clone()));
    let value = postcard::from_bytes(bytes).ok();
    SOURCE.set(outer);
    value
}

/// A fingerprint that no other call gives, in this process or another.
pub fn unique() -> Fingerprint {
    use std::hash::BuildHasher;
    let random = |salt: u8| std::hash::RandomState::new().hash_one(salt).to_le_bytes();
    Fingerprint::of_bytes(&[random(0), random(1)].concat())
}

/// Holds something that has no encoding, such as a frozen Starlark module, inside a serde type.
#[derive(Clone, Debug)]
pub struct Volatile<T> {
    value: T,
    identity: Fingerprint,
}

impl<T> Volatile<T> {
    pub fn new(value: T) -> Volatile<T> {
        Volatile { value, identity: unique() }
    }

    /// Equal for clones, and for nothing else.
    pub fn identity(&self) -> Fingerprint {
        self.identity
    }
}

impl<T> std::ops::Deref for Volatile<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Serialize for Volatile<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        mark_volatile();
        self.identity.serialize(serializer)
    }
}

impl<'de, T> Deserialize<'de> for Volatile<T> {
    fn deserialize<D: serde::Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(serde::de::Error::custom("a volatile value is never stored"))
    }
}
