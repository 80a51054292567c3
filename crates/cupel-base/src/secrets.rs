//! Where in a URL its secrets are. It need not be a valid one.

/// Together, in this order, they are the URL.
pub struct UrlParts<'a> {
    /// With its `://`; empty if there is none.
    pub scheme: &'a str,
    /// With its `@`.
    pub login: &'a str,
    pub place: &'a str,
    /// With its `?`.
    pub query: &'a str,
}

pub fn parts(url: &str) -> UrlParts<'_> {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
    // A password may hold a bare `/`, `?` or `#`. What stands before that is then no host: its port is no number.
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let host = authority.rsplit('@').next().unwrap_or(authority);
    let is_cut = !host.ends_with(']') && host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let (login, rest) = rest.split_at(if is_cut { rest } else { authority }.rfind('@').map_or(0, |at| at + 1));
    let (place, query) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
    UrlParts { scheme, login, place, query }
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_the_login_and_the_query() {
        let parts =
            |url| Some(super::parts(url)).map(|it| [it.scheme, it.login, it.place, it.query].join(" ")).unwrap();
        assert_eq!(parts("https://me:p@ss@host/a@b?t=1"), "https:// me:p@ss@ host/a@b ?t=1");
        assert_eq!(parts("https://me:p/s?s@host/a"), "https:// me:p/s?s@ host/a ");
        assert_eq!(parts("https://host/a?t=a@b"), "https://  host/a ?t=a@b");
        assert_eq!(parts("me:pw@[::1]:80"), " me:pw@ [::1]:80 ");
    }
}
