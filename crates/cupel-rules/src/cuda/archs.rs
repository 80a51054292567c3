//! GPU architectures: what `--cuda_archs` and `archs` say, and which objects can be linked for which.

use std::fmt;

use cupel_base::depset::unique;
use cupel_base::{Error, Result, error};
use serde::{Deserialize, Serialize};

/// A compute capability, such as `86` or `90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Arch {
    number: u16,
    /// `a` adds the features of this GPU alone, and `f` those of its family.
    suffix: Option<char>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Form {
    Machine,
    Ptx,
    Lto,
}

/// One version of a source's device code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Code {
    /// What `__CUDA_ARCH__` says.
    source: Arch,
    pub form: Form,
    arch: Arch,
}

impl Arch {
    pub fn parse(text: &str) -> Option<Arch> {
        let digits = text.strip_suffix(['a', 'f']).unwrap_or(text);
        let number = digits.parse().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
        Some(Arch { number, suffix: text[digits.len()..].chars().next() })
    }

    pub fn is_plain(self) -> bool {
        self.suffix.is_none()
    }

    pub fn plain(self) -> Arch {
        Arch { suffix: None, ..self }
    }

    /// Whether code for this can be translated for `other`.
    fn leads_to(self, other: Arch) -> bool {
        match self.suffix {
            None => self.number <= other.number,
            Some('f') => self.number <= other.number && self.number / 10 == other.number / 10,
            Some(_) => self == other,
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.number, String::from_iter(self.suffix))
    }
}

impl Code {
    fn new(form: Form, arch: Arch) -> Code {
        Code { source: arch, form, arch }
    }

    /// Machine code in the place of what only a device link could finish.
    pub fn without_lto(self) -> Code {
        if self.form == Form::Lto { Code { form: Form::Machine, ..self } } else { self }
    }

    pub fn flag(self) -> String {
        format!("-gencode=arch=compute_{},code={self}", self.source)
    }

    /// Whether the device linker can make `wanted` from this.
    pub fn serves(self, wanted: Code) -> bool {
        self.arch.leads_to(wanted.arch)
            && match (self.form, wanted.form) {
                (form, Form::Ptx) => form == Form::Ptx,
                (Form::Machine, _) => self.arch.number / 10 == wanted.arch.number / 10,
                _ => true,
            }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.form {
            Form::Machine => "sm",
            Form::Ptx => "compute",
            Form::Lto => "lto",
        };
        write!(f, "{prefix}_{}", self.arch)
    }
}

/// Such as `sm_80, sm_90`.
pub fn names(archs: &[Arch]) -> String {
    archs.iter().map(|arch| format!("sm_{arch}")).collect::<Vec<_>>().join(", ")
}

/// Reads a list of architectures for an `nvcc` that supports `supported`, which is sorted.
pub fn parse(text: &str, supported: &[Arch], gpus: &dyn Fn() -> Result<Vec<Arch>>) -> Result<Vec<Code>> {
    let mut codes = Vec::new();
    for group in text.split(';').map(str::trim).filter(|group| !group.is_empty()) {
        let (source, words) = group.split_once(':').map_or((None, group), |(source, words)| (Some(source), words));
        let source = source.map(|word| match code(word.trim(), supported)? {
            Code { form: Form::Ptx, arch, .. } => Ok(arch),
            _ => {
                Err(error!("`{word}` before `:` is not a virtual architecture").help("write `compute_80:sm_80,sm_86`"))
            }
        });
        let source = source.transpose()?;
        for word in words.split(',').map(str::trim) {
            for one in expand(word, supported, gpus)? {
                let source = source.unwrap_or(one.arch);
                if !source.leads_to(one.arch) {
                    return Err(error!("`{one}` cannot be made from `compute_{source}`")
                        .help("put the oldest architecture of the group before `:`"));
                }
                codes.push(Code { source, ..one });
            }
        }
    }
    Ok(if codes.is_empty() { default(supported) } else { unique(codes) })
}

