//! `--execution_log_json_file`: a `SpawnExec` of Bazel's `spawn.proto` for each command, one after the other.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use cupel_base::Str;
use cupel_exec::{Detail, FileFacts, Runner, Status, Step};
use serde_json::{Value, json};

use super::{Entry, Listener, Output, Record, seconds, timestamp};
use crate::Session;

/// Logs are written to be compared, so their order must not be that of the scheduler. They can be larger than memory,
/// and wait in a file without a name.
pub(super) struct ExecutionLog {
    out: Output,
    folder: PathBuf,
    spool: Option<File>,
    /// The variant and the first output, then the place and the length in the spool.
    index: Vec<((usize, Str), u64, usize)>,
}

impl ExecutionLog {
    pub fn new(session: &Session, out: Output) -> ExecutionLog {
        ExecutionLog { out, folder: session.places.output_base.clone(), spool: None, index: Vec::new() }
    }

    fn add(&mut self, variant: usize, step: &Step, detail: &Detail) -> io::Result<()> {
        let spool = match &mut self.spool {
            Some(spool) => spool,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        let text = serde_json::to_vec_pretty(&spawn(step, detail))?;
        let place = self.index.last().map_or(0, |&(_, place, length)| place + length as u64);
        self.index.push(((variant, step.output.clone()), place, text.len()));
        spool.write_all(&text)
    }

    fn finish(&mut self) -> io::Result<()> {
        let Some(spool) = &self.spool else { return Ok(()) };
        self.index.sort_unstable();
        for &(_, place, length) in &self.index {
            let mut text = vec![0; length];
            spool.read_exact_at(&mut text, place)?;
            self.out.write_all(&text)?;
        }
        self.out.flush()
    }
}

impl Listener for ExecutionLog {
    fn hear(&mut self, entry: &Entry, _: &Record) -> io::Result<()> {
        match entry {
            Entry::Step(variant, step) if step.runner != Runner::UpToDate && step.status != Status::Stopped => {
                step.detail.as_ref().map_or(Ok(()), |detail| self.add(*variant, step, detail))
            }
            Entry::Ended => self.finish(),
            _ => Ok(()),
        }
    }
}

fn spawn(step: &Step, detail: &Detail) -> Value {
    let variable = |(name, value): (&Str, &Str)| json!({"name": name, "value": value});
    let (status, code) = match step.status {
        Status::Succeeded => ("", 0),
        // That of a process which `SIGALRM` ended.
        Status::TimedOut => ("TIMEOUT", 142),
        Status::Failed { code: Some(0), .. } => ("", 0),
        Status::Failed { code: Some(code), .. } => ("NON_ZERO_EXIT", code),
        Status::Failed { code: None, .. } | Status::Stopped => ("EXECUTION_FAILED", -1),
    };
    let timeout = step.test.as_ref().map_or(0, |test| test.timeout.as_millis());
    json!({
        "commandArgs": detail.words,
        "environmentVariables": detail.env.iter().map(variable).collect::<Value>(),
        "platform": {"properties": detail.properties.iter().flatten().map(variable).collect::<Value>()},
        "inputs": detail.inputs.iter().map(file).collect::<Value>(),
        "listedOutputs": detail.listed_outputs,
        "remotable": detail.properties.is_some(),
        "cacheable": detail.is_cacheable,
        "timeoutMillis": timeout.to_string(),
        "mnemonic": step.mnemonic,
        "actualOutputs": detail.outputs.iter().map(file).collect::<Value>(),
        "runner": step.runner.name(),
        "cacheHit": step.runner.is_cache(),
        "status": status,
        "exitCode": code,
        "remoteCacheable": detail.is_remote_cacheable,
        "targetLabel": step.owner.to_string(),
        "metrics": {"totalTime": seconds(step.duration), "startTime": timestamp(step.start)},
    })
}

fn file(FileFacts { path, contents, link, .. }: &FileFacts) -> Value {
    let mut file = json!({"path": path, "symlinkTargetPath": link.as_deref().unwrap_or_default()});
    if let Some((digest, size)) = contents {
        file["digest"] =
            json!({"hash": digest.to_string(), "sizeBytes": size.to_string(), "hashFunctionName": "SHA-256"});
    }
    file
}
