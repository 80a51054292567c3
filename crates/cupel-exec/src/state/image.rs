//! The stored form of the state: tables of numbered rows, each a key and a value, read only where they are needed.
//!
//! The *base* is a mapped file that never changes. The *news* is a small sealed file with the rows that differ from
//! it. Each is replaced in one step, and the base alone is a sound, older state. The base holds, in little endian:
//!
//! | Part | Holds |
//! |---|---|
//! | for each table: rows | the key's length (32 bits), the key, the value |
//! | offsets | where each row starts, and where the last ends (64 bits each) |
//! | index | an open-addressed hash table of row numbers plus one (32 bits each) |
//! | checksums | 64 bits for each block of all the above, checked when the block is first read |
//! | trailer | sealed, then its length (32 bits) |
#![expect(clippy::disallowed_methods, reason = "reads our own checksummed state")]

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use cupel_base::{Fingerprint, Result};
use memmap2::Mmap;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::sealed;

const FORMAT: &str = concat!("execution state 4 of ", env!("CARGO_PKG_VERSION"));
const BLOCK: usize = 8192;
/// Every build reads all the news, and one that changes anything writes it.
const NEWS_LIMIT: usize = 512 << 10;

#[derive(Clone, Copy)]
pub(crate) enum Part {
    Files,
    Sets,
    Records,
    Recipes,
    Receipts,
}

impl Part {
    pub const ALL: [Part; PARTS] = [Part::Files, Part::Sets, Part::Records, Part::Recipes, Part::Receipts];
}

pub(crate) const PARTS: usize = 5;

/// A key and a value.
pub(crate) type Row<'a> = (&'a [u8], &'a [u8]);
/// Rows by their numbers, each as [`join`] makes it.
pub(crate) type Changes = BTreeMap<u32, Vec<u8>>;

#[derive(Default)]
pub(crate) struct Image {
    base: Option<Mmap>,
    trailer: Trailer,
    is_checked: Vec<AtomicBool>,
    news: [News; PARTS],
    pub counters: Counters,
    is_damaged: AtomicBool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Counters {
    /// How many builds have changed this state.
    pub builds: u32,
    /// How many sets there were after unused ones were last dropped.
    pub live_sets: usize,
}

#[derive(Default, Serialize, Deserialize)]
struct Trailer {
    /// Of the checksums. News names it, to say which base it is about.
    identity: Fingerprint,
    counters: Counters,
    tables: [Layout; PARTS],
    checksums: usize,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Layout {
    rows: u32,
    offsets: usize,
    index: usize,
}

#[derive(Default)]
struct News {
    rows: FxHashMap<u32, Box<[u8]>>,
    /// The rows beyond the base's.
    added: FxHashMap<Fingerprint, u32>,
}

type StoredNews<'a> = (Fingerprint, Counters, [Vec<(u32, &'a [u8])>; PARTS]);

pub(crate) fn join(key: &[u8], value: &[u8]) -> Vec<u8> {
    [&(key.len() as u32).to_le_bytes(), key, value].concat()
}

fn split(row: &[u8]) -> Option<Row<'_>> {
    let (length, rest) = row.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}

/// The places of the index where `key` may be, in order. At least half of them are empty.
fn places(key: Fingerprint, rows: u32) -> impl Iterator<Item = usize> {
    let size = index_size(rows);
    (0..size).map(move |step| (key.short() as usize).wrapping_add(step) & (size - 1))
}

fn index_size(rows: u32) -> usize {
    (2 * rows as usize).next_power_of_two()
}

fn checksum(block: &[u8]) -> [u8; 8] {
    Fingerprint::of_bytes(block).short().to_le_bytes()
}

fn news_path(base: &Path) -> PathBuf {
    base.with_extension("news")
}

impl Image {
    /// Empty if nothing sound is there.
    pub fn open(path: &Path) -> Image {
        let mut image = Image::open_base(path).unwrap_or_default();
        let bytes = fs::read(news_path(path)).unwrap_or_default();
        if let Some((identity, counters, tables)) = sealed::open::<StoredNews>(FORMAT, &bytes)
            && image.base.is_some()
            && identity == image.trailer.identity
        {
            image.counters = counters;
            for ((news, layout), rows) in image.news.iter_mut().zip(image.trailer.tables).zip(tables) {
                let added = rows.iter().filter(|(id, _)| *id >= layout.rows);
                news.added = added.filter_map(|&(id, row)| Some((Fingerprint::of_bytes(split(row)?.0), id))).collect();
                news.rows = rows.into_iter().map(|(id, row)| (id, row.into())).collect();
            }
        }
        image
    }

