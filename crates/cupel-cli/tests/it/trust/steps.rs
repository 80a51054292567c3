//! What may happen between two builds. Each step says what it did, or gives `None` if it does not apply.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::generate::{self, PACKAGES, SLOTS};
use super::tree::{self, Entry};
use super::trial::{Trial, World, usual_command};
use super::{binary, pick};

type Step = fn(&mut Trial) -> Option<String>;

/// Each with its weight.
const STEPS: [(u32, Step); 17] = [
    (10, edit_source),
    (8, edit_definition),
    (5, edit_machine),
    (3, rename),
    (2, delete),
    (3, add),
    (5, change_kind),
    (1, change_mode),
    (8, shadow),
    (8, edit_targets),
    (8, revert),
    (6, change_flags),
    (3, change_variable),
    (6, change_command),
    (8, damage_output),
    (2, touch),
    (1, drop_state),
];

/// Flags in one row are rivals.
const FLAGS: [&[&str]; 11] = [
    &["-c opt"],
    &["--//rules:word=V1", "--//rules:word=V2"],
    &["--define=given=V1", "--define=given=V2"],
    &["--copt=-O1", "--copt=-DV1", "--linkopt=-Wl,--defsym=V1=1", "--dynamic_mode=off"],
    &["--action_env=SEEN_BY_ACTIONS", "--action_env=SEEN_BY_ACTIONS=V1"],
    &["--test_env=SEEN_BY_TESTS", "--test_arg=V1", "--test_arg=V2"],
    &["--repo_env=SEEN_BY_REPOS=V1", "--repo_env=SEEN_BY_REPOS=V2"],
    &["--extra_toolchains=//rules:other"],
    &["--aspects=//rules:defs.bzl%survey --output_groups=+survey"],
    &["--strategy=Genrule=local", "--strategy=Join=processwrapper-sandbox", "--jobs=1"],
    &["--nocheck_visibility", "--features=V1"],
];

/// Takes one or two steps. A world that does not build is soon left, since it would hide later changes.
pub fn advance(trial: &mut Trial) {
    let failures = trial.past.iter().rev().take_while(|(_, has_succeeded)| !has_succeeded).count();
    if failures > trial.rng.usize(..3) {
        let at = trial.past.len().saturating_sub(failures + 1);
        let event = go_back(trial, at);
        trial.note(event);
        if failures < trial.past.len() && trial.rng.bool() {
            return;
        }
    }
    // So would a command that reaches little.
    if trial.rng.bool() {
        trial.request.command = usual_command(trial.has_cc);
    }
    let mut wanted = if trial.rng.u8(..4) == 0 { 2 } else { 1 };
    let steps: Vec<_> = STEPS.iter().flat_map(|&(weight, step)| (0..weight).map(move |_| step)).collect();
    while wanted > 0 {
        if let Some(event) = pick(&mut trial.rng, &steps)(trial) {
            trial.note(event);
            wanted -= 1;
        }
    }
}

fn is_definition(path: &str) -> bool {
    [".bzl", ".bazel", ".bazelrc", "BUILD"].iter().any(|end| path.ends_with(end))
}

/// The entries of the workspace or the machine, but for those that the usual command is sure to pass by.
fn entries(trial: &Trial, root: &Path) -> impl Iterator<Item = (String, Entry)> + use<> {
    let is_for_cc = |path: &str| ["cc/", "front/", "back/", "bin/gcc", "moved"].iter().any(|top| path.starts_with(top));
    let has_cc = trial.has_cc;
    tree::read(root).into_iter().filter(move |(path, _)| !has_cc || is_for_cc(path))
}

fn choose(trial: &mut Trial, is_wanted: impl Fn(&str, &Entry) -> bool) -> Option<String> {
    let paths = entries(trial, &trial.ws.root()).filter(|(path, entry)| is_wanted(path, entry)).map(|(path, _)| path);
    trial.rng.choice(paths.collect::<Vec<_>>())
}

