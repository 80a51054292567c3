//! Times Cupel beside Ninja and Bazel on a generated project, in one run, and prints a Markdown table.
#![expect(clippy::disallowed_methods, reason = "a program of its own, which stores nothing")]

mod measure;
mod project;
mod remote;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use measure::Checkout;
use project::Project;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: cargo run --release -p cupel-bench -- [OPTION]...

  --libraries N   the project's size, from 100 to 1000000 (10000)
  --only PART     `ninja`, `bazel`, `growth` or `remote` (all; `bazel` if it is installed)
  --cupel PATH    the binary to time (a release build of this checkout)
  --bazel PATH    the Bazel to compare with (`bazel`)";
const PARTS: [&str; 4] = ["ninja", "bazel", "growth", "remote"];
const ANALYSE: [&str; 4] = ["build", "--nobuild", "--symlink_prefix=/", "//..."];

struct Bench {
    libraries: usize,
    cupel: String,
    bazel: String,
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Result<()> {
    let (mut libraries, mut only, mut cupel, mut bazel) = (10_000, None, None, None);
    let words: Vec<_> = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        if word == "--help" || word == "-h" {
            println!("{USAGE}");
            return Ok(());
        }
        let (name, value) = word.split_once('=').unwrap_or_else(|| (word, words.next().map_or("", |next| next)));
        match (name, value.parse()) {
            ("--libraries", Ok(count @ 100..=1_000_000)) => libraries = count,
            ("--only", _) if PARTS.contains(&value) => only = Some(value),
            ("--cupel", _) => cupel = Some(find(value)?),
            ("--bazel", _) => bazel = Some(find(value)?),
            _ => return Err(format!("cannot use `{name} {value}`\n{USAGE}").into()),
        }
    }
    let bazel = bazel.map_or_else(|| find("bazel"), Ok);
    let wants = |part| only.map_or(part != "bazel" || bazel.is_ok(), |only| only == part);
    let [with_ninja, with_bazel, with_growth, with_remote] = PARTS.map(wants);
    if with_ninja {
        find("ninja")?;
    }
    let bazel = if with_bazel { bazel? } else { String::new() };
    let bench = Bench { libraries, bazel, cupel: cupel.map_or_else(build_cupel, Ok)? };

    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpuinfo.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": ")).map(|line| line.1);
    let (libraries, model) = (Project::new(libraries).libraries(), model.unwrap_or(env::consts::ARCH));
    println!("{libraries} libraries; {} processors ({model})\n", processors());
    println!("| Work | Cupel | Beside | Its figure | Ratio |\n|---|--:|---|--:|--:|");
    with_ninja.then(|| bench.beside_ninja()).transpose()?;
    with_bazel.then(|| bench.beside_bazel()).transpose()?;
    with_growth.then(|| bench.growth()).transpose()?;
    with_remote.then(|| bench.remote()).transpose().map(drop)
}

/// As an absolute path, since commands run in the project.
fn find(program: &str) -> Result<String> {
    let folders: Vec<_> = match program.contains('/') {
        true => vec![env::current_dir()?],
        false => env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect(),
    };
    let found = folders.iter().map(|folder| folder.join(program)).find(|path| path.is_file());
    Ok(found.ok_or_else(|| format!("cannot find `{program}`"))?.to_string_lossy().into_owned())
}

fn build_cupel() -> Result<String> {
    let cargo = env::var_os("CARGO").ok_or("name the binary with `--cupel`, or start this with `cargo run`")?;
    if !Command::new(cargo).args(["build", "--release", "--locked", "-p", "cupel-cli"]).status()?.success() {
        return Err("Cupel did not build".into());
    }
    let own = env::current_exe()?;
    find(&own.ancestors().nth(2).unwrap_or(Path::new("target")).join("release/cupel").to_string_lossy())
}

fn processors() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn time_row(work: &str, peer: &str, [ours, theirs]: [f64; 2]) {
    println!("| {work} | {ours:.3} s | {peer} | {theirs:.3} s | {:.3} |", ours / theirs);
}

fn memory_row(peer: &str, [ours, theirs]: [f64; 2]) {
    println!("| its peak memory | {ours:.0} MB | {peer} | {theirs:.0} MB | {:.3} |", ours / theirs);
}

fn nothing(_round: usize) -> Result<()> {
    Ok(())
}

fn analysis(program: &str) -> Vec<&str> {
    [program].into_iter().chain(ANALYSE).collect()
}

impl Bench {
    fn checkout(&self, project: &Project) -> Result<Checkout> {
        Checkout::new(|root| project.write(root, ""))
    }

    /// The flag with which Cupel chooses its linker here, so that Ninja can be given the same.
    fn linker(&self) -> Result<String> {
        let checkout = Checkout::new(|root| {
            let build = "cc_binary(name = 'main', srcs = ['main.c'])";
            let files = [("MODULE.bazel", ""), ("BUILD", build), ("main.c", "int main(void) {}")];
            files.iter().try_for_each(|(name, text)| fs::write(root.join(name), text))
        })?;
        let commands = checkout.run(&[&self.cupel, "build", "-s", "//:main"])?.output;
        Ok(commands.split_whitespace().find(|word| word.starts_with("-fuse-ld=")).unwrap_or_default().to_owned())
    }

