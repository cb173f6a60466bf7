//! Gives each package a column and a row. Dependents are to the left, and each package is near its neighbours.
//!
//! An edge that crosses a column gets a waypoint there, which takes room as a thin package would. So no edge passes behind a
//! package. All edges to one package share their waypoints.

use std::collections::BTreeMap;

/// How often each package is moved towards its neighbours. More passes change little.
const PASSES: usize = 8;
/// A package has a height of 1.
const WAYPOINT_HEIGHT: f64 = 0.125;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cell {
    pub column: usize,
    /// The middle of the package or the waypoint.
    pub row: f64,
}

pub struct Layout {
    /// The packages come first, and then the waypoints.
    cells: Vec<Cell>,
    /// The index of each waypoint, by the package that it leads to and its column.
    waypoints: BTreeMap<(usize, usize), usize>,
    package_count: usize,
    /// The height of the tallest column.
    pub rows: f64,
}

impl Layout {
    /// `graph` lists the dependencies of each package. They must come before the package.
    pub fn new(graph: &[Vec<usize>]) -> Self {
        let mut layout = Self {
            cells: vec![Cell::default(); graph.len()],
            waypoints: BTreeMap::new(),
            package_count: graph.len(),
            rows: 0.0,
        };
        for (package, dependencies) in graph.iter().enumerate().rev() {
            for &dependency in dependencies {
                let after = layout.cells[package].column + 1;
                layout.cells[dependency].column = layout.cells[dependency].column.max(after);
            }
        }
        let neighbours = layout.add_waypoints(graph);
        layout.choose_rows(&neighbours);
        layout
    }

    pub fn packages(&self) -> &[Cell] {
        &self.cells[..self.package_count]
    }

    /// The cells of an edge: one in each column from the dependent to the dependency.
    pub fn route(&self, from: usize, to: usize) -> impl Iterator<Item = Cell> {
        self.stops(from, to).into_iter().map(|index| self.cells[index])
    }

    fn stops(&self, from: usize, to: usize) -> Vec<usize> {
        let between = (self.cells[from].column + 1..self.cells[to].column).map(|column| self.waypoints[&(to, column)]);
        [from].into_iter().chain(between).chain([to]).collect()
    }

    /// Returns the neighbours of each cell, in the columns beside it.
    fn add_waypoints(&mut self, graph: &[Vec<usize>]) -> Vec<Vec<usize>> {
        let mut neighbours = vec![Vec::new(); graph.len()];
        for (from, dependencies) in graph.iter().enumerate() {
            for &to in dependencies {
                for column in self.cells[from].column + 1..self.cells[to].column {
                    self.waypoints.entry((to, column)).or_insert_with(|| {
                        self.cells.push(Cell { column, row: 0.0 });
                        neighbours.push(Vec::new());
                        self.cells.len() - 1
                    });
                }
                for pair in self.stops(from, to).windows(2) {
                    if !neighbours[pair[0]].contains(&pair[1]) {
                        neighbours[pair[0]].push(pair[1]);
                        neighbours[pair[1]].push(pair[0]);
                    }
                }
            }
        }
        neighbours
    }

    fn height(&self, index: usize) -> f64 {
        if index < self.package_count {
            1.0
        } else {
            WAYPOINT_HEIGHT
        }
    }

    fn choose_rows(&mut self, neighbours: &[Vec<usize>]) {
        let mut columns: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (index, cell) in self.cells.iter_mut().enumerate() {
            let column = columns.entry(cell.column).or_default();
            cell.row = column.len() as f64;
            column.push(index);
        }
        let heights = columns
            .values()
            .map(|column| column.iter().map(|index| self.height(*index)).sum());
        self.rows = heights.fold(0.0, f64::max);
        for _ in 0..PASSES {
            for column in columns.values() {
                let mean = |index: usize| match neighbours[index].as_slice() {
                    [] => self.cells[index].row,
                    others => others.iter().map(|other| self.cells[*other].row).sum::<f64>() / others.len() as f64,
                };
                let mut ideal_rows: Vec<(f64, usize)> = column.iter().map(|index| (mean(*index), *index)).collect();
                ideal_rows.sort_by(|a, b| a.0.total_cmp(&b.0));
                let wanted = ideal_rows.iter().map(|(ideal, index)| (*ideal, self.height(*index)));
                let placed = spread(wanted, self.rows);
                for ((_, index), row) in ideal_rows.iter().zip(placed) {
                    self.cells[*index].row = row;
                }
            }
        }
    }
}

/// `wanted` has the ideal row and the height of each cell, sorted by row. Finds the nearest rows at which the cells do not
/// overlap, and lie between 0 and `rows`.
///
/// This is isotonic regression by pooling adjacent violators: cells that would overlap are joined into a run, and the
/// run moves to the mean of their ideal rows.
fn spread(wanted: impl Iterator<Item = (f64, f64)>, rows: f64) -> Vec<f64> {
    // A cell's shift is how far it is below the row that it would have if all were packed at the top. No shift may be
    // less than the one before it. A run stores the sum of its ideal shifts and their number.
    let (mut runs, mut packed_rows, mut bottom) = (Vec::<(f64, usize)>::new(), Vec::new(), 0.0);
    let mean = |(sum, count): (f64, usize)| sum / count as f64;
    for (ideal, height) in wanted {
        let packed = bottom + height / 2.0;
        packed_rows.push(packed);
        bottom += height;
        let mut run = (ideal - packed, 1);
        while let Some((sum, count)) = runs.pop_if(|before| mean(*before) > mean(run)) {
            run = (run.0 + sum, run.1 + count);
        }
        runs.push(run);
    }
    let shifts = runs
        .into_iter()
        .flat_map(|run| std::iter::repeat_n(mean(run).clamp(0.0, rows - bottom), run.1));
    shifts.zip(packed_rows).map(|(shift, packed)| packed + shift).collect()
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    use super::*;

    proptest! {
        #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Config::default() })]

        #[test]
        fn edges_go_right_and_touch_only_their_own_packages(
            picks in prop::collection::vec(prop::collection::vec(any::<prop::sample::Index>(), 0..4), 1..40),
        ) {
            let graph: Vec<Vec<usize>> = (picks.iter().enumerate())
                .map(|(node, picks)| picks.iter().filter(|_| node > 0).map(|pick| pick.index(node)).collect())
                .collect();
            let layout = Layout::new(&graph);
            let packages = layout.packages();
            let is_clear = |cell: Cell, others: &[Cell], distance: f64| {
                others.iter().all(|other| other.column != cell.column || (other.row - cell.row).abs() > distance)
            };
            for (package, cell) in packages.iter().enumerate() {
                prop_assert!(cell.row > 0.499 && cell.row < layout.rows - 0.499);
                prop_assert!(is_clear(*cell, &packages[..package], 0.999));
                for &dependency in &graph[package] {
                    let route: Vec<Cell> = layout.route(package, dependency).collect();
                    prop_assert!(route.windows(2).all(|pair| pair[0].column + 1 == pair[1].column));
                    prop_assert!(route[1..route.len() - 1].iter().all(|waypoint| is_clear(*waypoint, packages, 0.5)));
                }
            }
        }
    }
}
