//! Version selection: which of the discovered modules make up the build. Pure.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;

use cupel_base::{Error, Result};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::version::Version;

/// A module at one version. The root has an empty name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ModuleKey {
    pub name: String,
    pub version: Version,
}

impl ModuleKey {
    pub fn is_root(&self) -> bool {
        self.name.is_empty()
    }
}

impl fmt::Display for ModuleKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_root() { f.write_str("<root>") } else { write!(f, "{}@{}", self.name, self.version) }
    }
}

/// What one `bazel_dep` asks for, after overrides.
#[derive(Clone, Debug)]
pub struct Request {
    pub key: ModuleKey,
    pub max_compatibility_level: i32,
    /// False for a dependency with `repo_name = None`, which only sets a least version.
    pub is_edge: bool,
}

#[derive(Clone, Debug)]
pub struct Candidate {
    pub compatibility_level: i32,
    pub requests: Vec<Request>,
}

/// The selected modules, breadth first from the root, each with the answer to each of its requests.
pub type Selected = IndexMap<ModuleKey, Vec<ModuleKey>>;

/// Modules that compete for one place: a name, a level and, under `multiple_version_override`,
/// the allowed version that they are raised to (empty if there is none).
type Group<'a> = (&'a str, i32, Version);

/// Trying every mix of compatibility levels is exponential; real graphs have a handful.
const MOST_ATTEMPTS: usize = 100_000;

struct Selection<'a> {
    candidates: &'a BTreeMap<ModuleKey, Candidate>,
    allowed: &'a BTreeMap<String, Vec<Version>>,
    groups: BTreeMap<&'a ModuleKey, Group<'a>>,
    winners: BTreeMap<Group<'a>, &'a ModuleKey>,
}

/// Selects among `candidates`, which hold the root and everything that any of them requests.
/// `allowed` has the versions of each `multiple_version_override`.
pub fn select(
    candidates: &BTreeMap<ModuleKey, Candidate>,
    allowed: &BTreeMap<String, Vec<Version>>,
) -> Result<Selected> {
    select_by_levels(candidates, allowed).or_else(|error| {
        // Bazel 8.6 gave levels up, so newer releases of a module state none. They carry on that of the last which did.
        let (mut carried, mut last) = (candidates.clone(), ("", 0));
        for (key, candidate) in &mut carried {
            if candidate.compatibility_level == 0 && last.0 == key.name {
                candidate.compatibility_level = last.1;
            }
            last = (&key.name, candidate.compatibility_level);
        }
        select_by_levels(&carried, allowed).map_err(|_| error)
    })
}

fn select_by_levels(
    candidates: &BTreeMap<ModuleKey, Candidate>,
    allowed: &BTreeMap<String, Vec<Version>>,
) -> Result<Selected> {
    let selection = Selection::new(candidates, allowed)?;
    let mut choices: IndexMap<(&ModuleKey, i32), Vec<&ModuleKey>> = IndexMap::new();
    for request in candidates.values().flat_map(|candidate| &candidate.requests) {
        choices.entry((&request.key, request.max_compatibility_level)).or_insert_with(|| selection.answers(request));
    }
    let mut picks = vec![0; choices.len()];
    let mut first_error = None;
    for _ in 0..MOST_ATTEMPTS {
        let answer = |request: &Request| {
            let (index, _, answers) = choices.get_full(&(&request.key, request.max_compatibility_level))?;
            answers.get(picks[index]).map(|key| (*key).clone())
        };
        match selection.walk(answer) {
            Ok(selected) => return Ok(selected),
            Err(error) => first_error.get_or_insert(error),
        };
        let Some(next) = (0..picks.len()).rev().find(|&index| picks[index] + 1 < choices[index].len()) else { break };
        picks[next] += 1;
        picks[next + 1..].fill(0);
    }
    Err(first_error.unwrap_or_else(|| Error::new("no versions fit together")))
}

