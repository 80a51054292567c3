//! The small languages inside the values of flags.

use std::collections::BTreeMap;

use cupel_base::{Error, Result};
use regex::Regex;

/// Regular expressions between commas. Those that begin with `-` exclude.
#[derive(Clone, Debug)]
pub struct RegexFilter {
    include: Vec<Regex>,
    exclude: Vec<Regex>,
}

impl RegexFilter {
    pub fn parse(text: &str) -> Result<RegexFilter> {
        let mut filter = RegexFilter { include: Vec::new(), exclude: Vec::new() };
        for part in split_at_commas(text) {
            let (list, pattern) = match part.strip_prefix('-') {
                Some(pattern) => (&mut filter.exclude, pattern),
                None => (&mut filter.include, part.strip_prefix('+').unwrap_or(&part)),
            };
            if !pattern.is_empty() {
                list.push(compile(pattern)?);
            }
        }
        Ok(filter)
    }

    /// One expression, in which a comma or a leading `-` is nothing special. The empty one matches all.
    pub fn single(pattern: &str) -> Result<RegexFilter> {
        let include = if pattern.is_empty() { Vec::new() } else { vec![compile(pattern)?] };
        Ok(RegexFilter { include, exclude: Vec::new() })
    }

    pub fn matches(&self, text: &str) -> bool {
        !self.exclude.iter().any(|regex| regex.is_match(text))
            && (self.include.is_empty() || self.include.iter().any(|regex| regex.is_match(text)))
    }
}

fn compile(pattern: &str) -> Result<Regex> {
    Regex::new(pattern).map_err(|_| Error::usage(format!("`{pattern}` is no regular expression that Cupel knows")))
}

/// `FILTER@VALUE,VALUE`: values for the labels or paths that a filter matches.
#[derive(Clone, Debug)]
pub struct PerFileOption {
    pub filter: RegexFilter,
    pub values: Vec<String>,
}

impl PerFileOption {
    pub fn parse(text: &str) -> Result<PerFileOption> {
        let (filter, values) = text.split_once('@').unwrap_or((text, ""));
        let values = split_at_commas(values).iter().map(|value| value.trim().to_owned()).collect();
        Ok(PerFileOption { filter: RegexFilter::parse(filter)?, values })
    }
}

/// Bytes, from a text such as `500M` or `1.5GB`. Units are powers of 1,024.
pub fn parse_size(text: &str) -> Result<u64> {
    let units = [("", 1), ("K", 1 << 10), ("M", 1 << 20), ("G", 1 << 30), ("T", 1 << 40)];
    with_unit(text.to_uppercase().trim_end_matches("IB").trim_end_matches('B'), &units)
        .ok_or_else(|| Error::usage("write a number and `K`, `M`, `G` or `T`, as in `20G`"))
}

/// From a text such as `12h` or `30d`.
pub fn parse_age(text: &str) -> Result<std::time::Duration> {
    let seconds =
        if text == "0" { Some(0) } else { with_unit(text, &[("s", 1), ("m", 60), ("h", 3600), ("d", 86400)]) };
    seconds
        .map(std::time::Duration::from_secs)
        .ok_or_else(|| Error::usage("write a number and `s`, `m`, `h` or `d`, as in `30d`"))
}

/// From a number of seconds, or a text such as `500ms` or `10m`.
pub fn parse_duration(text: &str) -> Result<std::time::Duration> {
    let units = [("ms", 1), ("", 1000), ("s", 1000), ("m", 60_000), ("h", 3_600_000), ("d", 86_400_000)];
    // The clock cannot add much more than this, which is ten years.
    (with_unit(text, &units).map(|millis| std::time::Duration::from_millis(millis.min(315_360_000_000))))
        .ok_or_else(|| Error::usage("write a number and `ms`, `s`, `m`, `h` or `d`, as in `30s`"))
}

fn with_unit(text: &str, units: &[(&str, u64)]) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    Some((number.parse::<f64>().ok()? * units.iter().find(|known| known.0 == unit)?.1 as f64) as u64)
}

/// The parts that are not empty. `\,` is a comma inside a part.
fn split_at_commas(text: &str) -> Vec<String> {
    let mut parts: Vec<String> = Vec::new();
    for piece in text.split(',') {
        match parts.last_mut().filter(|last| last.ends_with('\\')) {
            Some(last) => {
                last.pop();
                last.push(',');
                last.push_str(piece);
            }
            None => parts.push(piece.to_owned()),
        }
    }
    parts.retain(|part| !part.trim().is_empty());
    parts
}

/// `NAME=VALUE`, or `NAME` alone.
pub fn split_assignment(text: &str) -> (&str, Option<&str>) {
    text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)))
}

/// The uses of a flag such as `--test_env`: `NAME=VALUE` sets, `NAME` inherits, `=NAME` takes back.
pub fn environment(uses: &[String]) -> BTreeMap<&str, Option<&str>> {
    let mut variables = BTreeMap::new();
    for text in uses {
        match split_assignment(text) {
            ("", Some(name)) => variables.remove(name),
            (name, value) => variables.insert(name, value),
        };
    }
    variables
}

