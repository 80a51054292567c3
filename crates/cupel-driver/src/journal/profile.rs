//! `--profile`: the record in the Trace Event Format, under the names that tools for Bazel's profiles look for.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use cupel_exec::Step;
use serde_json::{Value, json};

use super::{Entry, Listener, Output, Record, epoch_millis, timestamp};
use crate::Session;

/// Perfetto takes thread 0 for the kernel's idle task.
const MAIN_THREAD: usize = 1;
const CRITICAL_PATH: usize = 2;
const FIRST_JOB: usize = 3;

pub(super) struct Profile {
    out: Output,
    is_compressed: bool,
    output_base: PathBuf,
}

impl Profile {
    pub fn new(session: &Session, out: Output) -> Profile {
        let is_compressed = session.options.get_str("profile").ends_with(".gz");
        Profile { out, is_compressed, output_base: session.places.output_base.clone() }
    }
}

impl Listener for Profile {
    fn hear(&mut self, entry: &Entry, record: &Record) -> io::Result<()> {
        let Entry::Ended = entry else { return Ok(()) };
        let about = json!({
            "bazel_version": format!("release {}", crate::BAZEL_VERSION),
            "build_id": record.id,
            "output_base": self.output_base,
            "date": timestamp(record.start),
            "profile_start_ts": epoch_millis(record.start) as u64,
        });
        let events: Vec<_> = events(record).map(|event| event.to_string()).collect();
        let text = format!("{{\"otherData\":{about},\"traceEvents\":[\n{}\n]}}\n", events.join(",\n"));
        if self.is_compressed {
            let mut packer = flate2::write::GzEncoder::new(&mut self.out, flate2::Compression::fast());
            packer.write_all(text.as_bytes())?;
            packer.finish()?;
        } else {
            self.out.write_all(text.as_bytes())?;
        }
        self.out.flush()
    }
}

fn events(record: &Record) -> impl Iterator<Item = Value> {
    let span = |start: SystemTime, duration: Duration| {
        let start = start.duration_since(record.start).unwrap_or_default().as_micros() as u64;
        (start, start + duration.as_micros() as u64)
    };
    let slice = |category: &str, name: &str, thread: usize, (start, end): (u64, u64)| json!({"cat": category, "name": name, "ph": "X", "ts": start, "dur": end - start, "pid": 1, "tid": thread});
    let by_variant = record.variants.iter().enumerate();
    let mut steps: Vec<((u64, u64), usize, &Step)> = by_variant
        .flat_map(|(index, variant)| {
            variant.steps.iter().map(move |step| (span(step.start, step.duration), index, step))
        })
        .collect();
    steps.sort_by_key(|(span, ..)| *span);

    // Slices of one row must not overlap, so each takes the first row that is free.
    let mut busy_until: Vec<u64> = Vec::new();
    let mut events = Vec::new();
    for &((start, end), variant, step) in &steps {
        let row = busy_until.iter().position(|&until| until <= start).unwrap_or(busy_until.len());
        busy_until.resize(busy_until.len().max(row + 1), 0);
        busy_until[row] = end;
        let mut event = slice("action processing", &record.describe(variant, step), FIRST_JOB + row, (start, end));
        event["out"] = json!(step.output);
        event["args"] = json!({
            "target": step.owner.to_string(),
            "mnemonic": step.mnemonic,
            "runner": step.runner.name(),
            "result": step.status.to_string(),
            "why": step.reasons.iter().map(ToString::to_string).collect::<Vec<_>>().join("; "),
        });
        events.push(event);
    }
    events.extend(record.critical_path().into_iter().map(|step| {
        let name = format!("action '{}'", step.description);
        slice("critical path component", &name, CRITICAL_PATH, span(step.start, step.duration))
    }));
    events.push(slice("general information", &record.command, MAIN_THREAD, span(record.start, record.duration)));
    let phases = record.phases.iter().map(|phase| (&phase.name, span(phase.start, phase.duration)));
    events.extend(phases.map(|(name, span)| slice("build phase marker", name, MAIN_THREAD, span)));

    let mut changes: Vec<(u64, i64)> = steps.iter().flat_map(|&((start, end), ..)| [(start, 1), (end, -1)]).collect();
    changes.sort_unstable();
    let counts = changes.into_iter().scan(0, |running, (time, change)| {
        *running += change;
        let args = json!({"action": *running});
        Some(json!({"name": "action count", "ph": "C", "ts": time, "pid": 1, "tid": MAIN_THREAD, "args": args}))
    });
    let jobs = (1..=busy_until.len()).map(|number| format!("Job {number}"));
    let names = ["Main Thread", "Critical Path"].map(String::from).into_iter().chain(jobs);
    let threads = (MAIN_THREAD..).zip(names).flat_map(|(thread, name)| {
        [("thread_name", json!({"name": name})), ("thread_sort_index", json!({"sort_index": thread}))]
            .map(|(what, args)| json!({"name": what, "ph": "M", "pid": 1, "tid": thread, "args": args}))
    });
    threads.chain(events).chain(counts)
}
