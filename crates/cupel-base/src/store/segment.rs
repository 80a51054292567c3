//! One immutable file of the store: a hash table from fingerprints to bytes, read in place.
//!
//! ```text
//! values | slots | footer
//! slot:   key (16 bytes), offset (8), length (4), checksum of key and value (4); all zero if free
//! footer: the writer's version (16), offset of the slots (8), number of slots, a power of two (8)
//! ```
//! Numbers are little-endian. A value is checked each time it is read, so opening costs the same at any size.

use std::fs::File;
use std::path::Path;

use memmap2::Mmap;

use crate::{Fingerprint, Result};

const SLOT: usize = 32;
const FOOTER: usize = 32;

pub struct Segment {
    map: Mmap,
    slots_at: usize,
    slot_count: usize,
}

fn checksum(key: Fingerprint, value: &[u8]) -> [u8; 4] {
    (xxhash_rust::xxh3::xxh3_64_with_seed(value, key.short()) as u32).to_le_bytes()
}

fn number(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte))
}

impl Segment {
    /// `None` if the file is cut short, or another version wrote it.
    pub fn open(file: &File, version: Fingerprint) -> Option<Segment> {
        // SAFETY: a segment is complete before it gets its name, and is never written again.
        let map = unsafe { Mmap::map(file) }.ok()?;
        let footer = map.last_chunk::<FOOTER>()?;
        let (slots_at, slot_count) = (number(&footer[16..24]), number(&footer[24..]));
        let whole = slot_count.checked_mul(SLOT)?.checked_add(slots_at)? == map.len() - FOOTER;
        (footer[..16] == version.0 && whole && slot_count.is_power_of_two()).then_some(Segment {
            map,
            slots_at,
            slot_count,
        })
    }

    pub fn size(&self) -> usize {
        self.map.len()
    }

    fn slot(&self, index: usize) -> &[u8] {
        &self.map[self.slots_at + index * SLOT..][..SLOT]
    }

    fn value(&self, key: Fingerprint, slot: &[u8]) -> Option<&[u8]> {
        let value = self.map.get(number(&slot[16..24])..)?.get(..number(&slot[24..28]))?;
        (checksum(key, value) == slot[28..]).then_some(value)
    }

    pub fn get(&self, key: Fingerprint) -> Option<&[u8]> {
        let slot = probe(key, self.slot_count)
            .map(|index| self.slot(index))
            .find(|slot| slot[..16] == key.0 || slot[..16] == [0; 16])?;
        if slot[..16] == key.0 { self.value(key, slot) } else { None }
    }

    /// All entries that are whole.
    pub fn entries(&self) -> impl Iterator<Item = (Fingerprint, &[u8])> {
        (0..self.slot_count).filter_map(|index| {
            let slot = self.slot(index);
            let key = Fingerprint(*slot.first_chunk().filter(|key| **key != [0; 16])?);
            Some((key, self.value(key, slot)?))
        })
    }
}

fn probe(key: Fingerprint, slot_count: usize) -> impl Iterator<Item = usize> {
    (0..slot_count).map(move |step| (key.short() as usize).wrapping_add(step) & (slot_count - 1))
}

#[derive(Default)]
pub struct SegmentBuilder {
    values: Vec<u8>,
    slots: Vec<[u8; SLOT]>,
}

impl SegmentBuilder {
    /// Of two entries with one key, the later counts.
    pub fn add(&mut self, key: Fingerprint, value: &[u8]) {
        // Whatever the store lacks is computed again, so a value that does not fit is left out.
        let Ok(length) = u32::try_from(value.len()) else { return };
        let mut slot = [0; SLOT];
        slot[..16].copy_from_slice(&key.0);
        slot[16..24].copy_from_slice(&(self.values.len() as u64).to_le_bytes());
        slot[24..28].copy_from_slice(&length.to_le_bytes());
        slot[28..].copy_from_slice(&checksum(key, value));
        self.slots.push(slot);
        self.values.extend_from_slice(value);
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub fn write(&self, path: &Path, version: Fingerprint) -> Result<()> {
        let slot_count = (self.slots.len() * 4 / 3 + 1).next_power_of_two();
        let mut table = vec![[0; SLOT]; slot_count];
        for slot in &self.slots {
            let key = Fingerprint(std::array::from_fn(|i| slot[i]));
            let free = probe(key, slot_count).find(|&i| table[i][..16] == key.0 || table[i][..16] == [0; 16]);
            table[free.expect("the table is larger than its contents")] = *slot;
        }
        let sizes = [self.values.len(), slot_count].map(|size| (size as u64).to_le_bytes());
        crate::fs::write_atomically(path, &[&self.values, table.as_flattened(), &version.0, sizes.as_flattened()])
    }
}
