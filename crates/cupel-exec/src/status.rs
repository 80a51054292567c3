//! The workspace status files, from Cupel's own keys and those of `--workspace_status_command`.
#![expect(clippy::disallowed_methods, reason = "the status is computed anew in each build that needs it")]

use std::collections::BTreeMap;
use std::time::SystemTime;

use cupel_base::{Error, Event, Result, error};
use cupel_plan::Artifact;

use crate::build::{Build, Halt};
use crate::sandbox::{Exit, Invocation, Isolation, Needs, Slots, Watch};

/// Writes both files. The stable one is left alone if it is right, and the volatile one is in no key.
pub(crate) fn write(build: &Build) -> Result<(), Halt> {
    let seconds = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs());
    let seconds = std::env::var("SOURCE_DATE_EPOCH").ok().and_then(|text| text.parse().ok()).unwrap_or(seconds);
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let mut stable = BTreeMap::from([
        ("BUILD_EMBED_LABEL", build.request.settings.embed_label.clone()),
        ("BUILD_HOST", host),
        ("BUILD_USER", user_name()),
    ]);
    let mut volatile = BTreeMap::from([("BUILD_TIMESTAMP", seconds.to_string()), ("FORMATTED_DATE", date(seconds))]);

    let printed = run_command(build)?;
    for line in printed.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (key, value) = line.split_once(' ').unwrap_or((line, ""));
        let is_stable = key.starts_with("STABLE_") || stable.contains_key(key);
        if is_stable { &mut stable } else { &mut volatile }.insert(key, value.to_owned());
    }
    for (artifact, keys) in [(Artifact::stable_status(), stable), (Artifact::volatile_status(), volatile)] {
        let text: String = keys.iter().map(|(key, value)| format!("{key} {value}\n")).collect();
        if !std::fs::read(build.output_path(artifact.path())).is_ok_and(|old| old == text.as_bytes()) {
            build.write_output(artifact.path(), text.as_bytes())?;
        }
    }
    Ok(())
}

/// What the command prints. It runs in the workspace, with Cupel's own environment.
fn run_command(build: &Build) -> Result<String, Halt> {
    let command = &build.request.settings.workspace_status_command;
    if command.is_empty() {
        return Ok(String::new());
    }
    let mut slots = Slots::default();
    let needs = Needs { isolation: Isolation::None, block_network: false, in_memory: false, kind: "".into() };
    let slot = build.sandboxes.prepare(&mut slots, &needs, &[], &[])?;
    let printed = slot.temporary_folder().0.join("status");
    let script = format!("exec >{}\n{command}", cupel_plan::quote(&printed.to_string_lossy()));
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    let invocation = Invocation {
        prefers_bash: false,
        program: "/bin/sh".into(),
        arguments: vec!["sh".into(), "-c".into(), script],
        env: std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect(),
        folder: build.request.folders.workspace.clone(),
    };
    let mut output = |bytes: &[u8]| build.report(Event::Output { heading: None, bytes: bytes.to_vec() });
    match slot.run(invocation, Watch { timeout: None, should_stop: &|| build.should_stop(), output: &mut output })? {
        Exit::Stopped => Err(Halt::Stopped),
        exit if !exit.is_success() => Err(error!("the workspace status command `{command}` {exit}")
            .help("mend it, or turn it off with `--workspace_status_command=`")
            .into()),
        _ => match std::fs::read(&printed) {
            Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
            Err(cause) => Err(Error::io("read", printed, cause).into()),
        },
    }
}

pub(crate) fn user_name() -> String {
    let id = rustix::process::getuid().as_raw().to_string();
    let listed = || {
        let users = std::fs::read_to_string("/etc/passwd").ok()?;
        let entry = users.lines().find(|entry| entry.split(':').nth(2) == Some(&id))?;
        entry.split(':').next().map(str::to_owned)
    };
    std::env::var("USER").ok().or_else(listed).unwrap_or(id)
}

/// In UTC, as `2024 Feb 29 23 59 07 Thu`.
fn date(seconds: u64) -> String {
    const MONTHS: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    const DAYS: [&str; 7] = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];
    // SAFETY: all zeroes is a valid `tm`, and both pointers are valid for the call.
    let time = unsafe {
        let mut time: libc::tm = std::mem::zeroed();
        libc::gmtime_r(&(seconds.min(1 << 40) as _), &mut time);
        time
    };
    let (year, month, weekday) = (time.tm_year + 1900, MONTHS[time.tm_mon as usize], DAYS[time.tm_wday as usize]);
    format!("{year} {month} {:02} {:02} {:02} {:02} {weekday}", time.tm_mday, time.tm_hour, time.tm_min, time.tm_sec)
}

#[cfg(test)]
mod tests {
    #[test]
    fn formats_the_date_as_bazel_does() {
        assert_eq!(super::date(1_709_251_147), "2024 Feb 29 23 59 07 Thu");
    }
}
