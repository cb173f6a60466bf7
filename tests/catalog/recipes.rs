//! The recipes, as `stack info` describes them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::support::Site;

#[derive(Deserialize)]
pub struct Recipe {
    pub name: String,
    pub description: Option<String>,
    pub versions: Vec<String>,
    pub branches: Vec<String>,
    pub variants: BTreeMap<String, Variant>,
    pub provides: Vec<Provided>,
}

#[derive(Deserialize)]
pub struct Variant {
    pub default: Value,
    pub values: Option<Vec<String>>,
    #[serde(rename = "if")]
    pub condition: Option<String>,
}

#[derive(Deserialize)]
pub struct Provided {
    pub value: String,
}

pub fn of(site: &Site) -> Vec<Recipe> {
    serde_json::from_value(site.stack("info --json").ok().json()["recipes"].take()).unwrap()
}

impl Recipe {
    pub fn is_external(&self) -> bool {
        self.versions.is_empty() && self.branches.is_empty()
    }
}

/// A variant's value as a spec has it.
pub fn word(name: &str, value: &Value) -> String {
    match value {
        Value::Bool(on) => format!("{}{name}", if *on { '+' } else { '~' }),
        Value::Array(values) => {
            format!("{name}={}", values.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(","))
        }
        one => format!("{name}={}", one.as_str().unwrap()),
    }
}