/// Mostly a source; less often a file whose loss stops everything.
fn choose_victim(trial: &mut Trial) -> Option<String> {
    let is_bold = trial.rng.u8(..5) == 0;
    choose(trial, |path, _| path.contains('/') && (is_bold || !(is_definition(path) || path.starts_with("rules/"))))
}

/// Turns one knob in one of the files, keeping the size and the modification time.
fn turn_knob(trial: &mut Trial, root: &Path, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
    let mut knobs = Vec::new();
    for (path, entry) in entries(trial, root).filter(|(path, _)| is_wanted(path)) {
        let Entry::File { bytes, .. } = entry else { continue };
        let is_knob = |&at: &usize| bytes[at - 1] == b'V' && (b'0'..b'8').contains(&bytes[at]);
        knobs.extend((1..bytes.len()).filter(is_knob).map(|at| (path.clone(), at)));
    }
    let (name, at) = trial.rng.choice(knobs)?;
    let (path, digit) = (root.join(&name), *pick(&mut trial.rng, b"0011223344589"));
    let mut bytes = fs::read(&path).unwrap();
    bytes[at] = digit;
    let how = if trial.rng.u8(..4) == 0 {
        let beside = path.with_extension("saved");
        fs::copy(&path, &beside).unwrap();
        fs::File::open(&beside).unwrap().set_modified(fs::metadata(&path).unwrap().modified().unwrap()).unwrap();
        tree::overwrite(&beside, &bytes);
        fs::rename(beside, &path).unwrap();
        "by a rename"
    } else {
        tree::overwrite(&path, &bytes);
        "in place"
    };
    Some(format!("byte {at} of `{}` becomes {}, {how}", path.display(), char::from(digit)))
}

pub fn edit_source(trial: &mut Trial) -> Option<String> {
    turn_knob(trial, &trial.ws.root(), |path| !is_definition(path))
}

fn edit_definition(trial: &mut Trial) -> Option<String> {
    turn_knob(trial, &trial.ws.root(), is_definition)
}

/// The compiler, a system header or library, an SDK, or a source that a link leads to.
fn edit_machine(trial: &mut Trial) -> Option<String> {
    turn_knob(trial, &trial.ws.outside(), |_| true)
}

/// To a new name, over another file, or in exchange for it.
fn rename(trial: &mut Trial) -> Option<String> {
    let from = choose_victim(trial)?;
    let name = pick(&mut trial.rng, &["a.txt", "b.txt", "c.txt", "data", "moved"]);
    let to = Path::new(&from).with_file_name(name).into_os_string().into_string().ok().filter(|to| *to != from)?;
    let [source, target, aside] = [&from, &to, "../aside"].map(|path| trial.ws.path(path));
    let is_exchange = trial.rng.bool() && fs::rename(&target, &aside).is_ok();
    tree::remove(&target);
    fs::rename(&source, target).unwrap();
    if is_exchange {
        fs::rename(aside, source).unwrap();
    }
    Some(format!("`{from}` {} `{to}`", if is_exchange { "changes places with" } else { "is renamed to" }))
}

fn delete(trial: &mut Trial) -> Option<String> {
    let path = choose_victim(trial)?;
    tree::remove(&trial.ws.path(&path));
    Some(format!("`{path}` is deleted"))
}

/// Makes the file with its folder, or removes it if it is there.
fn toggle(trial: &mut Trial, path: &str, text: &str) -> Option<String> {
    let place = trial.ws.path(path);
    if fs::remove_file(&place).is_ok() {
        return Some(format!("`{path}` goes"));
    }
    fs::create_dir_all(place.parent()?).and_then(|()| fs::write(&place, text)).ok()?;
    Some(format!("`{path}` appears"))
}

fn add(trial: &mut Trial) -> Option<String> {
    let package = format!("p{}", trial.rng.usize(..PACKAGES));
    let folder = *pick(&mut trial.rng, &[&package, &package, &package, "third_party/dep", "../outside/sdk"]);
    let name = *pick(&mut trial.rng, &["c.txt", "data/d.txt", "new/deep/e.txt", "data/BUILD", "BUILD.bazel"]);
    (!trial.has_cc).then(|| toggle(trial, &format!("{folder}/{name}"), "# new V0\n"))?
}

