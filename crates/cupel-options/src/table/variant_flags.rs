//! The flags that choose a target and a kind of build.

use cupel_base::{Error, Result};

use super::{Section, check};
use crate::Triple;
use crate::flag::Flag;
use crate::flag::Kind::*;

#[rustfmt::skip]
pub(super) static SECTIONS: &[Section] = &[
    Section { title: "Targets and variants", flags: &[
        Flag::new("target", Commas, "", "Build for these triples, such as aarch64-linux-gnu, or `host`").spelt(triple).target_only(),
        Flag::new("target_cpu", Text, "", "The processor to make code for, such as cortex-a76").checked(word).target_only(),
        Flag::new("target_features", RepeatedCommas, "", "Use or avoid extensions of the processor: +fp16,-sve").spelt(feature).target_only(),
        Flag::new("toolchain_prefix", Text, "", "What comes before `gcc` in the path of the target's compiler").target_only(),
        Flag::new("sysroot", Text, "", "The folder with the target's headers and libraries").target_only(),
        Flag::new("sanitize", RepeatedCommas, "", "Check programs as they run: address, undefined, thread, leak, or none").spelt(sanitizer).target_only(),
        Flag::new("static", Bool, "false", "Link programs statically, the C library too").target_only(),
        Flag::new("lto", Switch(&["yes", "no", "full", "thin"]), "no", "Optimise at link time; `thin` does so piece by piece").target_only(),
        Flag::new("runner", Text, "", "The command that runs the target's programs, or `none`").checked(check::shell_words),
    ]},
];

fn triple(text: &str) -> Result<String> {
    Triple::parse(text).map(|triple| triple.to_string())
}

fn word(text: &str) -> Result<()> {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if is_word { Ok(()) } else { Err(Error::usage("give one name; extensions belong in `--target_features`")) }
}

fn feature(text: &str) -> Result<String> {
    let name = text.strip_prefix(['+', '-']).unwrap_or(text);
    word(name).map_err(|_| {
        Error::usage(format!("`{text}` is not a valid value for `--target_features`"))
            .help("write `+NAME` or `-NAME`, with commas between several")
    })?;
    Ok(format!("{}{}", if text.starts_with('-') { '-' } else { '+' }, name.to_ascii_lowercase()))
}

fn sanitizer(text: &str) -> Result<String> {
    const NAMES: [(&str, &str); 5] =
        [("address", "asan"), ("undefined", "ubsan"), ("thread", "tsan"), ("leak", "lsan"), ("none", "none")];
    let known = NAMES.iter().find(|(name, short)| text == *name || text == *short);
    known.map(|(name, _)| name.to_string()).ok_or_else(|| {
        Error::usage(format!("`{text}` is not a valid value for `--sanitize`"))
            .suggest(text, NAMES.map(|(name, _)| name))
            .help("use `address`, `undefined`, `thread` or `leak`; `none` takes back those before it")
    })
}
