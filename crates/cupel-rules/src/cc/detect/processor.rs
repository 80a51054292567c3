//! A triple, `--target_cpu` and `--target_features` in the options of GCC and Clang, which differ by architecture.

use cupel_options::{Arch, System, Triple};

use super::candidates::Candidate;

/// Extensions that came with Armv8.2 or later, and that assemblers refuse for an older base.
const SINCE_ARMV8_2: &[&str] = &["fp16", "fp16fml", "dotprod", "i8mm", "bf16", "sha3", "sm4", "sve", "sve2"];
const SINCE_ARMV8: &[&str] = &["crc", "crypto"];

/// A feature's name, and whether it is wanted.
type Choice<'a> = (&'a str, bool);

pub fn choice(feature: &str) -> Choice<'_> {
    (feature.get(1..).unwrap_or_default(), feature.starts_with('+'))
}

/// For the processor that the triple alone means.
pub fn baseline(triple: &Triple, compiler: &Candidate) -> Vec<String> {
    flags(triple, compiler, "", &[], None)
}

/// `last` comes after `features`, and has no say in the base architecture.
pub fn flags(
    triple: &Triple,
    compiler: &Candidate,
    cpu: &str,
    features: &[String],
    last: Option<Choice>,
) -> Vec<String> {
    let asked: Vec<_> = features.iter().map(|feature| choice(feature)).collect();
    let wants = |names: &[&str]| asked.iter().any(|(name, on)| *on && names.contains(name));
    let base = match (wants(SINCE_ARMV8_2), wants(SINCE_ARMV8)) {
        (true, _) => Some("armv8.2-a"),
        (false, true) => Some("armv8-a"),
        (false, false) => None,
    };
    let all: Vec<_> = asked.iter().copied().chain(last).collect();
    let is_plain = cpu.is_empty() && all.is_empty();
    let is_set_up = match triple.arch {
        // One GCC serves all Cortex-M and RISC-V cores. Debian's for soft float is for Armv5.
        Arch::Arm | Arch::Riscv32 | Arch::Riscv64 if triple.system == System::BareMetal => false,
        Arch::Arm if triple.system == System::Linux => {
            compiler.has_own_defaults || (triple.is_hard_float() && !compiler.is_clang)
        }
        _ => true,
    };
    match triple.arch {
        _ if is_plain && is_set_up => Vec::new(),
        Arch::X86 | Arch::X86_64 => switches("-march", cpu, &all),
        Arch::Wasm32 => switches("-mcpu", cpu, &all),
        Arch::Aarch64 => vec![arm_name(if cpu.is_empty() { base.unwrap_or("armv8-a") } else { cpu }, &all)],
        Arch::Arm => arm(triple, compiler, cpu, base, &all),
        Arch::Riscv32 | Arch::Riscv64 => riscv(triple, cpu, &all),
    }
}

fn switches(option: &str, cpu: &str, features: &[Choice]) -> Vec<String> {
    let each = features.iter().map(|(name, on)| format!("-m{}{name}", if *on { "" } else { "no-" }));
    (!cpu.is_empty()).then(|| format!("{option}={cpu}")).into_iter().chain(each).collect()
}

fn arm_name(base: &str, features: &[Choice]) -> String {
    let mut flag = format!("{}={base}", if base.starts_with("armv") { "-march" } else { "-mcpu" });
    for &(name, on) in features {
        flag.extend([if on { "+" } else { "+no" }, if name == "neon" { "simd" } else { name }]);
    }
    flag
}

/// On 32-bit Arm, these are values of `-mfpu`.
pub fn is_arm_fpu(name: &str) -> bool {
    ["neon", "vfp", "fpv", "fp-armv8", "crypto-neon"].iter().any(|start| name.starts_with(start))
}

