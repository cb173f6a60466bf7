//! Sets of versions: `1.2`, `=1.2`, `1.2:1.4`, `:3`, and unions of them.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize, Serializer};

use super::Version;
use crate::base::error::Error;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct VersionReq(Vec<VersionRange>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum VersionRange {
    Exactly(Version),
    /// A version, and every version that starts with it: `1.2` includes `1.2.5`.
    Series(Version),
    Between(Option<Version>, Option<Version>),
}

impl VersionReq {
    /// `version`, and every version that starts with it.
    pub fn series(version: Version) -> Self {
        Self(vec![VersionRange::Series(version)])
    }

    /// The version, if the set is only that one or its series.
    pub fn as_series(&self) -> Option<&Version> {
        match self.0.as_slice() {
            [VersionRange::Exactly(version) | VersionRange::Series(version)] => Some(version),
            _ => None,
        }
    }

    pub fn contains(&self, version: &Version) -> bool {
        self.0.iter().any(|range| match range {
            VersionRange::Exactly(exact) => version == exact,
            VersionRange::Series(series) => version >= series && version.is_up_to(series),
            VersionRange::Between(start, end) => {
                start.as_ref().is_none_or(|start| version >= start)
                    && end.as_ref().is_none_or(|end| version.is_up_to(end))
            }
        })
    }

    /// Whether some version is in both sets. If two ranges overlap, the later of their starts is in both, so only the
    /// starts have to be tested.
    pub fn overlaps(&self, other: &Self) -> bool {
        let open = |set: &Self| {
            set.0
                .iter()
                .any(|range| matches!(range, VersionRange::Between(None, _)))
        };
        open(self) && open(other)
            || self
                .starts()
                .chain(other.starts())
                .any(|start| self.contains(start) && other.contains(start))
    }

    /// The lowest version of each range that has one.
    pub fn starts(&self) -> impl Iterator<Item = &Version> {
        self.0.iter().filter_map(|range| match range {
            VersionRange::Exactly(start) | VersionRange::Series(start) => Some(start),
            VersionRange::Between(start, _) => start.as_ref(),
        })
    }

    /// Whether the text names `version` itself, and does not just include it in a range. The resolver considers a
    /// branch only if it is named.
    pub fn names(&self, version: &Version) -> bool {
        self.0.iter().any(|range| match range {
            VersionRange::Exactly(named) | VersionRange::Series(named) => named == version,
            VersionRange::Between(start, end) => start.as_ref() == Some(version) || end.as_ref() == Some(version),
        })
    }
}

impl FromStr for VersionReq {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.split(',')
            .map(VersionRange::from_str)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl TryFrom<String> for VersionReq {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl Serialize for VersionReq {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl FromStr for VersionRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.trim_start_matches('=').is_empty() {
            return Err(
                Error::usage("a version is missing here").help("write `@1.2`, `@1.2:1.4`, `@1.2:` or `@master`")
            );
        }
        if let Some(exact) = text.strip_prefix('=') {
            return exact.parse().map(Self::Exactly);
        }
        let Some((start, end)) = text.split_once(':') else {
            return text.parse().map(Self::Series);
        };
        let bound = |text: &str| (!text.is_empty()).then(|| text.parse::<Version>()).transpose();
        match (bound(start)?, bound(end)?) {
            (Some(start), Some(end)) if !start.is_up_to(&end) => {
                Err(Error::usage(format!("the range `{text}` is empty")).help(format!("write `{end}:{start}`")))
            }
            (start, end) => Ok(Self::Between(start, end)),
        }
    }
}

impl fmt::Display for VersionReq {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bound = |bound: &Option<Version>| bound.as_ref().map_or("", Version::as_str).to_owned();
        let ranges = self.0.iter().map(|range| match range {
            VersionRange::Exactly(version) => format!("={version}"),
            VersionRange::Series(version) => version.to_string(),
            VersionRange::Between(start, end) => format!("{}:{}", bound(start), bound(end)),
        });
        f.write_str(&ranges.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::VersionReq;

    #[test]
    fn ranges_contain_what_they_say() {
        let cases: [(&str, &[&str], &[&str]); 8] = [
            (
                "2.3",
                &["2.3", "2.3.0", "2.3.9", "2.3p1", "2.3.0rc1"],
                &["2", "2.30", "2.4", "2.3rc1", "2.4alpha"],
            ),
            ("=2.3", &["2.3", "2.03"], &["2.3.0"]),
            (
                "2.3:2.6",
                &["2.3", "2.6.11", "2.6b2"],
                &["2.2.9", "2.7", "2.7.0rc1", "main"],
            ),
            (
                "2.3.1:",
                &["2.3.1", "2.3.2alpha1", "master"],
                &["2.3.1rc9", "2.3", "nightly"],
            ),
            (":2.3.0", &["2.3", "2.3.0.5", "1"], &["2.3.1"]),
            ("2.3.4:2.3", &["2.3.4", "2.3.20"], &["2.3.3", "2.4"]),
            (":2.3rc2", &["2.3rc2", "2.3beta9"], &["2.3rc3", "2.3"]),
            ("1.1,3:4,=7", &["1.1.5", "4.9", "7"], &["2", "5", "7.1"]),
        ];
        for (text, inside, outside) in cases {
            let range: VersionReq = text.parse().unwrap();
            assert_eq!(range.to_string(), text);
            for version in inside {
                assert!(range.contains(&version.parse().unwrap()), "{version} is in {text}");
            }
            for version in outside {
                assert!(!range.contains(&version.parse().unwrap()), "{version} is not in {text}");
            }
        }
    }
}
