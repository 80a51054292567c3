//! Make variables in a text, and its splitting into words. Neither needs a rule.

use cupel_base::{Result, Str, bail, error};

/// Bazel's limit, which ends variables that name each other.
const MAX_DEPTH: usize = 10;
/// Ten levels of variables that each name ten others would stand for ten billion.
const MAX_NESTED_BYTES: usize = 16 << 20;

/// What a Make variable stands for.
pub enum Meaning {
    Final(String),
    /// It may hold variables itself.
    Template(String),
}

pub fn expand_variables(text: &str, lookup: &dyn Fn(&str) -> Result<Meaning>) -> Result<String> {
    expand_nested(text, lookup, 0, &mut 0)
}

/// `nested_bytes` counts the values of the variables that other variables name.
fn expand_nested(
    text: &str,
    lookup: &dyn Fn(&str) -> Result<Meaning>,
    depth: usize,
    nested_bytes: &mut usize,
) -> Result<String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        expanded += before;
        let (name, after) = match after.chars().next() {
            None => return Err(error!("a `$` ends the text").help("write `$$` for a plain `$`")),
            Some('$') => {
                expanded.push('$');
                rest = &after[1..];
                continue;
            }
            Some('(') => after[1..].split_once(')').ok_or_else(|| error!("a `$(` has no `)`"))?,
            Some('@' | '<' | '^') => after.split_at(1),
            Some(_) => {
                let end = after.find(|c: char| !c.is_alphanumeric() && !"_{}".contains(c)).unwrap_or(after.len());
                let name = &after[..end];
                return Err(error!("`${name}` is not a Make variable")
                    .help(format!("write `$${name}` for the shell's variable, or `$(NAME)` for a Make variable")));
            }
        };
        rest = after;
        let meaning = lookup(name)?;
        let (Meaning::Final(value) | Meaning::Template(value)) = &meaning;
        *nested_bytes += if depth > 0 { name.len() + value.len() } else { 0 };
        if *nested_bytes > MAX_NESTED_BYTES {
            bail!("Make variables that name each other expand to more than {} MiB", MAX_NESTED_BYTES >> 20);
        }
        expanded += &match meaning {
            Meaning::Final(value) => value,
            Meaning::Template(_) if depth == MAX_DEPTH => bail!("`$({name})` is defined through itself"),
            Meaning::Template(value) => expand_nested(&value, lookup, depth + 1, nested_bytes)?,
        };
    }
    Ok(expanded + rest)
}

/// Splits as Bazel does. Unlike in a shell, `#` starts no comment and a newline separates nothing.
pub fn tokenize(text: &str) -> Result<Vec<Str>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None | Some('"'), '\\') => {
                let escaped = chars.next().ok_or_else(|| error!("`{text}` ends with a backslash"))?;
                let kept = quote.is_some() && !matches!(escaped, '\\' | '"');
                word.get_or_insert_default().extend(kept.then_some('\\').into_iter().chain([escaped]));
            }
            (None, '\'' | '"') => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            (None, ' ' | '\t') => words.extend(word.take().map(Str::from)),
            _ => word.get_or_insert_default().push(c),
        }
    }
    if let Some(open) = quote {
        bail!("`{text}` has a {open} that is never closed");
    }
    words.extend(word.map(Str::from));
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_like_bazel() {
        assert_eq!(
            tokenize(r#" -DA='"x y"' -DB=\"z\" "" "a\n\"" #c"#).unwrap(),
            [r#"-DA="x y""#, r#"-DB="z""#, "", r#"a\n""#, "#c"]
        );
        assert!(tokenize("'open").is_err() && tokenize("end\\").is_err());
    }

    #[test]
    fn variables_nest_but_not_for_ever() {
        let lookup = |name: &str| {
            Ok(Meaning::Template(
                if name == "A" {
                    "<$(B)$$>"
                } else if name == "B" {
                    "b"
                } else {
                    "$(C)"
                }
                .into(),
            ))
        };
        assert_eq!(expand_variables("$(A) $$x", &lookup).unwrap(), "<b$> $x");
        assert!(["$(C)", "$x", "$(A", "$"].iter().all(|text| expand_variables(text, &lookup).is_err()));
    }
}