fn arm(triple: &Triple, compiler: &Candidate, cpu: &str, newer: Option<&str>, features: &[Choice]) -> Vec<String> {
    let (own, least_fpu) = match triple.processor() {
        "thumbv6m" => ("armv6-m", ""),
        "thumbv7m" => ("armv7-m", ""),
        "thumbv7em" => ("armv7e-m", "fpv4-sp-d16"),
        "thumbv8m.base" => ("armv8-m.base", ""),
        "thumbv8m.main" => ("armv8-m.main", "fpv5-sp-d16"),
        "thumbv8.1m.main" => ("armv8.1-m.main", "fpv5-sp-d16"),
        "arm" if triple.system == System::BareMetal => {
            (if triple.is_hard_float() { "armv5te" } else { "armv4t" }, "vfp")
        }
        _ => ("armv7-a", "vfpv3-d16"),
    };
    let is_microcontroller =
        own.contains("-m") || cpu.starts_with("cortex-m") || (cpu.starts_with("armv") && cpu.contains("-m"));
    let newer = newer.filter(|_| !is_microcontroller);
    let (fpus, extensions): (Vec<Choice>, Vec<Choice>) = features.iter().partition(|(name, _)| is_arm_fpu(name));
    let has_fpu = triple.is_hard_float() || matches!(triple.system, System::Android | System::Ios);
    let fpu = match fpus.last() {
        // Plain `neon` is Armv7's, and would take the newer extensions away.
        None | Some(("neon", true)) if newer.is_some() => {
            Some(if extensions.contains(&("crypto", true)) { "crypto-neon-fp-armv8" } else { "neon-fp-armv8" })
        }
        Some((name, true)) => Some(*name),
        Some((_, false)) => has_fpu.then_some(least_fpu),
        None if !cpu.is_empty() && !cpu.starts_with("armv") => (has_fpu && !compiler.is_clang).then_some("auto"),
        None => triple.is_hard_float().then_some(least_fpu),
    };
    let mut flags = vec![arm_name(if cpu.is_empty() { newer.unwrap_or(own) } else { cpu }, &extensions)];
    flags.extend(is_microcontroller.then(|| "-mthumb".into()));
    flags.extend(fpu.map(|fpu| format!("-mfpu={fpu}")));
    let uses_fpu = has_fpu || fpu.is_some() || extensions.iter().any(|(name, on)| *on && *name != "dsp");
    let abi = if triple.is_hard_float() {
        "hard"
    } else if uses_fpu {
        "softfp"
    } else {
        "soft"
    };
    flags.extend((triple.system != System::Ios).then(|| format!("-mfloat-abi={abi}")));
    flags
}

fn riscv(triple: &Triple, cpu: &str, features: &[Choice]) -> Vec<String> {
    /// The order that an ISA string must keep.
    const ORDER: &str = "iemafdqlcbkjtpvh";
    let (width, integers) = if triple.arch == Arch::Riscv32 { ("rv32", "ilp32") } else { ("rv64", "lp64") };
    let own = match &triple.processor()["riscv32".len()..] {
        "" if triple.arch == Arch::Riscv32 => "imac",
        "" => "imafdc",
        letters => letters,
    };
    let floats = ["d", "f"].into_iter().find(|letter| own.contains(letter)).unwrap_or_default();
    let isa = cpu.strip_prefix(width);
    let is_core = !cpu.is_empty() && isa.is_none();
    let mut flags: Vec<_> = is_core.then(|| format!("-mcpu={cpu}")).into_iter().collect();
    if isa.is_some() && features.is_empty() {
        flags.push(format!("-march={cpu}"));
    } else if !is_core || !features.is_empty() {
        let mut parts = isa.unwrap_or(own).split('_');
        let letters = parts.next().unwrap_or_default().replace('g', "imafd");
        let mut all: Vec<&str> = letters.split_inclusive(|_| true).chain(parts).collect();
        for &(name, on) in features {
            all.retain(|known| *known != name);
            all.extend(on.then_some(name));
        }
        // Single letters; then `z`, by the letter that follows it; then `s` and `x`.
        all.sort_by_key(|name| match name.strip_prefix('z') {
            _ if name.len() == 1 => (0, ORDER.find(name), *name),
            Some(rest) => (1, rest.chars().next().and_then(|letter| ORDER.find(letter)), *name),
            None => (2, None, *name),
        });
        let joined: String = all.iter().flat_map(|name| [if name.len() == 1 { "" } else { "_" }, name]).collect();
        flags.push(format!("-march={width}{joined}"));
    }
    flags.push(format!("-mabi={integers}{floats}"));
    // Boards have their memory above the 2 GB that the default model reaches.
    flags
        .extend((triple.system == System::BareMetal && triple.arch == Arch::Riscv64).then(|| "-mcmodel=medany".into()));
    flags
}
