//! Flags whose values may hold credentials, made fit to show and to store.

use cupel_base::secrets::UrlParts;

const HEADERS: [&str; 5] =
    ["remote_header", "remote_cache_header", "remote_exec_header", "remote_downloader_header", "bes_header"];
const ADDRESSES: [&str; 4] = ["remote_cache", "remote_http_cache", "remote_executor", "bes_backend"];
const STARS: &str = "***";

fn mask_value(flag: &str, value: &str) -> Option<String> {
    let flag = flag.strip_prefix("--")?;
    if HEADERS.contains(&flag) {
        return Some(value.split_once('=').map_or(STARS.to_owned(), |(name, _)| format!("{name}={STARS}")));
    }
    ADDRESSES.contains(&flag).then(|| mask_address(value))
}

/// Without its login and its query.
pub fn mask_address(address: &str) -> String {
    let UrlParts { scheme, login, place, query } = cupel_base::secrets::parts(address);
    let shown = |part: &str, mask| if part.is_empty() { "" } else { mask };
    [scheme, shown(login, "***@"), place, shown(query, "?***")].concat()
}

/// The words of a command line or an rc line.
pub fn mask_secrets(words: &[String]) -> Vec<String> {
    let mask = |(at, word): (usize, &String)| {
        let joined = || word.split_once('=').and_then(|(flag, it)| Some(format!("{flag}={}", mask_value(flag, it)?)));
        let apart = at.checked_sub(1).and_then(|before| mask_value(&words[before], word));
        apart.or_else(joined).unwrap_or_else(|| word.clone())
    };
    words.iter().enumerate().map(mask).collect()
}

/// Where the secrets of a line of text may begin. Quotes make it hard to say where they end.
pub fn start_of_secrets(line: &str) -> Option<usize> {
    HEADERS.iter().filter_map(|flag| Some(line.find(&format!("--{flag}"))? + flag.len() + 3)).min()
}

#[cfg(test)]
mod tests {
    #[test]
    fn hides_values_and_logins() {
        let mask = |line: &str| super::mask_secrets(&shlex::split(line).unwrap()).join(" ");
        assert_eq!(
            mask("--remote_header=k=a=b --bes_header 'k=v w' -k"),
            "--remote_header=k=*** --bes_header k=*** -k"
        );
        assert_eq!(mask("--remote_cache=https://u:p/@x@h/c?t=1"), "--remote_cache=https://***@h/c?***");
        assert_eq!(mask("--remote_executor h:1 --copt=a=b"), "--remote_executor h:1 --copt=a=b");
    }
}