    fn beside_ninja(&self) -> Result<()> {
        let (project, linker, jobs) = (Project::new(self.libraries), self.linker()?, processors().to_string());
        let checkout = Checkout::new(|root| project.write(root, &linker))?;
        let both: [&[&str]; 2] = [&[&self.cupel, "build", "-j", &jobs, "//..."], &["ninja", "-j", &jobs]];
        let peer = format!("Ninja {}", checkout.run(&["ninja", "--version"])?.output.trim());
        time_row("clean build", &peer, checkout.race(both, 1, nothing)?);
        checkout.race(both, 2, nothing)?;
        time_row("nothing changed", &peer, checkout.race(both, 11, nothing)?);

        let package = project.in_layer(9);
        let source = checkout.root.join(&package).join("main.c");
        let text = fs::read_to_string(&source)?;
        let edit = |round: usize| Ok(fs::write(&source, text.replace("(1)", &format!("({})", round + 2)))?);
        let times = checkout.race(both, 7, edit)?;
        let printed = |out| checkout.run(&[&checkout.root.join(out).join(&package).join("main").to_string_lossy()]);
        if printed("bazel-bin")?.output != printed("ninja-out")?.output {
            return Err("the two builds of the edited program print different results".into());
        }
        time_row("one source edited", &peer, times);
        Ok(())
    }

    fn beside_bazel(&self) -> Result<()> {
        let project = Project::new(self.libraries);
        let checkout = self.checkout(&project)?;
        let result = self.analyse_beside_bazel(&project, &checkout);
        let cleaned = checkout.run(&[&self.bazel, "clean", "--expunge", "--symlink_prefix=/"]);
        result.and(cleaned.map(drop))
    }

    fn analyse_beside_bazel(&self, project: &Project, checkout: &Checkout) -> Result<()> {
        let (ours, bazel) = (analysis(&self.cupel), analysis(&self.bazel));
        let both = [&ours[..], &bazel];
        // Bazel unpacks itself and downloads its modules before the clock runs.
        let package = format!("//{}:all", project.in_layer(0));
        checkout.run(&[&self.bazel, "build", "--nobuild", "--symlink_prefix=/", &package])?;
        let release = checkout.run(&[&self.bazel, "info", "release"])?.output;
        let peer = format!("Bazel {}", release.lines().find_map(|line| line.strip_prefix("release ")).unwrap_or(""));
        checkout.run(&[&self.bazel, "shutdown"])?;

        let (cold, theirs) = (checkout.run(&ours)?, checkout.run(&bazel)?);
        time_row("cold analysis", &peer, [cold.seconds, theirs.seconds]);
        let server = checkout.run(&[&self.bazel, "info", "server_pid"])?.output;
        let server: u32 = server.lines().find_map(|line| line.parse().ok()).ok_or("Bazel names no server")?;
        let status = fs::read_to_string(format!("/proc/{server}/status"))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        memory_row(&peer, [cold.megabytes, peak.unwrap_or_default().parse::<f64>()? / 1024.0]);

        let (peer, build) = (format!("{peer}, warm"), format!("{}/BUILD", project.in_layer(2)));
        checkout.race(both, 3, nothing)?;
        let edit = |round| checkout.append(&build, &format!("filegroup(name = \"extra{round}\")\n"));
        time_row("one BUILD file edited", &peer, checkout.race(both, 7, edit)?);
        let leave = |_| both.iter().try_for_each(|words| checkout.run(&[*words, &["-c", "opt"]].concat()).map(drop));
        time_row("back to an earlier variant", &peer, checkout.race(both, 5, leave)?);
        self.check_analyses(project, checkout)
    }

    /// A time counts only if Cupel really analysed: it must notice a mistake that loading does not show.
    fn check_analyses(&self, project: &Project, checkout: &Checkout) -> Result<()> {
        let mistake = "filegroup(name = \"broken\", srcs = select({\"//:profiling\": []}))\n";
        checkout.append(&format!("{}/BUILD", project.in_layer(0)), mistake)?;
        checkout.run_to(1, &analysis(&self.cupel)).map(drop)
    }

    fn remote(&self) -> Result<()> {
        if cfg!(debug_assertions) {
            return Err("a debug build is too slow to simulate an executor: use `cargo run --release`".into());
        }
        let ours = remote::busy_share(&self.cupel)?;
        println!("| simulated workers kept busy | {ours:.1}% | all of them | 100% | {:.3} |", ours / 100.0);
        Ok(())
    }

    fn growth(&self) -> Result<()> {
        let analyse = analysis(&self.cupel);
        let small = [self.cupel.as_str(), "build", "//layer0/p0:u1"];
        let measure = |libraries| -> Result<[f64; 4]> {
            let project = Project::new(libraries);
            let checkout = self.checkout(&project)?;
            let cold = checkout.run(&analyse)?;
            checkout.race([&small], 2, nothing)?;
            let [one] = checkout.race([&small], 21, nothing)?;
            let [edited] = checkout.race([&analyse], 1, |_| checkout.append("unit.bzl", "EDITED = True\n"))?;
            self.check_analyses(&project, &checkout)?;
            Ok([cold.seconds, cold.megabytes, one, edited])
        };
        let [seconds, megabytes, one, edited] = measure(self.libraries)?;
        time_row("a `.bzl` edit that reaches every package", "its cold analysis", [edited, seconds]);
        let (tenfold, peer) = (measure(10 * self.libraries)?, "itself at the usual size");
        time_row("ten times the size: cold analysis", peer, [tenfold[0], seconds]);
        memory_row(peer, [tenfold[1], megabytes]);
        time_row("ten times the size: one small target, nothing changed", peer, [tenfold[2], one]);
        Ok(())
    }
}
