//! What each of our parsers must do with any input. The tests give these seeded bytes, and `fuzz/` its own.
//!
//! Each says whether the parser took the input, so that a test can tell that it got past the first error.

use cupel_analysis::{Meaning, expand_variables, tokenize};
use cupel_base::{Error, ErrorClass, Fingerprint, Label, PackageId, RepoMapping, RepoName, Store};
use cupel_exec::{depfile::prerequisites, sealed};
use cupel_loading::TargetPattern;
use cupel_options::{Command, Options, Startup, parse_rc};
use cupel_starlark::FileKind;

/// These bytes stand for pieces of the language at hand, so that random input comes near to being valid.
pub const PIECES: std::ops::Range<u8> = 0x80..0xe0;

/// A backtick ends each of the `pieces`.
fn spell(bytes: &[u8], pieces: &str) -> Vec<u8> {
    let pieces: Vec<_> = pieces.split_terminator('`').collect();
    let mut spelled = Vec::new();
    for &byte in bytes {
        match PIECES.contains(&byte) {
            true => spelled.extend(pieces[usize::from(byte) % pieces.len()].bytes()),
            false => spelled.push(byte),
        }
    }
    spelled
}

fn text(bytes: &[u8], pieces: &str) -> String {
    String::from_utf8_lossy(&spell(bytes, pieces)).into_owned()
}

const LABEL: &str = "@`@@`//`/`:`a`b.c`é` `.`..`...`all`*`all-targets`conditions`+`//a`:b`";

fn identity() -> RepoMapping {
    RepoMapping::identity(RepoName::main())
}

#[track_caller]
fn stays_in_its_repository(repo: RepoName, path: &str) {
    assert!(!repo.as_str().contains('/') && repo.as_str() != "..", "{repo}");
    assert!(!path.starts_with('/') && path.split('/').all(|part| part != ".."), "{path:?}");
}

pub fn label(bytes: &[u8]) -> bool {
    let text = text(bytes, LABEL);
    let Ok(label) = Label::parse(&text, PackageId::new(RepoName::new("own+"), "here"), &identity()) else {
        return false;
    };
    stays_in_its_repository(label.repo(), &label.path());
    for written in [label.canonical(), label.to_string()] {
        assert_eq!(Label::parse_canonical(&written), Ok(label), "{text:?}");
    }
    true
}

pub fn pattern(bytes: &[u8]) -> bool {
    let text = text(bytes, LABEL);
    let Ok(pattern) = TargetPattern::parse(&text, "here", &identity()) else { return false };
    let wildcard = |rules_only| if rules_only { "all" } else { "*" };
    let (package, written) = match &pattern {
        TargetPattern::Path(path) => {
            stays_in_its_repository(RepoName::main(), path);
            assert!(path.starts_with("here"), "{text:?}");
            return true;
        }
        TargetPattern::Single(label) => (label.package(), label.canonical()),
        TargetPattern::InPackage { package, rules_only, namesake: None } => {
            (*package, format!("{}:{}", package.path(), wildcard(*rules_only)))
        }
        TargetPattern::InPackage { package, namesake: Some(name), .. } => (*package, format!("{package}:{name}")),
        TargetPattern::Beneath { top, rules_only } => {
            let slash = if top.path().is_empty() { "" } else { "/" };
            (*top, format!("{top}{slash}...:{}", wildcard(*rules_only)))
        }
    };
    stays_in_its_repository(package.repo(), package.path());
    match (&pattern, TargetPattern::parse(&written, "", &identity())) {
        // `//all` is short for `//all:all`, and is no wildcard.
        (TargetPattern::Single(label), Ok(TargetPattern::InPackage { namesake: Some(name), .. })) => {
            assert_eq!(label.name(), name, "{text:?}");
        }
        (_, again) => assert_eq!(again.as_ref(), Ok(&pattern), "{text:?}"),
    }
    if let (TargetPattern::Single(label), true) = (&pattern, text.starts_with(['/', '@'])) {
        assert_eq!(Label::parse_canonical(&text), Ok(*label), "{text:?}");
    }
    true
}

