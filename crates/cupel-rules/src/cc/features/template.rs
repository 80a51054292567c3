//! Flags with `%{variable}` holes, parsed once when the toolchain is described.

use cupel_base::{Error, Result, Str};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Template {
    Literal(Str),
    /// Each variable with the text before it, then the text after the last one.
    Holes(Vec<(Str, Str)>, Str),
}

impl Template {
    /// Parses a flag in which `%{name}` is a variable and `%%` a percent sign.
    pub fn parse(flag: &str) -> Result<Template> {
        let mut holes = Vec::new();
        let mut text = String::new();
        let mut rest = flag;
        while let Some((before, after)) = rest.split_once('%') {
            text.push_str(before);
            if let Some(after) = after.strip_prefix('%') {
                text.push('%');
                rest = after;
                continue;
            }
            let hole = after.strip_prefix('{').and_then(|after| after.split_once('}'));
            let Some((name, after)) = hole.filter(|(name, _)| !name.is_empty()) else {
                return Err(Error::new(format!("the toolchain's flag `{flag}` has a `%` that starts no variable"))
                    .help("write `%{name}` for a build variable, and `%%` for a percent sign"));
            };
            holes.push((Str::from(std::mem::take(&mut text)), Str::from(name)));
            rest = after;
        }
        text.push_str(rest);
        Ok(if holes.is_empty() { Template::Literal(text.into()) } else { Template::Holes(holes, text.into()) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_text_and_variables() {
        let holes = vec![("-Wl,".into(), "a".into()), ("=%".into(), "b.c".into())];
        assert_eq!(Template::parse("-Wl,%{a}=%%%{b.c}!").unwrap(), Template::Holes(holes, "!".into()));
        assert_eq!(Template::parse("100%%").unwrap(), Template::Literal("100%".into()));
    }

    #[test]
    fn rejects_a_stray_percent_sign() {
        for flag in ["%", "50%x", "%{", "%{}", "%{open"] {
            assert!(Template::parse(flag).is_err(), "{flag}");
        }
    }
}