/// What the machine has, for [`parse_amount`].
#[derive(Clone, Copy, Debug)]
pub struct Host {
    pub cpus: f64,
    pub ram_megabytes: f64,
}

/// A number, or `auto`, `HOST_CPUS` or `HOST_RAM`, which `*N` or `-N` may follow. `auto` is the number of CPUs.
pub fn parse_amount(text: &str, host: Host) -> Result<f64> {
    let number = |text: &str| text.parse::<f64>().ok().filter(|number| number.is_finite() && *number >= 0.0);
    let keywords = [("auto", host.cpus), ("HOST_CPUS", host.cpus), ("HOST_RAM", host.ram_megabytes)];
    let amount = match keywords.iter().find_map(|(word, base)| Some((*base, text.strip_prefix(word)?))) {
        None => number(text),
        Some((base, "")) => Some(base),
        Some((base, rest)) => match (rest.strip_prefix('*'), rest.strip_prefix('-')) {
            (Some(factor), _) => number(factor).map(|factor| base * factor),
            (_, Some(less)) => number(less).map(|less| (base - less).max(1.0)),
            _ => None,
        },
    };
    amount.ok_or_else(|| {
        Error::usage("give a number, or `auto`, `HOST_CPUS` or `HOST_RAM` with an optional `*N` or `-N`")
    })
}

/// `--test_timeout`: seconds for short, moderate, long and eternal tests. `None` keeps the usual limit.
pub fn parse_test_timeouts(text: &str) -> Result<[Option<u32>; 4]> {
    let seconds = |part: &str| match part {
        "" => Some(None),
        _ => part.parse::<i32>().ok().map(|seconds| u32::try_from(seconds).ok().filter(|&seconds| seconds > 0)),
    };
    match text.split(',').map(seconds).collect::<Option<Vec<_>>>().as_deref() {
        Some(&[all]) => Ok([all; 4]),
        Some(&[short, moderate, long, eternal]) => Ok([short, moderate, long, eternal]),
        _ => Err(Error::usage("give one number of seconds, or four between commas")),
    }
}

/// One use of `--runs_per_test` or `--flaky_test_attempts`: `N` or `FILTER@N`.
#[derive(Clone, Debug)]
pub struct PerTestCount {
    filter: Option<RegexFilter>,
    /// `None` for the word `default`.
    count: Option<u32>,
}

impl PerTestCount {
    pub fn parse(text: &str) -> Result<PerTestCount> {
        let (filter, count) = match text.rsplit_once('@') {
            Some((filter, count)) => (Some(RegexFilter::parse(filter)?), count),
            None => (None, text),
        };
        let count = match (count, count.parse()) {
            ("default", _) => None,
            (_, Ok(count @ 1..=1_000_000)) => Some(count),
            _ => return Err(Error::usage("give a number from 1 to 1,000,000, or `REGEX@NUMBER`")),
        };
        Ok(PerTestCount { filter, count })
    }

    /// The count that the last of `uses` to match `label` gives.
    pub fn of(uses: &[PerTestCount], label: &str) -> Option<u32> {
        uses.iter().rev().find(|one| one.filter.as_ref().is_none_or(|filter| filter.matches(label)))?.count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn per_file_options_filter_and_keep_escaped_commas() {
        let option = PerFileOption::parse(r"//a:.*,-.*_test\.cc@-O0,-Wl\,-z").unwrap();
        assert_eq!(option.values, ["-O0", "-Wl,-z"]);
        assert!(option.filter.matches("//a:x.cc"));
        assert!(!option.filter.matches("//a:x_test.cc") && !option.filter.matches("//b:x.cc"));
        assert!(PerFileOption::parse("(@-O0").is_err());
    }

    #[test]
    fn amounts_may_depend_on_the_host() {
        let amount = |text| parse_amount(text, Host { cpus: 8.0, ram_megabytes: 1000.0 }).ok();
        assert_eq!(["3", "auto", "HOST_CPUS-1", "HOST_RAM*.5"].map(amount), [3.0, 8.0, 7.0, 500.0].map(Some));
        assert_eq!(["", "-1", "NaN", "HOST_CPUS+1"].map(amount), [None; 4]);
    }

    #[test]
    fn test_limits_and_counts() {
        assert_eq!(parse_test_timeouts("5").unwrap(), [Some(5); 4]);
        assert_eq!(parse_test_timeouts("1,-1,,4").unwrap(), [Some(1), None, None, Some(4)]);
        assert!(parse_test_timeouts("1,2").is_err());
        let uses = ["2", "slow@5"].map(|text| PerTestCount::parse(text).unwrap());
        assert_eq!(["//:slow", "//:quick"].map(|label| PerTestCount::of(&uses, label)), [Some(5), Some(2)]);
        assert!(PerTestCount::parse("0").is_err());
    }
}