/// What `nvcc` itself would choose: its oldest usual GPU, and PTX for all later ones.
fn default(supported: &[Arch]) -> Vec<Code> {
    let oldest = supported.iter().find(|arch| arch.number >= 52);
    oldest.into_iter().flat_map(|&arch| [Code::new(Form::Machine, arch), Code::new(Form::Ptx, arch)]).collect()
}

fn expand(word: &str, supported: &[Arch], gpus: &dyn Fn() -> Result<Vec<Arch>>) -> Result<Vec<Code>> {
    let plain = || supported.iter().copied().filter(|arch| arch.is_plain());
    let majors = || plain().filter(|arch| arch.number % 10 == 0 || Some(arch) == supported.first());
    let with_ptx = |archs: Vec<Arch>| {
        let machine = archs.into_iter().map(|arch| Code::new(Form::Machine, arch));
        machine.chain(majors().next_back().map(|arch| Code::new(Form::Ptx, arch))).collect()
    };
    match word {
        "all" => Ok(with_ptx(plain().collect())),
        "all-major" => Ok(with_ptx(majors().collect())),
        "native" => {
            let own = |arch: &Arch| code(&format!("sm_{arch}"), supported);
            gpus()?.iter().map(own).collect::<Result<_>>().map_err(|error| error.context("for this machine's GPU"))
        }
        _ => Ok(vec![code(word, supported)?]),
    }
}

fn code(word: &str, supported: &[Arch]) -> Result<Code> {
    let forms = [("sm_", Form::Machine), ("compute_", Form::Ptx), ("lto_", Form::Lto)];
    let parsed =
        forms.iter().find_map(|(prefix, form)| Some(Code::new(*form, Arch::parse(word.strip_prefix(prefix)?)?)));
    let list = |error: Error| error.note(format!("this `nvcc` supports {}", names(supported)));
    match parsed {
        Some(code) if supported.contains(&code.arch) => Ok(code),
        Some(_) => Err(list(error!("`{word}` is not supported by this CUDA toolkit"))
            .help("choose one of those, or name another toolkit in `CUDA_PATH`")),
        None => {
            let digits: String = word.chars().filter(char::is_ascii_digit).collect();
            let error = list(error!("`{word}` is not a GPU architecture"));
            Err(match Arch::parse(&digits).filter(|arch| supported.contains(arch)) {
                Some(arch) => error.help(format!("did you mean `sm_{arch}`?")),
                None => error.help("write `sm_NN`, `compute_NN`, `lto_NN`, `native`, `all` or `all-major`"),
            })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn codes(text: &str) -> Result<Vec<Code>> {
        let supported = ["75", "80", "86", "90", "90a"].map(|name| Arch::parse(name).unwrap());
        parse(text, &supported, &|| Ok(vec![supported[2]]))
    }

    fn pairs(text: &str) -> String {
        codes(text).unwrap().iter().map(|code| format!("{}>{code}", code.source)).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn reads_each_spelling() {
        assert_eq!(pairs("sm_80, sm_90a,sm_80"), "80>sm_80 90a>sm_90a");
        assert_eq!(pairs("compute_80:compute_80,sm_86;lto_90;"), "80>compute_80 80>sm_86 90>lto_90");
        assert_eq!(pairs("native"), "86>sm_86");
        assert_eq!(pairs("all-major"), "75>sm_75 80>sm_80 90>sm_90 90>compute_90");
        assert_eq!(pairs(""), "75>sm_75 75>compute_75");
        for wrong in ["sm_11", "sm_80a", "8.6", "sm_+80", "sm_80,", "sm_80:sm_80", "compute_90:sm_80", "é:"] {
            assert!(codes(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn machine_code_serves_only_its_own_generation() {
        let serves = |have, want| codes(have).unwrap()[0].serves(codes(want).unwrap()[0]);
        assert!(serves("sm_80", "sm_86") && serves("compute_80", "sm_90") && serves("lto_80", "sm_90"));
        assert!(!serves("sm_80", "sm_90") && !serves("sm_86", "sm_80") && !serves("sm_80", "compute_80"));
        assert!(serves("sm_90", "sm_90a") && !serves("sm_90a", "sm_90"));
    }
}