/// A header or library earlier on a search path than the one that was read.
fn shadow(trial: &mut Trial) -> Option<String> {
    let (path, text) = *pick(
        &mut trial.rng,
        &[
            ("cc/config.h", "#define CONFIG \"beside V0\"\n"),
            ("cc/front/config.h", "#define CONFIG \"front V0\"\n"),
            ("cc/front/vendor.h", "#define VENDOR \"own V0\"\n"),
            ("cc/back/optional.h", "const char own[] = \"V0\";\n"),
            ("../outside/front/vendor.h", "#define VENDOR \"front V0\"\n"),
            ("../outside/front/sys/deep.h", "#define DEEP \"front V0\"\n"),
            ("../outside/back/optional.h", "const char optional[] = \"V0\";\n"),
            ("../outside/front/libvendor.a", "front_V0 = 1;\n"),
        ],
    );
    trial.has_cc.then(|| toggle(trial, path, text))?
}

fn change_kind(trial: &mut Trial) -> Option<String> {
    let path = choose_victim(trial)?;
    let place = trial.ws.path(&path);
    let link = |target: PathBuf| {
        tree::remove(&place);
        symlink(&target, &place).unwrap();
        format!("a link to `{}`", target.display())
    };
    let what = match trial.rng.u8(..6) {
        0 | 1 => {
            let moved = trial.ws.outside().join(format!("moved{}", trial.rng.u32(..)));
            fs::rename(&place, &moved).unwrap();
            link(moved)
        }
        2 | 3 => link(pick(&mut trial.rng, &["a.txt", "b.txt", "data", "../p0/a.txt", "../p0/data", "none"]).into()),
        _ => {
            let was_folder = place.is_dir();
            tree::remove(&place);
            trial.ws.write(if was_folder { place } else { place.join("a.txt") }, "# changed V0\n");
            if was_folder { "a file" } else { "a folder" }.into()
        }
    };
    Some(format!("`{path}` becomes {what}"))
}

fn change_mode(trial: &mut Trial) -> Option<String> {
    let path = choose(trial, |path, entry| matches!(entry, Entry::File { .. }) && !is_definition(path))?;
    let mode = *pick(&mut trial.rng, &[0o644, 0o755]);
    tree::set_mode(&trial.ws.path(&path), mode);
    Some(format!("`{path}` gets the mode {mode:o}"))
}

fn touch(trial: &mut Trial) -> Option<String> {
    let path = choose(trial, |_, entry| matches!(entry, Entry::File { .. }))?;
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(trial.rng.u64(..1 << 32));
    fs::File::open(trial.ws.path(&path)).unwrap().set_modified(time).unwrap();
    Some(format!("`{path}` gets another time"))
}