impl<'a> Selection<'a> {
    fn new(
        candidates: &'a BTreeMap<ModuleKey, Candidate>,
        allowed: &'a BTreeMap<String, Vec<Version>>,
    ) -> Result<Self> {
        let mut ceilings: BTreeMap<(&str, i32), BTreeSet<&Version>> = BTreeMap::new();
        for (name, versions) in allowed {
            for version in versions {
                let key = ModuleKey { name: name.clone(), version: version.clone() };
                let candidate = candidates.get(&key).ok_or_else(|| {
                    Error::new(format!(
                        "`multiple_version_override` allows `{key}`, but no module asks for that version"
                    ))
                    .help("list only versions that are in the dependency graph")
                })?;
                ceilings.entry((name, candidate.compatibility_level)).or_default().insert(version);
            }
        }
        let mut selection = Selection { candidates, allowed, groups: BTreeMap::new(), winners: BTreeMap::new() };
        for (key, candidate) in candidates {
            let level = candidate.compatibility_level;
            let ceiling = ceilings.get(&(key.name.as_str(), level)).into_iter().flatten().find(|v| ***v >= key.version);
            let group = (key.name.as_str(), level, ceiling.map(|v| (*v).clone()).unwrap_or_default());
            selection.groups.insert(key, group.clone());
            // Keys ascend, so the last of each group is its highest version.
            selection.winners.insert(group, key);
        }
        Ok(selection)
    }