    fn open_base(path: &Path) -> Option<Image> {
        // SAFETY: the file is only ever replaced, never written, and the caller holds its folder's lock.
        let base = unsafe { Mmap::map(&fs::File::open(path).ok()?) }.ok()?;
        let (rest, length) = base.split_last_chunk()?;
        let start = rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?;
        let trailer: Trailer = sealed::open(FORMAT, &rest[start..])?;
        let blocks = trailer.checksums.div_ceil(BLOCK);
        (trailer.checksums + 8 * blocks == start).then(|| Image {
            is_checked: (0..blocks).map(|_| false.into()).collect(),
            counters: trailer.counters,
            base: Some(base),
            trailer,
            ..Image::default()
        })
    }

    pub fn is_damaged(&self) -> bool {
        self.is_damaged.load(Ordering::Relaxed)
    }

    /// Unwinds to where the request began, which starts again without the state. Rows refer to each other, so nothing
    /// that was read can be relied on without the rest.
    pub fn abandon(&self) -> ! {
        self.is_damaged.store(true, Ordering::Relaxed);
        std::panic::resume_unwind(Box::new("the stored state is damaged"))
    }

    fn bytes(&self, range: Range<usize>) -> &[u8] {
        let (body, checksums) = self.base.as_deref().unwrap_or_default().split_at(self.trailer.checksums);
        let Some(bytes) = body.get(range.clone()) else { self.abandon() };
        for block in range.start / BLOCK..range.end.div_ceil(BLOCK) {
            if !self.is_checked[block].load(Ordering::Relaxed) {
                if checksum(&body[block * BLOCK..body.len().min((block + 1) * BLOCK)]) != checksums[8 * block..][..8] {
                    self.abandon();
                }
                self.is_checked[block].store(true, Ordering::Relaxed);
            }
        }
        bytes
    }

    fn number<const N: usize>(&self, at: usize) -> [u8; N] {
        self.bytes(at..at + N).try_into().unwrap_or([0; N])
    }

    pub fn len(&self, part: Part) -> u32 {
        self.trailer.tables[part as usize].rows + self.news[part as usize].added.len() as u32
    }

    fn joined(&self, part: Part, id: u32) -> &[u8] {
        if let Some(row) = self.news[part as usize].rows.get(&id) {
            return row;
        }
        let layout = self.trailer.tables[part as usize];
        if id >= layout.rows {
            self.abandon();
        }
        let offset = |id: u32| u64::from_le_bytes(self.number(layout.offsets + 8 * id as usize)) as usize;
        self.bytes(offset(id)..offset(id + 1))
    }

