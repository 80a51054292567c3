//! `--downloader_config`: which addresses stand for a URL, and which hosts may be asked.

use std::path::Path;

use cupel_base::{Error, Result};
use regex::Regex;
use url::{Position, Url};

use super::download::{Mirror, parse_url};
use super::secrets::redact;

#[derive(Default)]
pub struct Rules {
    allowed: Vec<String>,
    blocked: Vec<String>,
    rewrites: Vec<(Regex, String)>,
    message: Option<String>,
}

impl Rules {
    /// It is no observation: as under Bazel, what was fetched stays when the file changes.
    pub fn read(path: &Path) -> Result<Rules> {
        let text = cupel_base::fs::read_settings(path)
            .map_err(|cause| Error::io("read `--downloader_config`", path, cause))?;
        let mut rules = Rules::default();
        for (line, number) in cupel_base::text::plain(&text).lines().zip(1..) {
            let invalid = |why: &str| Error::usage(format!("line {number} of `{}` {why}", path.display()));
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [] => {}
                [first, ..] if first.starts_with('#') => {}
                ["allow", host] => rules.allowed.push(host.to_lowercase()),
                ["block", host] => rules.blocked.push(host.to_lowercase()),
                ["rewrite", pattern, replacement] => {
                    let pattern = Regex::new(&format!("^(?:{pattern})$"))
                        .map_err(|cause| invalid("has no valid regular expression").note(cause.to_string()))?;
                    // In Java, a letter after `$1` is no part of the group's name.
                    let braced = |text: String, group| text.replace(&format!("${group}"), &format!("${{{group}}}"));
                    rules.rewrites.push((pattern, (0..10).fold(replacement.to_owned(), braced)));
                }
                ["all_blocked_message", ref words @ ..] => rules.message = Some(words.join(" ")),
                _ => {
                    let help =
                        "write `allow HOST`, `block HOST`, `rewrite PATTERN REPLACEMENT` or `all_blocked_message TEXT`";
                    return Err(invalid("is no rule").help(help));
                }
            }
        }
        Ok(rules)
    }

    /// The mirrors to ask in place of those given. It is an error if none is left.
    pub fn apply(&self, given: &[Mirror]) -> Result<Vec<Mirror>> {
        let mut mirrors = Vec::new();
        for Mirror { url, headers } in given {
            for new in self.rewrite(url)?.into_iter().filter(|new| self.allows(new)) {
                // Any header may be a secret.
                let headers = if new.origin() == url.origin() { headers.clone() } else { Vec::new() };
                mirrors.push(Mirror { url: new, headers });
            }
        }
        match given.first().filter(|_| mirrors.is_empty()) {
            None => Ok(mirrors),
            Some(first) => {
                let error = Error::new(format!("`--downloader_config` blocks `{}`", redact(first.url.as_str())));
                Err(self.message.iter().fold(error, Error::note))
            }
        }
    }

    fn rewrite(&self, url: &Url) -> Result<Vec<Url>> {
        let rest = &url[Position::BeforeHost..];
        let matching = self.rewrites.iter().filter(|(pattern, _)| url.scheme() != "file" && pattern.is_match(rest));
        let rewritten = matching.map(|(pattern, replacement)| match pattern.replace(rest, replacement) {
            text if ["http://", "https://", "file://"].iter().any(|scheme| text.starts_with(scheme)) => {
                parse_url(&text)
            }
            text => parse_url(&format!("{}://{text}", url.scheme())),
        });
        let urls = rewritten.collect::<Result<Vec<_>>>()?;
        Ok(if urls.is_empty() { vec![url.clone()] } else { urls })
    }

    fn allows(&self, url: &Url) -> bool {
        let Some(host) = url.host_str().filter(|_| url.scheme() != "file") else { return true };
        let covers =
            |domain: &String| host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
        self.allowed.iter().any(covers) || !self.blocked.iter().any(|domain| domain == "*" || covers(domain))
    }
}
