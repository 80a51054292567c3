//! Whether a command must run: the execution root's record first, then the shared cache. And what to keep if it did.

use std::sync::atomic::Ordering;

use cupel_base::{Digest, Error, Event, Fingerprint, Label, Result};

use crate::build::Build;
use crate::cache::{CachedResult, Remains};
use crate::files::{FileId, Moment};
use crate::outputs::Harvest;
use crate::remote::Worker;
use crate::sets::{SetId, append_content};
use crate::state::{Cost, Record};
use crate::strategy::Strategy;

/// A command as the record and the cache know it.
pub(crate) struct Identity<'a> {
    pub build: &'a Build<'a>,
    pub owner: Label,
    pub definition: Fingerprint,
    /// `None` until the command has been spelled out.
    pub recipe: Option<Fingerprint>,
    pub declared: Vec<SetId>,
    /// What counts by content whatever the command turns out to read.
    pub fixed: Vec<SetId>,
    pub outputs: &'a [FileId],
    pub strategy: &'a Strategy,
    /// `None` for this machine.
    pub worker: Option<&'a Worker<'a>>,
}

impl Identity<'_> {
    /// `description` is all but files that decides the result; it must hold no path of this checkout.
    pub fn key(&self, description: &impl serde::Serialize) -> Result<Digest> {
        let (files, sets) = (&self.build.state.files, &self.build.state.sets);
        let by_name = self.declared.iter().filter(|set| !self.fixed.contains(set));
        let names: Vec<_> = by_name.map(|&set| sets.names(set, files)).collect();
        let contents: Vec<_> = self.fixed.iter().map(|&set| sets.contents(set, files)).collect();
        let outputs: Vec<_> = self.outputs.iter().map(|&output| (files.path(output), files.aspect(output))).collect();
        let bytes = postcard::to_stdvec(&(description, names, contents, outputs, self.worker.map(|it| it.tag)));
        bytes.map(|bytes| Digest::of_bytes(&bytes)).map_err(|cause| Error::internal(format!("no action key: {cause}")))
    }

    fn tagged_definition(&self) -> Fingerprint {
        Fingerprint::of(&(self.definition, self.strategy.prefers_sandbox(), self.worker.map(|it| it.tag)))
    }

    /// What a result cost, if the outputs are that result.
    pub fn up_to_date(&self) -> Option<Cost> {
        let state = &self.build.state;
        let record = state.record(self.outputs[0]).filter(|_| !self.build.request.settings.fresh)?;
        let is_same = record.definition == self.tagged_definition()
            && record.declared == self.declared
            && record.reads.starts_with(&self.fixed);
        (is_same && state.holds(&record)).then(|| self.count_as_cached(record.cost))
    }

    fn count_as_cached<T>(&self, value: T) -> T {
        self.build.actions_cached.fetch_add(1, Ordering::Relaxed);
        value
    }

    pub fn count_as_remote<T>(&self, value: T) -> T {
        self.build.remote_hits.fetch_add(1, Ordering::Relaxed);
        self.count_as_cached(value)
    }

    /// What a result for `key` cost, if the outputs are one: the plan may differ in ways that do not reach the command.
    pub fn in_place(&self, key: Digest) -> Option<Cost> {
        let state = &self.build.state;
        let record = state.record(self.outputs[0]).filter(|_| !self.build.request.settings.fresh)?;
        (record.key == Some(self.own_key(key)) && state.holds(&record)).then(|| {
            let (definition, declared, cost) = (self.tagged_definition(), self.declared.clone(), record.cost);
            state.put(Record { definition, declared, ..record });
            self.count_as_cached(cost)
        })
    }

    /// Puts the cache's result for `key` in place, if there is one. A forecast only finds it.
    pub fn restore(&self, key: Digest) -> Result<Option<Remains>> {
        let build = self.build;
        if build.request.settings.fresh {
            return Ok(None);
        }
        let results = if self.strategy.is_cacheable { build.cache.results(key) } else { Vec::new() };
        for result in results {
            let Some(reads) = self.reads_if_usable(&result) else { continue };
            if build.forecast.is_some() {
                return Ok(Some(result.remains));
            }
            if build.restore(self.outputs, &result.items)? {
                build.cache.note_use(key);
                self.record(key, &reads, result.remains.cost);
                self.share(key, &result, false);
                return Ok(self.count_as_cached(Some(result.remains)));
            }
        }
        Ok(None)
    }

    /// What `result` read, if that is the same here and the result may be taken.
    pub fn reads_if_usable(&self, result: &CachedResult) -> Option<Vec<FileId>> {
        let is_usable = result.bound_to.is_none_or(|root| root == self.checkout())
            && !(result.unsandboxed && self.strategy.prefers_sandbox());
        let id = |(path, aspect): &(cupel_base::Str, _)| self.build.state.files.id(path, *aspect);
        let reads: Vec<_> = is_usable.then(|| result.reads.iter().map(id).collect())?;
        (self.see(&reads) == result.seen).then_some(reads)
    }

    /// A result made without a sandbox must not pass for one that was made in it.
    fn own_key(&self, key: Digest) -> Digest {
        if self.strategy.prefers_sandbox() { key } else { Digest::of_bytes(&key.0) }
    }

    pub fn checkout(&self) -> Digest {
        Digest::of_bytes(self.build.request.folders.exec_root.as_os_str().as_encoded_bytes())
    }

    fn see(&self, reads: &[FileId]) -> Digest {
        let mut bytes = Vec::new();
        reads.iter().for_each(|&file| append_content(&self.build.state.files, file, &mut bytes));
        Digest::of_bytes(&bytes)
    }

    /// Whether all that a command read stood still since `start`. If not, its result is used once and not kept.
    pub fn was_steady(&self, reads: &[FileId], start: Moment, description: &str) -> bool {
        let state = &self.build.state;
        let fixed = state.sets.flatten(&self.fixed);
        let Some(&changed) = fixed.iter().chain(reads).find(|&&file| !state.files.was_steady(file, start)) else {
            return true;
        };
        if self.build.changed_files.insert(changed) {
            let warning = Error::new(format!("`{}` changed during the build", state.files.path(changed)));
            let consequence = format!("the next build will repeat what read it, such as: {description}");
            self.build.report(Event::Warning(warning.note(consequence)));
        }
        state.forget(self.outputs[0]);
        false
    }

    /// Keeps the result of a command that ran.
    pub fn commit(&self, key: Digest, reads: &[FileId], harvest: Harvest, unsandboxed: bool, remains: Remains) {
        let result = self.note(key, reads, harvest, unsandboxed, remains);
        result.iter().for_each(|result| self.share(key, result, true));
        self.keep(key, result);
    }

    /// Records a result that is in place, and describes it for the caches if they may have it.
    pub fn note(
        &self,
        key: Digest,
        reads: &[FileId],
        harvest: Harvest,
        unsandboxed: bool,
        remains: Remains,
    ) -> Option<CachedResult> {
        let files = &self.build.state.files;
        self.record(key, reads, remains.cost);
        harvest.is_stored.then(|| CachedResult {
            reads: reads.iter().map(|&file| (files.path(file).clone(), files.aspect(file))).collect(),
            seen: self.see(reads),
            bound_to: (unsandboxed || harvest.mentions_checkout).then(|| self.checkout()),
            unsandboxed,
            items: harvest.items,
            remains,
        })
    }

    pub fn keep(&self, key: Digest, result: Option<CachedResult>) {
        result.into_iter().for_each(|result| _ = self.build.try_caching(self.build.cache.store(key, result)));
    }

    fn record(&self, key: Digest, reads: &[FileId], cost: Cost) {
        let state = &self.build.state;
        // Apart, since many actions read just the same files of the host.
        let (mut host, own): (Vec<_>, Vec<_>) =
            reads.iter().partition(|&&file| state.files.path(file).starts_with('/'));
        host.sort_unstable();
        let found = [own, host].into_iter().filter(|files| !files.is_empty()).map(|files| state.sets.of(files));
        state.put(Record {
            definition: self.tagged_definition(),
            key: Some(self.own_key(key)),
            declared: self.declared.clone(),
            reads: self.fixed.iter().copied().chain(found).collect(),
            outputs: self.outputs.to_vec(),
            recipe: self.recipe,
            cost,
            ..Record::default()
        });
    }
}
