//! The targets that `--target` can name, and their spellings.

use std::fmt;

use cupel_base::{Error, Result};

/// A family of processors that one compiler serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    X86_64,
    X86,
    Aarch64,
    Arm,
    Riscv32,
    Riscv64,
    Wasm32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum System {
    Linux,
    BareMetal,
    Wasi,
    Emscripten,
    Windows,
    Android,
    Ios,
}

impl System {
    /// Its value in `@platforms//os`.
    pub fn constraint(self) -> &'static str {
        match self {
            System::Linux => "linux",
            System::BareMetal => "none",
            System::Wasi => "wasi",
            System::Emscripten => "emscripten",
            System::Windows => "windows",
            System::Android => "android",
            System::Ios => "ios",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Triple {
    /// The usual spelling, without the version.
    pub name: &'static str,
    pub arch: Arch,
    pub system: System,
    /// Its value in `@platforms//cpu`.
    pub cpu_constraint: &'static str,
    /// What `--cpu` is for it, in the names that older BUILD files test for.
    pub legacy_cpu: &'static str,
    /// Android's API level, or the oldest iOS.
    pub version: Option<String>,
}

const fn row(name: &'static str, arch: Arch, system: System, cpus: [&'static str; 2]) -> Triple {
    Triple { name, arch, system, cpu_constraint: cpus[0], legacy_cpu: cpus[1], version: None }
}

static KNOWN: &[Triple] = {
    use Arch::*;
    use System::*;
    &[
        row("x86_64-linux-gnu", X86_64, Linux, ["x86_64", "k8"]),
        row("x86_64-linux-musl", X86_64, Linux, ["x86_64", "k8"]),
        row("i686-linux-gnu", X86, Linux, ["x86_32", "piii"]),
        row("i686-linux-musl", X86, Linux, ["x86_32", "piii"]),
        row("aarch64-linux-gnu", Aarch64, Linux, ["aarch64", "aarch64"]),
        row("aarch64-linux-musl", Aarch64, Linux, ["aarch64", "aarch64"]),
        row("arm-linux-gnueabihf", Arm, Linux, ["armv7", "armhf"]),
        row("arm-linux-gnueabi", Arm, Linux, ["armv7", "armeabi"]),
        row("arm-linux-musleabihf", Arm, Linux, ["armv7", "armhf"]),
        row("arm-linux-musleabi", Arm, Linux, ["armv7", "armeabi"]),
        row("riscv64-linux-gnu", Riscv64, Linux, ["riscv64", "riscv64"]),
        row("riscv64-linux-musl", Riscv64, Linux, ["riscv64", "riscv64"]),
        row("thumbv6m-none-eabi", Arm, BareMetal, ["armv6-m", "armv6-m"]),
        row("thumbv7m-none-eabi", Arm, BareMetal, ["armv7-m", "armv7-m"]),
        row("thumbv7em-none-eabi", Arm, BareMetal, ["armv7e-m", "armv7e-m"]),
        row("thumbv7em-none-eabihf", Arm, BareMetal, ["armv7e-mf", "armv7e-mf"]),
        row("thumbv8m.base-none-eabi", Arm, BareMetal, ["armv8-m", "armv8-m"]),
        row("thumbv8m.main-none-eabi", Arm, BareMetal, ["armv8-m", "armv8-m"]),
        row("thumbv8m.main-none-eabihf", Arm, BareMetal, ["armv8-m", "armv8-m"]),
        row("thumbv8.1m.main-none-eabi", Arm, BareMetal, ["armv8-m", "armv8-m"]),
        row("thumbv8.1m.main-none-eabihf", Arm, BareMetal, ["armv8-m", "armv8-m"]),
        row("armv7a-none-eabi", Arm, BareMetal, ["armv7", "armv7"]),
        row("armv7a-none-eabihf", Arm, BareMetal, ["armv7", "armv7"]),
        row("arm-none-eabi", Arm, BareMetal, ["aarch32", "arm"]),
        row("arm-none-eabihf", Arm, BareMetal, ["aarch32", "arm"]),
        row("aarch64-none-elf", Aarch64, BareMetal, ["aarch64", "aarch64"]),
        row("x86_64-none-elf", X86_64, BareMetal, ["x86_64", "x86_64"]),
        row("i686-none-elf", X86, BareMetal, ["x86_32", "x86"]),
        row("riscv32-none-elf", Riscv32, BareMetal, ["riscv32", "riscv32"]),
        row("riscv32i-none-elf", Riscv32, BareMetal, ["riscv32", "riscv32"]),
        row("riscv32im-none-elf", Riscv32, BareMetal, ["riscv32", "riscv32"]),
        row("riscv32imc-none-elf", Riscv32, BareMetal, ["riscv32", "riscv32"]),
        row("riscv32imafc-none-elf", Riscv32, BareMetal, ["riscv32", "riscv32"]),
        row("riscv64-none-elf", Riscv64, BareMetal, ["riscv64", "riscv64"]),
        row("riscv64imac-none-elf", Riscv64, BareMetal, ["riscv64", "riscv64"]),
        row("wasm32-wasi", Wasm32, Wasi, ["wasm32", "wasm32"]),
        row("wasm32-emscripten", Wasm32, Emscripten, ["wasm32", "wasm"]),
        row("x86_64-w64-mingw32", X86_64, Windows, ["x86_64", "x64_windows"]),
        row("i686-w64-mingw32", X86, Windows, ["x86_32", "x86_windows"]),
        row("aarch64-w64-mingw32", Aarch64, Windows, ["aarch64", "arm64_windows"]),
        row("aarch64-linux-android", Aarch64, Android, ["aarch64", "arm64-v8a"]),
        row("armv7a-linux-androideabi", Arm, Android, ["armv7", "armeabi-v7a"]),
        row("x86_64-linux-android", X86_64, Android, ["x86_64", "x86_64"]),
        row("i686-linux-android", X86, Android, ["x86_32", "x86"]),
        row("riscv64-linux-android", Riscv64, Android, ["riscv64", "riscv64"]),
        row("arm64-apple-ios", Aarch64, Ios, ["aarch64", "ios_arm64"]),
        row("arm64e-apple-ios", Aarch64, Ios, ["arm64e", "ios_arm64e"]),
        row("armv7-apple-ios", Arm, Ios, ["armv7", "ios_armv7"]),
        row("arm64-apple-ios-simulator", Aarch64, Ios, ["aarch64", "ios_sim_arm64"]),
        row("x86_64-apple-ios-simulator", X86_64, Ios, ["x86_64", "ios_x86_64"]),
    ]
};

/// Words of a triple that say nothing about the code.
const VENDORS: &[&str] = &["unknown", "pc", "none", "w64", "apple"];

/// The processor and the system of a triple, each in one spelling.
fn essence(text: &str) -> (String, String) {
    let mut words = text.split('-').filter(|word| !VENDORS.contains(word));
    let processor = words.next().unwrap_or_default();
    let system = words.collect::<Vec<_>>().join("-");
    let is_bare = matches!(system.as_str(), "" | "elf" | "eabi" | "eabihf") && text.contains('-');
    let processor = match processor {
        "amd64" | "x64" => "x86_64",
        "i386" | "i486" | "i586" | "x86" => "i686",
        "arm64" => "aarch64",
        "riscv64gc" => "riscv64",
        "riscv32imac" => "riscv32",
        "armv7" | "armv7l" | "thumbv7" | "thumbv7a" if is_bare => "armv7a",
        "armv7" | "armv7a" | "armv7l" | "thumbv7" | "thumbv7a" if !is_bare => "arm",
        other => other,
    };
    let processor = match processor.strip_prefix("armv") {
        Some(profile) if profile.contains('m') => format!("thumbv{profile}"),
        _ => processor.to_owned(),
    };
    let is_arm = processor.starts_with("thumb") || (processor.starts_with("arm") && processor != "arm64e");
    let system = match system.as_str() {
        "" | "elf" if is_bare && is_arm => "eabi",
        "" if is_bare => "elf",
        "linux" if !is_arm => "linux-gnu",
        "android" | "androideabi" | "linux-androideabi" => "linux-android",
        "windows-gnu" | "mingw" => "mingw32",
        "wasip1" => "wasi",
        "ios-sim" => "ios-simulator",
        "ios" if processor == "x86_64" => "ios-simulator",
        other => other,
    };
    (processor, system.to_owned())
}

/// Takes the number out of `linux-android24` and `ios13.0-simulator`.
fn split_version(text: &str) -> (String, Option<String>) {
    for system in ["androideabi", "android", "ios"] {
        if let Some((before, after)) = text.split_once(system) {
            let (version, rest) = after.split_at(after.find('-').unwrap_or(after.len()));
            let parts = version.split('.');
            let most = if system == "ios" { 3 } else { 1 };
            if parts.clone().count() <= most && parts.clone().all(|part| part.parse::<u16>().is_ok()) {
                return (format!("{before}{system}{rest}"), Some(version.to_owned()));
            }
        }
    }
    (text.to_owned(), None)
}

impl Triple {
    pub fn all() -> &'static [Triple] {
        KNOWN
    }