    pub fn row(&self, part: Part, id: u32) -> Row<'_> {
        split(self.joined(part, id)).unwrap_or_else(|| self.abandon())
    }

    pub fn decode<'a, T: Deserialize<'a>>(&self, bytes: &'a [u8]) -> T {
        postcard::from_bytes(bytes).unwrap_or_else(|_| self.abandon())
    }

    /// `hash` is the fingerprint of the key's bytes.
    pub fn find(&self, part: Part, key: &[u8], hash: Fingerprint) -> Option<u32> {
        let layout = self.trailer.tables[part as usize];
        let in_base = || {
            let ids = places(hash, layout.rows).map(|place| u32::from_le_bytes(self.number(layout.index + 4 * place)));
            ids.map_while(|id| id.checked_sub(1)).find(|&id| self.row(part, id).0 == key)
        };
        self.news[part as usize].added.get(&hash).copied().or_else(|| (layout.rows > 0).then(in_base)?)
    }

    /// Writes the news, with `changes`. False, with nothing written, if it is time for a new base.
    pub fn write_news(&self, path: &Path, counters: Counters, changes: &[Changes; PARTS]) -> Result<bool> {
        let tables = Part::ALL.map(|part| {
            let (news, changes) = (&self.news[part as usize].rows, &changes[part as usize]);
            let kept = news.iter().filter(|(id, _)| !changes.contains_key(id)).map(|(&id, row)| (id, &**row));
            kept.chain(changes.iter().map(|(&id, row)| (id, &**row))).collect::<Vec<_>>()
        });
        let size: usize = tables.iter().flatten().map(|(_, row)| row.len()).sum();
        if self.base.as_ref().is_none_or(|base| size > NEWS_LIMIT.min(base.len() / 2)) {
            return Ok(false);
        }
        let news: StoredNews = (self.trailer.identity, counters, tables);
        cupel_base::fs::write_atomically(&news_path(path), &[&sealed::seal(FORMAT, &news)]).map(|()| true)
    }

    /// All rows of a table, with `changes`.
    pub fn merged<'a>(&'a self, part: Part, changes: &'a Changes) -> Vec<Row<'a>> {
        let count = changes.last_key_value().map_or(0, |(id, _)| id + 1).max(self.len(part));
        let row = |id| changes.get(&id).and_then(|row| split(row)).unwrap_or_else(|| self.row(part, id));
        (0..count).map(row).collect()
    }

    pub fn write_base(path: &Path, counters: Counters, tables: [Vec<Row>; PARTS]) -> Result<()> {
        let mut body = Vec::new();
        let tables = tables.map(|rows| {
            let count = rows.len() as u32;
            let (mut offsets, mut index) = (Vec::with_capacity(rows.len() + 1), vec![0u32; index_size(count)]);
            for (id, (key, value)) in (1..).zip(rows) {
                offsets.push(body.len() as u64);
                body.extend((key.len() as u32).to_le_bytes());
                body.extend_from_slice(key);
                body.extend_from_slice(value);
                if let Some(place) = places(Fingerprint::of_bytes(key), count).find(|&place| index[place] == 0) {
                    index[place] = id;
                }
            }
            offsets.push(body.len() as u64);
            let layout = Layout { rows: count, offsets: body.len(), index: body.len() + 8 * offsets.len() };
            body.extend(offsets.into_iter().flat_map(u64::to_le_bytes));
            body.extend(index.into_iter().flat_map(u32::to_le_bytes));
            layout
        });
        let checksums: Vec<u8> = body.chunks(BLOCK).flat_map(checksum).collect();
        let identity = Fingerprint::of(&(Fingerprint::of_bytes(&checksums), counters));
        let trailer = sealed::seal(FORMAT, &Trailer { identity, counters, tables, checksums: body.len() });
        cupel_base::fs::write_atomically(path, &[&body, &checksums, &trailer, &(trailer.len() as u32).to_le_bytes()])?;
        // If it stays, it names another base and is passed over.
        let _ = fs::remove_file(news_path(path));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(image: &Image, key: &[u8]) -> Option<Vec<u8>> {
        let id = image.find(Part::Sets, key, Fingerprint::of_bytes(key))?;
        Some(image.row(Part::Sets, id).1.to_vec())
    }

    fn write(path: &Path) {
        let rows: Vec<Row> = vec![(b"a", b"1"), (b"b", &[2; 100])];
        Image::write_base(path, Counters::default(), [vec![], rows, vec![], vec![], vec![]]).unwrap();
    }

    #[test]
    fn news_replaces_and_adds_rows() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state");
        write(&path);
        for (id, key, value) in [(0, b"a", b"3"), (2, b"c", b"4")] {
            let mut changes = <[Changes; PARTS]>::default();
            changes[Part::Sets as usize].insert(id, join(key, value));
            assert!(Image::open(&path).write_news(&path, Counters::default(), &changes).unwrap());
        }
        let image = Image::open(&path);
        let found = [b"a", b"b", b"c", b"d"].map(|key| find(&image, key));
        assert_eq!(found, [Some(b"3".to_vec()), Some(vec![2; 100]), Some(b"4".to_vec()), None]);
    }

    #[test]
    fn damage_is_never_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state");
        write(&path);
        let bytes = fs::read(&path).unwrap();
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped[..], &bytes[..at]] {
                fs::write(&path, damaged).unwrap();
                let image = Image::open(&path);
                let found = std::panic::catch_unwind(|| find(&image, b"a"));
                assert!(matches!(found, Ok(None)) || found.is_err() && image.is_damaged(), "at {at}");
            }
        }
    }
}
