//! Two ways to use a stored table during a build. Both cost what is touched, whatever the table holds.

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use cupel_base::Fingerprint;
use dashmap::DashMap;
use rustc_hash::FxBuildHasher;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::image::{Changes, Image, Part, Row, join};

const PAGE: usize = 64;

type Page<T> = Box<[OnceLock<Box<T>>; PAGE]>;

/// Rows by number. Each is decoded when it is first asked for, and then stays.
pub(crate) struct Table<T> {
    pub image: Arc<Image>,
    part: Part,
    stored: u32,
    pages: Vec<OnceLock<Page<T>>>,
    added: boxcar::Vec<T>,
    /// The keys that were asked for.
    known: DashMap<Fingerprint, u32, FxBuildHasher>,
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    // Plain data always has an encoding.
    postcard::to_stdvec(value).unwrap_or_default()
}

impl<T> Table<T> {
    pub fn new(image: Arc<Image>, part: Part) -> Table<T> {
        let stored = image.len(part);
        let pages = (0..(stored as usize).div_ceil(PAGE)).map(|_| OnceLock::new()).collect();
        Table { image, part, stored, pages, added: boxcar::Vec::new(), known: DashMap::default() }
    }

    pub fn len(&self) -> usize {
        self.stored as usize + self.added.count()
    }

    /// The row as it is stored, unless this build has decoded or added it.
    pub fn untouched(&self, id: u32) -> Option<Row<'_>> {
        let is_decoded =
            || self.pages[id as usize / PAGE].get().is_some_and(|page| page[id as usize % PAGE].get().is_some());
        (id < self.stored && !is_decoded()).then(|| self.image.row(self.part, id))
    }

    pub fn get(&self, id: u32, decode: impl FnOnce(Row) -> T) -> &T {
        if let Some(at) = id.checked_sub(self.stored) {
            return &self.added[at as usize];
        }
        let page = self.pages[id as usize / PAGE].get_or_init(|| Box::new([const { OnceLock::new() }; PAGE]));
        page[id as usize % PAGE].get_or_init(|| Box::new(decode(self.image.row(self.part, id))))
    }

    pub fn find(&self, key: &[u8]) -> Option<u32> {
        let hash = Fingerprint::of_bytes(key);
        self.known.get(&hash).map(|id| *id).or_else(|| self.image.find(self.part, key, hash))
    }

    pub fn intern(&self, key: &[u8], make: impl FnOnce() -> T) -> u32 {
        let hash = Fingerprint::of_bytes(key);
        let add = || self.stored + self.added.push(make()) as u32;
        *self.known.entry(hash).or_insert_with(|| self.image.find(self.part, key, hash).unwrap_or_else(add))
    }

    /// The added rows, and the stored ones for which `has_changed` holds.
    pub fn changes(&self, has_changed: impl Fn(&T) -> bool, encode: impl Fn(&T) -> Vec<u8>) -> Changes {
        let pages = self.pages.iter().enumerate().filter_map(|(at, page)| Some((at * PAGE, page.get()?)));
        let slots = pages.flat_map(|(first, page)| (first..).zip(page.iter()));
        let changed = slots.filter_map(|(id, slot)| Some((id, &**slot.get()?))).filter(|(_, row)| has_changed(row));
        let added = self.added.iter().map(|(at, row)| (self.stored as usize + at, row));
        changed.chain(added).map(|(id, row)| (id as u32, encode(row))).collect()
    }
}

/// Values by key, decoded each time they are asked for.
pub(crate) struct Map<K> {
    image: Arc<Image>,
    part: Part,
    /// An empty value stands for none.
    changed: DashMap<Vec<u8>, Vec<u8>, FxBuildHasher>,
    key: PhantomData<fn(K)>,
}

impl<K: Serialize> Map<K> {
    pub fn new(image: Arc<Image>, part: Part) -> Map<K> {
        Map { image, part, changed: DashMap::default(), key: PhantomData }
    }

    fn find(&self, key: &[u8]) -> Option<u32> {
        self.image.find(self.part, key, Fingerprint::of_bytes(key))
    }

    fn with<T>(&self, key: &[u8], read: impl FnOnce(&[u8]) -> T) -> T {
        match self.changed.get(key) {
            Some(value) => read(&value),
            None => read(self.find(key).map_or(&[], |id| self.image.row(self.part, id).1)),
        }
    }

    pub fn get<V: DeserializeOwned>(&self, key: K) -> Option<V> {
        self.with(&encode(&key), |value| (!value.is_empty()).then(|| self.image.decode(value)))
    }

    pub fn put(&self, key: K, value: &impl Serialize) {
        self.set(encode(&key), encode(value));
    }

    pub fn remove(&self, key: K) {
        self.set(encode(&key), Vec::new());
    }

    fn set(&self, key: Vec<u8>, value: Vec<u8>) {
        if self.with(&key, |old| old != value) {
            self.changed.insert(key, value);
        }
    }

    pub fn changes(&self) -> Changes {
        let mut unused = self.image.len(self.part)..;
        let rows = self.changed.iter().filter_map(|row| {
            let id = self.find(row.key()).or_else(|| unused.next())?;
            Some((id, join(row.key(), row.value())))
        });
        rows.collect()
    }
}
