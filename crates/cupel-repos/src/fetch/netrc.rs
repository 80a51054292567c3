//! `.netrc` files: a login and a password for each host.

use std::collections::BTreeMap;

#[derive(Clone, Default, PartialEq)]
pub struct Login {
    pub login: Option<String>,
    pub password: Option<String>,
}

/// The logins by host; the `default` entry has the empty name. The first entry for a host wins.
pub fn parse(text: &str) -> BTreeMap<String, Login> {
    let mut words = Vec::new();
    let mut in_macro = false;
    for line in text.lines().map(str::trim) {
        if in_macro {
            in_macro = !line.is_empty();
        } else if line.starts_with("macdef ") {
            in_macro = true;
        } else if !line.starts_with('#') {
            words.extend(
                line.split_whitespace()
                    .map(|word| word.strip_prefix('"').and_then(|w| w.strip_suffix('"')).unwrap_or(word)),
            );
        }
    }
    let mut entries: Vec<(String, Login)> = Vec::new();
    let mut words = words.into_iter().map(str::to_owned);
    while let Some(word) = words.next() {
        match (word.as_str(), entries.last_mut()) {
            ("machine", _) => entries.extend(words.next().map(|host| (host, Login::default()))),
            ("default", _) => entries.push(Default::default()),
            ("login", Some((_, entry))) => entry.login = words.next(),
            ("password", Some((_, entry))) => entry.password = words.next(),
            ("account", _) => drop(words.next()),
            _ => {}
        }
    }
    entries.into_iter().rev().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_span_lines_and_skip_macros() {
        let logins =
            parse("# c\nmachine a login u\n password p\nmacdef m\nmachine x\n\nmachine a login v\ndefault login d");
        assert_eq!(logins.keys().collect::<Vec<_>>(), ["", "a"]);
        assert!(logins["a"] == Login { login: Some("u".into()), password: Some("p".into()) });
    }
}
