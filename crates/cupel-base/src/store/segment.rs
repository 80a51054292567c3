//! One immutable file of the store: a hash table from fingerprints to bytes, read in place.
//!
//! ```text
//! values | slots | footer
//! slot:   key (16 bytes), offset (8), length (4), checksum of key and value (4); all zero if free
//! footer: the writer's version (16), offset of the slots (8), number of slots, a power of two (8)
//! ```
//! Numbers are little-endian. A value is checked each time it is read, so opening costs the same at any size.

use std::fs::File;
use std::ops::Range;

use memmap2::Mmap;

use crate::Fingerprint;

const SLOT: usize = 32;
const FOOTER: usize = 32;

pub type Slot = [u8; SLOT];

pub const FREE: Slot = [0; SLOT];

pub struct Segment {
    map: Mmap,
    slots_at: usize,
}

impl Segment {
    /// `None` if the file is cut short, or another version wrote it.
    pub fn open(file: &File, version: Fingerprint) -> Option<Segment> {
        // SAFETY: a segment is complete before it gets its name, and is never written again.
        let map = unsafe { Mmap::map(file) }.ok()?;
        let footer = map.last_chunk::<FOOTER>()?;
        let (slots_at, slot_count) = (number(&footer[16..24]), number(&footer[24..]));
        let whole = slot_count.checked_mul(SLOT)?.checked_add(slots_at)? == map.len() - FOOTER;
        (footer[..16] == version.0 && whole && slot_count.is_power_of_two()).then_some(Segment { map, slots_at })
    }

    pub fn size(&self) -> usize {
        self.map.len()
    }

    fn slots(&self) -> &[Slot] {
        self.map[self.slots_at..self.map.len() - FOOTER].as_chunks().0
    }

    fn value(&self, slot: &Slot) -> Option<&[u8]> {
        self.map.get(place_of(slot)?).filter(|value| is_intact(slot, value))
    }

    pub fn contains(&self, key: Fingerprint) -> bool {
        find(self.slots(), key).is_some()
    }

    pub fn get(&self, key: Fingerprint) -> Option<&[u8]> {
        self.value(find(self.slots(), key)?)
    }

    /// All entries that are whole, in the order of their writing: what was made together is read together.
    pub fn entries(&self) -> impl Iterator<Item = (Fingerprint, &[u8])> {
        let mut used: Vec<_> = self.slots().iter().filter(|slot| **slot != FREE).collect();
        used.sort_by_cached_key(|slot| number(&slot[16..24]));
        used.into_iter().filter_map(|slot| Some((key_of(slot), self.value(slot)?)))
    }
}

pub fn footer(version: Fingerprint, slots_at: usize, slot_count: usize) -> Vec<u8> {
    [&version.0[..], &(slots_at as u64).to_le_bytes(), &(slot_count as u64).to_le_bytes()].concat()
}

/// `None` if the value is too long.
pub fn slot(key: Fingerprint, offset: usize, value: &[u8]) -> Option<Slot> {
    let mut slot = FREE;
    slot[..16].copy_from_slice(&key.0);
    slot[16..24].copy_from_slice(&(offset as u64).to_le_bytes());
    slot[24..28].copy_from_slice(&u32::try_from(value.len()).ok()?.to_le_bytes());
    slot[28..].copy_from_slice(&checksum(key, value));
    Some(slot)
}

pub fn key_of(slot: &Slot) -> Fingerprint {
    Fingerprint(std::array::from_fn(|at| slot[at]))
}

pub fn place_of(slot: &Slot) -> Option<Range<usize>> {
    let start = number(&slot[16..24]);
    Some(start..start.checked_add(number(&slot[24..28]))?)
}

pub fn is_intact(slot: &Slot, value: &[u8]) -> bool {
    checksum(key_of(slot), value) == slot[28..]
}

/// The index of the slot that holds `key`, or else of the one that would.
pub fn position(slots: &[Slot], key: Fingerprint) -> Option<usize> {
    (0..slots.len())
        .map(|step| (key.short() as usize).wrapping_add(step) & (slots.len() - 1))
        .find(|&index| key_of(&slots[index]) == key || slots[index] == FREE)
}

pub fn find(slots: &[Slot], key: Fingerprint) -> Option<&Slot> {
    Some(&slots[position(slots, key)?]).filter(|slot| **slot != FREE)
}

fn checksum(key: Fingerprint, value: &[u8]) -> [u8; 4] {
    (xxhash_rust::xxh3::xxh3_64_with_seed(value, key.short()) as u32).to_le_bytes()
}

fn number(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte))
}