    /// What may stand for `request`: one module for each level that it accepts, lowest first.
    fn answers(&self, request: &Request) -> Vec<&'a ModuleKey> {
        let Some((name, least, ceiling)) = self.groups.get(&request.key) else { return Vec::new() };
        let levels = *least..=request.max_compatibility_level.max(*least);
        let mut by_level = BTreeMap::new();
        for ((other, level, other_ceiling), winner) in self.winners.iter().skip_while(|(group, _)| group.0 < *name) {
            if other != name {
                break;
            }
            if levels.contains(level) && other_ceiling >= ceiling {
                by_level.entry(*level).or_insert(*winner);
            }
        }
        by_level.into_values().collect()
    }

    fn walk(&self, answer: impl Fn(&Request) -> Option<ModuleKey>) -> Result<Selected> {
        let mut selected = Selected::new();
        let mut first_user: BTreeMap<String, (ModuleKey, ModuleKey)> = BTreeMap::new();
        let mut floors = Vec::new();
        let mut queue = VecDeque::from([(ModuleKey::default(), ModuleKey::default())]);
        while let Some((key, user)) = queue.pop_front() {
            let Some(candidate) = self.candidates.get(&key).filter(|_| !selected.contains_key(&key)) else { continue };
            self.admit(&key, &user, &mut first_user)?;
            let mut answers = Vec::new();
            for request in &candidate.requests {
                let found = answer(request).unwrap_or_else(|| request.key.clone());
                if !request.is_edge {
                    floors.push((found.clone(), key.clone()));
                } else if answers.iter().zip(&candidate.requests).any(|(other, asked)| asked.is_edge && *other == found)
                {
                    return Err(Error::new(format!("`{key}` depends on `{found}` twice"))
                        .help("remove one `bazel_dep`, or keep both versions with `multiple_version_override`"));
                } else {
                    queue.push_back((found.clone(), key.clone()));
                }
                answers.push(found);
            }
            selected.insert(key, answers);
        }
        for (key, user) in floors {
            if first_user.contains_key(&key.name) {
                self.admit(&key, &user, &mut first_user)?;
            }
        }
        Ok(selected)
    }

    fn admit(
        &self,
        key: &ModuleKey,
        user: &ModuleKey,
        first_user: &mut BTreeMap<String, (ModuleKey, ModuleKey)>,
    ) -> Result<()> {
        let level = |key| self.groups.get(key).map_or(0, |group| group.1);
        if let Some(versions) = self.allowed.get(&key.name) {
            if self.groups.get(key).is_some_and(|group| group.2.is_empty()) {
                let versions: Vec<_> = versions.iter().map(Version::as_str).collect();
                return Err(Error::new(format!(
                    "`{user}` depends on `{key}`, but `multiple_version_override` allows only {}",
                    versions.join(", ")
                ))
                .help("add that version, or a higher one of the same compatibility level"));
            }
            return Ok(());
        }
        let (other, other_user) = first_user.entry(key.name.clone()).or_insert_with(|| (key.clone(), user.clone()));
        if other != key {
            return Err(Error::new(format!(
                "`{user}` depends on `{key}` with compatibility level {}, but `{other_user}` depends on `{other}` with \
                 compatibility level {}",
                level(key),
                level(&*other),
            ))
            .help("choose one with `single_version_override`, or keep both with `multiple_version_override`"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(text: &str) -> ModuleKey {
        let (name, version) = text.split_once('@').unwrap_or_default();
        ModuleKey { name: name.to_owned(), version: Version::parse(version).unwrap() }
    }

    /// Each line is `module level dep...`; `dep<N` accepts levels up to N, and `?dep` is no edge.
    fn check(graph: &str, allowed: &[&str]) -> Result<String> {
        let candidates = graph.lines().map(|line| {
            let words: Vec<_> = line.split_whitespace().collect();
            let requests = words[2..].iter().map(|word| {
                let (dep, most) = word.split_once('<').unwrap_or((word, "-1"));
                let max_compatibility_level = most.parse().unwrap();
                Request {
                    key: key(dep.trim_start_matches('?')),
                    max_compatibility_level,
                    is_edge: !dep.starts_with('?'),
                }
            });
            (key(words[0]), Candidate { compatibility_level: words[1].parse().unwrap(), requests: requests.collect() })
        });
        let mut versions: BTreeMap<String, Vec<Version>> = BTreeMap::new();
        for key in allowed.iter().map(|text| key(text)) {
            versions.entry(key.name).or_default().push(key.version);
        }
        let selected = select(&candidates.collect(), &versions)?;
        Ok(selected.keys().skip(1).map(ToString::to_string).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn the_highest_version_wins_and_the_losers_dependencies_go() {
        let graph = "root 0 a@1 c@1\na@1 0 c@2\nc@1 0 old@1\nc@2 0\nold@1 0";
        assert_eq!(check(graph, &[]).unwrap(), "a@1 c@2");
    }

    #[test]
    fn a_losers_request_still_raises_a_version() {
        let graph = "root 0 a@1 c@1 d@1\na@1 0 c@2\nc@1 0 d@2\nc@2 0\nd@1 0\nd@2 0";
        assert_eq!(check(graph, &[]).unwrap(), "a@1 c@2 d@2");
    }

    #[test]
    fn levels_conflict_unless_a_request_accepts_the_higher() {
        let graph = "root 0 a@1 c@1\na@1 0 c@2\nc@1 1\nc@2 2";
        assert!(check(graph, &[]).unwrap_err().to_string().contains("compatibility level 2"));
        assert_eq!(check(&graph.replacen("c@1", "c@1<2", 1), &[]).unwrap(), "a@1 c@2");
    }

    #[test]
    fn a_later_version_without_a_level_has_that_of_the_earlier() {
        assert_eq!(check("root 0 a@1 c@1\na@1 0 c@2\nc@1 1\nc@2 0", &[]).unwrap(), "a@1 c@2");
        assert!(check("root 0 a@1 c@1\na@1 0 c@2\nc@1 0\nc@2 1", &[]).is_err());
    }

    #[test]
    fn several_versions_are_raised_to_the_nearest_allowed() {
        let graph = "root 0 a@1 b@1 c@1\na@1 0 c@2\nb@1 0 c@3\nc@1 0\nc@2 0\nc@3 0";
        assert_eq!(check(graph, &["c@2", "c@3"]).unwrap(), "a@1 b@1 c@2 c@3");
        assert!(check(graph, &["c@1", "c@2"]).unwrap_err().to_string().contains("allows only 1, 2"));
        assert!(check(graph, &["c@1", "c@4"]).is_err());
    }

    #[test]
    fn a_floor_raises_a_version_but_adds_no_module() {
        assert_eq!(check("root 0 a@1 ?c@2\na@1 0 c@1\nc@1 0\nc@2 0", &[]).unwrap(), "a@1 c@2");
        assert_eq!(check("root 0 ?c@2\nc@2 0", &[]).unwrap(), "");
    }
}