    /// This machine, if `--target` has a name for it.
    pub fn host() -> Option<Triple> {
        let abi = if cfg!(target_arch = "arm") { "gnueabihf" } else { "gnu" };
        Triple::find(&format!("{}-{}-{abi}", std::env::consts::ARCH, std::env::consts::OS))
    }

    pub fn is_host(&self) -> bool {
        Triple::host().is_some_and(|host| host == *self)
    }

    fn find(text: &str) -> Option<Triple> {
        let (text, version) = split_version(text);
        let known = KNOWN.iter().find(|known| known.name == text).or_else(|| {
            let wanted = essence(&text);
            KNOWN.iter().find(|known| essence(known.name) == wanted)
        })?;
        Some(Triple { version, ..known.clone() })
    }

    /// Takes GNU's, LLVM's and Rust's spellings, and `host`.
    pub fn parse(text: &str) -> Result<Triple> {
        let found = if text == "host" { Triple::host() } else { Triple::find(text) };
        found.ok_or_else(|| unknown(text))
    }

    /// What a vendor's compiler builds for, by a name such as `aarch64-poky-linux`.
    pub fn of_vendor(text: &str) -> Option<Triple> {
        Triple::find(text).or_else(|| {
            let (processor, rest) = text.split_once('-')?;
            let (_, system) = rest.split_once('-')?;
            Triple::find(&format!("{processor}-{system}"))
        })
    }