/// As Windows saves it.
fn from_windows(text: &[u8]) -> Vec<u8> {
    let lines: Vec<_> = text.split(|&byte| byte == b'\n').collect();
    ["\u{feff}".as_bytes(), &lines.join(&b"\r\n"[..])].concat()
}

pub fn rc_file(bytes: &[u8]) -> bool {
    let pieces = "\nbuild `\ncommon:a `\ntest `\nstartup `\n` `\t`'`\"`\\`#`=`,`é`1`*.5`-`--` --no` --//a:b` -k` -c` opt` -j\
        ` --config=a` --flag_alias=` --per_file_copt=` --jobs=` --test_timeout=` --define=` --local_resources=cpu=\
        `HOST_CPUS` --target=`aarch64-linux-gnu` --sanitize=` --cuda_archs=` --output_base=`";
    let text = format!("build {}", text(bytes, pieces));
    let words = |text: &str| {
        parse_rc("rc", text).into_iter().map(|line| [vec![line.head], line.words].concat()).collect::<Vec<_>>()
    };
    let quote = |word: &String| format!("'{}' ", word.replace('\\', r"\\").replace('\'', r"\'"));
    let quoted: Vec<String> = words(&text).iter().map(|line| line.iter().map(quote).collect()).collect();
    assert_eq!(words(&(quoted.join("\n") + "\n")), words(&text), "{text:?}");
    if !text.contains('\r') {
        assert_eq!(words(&String::from_utf8_lossy(&from_windows(text.as_bytes()))), words(&text), "{text:?}");
    }
    let lines = parse_rc("rc", &text);
    let errors = [Startup::parse(&lines, &[]).err(), Options::parse(Command::Test, &lines, &[]).err()];
    assert!(errors.iter().flatten().all(|error| error.class == ErrorClass::Usage), "{text:?}: {errors:?}");
    errors == [None, None]
}

pub fn make_variables(bytes: &[u8]) -> bool {
    let text = text(bytes, "$(`)`$`$$`$@`$(A)`$(B)`$(C)`;`a` `\t`'`\"`\\`é`{`");
    // The text is followed by the values of `A` and `B`, so that they may name each other.
    let [used, a, b] = std::array::from_fn(|at| text.split(';').nth(at).unwrap_or_default());
    let lookup = |name: &str| match name {
        "A" => Ok(Meaning::Template(a.into())),
        "B" => Ok(Meaning::Template(b.into())),
        "@" => Ok(Meaning::Final("$(A)".into())),
        _ => Err(Error::new("not defined")),
    };
    let expand = |text: &str| expand_variables(text, &lookup);
    assert_eq!(expand(&text.replace('$', "$$")).as_ref(), Ok(&text));
    let words: Vec<_> = text.split(';').collect();
    let quoted: Vec<_> = words.iter().map(|word| cupel_plan::quote(word)).collect();
    assert_eq!(tokenize(&quoted.join(" ")).unwrap(), words);

    let Ok(expanded) = expand(used) else { return false };
    // Only the limit on size could fail this.
    if let Ok(longer) = expand(&format!("$@{used}$$")) {
        assert_eq!(longer, format!("$(A){expanded}$"), "{text:?}");
    }
    tokenize(&expanded).is_ok()
}

pub fn depfile(bytes: &[u8]) -> bool {
    let text = text(bytes, "a.o: `: `:`;` `\t`\\`\\\n`\n`\r\n`$`#`a.h`/usr/é`");
    assert!(prerequisites(&text).iter().all(|name| !name.is_empty() && !name.contains('\n')), "{text:?}");

    // Make has no way to write the others.
    let is_writable = |name: &&str| !(name.ends_with('\\') || name.contains(['\n', '\r']) || name.contains("\\:"));
    let names: Vec<_> = text.split(';').filter(|name| !name.is_empty()).filter(is_writable).collect();
    let mut written = String::from("a.o:");
    for name in &names {
        written += if name.len() % 2 == 0 { " " } else { " \\\n " };
        for (at, c) in name.char_indices() {
            match c {
                ' ' | '\t' => written += &"\\".repeat(at - name[..at].trim_end_matches('\\').len() + 1),
                '#' => written.push('\\'),
                '$' => written.push('$'),
                _ => {}
            }
            written.push(c);
        }
    }
    assert_eq!(prerequisites(&written), names, "{written:?}");
    !names.is_empty()
}