fn edit_targets(trial: &mut Trial) -> Option<String> {
    if trial.has_cc {
        fs::write(trial.ws.path("cc/BUILD"), generate::cc_package(&mut trial.rng)).ok()?;
        return Some("`cc/BUILD` is written anew".into());
    }
    let (package, slot) = (trial.rng.usize(..PACKAGES), trial.rng.usize(..=SLOTS));
    let path = trial.ws.path(format!("p{package}/BUILD"));
    let mut lines: Vec<_> = fs::read_to_string(&path).ok()?.lines().map(str::to_owned).collect();
    // Counted from the end, since the `load` may have moved.
    let at = lines.len().checked_sub(SLOTS + 1 - slot)?;
    let event = match trial.rng.u8(..12) {
        0 => {
            lines.insert(0, "# Every target moves down.".into());
            "gets a comment".into()
        }
        choice => {
            lines[at] = match choice {
                1 => pick(&mut trial.rng, &["", "join(", "join(name = 1)"]).to_string(),
                // An edge to a later target may close a cycle.
                2 => format!(r#"join(name = "t{slot}", srcs = ["//p{}:t{}"], word = "V0")"#, PACKAGES - 1, SLOTS - 1),
                _ => generate::target(&mut trial.rng, package, slot),
            };
            format!("has in slot {slot}: {}", lines[at])
        }
    };
    fs::write(path, lines.join("\n") + "\n").unwrap();
    Some(format!("`p{package}/BUILD` {event}"))
}

pub fn go_back(trial: &mut Trial, build: usize) -> String {
    let World { sources, machine, request } = &trial.past[build].0;
    tree::write(&trial.ws.root(), sources);
    tree::write(&trial.ws.outside(), machine);
    trial.request = request.clone();
    format!("all goes back to how it was at build {build}")
}

fn revert(trial: &mut Trial) -> Option<String> {
    let build = trial.rng.choice(0..trial.past.len())?;
    Some(go_back(trial, build))
}

fn change_flags(trial: &mut Trial) -> Option<String> {
    let row = trial.rng.usize(..FLAGS.len());
    let flag = *pick(&mut trial.rng, FLAGS[row]);
    if trial.request.flags.insert(row, flag) == Some(flag) {
        trial.request.flags.remove(&row);
    }
    Some(format!("the flags are {:?}", trial.request.flags.values()))
}

fn change_variable(trial: &mut Trial) -> Option<String> {
    let name = *pick(&mut trial.rng, &["SEEN_BY_ACTIONS", "SEEN_BY_TESTS", "SEEN_BY_REPOS", "BAZEL_CONLYOPTS"]);
    match *pick(&mut trial.rng, &[None, Some(""), Some("-O1"), Some("-Os")]) {
        Some(value) => trial.request.variables.insert(name, value.into()),
        None => trial.request.variables.remove(name),
    };
    Some(format!("`{name}` is {:?}", trial.request.variables.get(name)))
}

fn change_command(trial: &mut Trial) -> Option<String> {
    let commands = ["build //...", "build //p0:all", "build //p1:t2", "test //p0:check", "test //p1:all"];
    let of_cc = ["build //cc:lib", "build //cc:main", "build //cc:made", "build //cc:*", "test //..."];
    trial.request.command = trial.rng.choice(if trial.has_cc { of_cc } else { commands })?;
    Some(format!("the command is `{}`", trial.request.command))
}

fn damage_output(trial: &mut Trial) -> Option<String> {
    let root = trial.ws.path("bazel-workspace/bazel-out");
    let (path, entry) = trial.rng.choice(tree::read(&root))?;
    let place = root.join(&path);
    let folder = place.parent()?;
    if folder.metadata().ok()?.permissions().readonly() {
        tree::set_mode(folder, 0o755);
    }
    let what = match (trial.rng.u8(..8), entry) {
        (0..4, Entry::File { mut bytes, .. }) => {
            *bytes.last_mut()? ^= 1;
            tree::overwrite(&place, &bytes);
            "has a bit flipped"
        }
        (0..4, Entry::Folder) => {
            tree::set_mode(&place, 0o755);
            fs::write(place.join("stray.txt"), "V7\n").ok()?;
            "gets a stray file"
        }
        (choice, _) => {
            tree::remove(&place);
            match choice % 4 {
                0 => fs::write(place, "V7\n").map(|()| "is replaced by a file").unwrap(),
                1 => fs::create_dir(place).map(|()| "is replaced by a folder").unwrap(),
                2 => symlink(trial.ws.path("rules/seed.txt"), place).map(|()| "is replaced by a link").unwrap(),
                _ => "is deleted",
            }
        }
    };
    Some(format!("the output `{path}` {what}"))
}

/// Part of the state goes, so that the rest has to stand alone.
fn drop_state(trial: &mut Trial) -> Option<String> {
    if trial.rng.bool() {
        trial.ws.program(binary()).arg("clean").run();
        return Some("`clean`".into());
    }
    let state = tree::read(&trial.ws.cache()).into_keys();
    let path = trial.rng.choice(state.filter(|path| matches!(path.matches('/').count(), 1..4)).collect::<Vec<_>>())?;
    tree::remove(&trial.ws.cache().join(&path));
    Some(format!("`{path}` is deleted from the state"))
}
