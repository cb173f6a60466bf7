//! Variables with numbered options, each of which requires things of other variables. It knows nothing of packages.
//!
//! A variable gets a value only once a chosen option requires it. Variables are PubGrub's packages, and options its
//! versions.

mod option_set;
mod search;

use std::rc::Rc;

pub use option_set::OptionSet;

pub type Var = usize;

/// "This variable has one of these options."
#[derive(Clone, Debug)]
pub struct Literal {
    pub var: Var,
    pub options: OptionSet,
}

impl Literal {
    pub fn is(var: Var, option: usize) -> Self {
        Self { var, options: OptionSet::from_iter([option]) }
    }

    /// Requires only that the variable has a value.
    pub fn any(var: Var) -> Self {
        Self { var, options: OptionSet::default().not() }
    }

    pub fn always() -> Self {
        Self::any(TRUTH)
    }

    pub fn never() -> Self {
        Self::always().not()
    }

    pub fn not(&self) -> Self {
        Self { var: self.var, options: self.options.not() }
    }

    pub fn because<F>(self, fact: F) -> Consequence<F> {
        Consequence { literal: self, fact: Some(fact) }
    }
}

/// A literal, and the fact to report if it has a part in a failure.
#[derive(Clone)]
pub struct Consequence<F> {
    literal: Literal,
    fact: Option<F>,
}

impl<F> From<Literal> for Consequence<F> {
    fn from(literal: Literal) -> Self {
        Self { literal, fact: None }
    }
}

pub type Consequences<F> = Vec<Consequence<F>>;

/// When a variable is decided, unless only one option is left.
pub enum DecisionOrder {
    /// A real choice. Earlier variables and earlier options win.
    Choice,
    /// It follows from these variables, so deciding it after them costs no choice its best option.
    After(Vec<Var>),
    /// After every other variable that is required so far.
    Last,
}

struct Variable<F> {
    turn: DecisionOrder,
    options: Vec<Consequences<F>>,
    /// Options to try first, each if its literal already holds.
    favourites: Vec<(Literal, usize)>,
    /// Variables that test this one, each with all of its tests. See [`Problem::foresee`].
    watchers: Vec<(Var, Rc<[Literal]>)>,
}

pub struct Problem<F> {
    variables: Vec<Variable<F>>,
}

/// Has one option, which holds what every solution must meet.
pub const ROOT: Var = 0;
/// Has one option, which requires nothing.
const TRUTH: Var = 1;

impl<F: Clone> Problem<F> {
    pub fn new() -> Self {
        let mut problem = Self { variables: Vec::new() };
        problem.choice(1);
        problem.choice(1);
        problem.require(ROOT, 0, Literal::always());
        problem
    }

    /// A choice among options that require nothing yet.
    pub fn choice(&mut self, options: usize) -> Var {
        self.add(DecisionOrder::Choice, vec![Vec::new(); options])
    }

    pub fn add(&mut self, turn: DecisionOrder, options: Vec<Consequences<F>>) -> Var {
        self.variables.push(Variable { turn, options, favourites: Vec::new(), watchers: Vec::new() });
        self.variables.len() - 1
    }

    pub fn require(&mut self, var: Var, option: usize, consequence: impl Into<Consequence<F>>) {
        self.variables[var].options[option].push(consequence.into());
    }

    pub fn favour(&mut self, var: Var, option: usize, when: Literal) {
        self.variables[var].favourites.push((when, option));
    }

    /// Gives `var`, which has one option, others, so that it keeps the first exactly when all `tests` hold. A test's
    /// variable is required only where the tests before it hold.
    pub fn define(&mut self, var: Var, tests: &[Literal]) {
        let plain = |tests: &[Literal]| tests.iter().cloned().map(Consequence::from).collect::<Vec<_>>();
        let variable = &mut self.variables[var];
        variable.turn = DecisionOrder::After(tests.iter().map(|test| test.var).collect());
        variable.options[0].extend(plain(tests));
        for (index, test) in tests.iter().enumerate() {
            variable.options.push(plain(&tests[..index]).into_iter().chain([test.not().into()]).collect());
        }
    }

    /// Lets choices steer clear of completing the `tests` of `var` when its consequences are already ruled out. Finding
    /// that out later would restart the search. `var` must be required wherever the tested variables are.
    pub fn foresee(&mut self, var: Var, tests: Vec<Literal>) {
        let tests: Rc<[Literal]> = tests.into();
        tests.iter().for_each(|test| self.variables[test.var].watchers.push((var, Rc::clone(&tests))));
    }

    /// Holds exactly when all `tests` do.
    pub fn all(&mut self, tests: &[Literal]) -> Literal {
        let var = self.choice(1);
        self.define(var, tests);
        Literal::is(var, 0)
    }

    /// Holds exactly when one of `tests` does.
    pub fn some(&mut self, tests: &[Literal]) -> Literal {
        self.all(&tests.iter().map(Literal::not).collect::<Vec<_>>()).not()
    }

    /// Requires `then` if `test` holds.
    pub fn implies(&mut self, test: &Literal, then: Consequences<F>) -> Literal {
        let var = self.all(std::slice::from_ref(test)).var;
        self.variables[var].options[0].extend(then);
        Literal::any(var)
    }
}

/// The option of each variable that has one.
pub struct Assignment(Vec<Option<usize>>);

impl Assignment {
    pub fn option(&self, var: Var) -> Option<usize> {
        self.0[var]
    }

    pub fn holds(&self, literal: &Literal) -> bool {
        self.0[literal.var].is_some_and(|option| literal.options.contains(option))
    }
}