pub fn starlark_source(bytes: &[u8]) -> bool {
    let pieces = "\ndef f(a):\n `\nx = `\n`\n `\t` `\\\n`#`a`1`'é'`r'\\''`r`'`\"`'''`\\`(`)`()`[`]`[]`{`}`,`:`.`=`%` |= ` | \
        ` for a in 1, 2` if a` else `lambda `not `.format(a)`.elems()`.pop(`.get(a, default = `.split(sep = `return \
        `\nload('m', 'b')\n`;`";
    let source = [b"a", &spell(bytes, pieces)[..]].concat();
    let outcome = |source: &[u8]| {
        let program = cupel_starlark::parse("/a.bzl", source, FileKind::Bzl)?;
        Ok::<_, Error>(program.loads().into_iter().map(|load| (load.module, load.location)).collect::<Vec<_>>())
    };
    let check = || {
        let (text, found) = (String::from_utf8_lossy(&source), outcome(&source));
        if let Err(error) = &found {
            let place = error.location.as_ref().unwrap_or_else(|| panic!("{text:?} has no place for {error:?}"));
            let lines = cupel_base::text::plain(&text);
            let line = lines.split('\n').nth(place.line as usize - 1);
            assert!(line.is_some_and(|line| place.column as usize <= line.len() + 1), "{text:?}: {error:?}");
        }
        if !source.contains(&b'\r') {
            assert_eq!(outcome(&from_windows(&source)), found, "{text:?}");
        }
        found.is_ok()
    };
    // The parser recurses, and Cupel gives it this much stack.
    let thread = std::thread::Builder::new().stack_size(256 << 20);
    std::thread::scope(|scope| thread.spawn_scoped(scope, check).unwrap().join().unwrap())
}

/// The bytes up to the first zero are stored. Each three of the rest are a place and a change to make there.
pub fn stored_state(bytes: &[u8]) -> bool {
    let (contents, changes) = bytes.split_at(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len() / 2));
    let damage = |whole: &[u8]| {
        let mut damaged = whole.to_vec();
        for &[low, high, change] in changes.as_chunks().0 {
            let Some(at) = usize::from(u16::from_le_bytes([low, high])).checked_rem(damaged.len()) else { break };
            match change {
                0..8 => damaged.truncate(at),
                8..16 => damaged.insert(at, low),
                _ => damaged[at] ^= change,
            }
        }
        damaged
    };
    let values: Vec<_> = contents.chunks(3).collect();
    let whole = sealed::seal("values", &values);
    let damaged = damage(&whole);
    assert_eq!(sealed::open("values", &damaged), (damaged == whole).then(|| values.clone()));

    let folder = tempfile::tempdir().unwrap();
    let open = || Store::open(folder.path(), || panic!("reading bytes needs no restart"));
    let store = open();
    values.iter().enumerate().for_each(|(key, value)| store.put(Fingerprint::of(&key), value));
    store.save().unwrap();
    for file in std::fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()) {
        std::fs::write(&file, damage(&std::fs::read(&file).unwrap())).unwrap();
    }
    let store = open();
    let found: Vec<_> = (0..=values.len()).map(|key| store.get(Fingerprint::of(&key))).collect();
    for (key, found) in found.iter().enumerate() {
        assert!(*found == values.get(key).copied() || (found.is_none() && changes.len() >= 3));
    }
    found.iter().any(Option::is_some)
}
