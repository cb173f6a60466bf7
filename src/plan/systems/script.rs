//! A build that consists only of the recipe's `steps`.

use super::{BuildSystem, BuildSystemInput, Env};
use crate::{base::error::Result, build_spec::Step};

pub struct Script;

impl BuildSystem for Script {
    fn validate(&self, config: &BuildSystemInput) -> Result<()> {
        if config.steps.is_empty() {
            return Err(config
                .recipe_lacks("`steps`")
                .help("a `script` build is its steps, such as [[\"sh\", \"build.sh\", \"{{ prefix }}\"]]"));
        }
        if !config.args.is_empty() {
            return Err(config
                .recipe_lacks("configure step to take `args`")
                .help("a `script` build takes its arguments in `steps`, or through `env`"));
        }
        Ok(())
    }

    fn build_steps(&self, _config: &BuildSystemInput, _env: &Env) -> Result<Vec<Step>> {
        Ok(Vec::new())
    }
}