    /// The first word of its name.
    pub fn processor(&self) -> &'static str {
        self.name.split('-').next().unwrap_or_default()
    }

    /// Whether floating-point arguments are passed in registers of their own, on 32-bit Arm.
    pub fn is_hard_float(&self) -> bool {
        self.name.ends_with("hf")
    }

    /// The name of its platform in `@cupel//platforms`. A Cortex-M given to plain `arm` says more than the triple.
    pub fn platform(&self, target_cpu: &str) -> &'static str {
        let core = target_cpu.strip_prefix("cortex-m").filter(|_| self.name.starts_with("arm-none-"));
        match core.map(|core| core.trim_end_matches(|c: char| !c.is_ascii_digit())) {
            Some("0" | "1") => "thumbv6m-none-eabi",
            Some("3") => "thumbv7m-none-eabi",
            Some("4" | "7") if self.is_hard_float() => "thumbv7em-none-eabihf",
            Some("4" | "7") => "thumbv7em-none-eabi",
            Some(_) => "thumbv8m.main-none-eabi",
            None => self.name,
        }
    }
}

impl fmt::Display for Triple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let version = self.version.as_deref().unwrap_or_default();
        match self.name.strip_suffix("-simulator") {
            Some(device) => write!(f, "{device}{version}-simulator"),
            None => write!(f, "{}{version}", self.name),
        }
    }
}

fn unknown(text: &str) -> Error {
    let error = Error::usage(format!("there is no target `{text}`"));
    let (plain, _) = split_version(text);
    let (processor, system) = essence(&plain);
    let spelt = |triple: &Triple| {
        let (processor, system) = essence(triple.name);
        format!("{processor}-{system}")
    };
    let nearest = cupel_base::closest(&format!("{processor}-{system}"), KNOWN.iter().map(spelt));
    let nearest = nearest.and_then(|nearest| KNOWN.iter().find(|known| spelt(known) == nearest));
    let kin: Vec<_> = KNOWN.iter().filter(|known| essence(known.name).0 == processor).map(|known| known.name).collect();
    match (Triple::of_vendor(text), nearest) {
        (Some(triple), _) => error
            .help(format!("did you mean `{triple}`?"))
            .help(format!("to use that vendor's compiler for it, add `--toolchain_prefix={text}-`")),
        (None, Some(nearest)) => error.help(format!("did you mean `{nearest}`?")),
        (None, None) if !kin.is_empty() => error.help(format!("use one of `{}`", kin.join("`, `"))),
        (None, None) => error.help("write a triple, such as `aarch64-linux-gnu`; `cupel doctor` lists them"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_target_has_one_name_in_all_its_spellings() {
        for known in KNOWN {
            assert_eq!(KNOWN.iter().filter(|other| essence(other.name) == essence(known.name)).count(), 1, "{known}");
        }
        for (written, name) in [
            ("arm64-unknown-linux-gnu", "aarch64-linux-gnu"),
            ("i386-pc-linux", "i686-linux-gnu"),
            ("armv7-unknown-linux-gnueabihf", "arm-linux-gnueabihf"),
            ("riscv64gc-unknown-linux-gnu", "riscv64-linux-gnu"),
            ("armv7em-none-eabi", "thumbv7em-none-eabi"),
            ("aarch64-unknown-none", "aarch64-none-elf"),
            ("riscv32imac-unknown-none-elf", "riscv32-none-elf"),
            ("wasm32-wasip1", "wasm32-wasi"),
            ("x86_64-pc-windows-gnu", "x86_64-w64-mingw32"),
            ("armv7-linux-androideabi24", "armv7a-linux-androideabi24"),
            ("aarch64-apple-ios13.0-sim", "arm64-apple-ios13.0-simulator"),
        ] {
            assert_eq!(Triple::parse(written).unwrap().to_string(), name);
        }
    }

    #[test]
    fn mistakes_get_suggestions() {
        for (written, advice) in [
            ("aarch46-linux-gnu", "`aarch64-linux-gnu`"),
            ("riscv64-unknown-linxu-gnu", "`riscv64-linux-gnu`"),
            ("aarch64-poky-linux", "--toolchain_prefix=aarch64-poky-linux-"),
            ("aarch64", "`aarch64-linux-gnu`"),
        ] {
            assert!(Triple::parse(written).unwrap_err().help.join("\n").contains(advice), "{written}");
        }
    }
}
